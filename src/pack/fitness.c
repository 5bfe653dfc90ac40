/*
 * fitness.c
 *		Tell whether packs can serve a log whole.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"

#include "config/extension.h"
#include "config/side_tables.h"
#include "pack/fitness.h"
#include "pack/format.h"
#include "util/catalog.h"

bool
log_is_published(Oid log)
{
	return GetRelationPublications(log) != NIL ||
		   GetSchemaPublications(get_rel_namespace(log)) != NIL ||
		   GetAllTablesPublications() != NIL;
}

const char *
why_columns_differ_from_packs(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		int field = log_field_named(NameStr(attr->attname));

		if (attr->attisdropped)
			continue;
		if (field < 0)
			return psprintf("It has a column of its own, \"%s\", which packs do not hold.",
							NameStr(attr->attname));
		if (attr->atttypid != full_log_type(field) || attr->attgenerated)
			return psprintf("Packs hold its column \"%s\" only as a plain %s.",
							NameStr(attr->attname), format_type_be(full_log_type(field)));
	}
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (get_attnum(RelationGetRelid(rel), log_columns[field].name) == InvalidAttrNumber)
			return psprintf("It lacks the column \"%s\".", log_columns[field].name);
	return NULL;
}

static const char *
unfit_trigger(Relation rel)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_NONE)
			return psprintf("Foreign key \"%s\" would not see packed entries.",
							get_constraint_name(trigger->tgconstraint));
		if (trigger->tgfoid != extension_function(REMOVAL_FUNCTION))
			return psprintf(
				"It has a trigger of its own, \"%s\", which packed entries do not fire.",
				trigger->tgname);
	}
	return rel->rd_rules ? "It has a rule, which packed entries do not fire." : NULL;
}

/* The ids come from a sequence, and are unique without an index. */
static const char *
unfit_index(Relation rel)
{
	const char *reason = NULL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		if (form->indisexclusion ||
			(form->indisunique &&
			 (form->indnkeyatts > 1 || form->indkey.values[0] != get_attnum(form->indrelid, "id"))))
			reason = psprintf("It has a unique index or an exclusion constraint of its own, \"%s\","
							  " which would not see packed entries.",
							  RelationGetRelationName(index));
		index_close(index, AccessShareLock);
	}
	return reason;
}

static const char *
unfit_family(Relation rel)
{
	Oid log = RelationGetRelid(rel);
	List *children = find_inheritance_children(log, NoLock);

	if (rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || rel->rd_rel->relispartition)
		return "It is partitioned, or is a partition.";
	if (has_superclass(log))
		return "It inherits from another table.";
	children = list_delete_oid(children, side_table_find(log, PACKED_ROWS_KIND));
	return children ? psprintf("Table %s inherits from it.", qualified_name(linitial_oid(children)))
					: NULL;
}

/* A sentence for an error's detail, or NULL if they can.  The caller has locked the log. */
const char *
why_packs_cannot_serve(Oid log)
{
	Relation rel = table_open(log, NoLock);
	const char *reason = unfit_family(rel);

	if (reason == NULL && rel->rd_rel->relpersistence != RELPERSISTENCE_PERMANENT)
		reason = "It is temporary or unlogged.";
	if (reason == NULL && log_is_published(log))
		reason = "A publication includes it, and would not send packed entries.";
	reason = reason ? reason : why_columns_differ_from_packs(rel);
	reason = reason ? reason : unfit_trigger(rel);
	reason = reason ? reason : unfit_index(rel);
	table_close(rel, NoLock);
	return reason;
}
