/*
 * references.c
 *		Undoing an INSERT must not take along the rows that reference it.
 *
 * Like the server's own checks, the queries run as the owner of the referencing table: a row that
 * the caller cannot see would be deleted all the same.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "revert/references.h"
#include "util/owner.h"

/* A deleted row that was referenced at the time, through one foreign key. */
typedef struct DeletedParent
{
	Selected selected;
	Reference *reference;
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} DeletedParent;

static void
append_collation(Sql *query, Oid collation)
{
	HeapTuple tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(collation));
	Form_pg_collation form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for collation %u", collation);
	form = (Form_pg_collation) GETSTRUCT(tuple);
	sql_append(query, " COLLATE %s",
			   quote_qualified_identifier(get_namespace_name(form->collnamespace),
										  NameStr(form->collname)));
	ReleaseSysCache(tuple);
}

/* As ri_triggers.c compares: under the child's collation, unless the parent's is nondeterministic.
 */
static void
append_comparison(Reference *reference, ReferenceColumn *column, Form_pg_attribute parent,
				  Form_pg_attribute child, Oid operator)
{
	Sql *query = reference->query;
	bool parent_decides =
		OidIsValid(parent->attcollation) && !get_collation_isdeterministic(parent->attcollation);

	generate_operator_clause(&query->text, sql_parameter(query, parent->atttypid, 0),
							 parent->atttypid, operator, quote_identifier(column->child_name),
							 child->atttypid);
	if (parent_decides)
		append_collation(query, parent->attcollation);
	choose_likeness(column, parent->atttypid, child->atttypid,
					parent_decides ? parent->attcollation : child->attcollation);
}

/* NULL if the constraint has been dropped meanwhile. */
static Reference *
read_reference(const Timeline *table, Oid constraint)
{
	HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
	Reference *reference = palloc0(sizeof(Reference));
	AttrNumber child_columns[INDEX_MAX_KEYS];
	AttrNumber parent_columns[INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS];
	Form_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	DeconstructFkConstraintRow(tuple, &reference->count, child_columns, parent_columns, operators,
							   NULL, NULL, NULL, NULL);
	reference->child = form->conrelid;
	reference->child_root = root_of(form->conrelid);
	reference->columns = palloc0(reference->count * sizeof(ReferenceColumn));
	reference->query = sql_new();
	sql_append(reference->query, "SELECT FROM %s", table_reference(form->conrelid));
	for (int i = 0; i < reference->count; i++)
	{
		ReferenceColumn *column = &reference->columns[i];
		HeapTuple child = SearchSysCacheCopyAttNum(form->conrelid, child_columns[i]);

		if (!HeapTupleIsValid(child))
			return NULL;

		/* By name, since the constraint may be on a partition whose columns are in another order.
		 */
		column->column =
			get_attnum(table->relid, get_attname(form->confrelid, parent_columns[i], false)) - 1;
		column->child_name = NameStr(((Form_pg_attribute) GETSTRUCT(child))->attname);
		sql_append(reference->query, i > 0 ? " AND " : " WHERE ");
		append_comparison(reference, column, TupleDescAttr(table->desc, column->column),
						  (Form_pg_attribute) GETSTRUCT(child), operators[i]);
	}
	sql_append(reference->query, " LIMIT 1");
	return reference;
}

List *
references_to(const Timeline *table)
{
	Sql *sql = sql_new();
	List *references = NIL;

	sql_parameter(sql, OIDOID, ObjectIdGetDatum(table->relid));
	sql_append(
		sql,
		"SELECT oid FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND confrelid IN ("
		"SELECT $1 UNION SELECT relid FROM pg_partition_tree($1) "
		"UNION SELECT relid FROM pg_partition_ancestors($1)) ORDER BY conname");
	for (uint64 i = 0, count = sql_run(sql, true); i < count; i++)
	{
		Reference *reference = read_reference(table, DatumGetObjectId(sql_value(i, 0).value));

		if (reference != NULL)
			references = lappend(references, reference);
	}
	return references;
}

static bool
is_referenced(Reference *reference, Datum *values)
{
	MemoryContext caller = CurrentMemoryContext;
	OwnerScope scope = owner_begin(relation_owner(reference->child), SECURITY_NOFORCE_RLS);

	if (reference->plan == NULL)
		reference->plan = sql_prepare(reference->query, 0);
	SPI_execute_snapshot(reference->plan, values, NULL, InvalidSnapshot, InvalidSnapshot, false,
						 false, 0);
	SPI_freetuptable(SPI_tuptable);
	owner_end(scope);
	MemoryContextSwitchTo(caller);
	return SPI_processed > 0;
}

/* False if one is NULL, since then nothing references the row. */
static bool
referenced_values(const Reference *reference, const NullableDatum *row, Datum *values)
{
	for (int i = 0; i < reference->count; i++)
	{
		if (row[reference->columns[i].column].isnull)
			return false;
		values[i] = row[reference->columns[i].column].value;
	}
	return true;
}

static const char *
referenced_from(const Reference *reference)
{
	return psprintf("it is still referenced from %s", qualified_name(reference->child));
}

/* The conflict that deleting the row would be right now, or NULL. */
const char *
why_referenced(const Undoer *undoer, const NullableDatum *row)
{
	Datum values[INDEX_MAX_KEYS];
	ListCell *cell;

	foreach(cell, undoer->references)
		if (referenced_values(lfirst(cell), row, values) && is_referenced(lfirst(cell), values))
			return referenced_from(lfirst(cell));
	return NULL;
}

/* The referencing rows may be about to go too, so this only remembers to look again. */
void
note_deleted_row(Attempt *attempt, const Selected *selected, const NullableDatum *row)
{
	Datum values[INDEX_MAX_KEYS];
	ListCell *cell;

	foreach(cell, selected->undoer->references)
	{
		Reference *reference = lfirst(cell);
		MemoryContext caller;
		DeletedParent *deletion;

		if (!referenced_values(reference, row, values) || !is_referenced(reference, values))
			continue;

		caller = MemoryContextSwitchTo(attempt->context);
		deletion = palloc(offsetof(DeletedParent, values) + reference->count * sizeof(Datum));
		deletion->selected = (Selected){selected->undoer, palloc0(sizeof(Entry))};
		deletion->selected.entry->id = selected->entry->id;
		deletion->selected.entry->pk = span_copy(selected->entry->pk);
		deletion->reference = reference;
		for (int i = 0; i < reference->count; i++)
		{
			Form_pg_attribute attr =
				TupleDescAttr(selected->undoer->table->desc, reference->columns[i].column);

			deletion->values[i] = datumCopy(values[i], attr->attbyval, attr->attlen);
		}
		attempt->referenced = lappend(attempt->referenced, deletion);
		MemoryContextSwitchTo(caller);
	}
}

/* Forgets the noted deletions, back to one whose row is still referenced. */
bool
any_still_referenced(Attempt *attempt)
{
	for (; attempt->referenced != NIL; attempt->referenced = list_delete_last(attempt->referenced))
	{
		DeletedParent *deletion = llast(attempt->referenced);

		if (is_referenced(deletion->reference, deletion->values))
			return true;
	}
	return false;
}

/* Takes the next deleted row that is still referenced off the list. */
bool
next_still_referenced(Attempt *attempt, Selected *selected, const char **why)
{
	DeletedParent *deletion;

	if (!any_still_referenced(attempt))
		return false;
	deletion = llast(attempt->referenced);
	attempt->referenced = list_delete_last(attempt->referenced);
	*selected = deletion->selected;
	*why = referenced_from(deletion->reference);
	return true;
}
