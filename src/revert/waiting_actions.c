/*
 * waiting_actions.c
 *		Keep a foreign key's waiting ON DELETE or ON UPDATE from hitting a row that is put back.
 *
 * Deleting or renumbering a parent queues an action on "the children that have this value".  If an
 * earlier entry then gives a child that value, the action would take it too.  So the values go in a
 * Bloom filter, which each entry is checked against.  A false match only fires the queue sooner.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/bloomfilter.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "revert/references.h"

/* Sizes the filter at 2 MB. */
#define EXPECTED_VALUES 1000000

/* What the undoing of an entry does with a value. */
typedef enum Use
{
	USE_WRITE = 'w',
	USE_DELETE = 'd'
} Use;

/* By name and partition root, since a foreign key can be on another level than the logging. */
typedef struct WatchedColumn
{
	Use use;
	Oid root;
	const char *name;
	ReferenceColumn *compared_as;
} WatchedColumn;

struct WaitingActions
{
	List *columns; /* of WatchedColumn; empty while no action waits */
	bloom_filter *values;
};

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* The collation is the one that the foreign key compares under. */
void
choose_likeness(ReferenceColumn *column, Oid parent_type, Oid child_type, Oid collation)
{
	Oid parent = getBaseType(parent_type);
	Oid child = getBaseType(child_type);
	TypeCacheEntry *type = lookup_type_cache(parent, TYPECACHE_HASH_PROC_FINFO);

	/* The parent's type must be able to read each text of the child's as an equal value. */
	bool readable = parent == child || (parent == NUMERICOID && is_integer(child)) ||
					(TypeCategory(parent) == TYPCATEGORY_STRING &&
					 TypeCategory(child) == TYPCATEGORY_STRING && child != BPCHAROID);

	if (is_integer(parent) && is_integer(child))
		column->likeness = LIKE_SAME_TEXT;
	else if (!readable || !OidIsValid(type->hash_proc) || type_is_range(parent) ||
			 type_is_multirange(parent)) /* a period matches where it overlaps */
		column->likeness = LIKE_ANY;
	else
	{
		column->likeness = LIKE_SAME_HASH;
		column->hash = &type->hash_proc_finfo;
		column->collation = collation;
		text_codec_init(&column->codec, parent, -1);
	}
}

/* The same for any two values that the foreign key takes as equal. */
static Span
fingerprint(const WatchedColumn *watched, Span value)
{
	ReferenceColumn *column = watched->compared_as;

	if (column->likeness == LIKE_ANY)
		value = span_of("");
	else if (column->likeness == LIKE_SAME_HASH)
		value = span_of(psprintf(
			"%u", DatumGetUInt32(FunctionCall1Coll(column->hash, column->collation,
												   value_from_text(&column->codec, value)))));
	return span_of(psprintf("%c%s=%.*s", watched->use, watched->name, value.len, value.data));
}

static WatchedColumn *
watch_column(Attempt *attempt, WatchedColumn wanted)
{
	MemoryContext caller;
	WatchedColumn *watched;
	ListCell *cell;

	foreach(cell, attempt->actions ? attempt->actions->columns : NIL)
	{
		watched = lfirst(cell);
		if (watched->use == wanted.use && watched->compared_as == wanted.compared_as)
			return watched;
	}
	caller = MemoryContextSwitchTo(attempt->context);
	if (attempt->actions == NULL)
	{
		attempt->actions = palloc0(sizeof(WaitingActions));
		attempt->actions->values = bloom_create(EXPECTED_VALUES, work_mem, 0);
	}
	watched = memcpy(palloc(sizeof(WatchedColumn)), &wanted, sizeof(WatchedColumn));
	attempt->actions->columns = lappend(attempt->actions->columns, watched);
	MemoryContextSwitchTo(caller);
	return watched;
}

static void
watch_value(Attempt *attempt, WatchedColumn column, Span value)
{
	if (value.data == NULL)
		return;
	value = fingerprint(watch_column(attempt, column), value);
	bloom_add_element(attempt->actions->values, (unsigned char *) value.data, value.len);
}

/* The action will take all rows that reference the deleted one by then. */
void
note_delete_actions(Attempt *attempt, const Undoer *undoer, const NullableDatum *row)
{
	ListCell *cell;

	foreach(cell, undoer->references)
	{
		Reference *reference = lfirst(cell);

		attempt->cascade_undone = true;
		for (ReferenceColumn *each = reference->columns;
			 each < reference->columns + reference->count; each++)
			watch_value(attempt,
						(WatchedColumn){USE_WRITE, reference->child_root, each->child_name, each},
						cell_text(undoer->table, each->column, row[each->column]));
	}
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
 * A column goes "from" one value "to" another.  If it is referenced, the action will take all rows
 * that have the first by then, and may point them at the second, whose row must still be there.
 */
void
note_update_actions(Attempt *attempt, const Undoer *undoer, int column, NullableDatum from, Span to)
{
	ListCell *cell;

	foreach(cell, undoer->references)
	{
		Reference *reference = lfirst(cell);

		for (ReferenceColumn *each = reference->columns;
			 each < reference->columns + reference->count; each++)
			if (each->column == column)
			{
				watch_value(
					attempt,
					(WatchedColumn){USE_WRITE, reference->child_root, each->child_name, each},
					cell_text(undoer->table, column, from));
				watch_value(attempt,
							(WatchedColumn){USE_DELETE, undoer->root,
											column_name(undoer->table, column), each},
							to);

				/* A column that references another was itself changed by the cascade. */
				attempt->cascade_undone |= !is_referencing(undoer->table->rel, column);
			}
	}
}

static bool
is_watched(const WaitingActions *actions, Use use, Oid root, const char *name, Span value,
		   bool hidden)
{
	ListCell *cell;

	foreach(cell, actions->columns)
	{
		WatchedColumn *watched = lfirst(cell);
		Span print;

		if (watched->use != use || watched->root != root || strcmp(watched->name, name) != 0)
			continue;
		if (hidden)
			return true;
		print = fingerprint(watched, value);
		if (!bloom_lacks_element(actions->values, (unsigned char *) print.data, print.len))
			return true;
	}
	return false;
}

/* Would undoing this entry write a row that a waiting action takes, or delete one that it needs? */
bool
meets_waiting_action(const Attempt *attempt, const Selected *selected)
{
	const Timeline *table = selected->undoer->table;
	const Entry *entry = selected->entry;
	Use use = entry->operation == OP_INSERT ? USE_DELETE : USE_WRITE;
	Fields fields;

	if (attempt->actions == NULL || attempt->actions->columns == NIL)
		return false;
	fields = entry_fields(entry);
	for (int i = 0; i < fields.count; i++)
	{
		const Field *field = &fields.items[i];
		int column = column_now(table, field->name, entry->changed_at);
		Span value = use == USE_DELETE ? field->new : field->old;

		if (column != NO_COLUMN && value.data != NULL && field_changed(field) &&
			is_watched(attempt->actions, use, selected->undoer->root, column_name(table, column),
					   value,
					   field_is_hidden(field) ||
						   column_had_event(table, column, JOURNAL_REWRITE, entry->changed_at)))
			return true;
	}
	return false;
}

/* Call this when the queue fires. */
void
forget_waiting_actions(Attempt *attempt)
{
	attempt->cascade_undone = false;
	if (attempt->actions != NULL)
	{
		list_free_deep(attempt->actions->columns);
		attempt->actions->columns = NIL;
	}
}
