/*
 * table_state.c
 *		Replay a table's journal.
 */
#include "postgres.h"

#include "format/key.h"
#include "journal/table_state.h"

char *
key_detail(List *names)
{
	return join_escaped(names, ",");
}

List *
key_from_detail(const char *detail)
{
	return *detail != '\0' ? split_escaped(detail, ",") : NIL;
}

ColumnState *
state_column(const TableState *state, const char *name)
{
	ListCell *cell;

	foreach(cell, state->columns)
		if (strcmp(((ColumnState *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static void
replay_column_event(TableState *state, const JournalRow *row)
{
	ColumnState *column = state_column(state, row->subject);
	ListCell *cell;

	if (column == NULL)
	{
		column = palloc0(sizeof(ColumnState));
		column->name = row->subject;
		state->columns = lappend(state->columns, column);
	}
	if (row->event == JOURNAL_DROP)
		state->columns = list_delete_ptr(state->columns, column);
	else if (row->event == JOURNAL_MONITOR || row->event == JOURNAL_UNMONITOR)
		column->monitored = row->event == JOURNAL_MONITOR;
	else if (row->event != JOURNAL_RENAME)
		column->type = row->detail;
	else
	{
		column->name = row->detail;
		foreach(cell, state->key)
			if (strcmp(lfirst(cell), row->subject) == 0)
				lfirst(cell) = pstrdup(row->detail);
	}
}

static void
replay_order(TableState *state, const JournalRow *row)
{
	ListCell *cell;

	foreach(cell, key_from_detail(row->detail))
	{
		ColumnState *column = state_column(state, lfirst(cell));

		if (column != NULL)
			state->columns = lappend(list_delete_ptr(state->columns, column), column);
	}
}

TableState *
state_replay(List *journal)
{
	TableState *state = palloc0(sizeof(TableState));
	ListCell *cell;

	foreach(cell, journal)
	{
		JournalRow *row = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (journal_is_column_event(row->event) && row->event != JOURNAL_BACKFILL)
			replay_column_event(state, row);
		else if (row->event == JOURNAL_COVERED || row->event == JOURNAL_UNCOVERED ||
				 row->event == JOURNAL_RESUMED)
		{
			state->was_ever_covered |= row->event == JOURNAL_COVERED;
			state->covering_log = row->other;
			state->why_uncovered = row->detail;
		}
		else if (row->event == JOURNAL_LOG && OidIsValid(row->other)) /* or a dump left it out */
			state->logs = list_append_unique_oid(state->logs, row->other);
		else if (row->event == JOURNAL_LOG_DROPPED)
			state->logs = list_delete_oid(state->logs, row->other);
		else if (row->event == JOURNAL_NAME)
		{
			state->schema_name = row->schema_name;
			state->name = row->subject;
		}
		else if (row->event == JOURNAL_ORDER)
			replay_order(state, row);
		else if (row->event == JOURNAL_KEY)
			state->key = key_from_detail(row->detail);
		else if (row->event == JOURNAL_PARTITION)
			state->partitions = lappend(state->partitions, row);
	}
	return state;
}
