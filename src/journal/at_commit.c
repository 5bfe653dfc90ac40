/*
 * at_commit.c
 *		Journal rows that wait for the end of their transaction.
 *
 * A gap such as skip()'s lasts until the commit, so only then is its time known.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "journal/journal.h"
#include "journal/removed_revisions.h"

typedef struct Pending
{
	JournalRow row;
	SubTransactionId subxact;
} Pending;

/* Rows to write at commit, in TopTransactionContext. */
static List *pending;

/* Rows without a detail merge, keeping the latest. */
static bool
merge_pending(const JournalRow *row, SubTransactionId subxact)
{
	ListCell *cell;

	foreach(cell, row->detail == NULL ? pending : NIL)
	{
		Pending *known = lfirst(cell);

		if (known->row.rel == row->rel && known->row.event == row->event &&
			known->subxact == subxact)
		{
			MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

			known->row.at = Max(known->row.at, row->at);
			known->row.has_last_id &= row->has_last_id;
			known->row.last_id = Max(known->row.last_id, row->last_id);
			if (row->event == JOURNAL_REMOVE)
				known->row.subject = merge_removed_revisions(known->row.subject, row->subject);
			MemoryContextSwitchTo(caller);
			return true;
		}
	}
	return false;
}

/* For what lasts until the transaction ends. */
void
journal_append_at_commit(JournalRow row)
{
	MemoryContext caller;
	Pending *added;

	if (merge_pending(&row, GetCurrentSubTransactionId()))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	added = palloc(sizeof(Pending));
	*added = (Pending){row, GetCurrentSubTransactionId()};
	added->row.subject = row.subject ? pstrdup(row.subject) : NULL;
	added->row.detail = row.detail ? pstrdup(row.detail) : NULL;
	pending = lappend(pending, added);
	MemoryContextSwitchTo(caller);
}

bool
journal_is_pending(Oid rel, JournalEvent event)
{
	ListCell *cell;

	foreach(cell, pending)
	{
		JournalRow *row = &((Pending *) lfirst(cell))->row;

		if (row->rel == rel && row->event == event)
			return true;
	}
	return false;
}

/* Withdraws the table's waiting rows with that event. */
void
journal_cancel_pending(Oid rel, JournalEvent event)
{
	ListCell *cell;

	foreach(cell, pending)
	{
		JournalRow *row = &((Pending *) lfirst(cell))->row;

		if (row->rel == rel && row->event == event)
			pending = foreach_delete_current(pending, cell);
	}
}

/* Copies of the table's waiting rows, as if the commit were now. */
List *
journal_pending_rows(Oid rel)
{
	List *rows = NIL;
	ListCell *cell;

	foreach(cell, pending)
	{
		JournalRow *row = &((Pending *) lfirst(cell))->row;

		if (row->rel != rel)
			continue;
		row = memcpy(palloc(sizeof(JournalRow)), row, sizeof(JournalRow));
		if (row->at == 0)
			row->at = GetCurrentTimestamp();
		rows = lappend(rows, row);
	}
	return rows;
}

/* Writes the table's waiting rows now, because the table will not be there at the commit. */
void
journal_flush_pending(Oid rel)
{
	ListCell *cell;

	foreach(cell, journal_pending_rows(rel))
		journal_append(*(JournalRow *) lfirst(cell));
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	List *rows = pending;
	ListCell *cell;

	pending = NIL;
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		return;
	foreach(cell, rows)
	{
		JournalRow *row = &((Pending *) lfirst(cell))->row;

		/* The table, or the extension, may have been dropped since. */
		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(row->rel)) &&
			OidIsValid(get_extension_oid("rowlog", true)))
			journal_append(*row);
	}
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					  void *arg)
{
	ListCell *cell;

	foreach(cell, pending)
	{
		Pending *item = lfirst(cell);

		if (item->subxact != subxact)
			continue;
		if (event == SUBXACT_EVENT_ABORT_SUB ||
			(event == SUBXACT_EVENT_COMMIT_SUB && merge_pending(&item->row, parent)))
			pending = foreach_delete_current(pending, cell);
		else if (event == SUBXACT_EVENT_COMMIT_SUB)
			item->subxact = parent;
	}
}

void
journal_init(void)
{
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterSubXactCallback(at_subtransaction_end, NULL);
}
