/*
 * references.c
 *		Undoing an INSERT must not set off a foreign key's cascade.
 *
 * Like the server's own checks, these run as the owner of the referencing table: a row that
 * the caller cannot see would be deleted all the same.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "revert/revert.h"

typedef struct Reference
{
	Oid child;
	int count;
	int columns[INDEX_MAX_KEYS]; /* of the referenced table */
	Sql *query;
	SPIPlanPtr plan; /* prepared when first needed */
} Reference;

typedef struct Deletion
{
	Selected selected;
	Reference *reference;
	Datum values[FLEXIBLE_ARRAY_MEMBER];
} Deletion;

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
	reference->query = sql_new();
	sql_append(reference->query, "SELECT FROM %s", table_reference(form->conrelid));
	for (int i = 0; i < reference->count; i++)
	{
		Oid type = get_atttype(form->confrelid, parent_columns[i]);

		reference->columns[i] =
			get_attnum(table->relid, get_attname(form->confrelid, parent_columns[i], false)) - 1;
		sql_append(reference->query, i > 0 ? " AND " : " WHERE ");
		generate_operator_clause(
			&reference->query->text, sql_parameter(reference->query, type, 0), type, operators[i],
			quote_identifier(get_attname(form->conrelid, child_columns[i], false)),
			get_atttype(form->conrelid, child_columns[i]));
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
	SavedRole role = become_role(relation_owner(reference->child), SECURITY_NOFORCE_RLS);

	if (reference->plan == NULL)
		reference->plan = sql_prepare(reference->query, 0);
	SPI_execute_snapshot(reference->plan, values, NULL, InvalidSnapshot, InvalidSnapshot, false,
						 false, 0);
	SPI_freetuptable(SPI_tuptable);
	restore_role(role);
	MemoryContextSwitchTo(caller);
	return SPI_processed > 0;
}

/* False if one is NULL, since then nothing references the row. */
static bool
referenced_values(const Reference *reference, const NullableDatum *row, Datum *values)
{
	for (int i = 0; i < reference->count; i++)
	{
		if (row[reference->columns[i]].isnull)
			return false;
		values[i] = row[reference->columns[i]].value;
	}
	return true;
}

/* The referencing rows may be about to go too, so this only remembers to look again. */
void
note_deletion(Attempt *attempt, const Selected *selected, const NullableDatum *row)
{
	Datum values[INDEX_MAX_KEYS];
	ListCell *cell;

	foreach(cell, selected->undoer->references)
	{
		Reference *reference = lfirst(cell);
		MemoryContext caller;
		Deletion *deletion;

		attempt->deleted_parent = true;
		if (!referenced_values(reference, row, values) || !is_referenced(reference, values))
			continue;

		caller = MemoryContextSwitchTo(attempt->context);
		deletion = palloc(offsetof(Deletion, values) + reference->count * sizeof(Datum));
		deletion->selected = (Selected){selected->undoer, palloc0(sizeof(Entry))};
		deletion->selected.entry->id = selected->entry->id;
		deletion->selected.entry->pk = span_copy(selected->entry->pk);
		deletion->reference = reference;
		for (int i = 0; i < reference->count; i++)
		{
			Form_pg_attribute attr =
				TupleDescAttr(selected->undoer->table->desc, reference->columns[i]);

			deletion->values[i] = datumCopy(values[i], attr->attbyval, attr->attlen);
		}
		attempt->referenced = lappend(attempt->referenced, deletion);
		MemoryContextSwitchTo(caller);
	}
}

/* Takes the noted deletions until it finds one whose row is still referenced. */
bool
next_still_referenced(Attempt *attempt, Selected *selected, const char **why)
{
	while (attempt->referenced != NIL)
	{
		Deletion *deletion = llast(attempt->referenced);

		attempt->referenced = list_delete_last(attempt->referenced);
		if (is_referenced(deletion->reference, deletion->values))
		{
			*selected = deletion->selected;
			*why = psprintf("it is still referenced from %s",
							qualified_name(deletion->reference->child));
			return true;
		}
	}
	return false;
}
