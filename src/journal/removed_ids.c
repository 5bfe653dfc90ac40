/*
 * removed_ids.c
 *		The highest id that each removal took from a log.
 */
#include "postgres.h"

#include "journal/removed_ids.h"

/* The log's JOURNAL_REMOVE rows, oldest first. */
List *
removals_of_log(Oid log, Snapshot snapshot)
{
	List *removals = NIL;
	ListCell *cell;

	foreach(cell, journal_read(log, snapshot))
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_REMOVE)
			removals = lappend(removals, lfirst(cell));
	return removals;
}

int64
last_removed_id(const JournalRow *removal)
{
	Assert(removal->event == JOURNAL_REMOVE);
	return removal->has_last_id ? removal->last_id : UNKNOWN_REMOVED_ID;
}
