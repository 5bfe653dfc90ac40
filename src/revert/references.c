/*
 * references.c
 *		Undoing an INSERT must not set off a foreign key's cascade, and a foreign key's
 *		waiting action must not hit a row that is put back.
 *
 * Like the server's own checks, the queries run as the owner of the referencing table: a row that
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
#include "util/owner.h"

/* Sizes the filter at 2 MB.  A false match only fires the triggers sooner. */
#define EXPECTED_VALUES 1000000

typedef struct Reference
{
	Oid child;
	int count;
	int columns[INDEX_MAX_KEYS]; /* of the referenced table */
	const char *child_names[INDEX_MAX_KEYS];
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
		reference->child_names[i] = get_attname(form->conrelid, child_columns[i], false);
		sql_append(reference->query, i > 0 ? " AND " : " WHERE ");
		generate_operator_clause(&reference->query->text, sql_parameter(reference->query, type, 0),
								 type, operators[i], quote_identifier(reference->child_names[i]),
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
		if (row[reference->columns[i]].isnull)
			return false;
		values[i] = row[reference->columns[i]].value;
	}
	return true;
}

/* Names the writing ('w') or the deleting ('d') of a row with that value in that column. */
static Span
action_value(char verb, const char *column, Span value)
{
	return span_of(psprintf("%c%s=%.*s", verb, column, value.len, value.data));
}

static void
note_action(Attempt *attempt, char verb, const char *column, Span value)
{
	Span name;

	if (value.data == NULL)
		return;
	if (attempt->action_values == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(attempt->context);

		attempt->action_values = bloom_create(EXPECTED_VALUES, work_mem, 0);
		MemoryContextSwitchTo(caller);
	}
	name = action_value(verb, column, value);
	bloom_add_element(attempt->action_values, (unsigned char *) name.data, name.len);
	attempt->actions_wait = true;
}

static bool
is_referencing(Relation rel, int column)
{
	ListCell *cell;

	foreach(cell, RelationGetFKeyList(rel))
	{
		ForeignKeyCacheInfo *foreign_key = lfirst(cell);

		for (int i = 0; i < foreign_key->nkeys; i++)
			if (foreign_key->conkey[i] == column + 1)
				return true;
	}
	return false;
}

/*
 * A referenced value goes "from" one text "to" another.  The action will take all rows
 * that then reference the first, and may point them at the second.
 */
void
note_update(Attempt *attempt, const Undoer *undoer, int column, Span from, Span to)
{
	ListCell *cell;

	foreach(cell, undoer->references)
	{
		Reference *reference = lfirst(cell);

		for (int i = 0; i < reference->count; i++)
			if (reference->columns[i] == column)
			{
				note_action(attempt, 'w', reference->child_names[i], from);
				note_action(attempt, 'd', column_name(undoer->table, column), to);
				attempt->cascade_undone |= !is_referencing(undoer->table->rel, column);
			}
	}
}

/* Would a waiting action hit the row that undoing this entry writes, or follow it to its end? */
bool
meets_waiting_action(const Attempt *attempt, const Selected *selected)
{
	const Timeline *table = selected->undoer->table;
	bool deletes = selected->entry->operation == OP_INSERT;
	Fields fields;

	if (!attempt->actions_wait)
		return false;
	fields = entry_fields(selected->entry);
	for (int i = 0; i < fields.count; i++)
	{
		const Field *field = &fields.items[i];
		int column = column_now(table, field->name, selected->entry->changed_at);
		Span value = deletes ? field->new : field->old;

		if (column == NO_COLUMN || value.data == NULL || !field_changed(field))
			continue;
		value = action_value(deletes ? 'd' : 'w', column_name(table, column), value);
		if (!bloom_lacks_element(attempt->action_values, (unsigned char *) value.data, value.len))
			return true;
	}
	return false;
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

		attempt->cascade_undone = true;
		for (int i = 0; i < reference->count; i++)
			note_action(attempt, 'w', reference->child_names[i],
						cell_text(selected->undoer->table, reference->columns[i],
								  row[reference->columns[i]]));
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

/* Forgets the noted deletions, back to one whose row is still referenced. */
bool
any_still_referenced(Attempt *attempt)
{
	for (; attempt->referenced != NIL; attempt->referenced = list_delete_last(attempt->referenced))
	{
		Deletion *deletion = llast(attempt->referenced);

		if (is_referenced(deletion->reference, deletion->values))
			return true;
	}
	return false;
}

bool
next_still_referenced(Attempt *attempt, Selected *selected, const char **why)
{
	Deletion *deletion;

	if (!any_still_referenced(attempt))
		return false;
	deletion = llast(attempt->referenced);
	attempt->referenced = list_delete_last(attempt->referenced);
	*selected = deletion->selected;
	*why = psprintf("it is still referenced from %s", qualified_name(deletion->reference->child));
	return true;
}
