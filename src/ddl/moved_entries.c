/*
 * moved_entries.c
 *		Tell entries that moved out of a log's default partition from entries that were lost.
 *
 * A partition cannot be created while the default one holds rows that belong in it.  So pg_partman
 * and others delete those, create the partition and insert them again, in one transaction.  The
 * deletes wait in the journal for the commit, and are withdrawn if every entry is back by then.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ddl/ddl.h"
#include "reader/entry_scan.h"
#include "util/owner.h"

/* Keeps each array well under the server's limit.  Beyond it the entries count as lost. */
#define MAX_MOVED_ENTRIES (16 * 1024 * 1024)

/* What this transaction has removed from one log. */
typedef struct Removals
{
	Oid log;
	bool for_good; /* some went in a way that is no move */
	ArrayBuildState *ids;
	ArrayBuildState *times;
} Removals;

/* In TopTransactionContext. */
static List *removals;

/* An entry whose delete was rolled back is in the log too, so savepoints need no care. */
static void
withdraw_if_all_are_back(const Removals *of_log)
{
	OwnerScope scope = owner_begin(relation_owner(of_log->log), SECURITY_NOFORCE_RLS);

	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	if (log_has_entries(of_log->log, makeArrayResult(of_log->ids, CurrentMemoryContext),
						makeArrayResult(of_log->times, CurrentMemoryContext)))
		journal_cancel_pending(of_log->log, JOURNAL_REMOVE);
	PopActiveSnapshot();
	SPI_finish();
	owner_end(scope);
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	List *logs = removals;
	ListCell *cell;

	removals = NIL;
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	foreach(cell, logs)
	{
		Removals *of_log = lfirst(cell);

		if (!of_log->for_good && get_attnum(of_log->log, "changed_at") != InvalidAttrNumber)
			withdraw_if_all_are_back(of_log);
	}
}

static Removals *
removals_from(Oid log)
{
	static bool registered;
	MemoryContext caller;
	Removals *of_log;
	ListCell *cell;

	foreach(cell, removals)
		if (((Removals *) lfirst(cell))->log == log)
			return lfirst(cell);

	/* Callbacks run newest first, so this one precedes the journal's. */
	if (!registered)
		RegisterXactCallback(at_transaction_end, NULL);
	registered = true;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	of_log = palloc0(sizeof(Removals));
	of_log->log = log;
	removals = lappend(removals, of_log);
	MemoryContextSwitchTo(caller);
	return of_log;
}

void
note_entry_lost(Oid log)
{
	removals_from(log)->for_good = true;
}

void
note_entry_may_return(Oid log, Datum id, Datum changed_at)
{
	Removals *of_log = removals_from(log);

	of_log->for_good |= of_log->ids != NULL && of_log->ids->nelems == MAX_MOVED_ENTRIES;
	if (of_log->for_good)
		return;
	of_log->ids = accumArrayResult(of_log->ids, id, false, INT8OID, TopTransactionContext);
	of_log->times =
		accumArrayResult(of_log->times, changed_at, false, TIMESTAMPTZOID, TopTransactionContext);
}
