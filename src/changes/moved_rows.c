/*
 * moved_rows.c
 *		All the values that a row had before and after a span of time in which its key changed.
 *
 * Its entries in the span have only the columns that changed, unless it was inserted or deleted
 * then.  The others come from its later entries and the live row, as in as_of().
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "changes/moved_rows.h"
#include "reader/row_chain.h"

struct MovedRows
{
	const PastTime *span;
	MemoryContext context;
	MemoryContext per_step;
	RowChain *in_span;
	Sql *live_query;

	/* Made when first needed, since a gap after the span matters only then: */
	const PastTime *until;
	RowChain *later;
};

/* It lasts as long as the current memory context. */
MovedRows *
moved_rows_new(const PastTime *span)
{
	MovedRows *rows = palloc(sizeof(MovedRows));
	EntryFilter filter = entries_after(span);

	*rows = (MovedRows){
		span, CurrentMemoryContext,
		AllocSetContextCreate(CurrentMemoryContext, "rowlog step", ALLOCSET_DEFAULT_SIZES),
		row_chain_open(&filter, CHAIN_BY_ID), sql_new()};
	sql_append(rows->live_query, "SELECT * FROM %s", table_reference(span->table->relid));
	append_key_condition(rows->live_query, span->table);
	sql_prepare_look_up(rows->live_query);
	return rows;
}

/* Adds the row's steps from this one on.  Returns its last key, or NULL if it was deleted. */
static Span
fold_to_end(MovedRows *rows, RowChain *chain, Place place, RowDelta *delta)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->per_step);
	const Entry *last;

	do
	{
		last = place_step(place)->entry;
		row_delta_add_step(delta, place_step(place));
		MemoryContextReset(rows->per_step);
	} while (!entry_removes_row(last) && row_chain_move(chain, &place, 1));
	MemoryContextSwitchTo(caller);
	return entry_removes_row(last) ? NULL_SPAN : last->pk;
}

static bool
add_live_row(TupleTableSlot *slot, void *arg)
{
	RowDelta *delta = arg;

	row_delta_add_live(delta,
					   row_of_values(delta->since->table, slot->tts_values, slot->tts_isnull));
	return false;
}

static void
open_later_entries(MovedRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	EntryFilter filter;

	rows->until = reachable_time(rows->span->table, rows->span->until->at, true);
	filter = entries_after(rows->until);
	rows->later = row_chain_open(&filter, CHAIN_BY_ID);
	MemoryContextSwitchTo(caller);
}

/* Its "before" has the values of the row that had this key at the span's end. */
static RowDelta
delta_since_span(MovedRows *rows, Span key)
{
	RowDelta delta;

	if (rows->span->until != NULL && rows->until == NULL)
		open_later_entries(rows);
	delta = row_delta_new(rows->until ? rows->until : rows->span, key);
	if (rows->later != NULL)
	{
		Place place = {row_chain_steps(rows->later, key)};

		if (place.at->count > 0 && place_step(place)->move == MOVE_ENTER)
			refuse_row(rows->span, key, ROW_GONE);
		if (place.at->count > 0)
			key = fold_to_end(rows, rows->later, place, &delta);
	}
	if (key.data != NULL)
	{
		key_values(rows->span->table, key, rows->live_query->values);
		if (sql_each_slot(rows->live_query, add_live_row, &delta))
			refuse_row(rows->span, key, ROW_GONE);
	}
	return delta;
}

/* A column that the span's entries left alone had one value at both its ends. */
static void
fill_untouched(MovedRows *rows, RowDelta *delta, Span key)
{
	Timeline *table = rows->span->table;
	RowDelta later = delta_since_span(rows, key);

	for (int i = 0; i < table->desc->natts; i++)
	{
		if (!rows->span->known[i] || delta->after[i].state != CELL_UNTOUCHED)
			continue;
		if (!later.since->known[i] && column_existed(later.since, i))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot tell what changed in %s: column \"%s\" of row %s is unknown",
						   table->name, column_name(table, i), span_to_cstring(key)),
					errdetail("The row's key changed, and the column has since been rewritten or "
							  "was not monitored all the time."));
		delta->before[i] = delta->after[i] = later.before[i];
	}
}

/* For the row that took this entry.  The delta is in the current memory context. */
RowDelta
moved_row_delta(MovedRows *rows, const Entry *key_change)
{
	const Step *start;
	Place place;
	RowDelta delta;
	Span key;

	row_chain_trim(rows->in_span);
	if (rows->later != NULL)
		row_chain_trim(rows->later);
	if (!row_chain_find(rows->in_span, key_change, &place))
		elog(ERROR, "entry " INT64_FORMAT " was not found at its key", key_change->id);

	/* Only an edited log could lead in a circle. */
	start = place_step(place);
	while (place_step(place)->entry->operation != OP_INSERT &&
		   row_chain_move(rows->in_span, &place, -1))
		if (place_step(place) == start)
			refuse_row(rows->span, key_change->pk, "Its key changes lead in a circle.");

	delta = row_delta_new(rows->span, step_key(place_step(place)));
	key = fold_to_end(rows, rows->in_span, place, &delta);
	if (key.data != NULL && place_step(place)->entry->operation != OP_INSERT)
		fill_untouched(rows, &delta, key);
	return delta;
}
