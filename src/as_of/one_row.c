/*
 * one_row.c
 *		One row as it was: follow it from its key of that time to its end.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "as_of/as_of.h"
#include "reader/row_chain.h"

typedef struct RowSearch
{
	const Past *past;
	RowChain *chain;
	Sql *live_query;
	SPIPlanPtr live_plan;
} RowSearch;

/* NULL if there is none.  The row is in the current memory context. */
static NullableDatum *
live_row(const RowSearch *search, Span key)
{
	MemoryContext caller = CurrentMemoryContext;
	NullableDatum *row = NULL;

	key_values(search->past->table, key, search->live_query->values);
	SPI_execute_plan(search->live_plan, search->live_query->values, NULL, true, 1);
	MemoryContextSwitchTo(caller);
	if (SPI_processed > 0)
		row = row_values(search->past->table, heap_copytuple(SPI_tuptable->vals[0]),
						 SPI_tuptable->tupdesc);
	SPI_freetuptable(SPI_tuptable);
	return row;
}

/* The live row whose key has this very text, or NULL. */
static NullableDatum *
live_row_at(const RowSearch *search, const KeySteps *at)
{
	Span key = step_key(&at->steps[0]);
	NullableDatum *row = live_row(search, key);

	return row != NULL && span_equal(key_of_row(search->past->table, row), key) ? row : NULL;
}

/* Rows must take turns at the key, up to the one that is there now. */
static void
check_key(const RowSearch *search, KeySteps *at)
{
	if (at->visited)
		return;
	at->visited = true;
	for (int i = 0; i < at->count; i++)
	{
		bool occupied = i + 1 < at->count ? at->steps[i + 1].move != MOVE_ENTER
										  : live_row_at(search, at) != NULL;

		if (occupied == (at->steps[i].move == MOVE_LEAVE))
			refuse_row(search->past->time, step_key(&at->steps[0]), occupied ? ROW_BACK : ROW_GONE);
	}
}

/* Returns false if no row had this very text as its key.  Else it is followed to its end. */
static bool
return_first_row(const RowSearch *search, Span key)
{
	MemoryContext caller = CurrentMemoryContext;
	Place place = {row_chain_steps(search->chain, key)};
	NullableDatum *live = NULL;
	MemoryContext per_step;
	RowDelta delta;

	if (place.at->count == 0)
		return false;
	check_key(search, place.at);
	if (place_step(place)->move == MOVE_ENTER)
		return false;

	delta = row_delta_new(search->past->time, key);
	per_step = AllocSetContextCreate(caller, "rowlog step", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(per_step);
	do
	{
		check_key(search, place.at);
		row_delta_add_step(&delta, place_step(place));
		MemoryContextReset(per_step);
	} while (!entry_removes_row(place_step(place)->entry) &&
			 row_chain_move(search->chain, &place, 1));
	MemoryContextSwitchTo(caller);

	if (!entry_removes_row(place_step(place)->entry))
	{
		if ((live = live_row_at(search, place.at)) == NULL)
			refuse_row(search->past->time, key, ROW_GONE);
		row_delta_check_live(&delta, live);
	}
	return_past_row(search->past, &delta, live);
	return true;
}

/* Returns the row that had this key, or one equal to it, if there was one. */
void
return_one_row(const Past *past, Span key)
{
	Timeline *table = past->table;
	EntryFilter filter = entries_after(past->time);
	RowSearch search = {past, row_chain_open(&filter, CHAIN_BY_ID), sql_new()};
	NullableDatum *row;
	ListCell *cell;

	sql_append(search.live_query, "SELECT * FROM %s", table_reference(table->relid));
	append_key_condition(search.live_query, table);
	search.live_plan = sql_prepare(search.live_query, 0);

	if (return_first_row(&search, key))
		return;
	row = live_row(&search, key);
	if (row != NULL && row_chain_steps(search.chain, key_of_row(table, row))->count == 0)
	{
		return_live_row(past, row);
		return;
	}
	foreach(cell, other_spellings(table, key, &filter))
		if (return_first_row(&search, span_of(lfirst(cell))))
			return;
}
