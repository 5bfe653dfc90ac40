/*
 * row_chain.c
 *		Follow a row through the log, across changes of its key.
 *
 * A key that is deleted and inserted again counts as the same row going on.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"

#include "reader/row_chain.h"

/* An empty condition, with $1 kept for the key. */
Sql *
trail_condition(void)
{
	Sql *condition = sql_new();

	sql_parameter(condition, TEXTOID, 0);
	sql_append(condition, "true");
	return condition;
}

static Trail *
make_trail(const char *log, Sql *condition, const char *more_columns, List *ways_to_find)
{
	Trail *trail = palloc0(sizeof(Trail));
	const char *filter = condition->text.data;
	ListCell *cell;

	trail->query = condition;
	initStringInfo(&trail->query->text);
	foreach(cell, lappend(ways_to_find, "old_pk = $1 AND pk <> $1 AND operation = 'UPDATE'"))
		sql_append(trail->query, "%sSELECT " ENTRY_COLUMNS "%s FROM %s WHERE %s AND %s",
				   foreach_current_index(cell) > 0 ? " UNION ALL " : "", more_columns, log,
				   (char *) lfirst(cell), filter);
	trail->plan = sql_prepare(trail->query, CURSOR_OPT_GENERIC_PLAN);
	trail_reset(trail);
	return trail;
}

/* For a condition that names the table, as the key's index wants. */
Trail *
trail_prepare(const char *log, Sql *condition)
{
	return make_trail(log, condition, "", list_make1("pk = $1"));
}

/*
 * For a table under any name that it has had.  The index goes by key, name and table,
 * so the query hops from name to name, and never reads another table's entries.
 */
Trail *
trail_of_table(const char *log, Oid rel, Sql *condition, const char *more_columns)
{
	char *by_name =
		psprintf("pk = $1 AND table_name = ANY (ARRAY(WITH RECURSIVE hop (hop_name) AS ("
				 "(SELECT table_name FROM %1$s WHERE pk = $1 ORDER BY 1 LIMIT 1) UNION ALL "
				 "SELECT (SELECT table_name FROM %1$s WHERE pk = $1 AND table_name > hop.hop_name "
				 "ORDER BY 1 LIMIT 1) FROM hop WHERE hop_name IS NOT NULL) TABLE hop))",
				 log);

	sql_append(condition, " AND rel = %s", sql_parameter(condition, OIDOID, ObjectIdGetDatum(rel)));
	return make_trail(log, condition, more_columns,
					  list_make2(by_name, "pk = $1 AND table_name IS NULL"));
}

/* Forgets what was read.  What is read from now on lives in the current memory context. */
void
trail_reset(Trail *trail)
{
	trail->keys = spanmap_new(0);
	trail->moves = spanmap_new(0);
	trail->desc = NULL;
}

/* Names one half of a key change. */
static Span
move_name(int64 id, Move move)
{
	int64 name[] = {id, move};

	return span_copy(SPAN_OF_VARIABLE(name));
}

static int
compare_ids(const void *a, const void *b)
{
	int64 left = ((const Step *) a)->entry->id;
	int64 right = ((const Step *) b)->entry->id;

	return (left > right) - (left < right);
}

static KeySteps *
read_steps(Trail *trail, Span key)
{
	MemoryContext caller = CurrentMemoryContext;
	KeySteps *at = palloc(sizeof(KeySteps));

	trail->query->values[0] = span_to_text(key);
	SPI_execute_plan(trail->plan, trail->query->values, trail->query->nulls, true, 0);
	MemoryContextSwitchTo(caller);
	if (!trail->checked)
		check_entry_columns(SPI_tuptable->tupdesc);
	trail->checked = true;
	if (trail->desc == NULL)
		trail->desc = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	at->count = (int) SPI_processed;
	at->steps = palloc(SPI_processed * sizeof(Step));
	for (int i = 0; i < at->count; i++)
		at->steps[i] = step_at(entry_read(heap_copytuple(SPI_tuptable->vals[i]), trail->desc), key);
	SPI_freetuptable(SPI_tuptable);
	qsort(at->steps, at->count, sizeof(Step), compare_ids);
	order_steps(at->steps, at->count);
	return at;
}

/* Reads under the active snapshot. */
KeySteps *
trail_steps(Trail *trail, Span key)
{
	KeySteps *at = spanmap_get(trail->keys, key);

	if (at != NULL)
		return at;
	at = read_steps(trail, key);
	*spanmap_slot(trail->keys, key) = at;
	for (int i = 0; i < at->count; i++)
		if (entry_changes_key(at->steps[i].entry))
		{
			Place *place = palloc(sizeof(Place));

			*place = (Place){at, i};
			*spanmap_slot(trail->moves, move_name(at->steps[i].entry->id, at->steps[i].move)) =
				place;
		}
	return at;
}

/* The entry's step at its pk.  False if the trail's condition leaves the entry out. */
bool
trail_find(Trail *trail, const Entry *entry, Place *place)
{
	place->at = trail_steps(trail, entry->pk);
	for (place->index = 0; place->index < place->at->count; place->index++)
		if (place_step(*place)->entry->id == entry->id)
			return true;
	return false;
}

/*
 * Goes to the row's next (1) or previous (-1) step; false at the end.  Both halves of a
 * key change are steps.
 */
bool
trail_move(Trail *trail, Place *place, int direction)
{
	Step *here = place_step(*place);
	Move outward = direction > 0 ? MOVE_LEAVE : MOVE_ENTER;
	Move inward = direction > 0 ? MOVE_ENTER : MOVE_LEAVE;
	Place next = {place->at, place->index + direction};

	CHECK_FOR_INTERRUPTS();
	if (here->move == outward && entry_changes_key(here->entry))
	{
		Place *other_half;

		trail_steps(trail, direction > 0 ? here->entry->pk : here->entry->old_pk);
		if ((other_half = spanmap_get(trail->moves, move_name(here->entry->id, inward))) == NULL)
			return false;
		next = *other_half;
	}
	else if (next.index < 0 || next.index == next.at->count ||
			 (place_step(next)->move == inward && entry_changes_key(place_step(next)->entry)))
		return false;
	*place = next;
	return true;
}

/* The entries of the row that took this step, oldest first. */
List *
trail_through(Trail *trail, Place place)
{
	Step *start = place_step(place);
	List *entries = NIL;

	/* Only an edited log could lead in a circle. */
	while (trail_move(trail, &place, -1))
		if (place_step(place) == start)
			break;
	start = place_step(place);
	do
	{
		if (entries == NIL || ((Entry *) llast(entries))->id != place_step(place)->entry->id)
			entries = lappend(entries, place_step(place)->entry);
	} while (trail_move(trail, &place, 1) && place_step(place) != start);
	return entries;
}
