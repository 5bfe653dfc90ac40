/*
 * gap_times.c
 *		When can a table have changed without entries?
 *
 * For readers that can live with a gap, but must then trust the entries less.
 */
#include "postgres.h"

#include "journal/gap_times.h"

/* Does the journal have a gap, or a change of table, that touches this span? */
bool
had_gap_between(const Timeline *table, TimestampTz from, TimestampTz to)
{
	const JournalRow *stopped = NULL;
	ListCell *cell;

	foreach(cell, table->lineage->predecessors)
		if (((Predecessor *) lfirst(cell))->until >= from &&
			((Predecessor *) lfirst(cell))->until <= to)
			return true;
	foreach(cell, table->gaps ? table->journal : NIL)
	{
		const JournalRow *row = lfirst(cell);
		TimestampTz start = row->stamp; /* a transaction that skips may do so from its start */

		if (row->event == JOURNAL_UNCOVERED && stopped == NULL)
			stopped = row;
		if ((row->event == JOURNAL_COVERED || row->event == JOURNAL_RESUMED) && stopped != NULL)
		{
			start = stopped->at;
			stopped = NULL;
		}
		else if (row->event != JOURNAL_GAP && row->event != JOURNAL_SKIP)
			continue;
		if (start <= to && row->at >= from)
			return true;
	}
	return stopped != NULL && stopped->at <= to;
}

/* Have the table's logs lost an entry of that time or later?  It may have been any table's. */
bool
may_have_lost_entries(const Timeline *table, TimestampTz since)
{
	TimestampTz *until = &unconstify(Timeline *, table)->lost_until;
	ListCell *cell;

	if (*until == 0)
	{
		*until = DT_NOBEGIN;
		foreach(cell, list_union_oid(table->state->logs, table->coverage->logs))
		{
			TimestampTz newest = newest_removed_entry(lfirst_oid(cell));

			*until = Max(*until, newest);
		}
	}
	return *until >= since && !TIMESTAMP_IS_NOBEGIN(*until);
}

/* Also true if the entry may have been removed, or the triggers do not log every change today. */
bool
may_have_changed_unseen(const Timeline *table, TimestampTz since)
{
	return table->coverage->why_not_all != NULL || had_gap_between(table, since, DT_NOEND) ||
		   may_have_lost_entries(table, since);
}
