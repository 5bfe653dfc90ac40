/*
 * journal.c
 *		The table rowlog.journal: what happened to a logged table besides the
 *		changes to its rows.
 *
 * It is written like a catalog: no role needs, or has, the right to change it.
 * Everyone may read it, so that anyone's pg_dump can; it holds no row's values.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/extension.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "config/extension.h"
#include "journal/journal.h"
#include "util/span.h"

enum
{
	COL_REL,
	COL_AT,
	COL_EVENT,
	COL_SUBJECT,
	COL_DETAIL,
	COL_OTHER,
	COL_LOGIN_ROLE,
	COL_TRANSACTION_ID,
	COL_STAMP,
	NUM_COLUMNS
};

static const char *const event_names[] = {
	[JOURNAL_COVERED] = "covered",
	[JOURNAL_UNCOVERED] = "uncovered",
	[JOURNAL_GAP] = "gap",
	[JOURNAL_SKIP] = "skip",
	[JOURNAL_LOG] = "log",
	[JOURNAL_NAME] = "name",
	[JOURNAL_KEY] = "key",
	[JOURNAL_PARTITION] = "partition",
	[JOURNAL_ADD] = "add column",
	[JOURNAL_DROP] = "drop column",
	[JOURNAL_RENAME] = "rename column",
	[JOURNAL_RETYPE] = "retype column",
	[JOURNAL_REWRITE] = "rewrite column",
	[JOURNAL_MONITOR] = "monitor column",
	[JOURNAL_UNMONITOR] = "unmonitor column",
	[JOURNAL_ERASE] = "erase",
	[JOURNAL_REMOVE] = "remove entries",
};

typedef struct Pending
{
	JournalRow row;
	SubTransactionId subxact;
} Pending;

/* Rows to write at commit, in TopTransactionContext. */
static List *pending;

static Oid
journal_object(const char *name)
{
	return get_relname_relid(name, extension_schema());
}

static JournalRow *
read_row(HeapTuple tuple, TupleDesc desc)
{
	JournalRow *row = palloc0(sizeof(JournalRow));
	Datum values[NUM_COLUMNS];
	bool isnull[NUM_COLUMNS];
	Span event;

	heap_deform_tuple(tuple, desc, values, isnull);
	event = span_of_text(values[COL_EVENT]);
	while (!span_equal(event, span_of(event_names[row->event])))
		if (++row->event == lengthof(event_names))
			elog(ERROR, "unknown event \"%s\" in rowlog.journal", span_to_cstring(event));
	row->rel = DatumGetObjectId(values[COL_REL]);
	row->at = DatumGetTimestampTz(values[COL_AT]);
	row->subject = isnull[COL_SUBJECT] ? NULL : TextDatumGetCString(values[COL_SUBJECT]);
	row->detail = isnull[COL_DETAIL] ? NULL : TextDatumGetCString(values[COL_DETAIL]);
	row->other = isnull[COL_OTHER] ? InvalidOid : DatumGetObjectId(values[COL_OTHER]);
	row->transaction_id = DatumGetInt64(values[COL_TRANSACTION_ID]);
	row->stamp = DatumGetTimestampTz(values[COL_STAMP]);
	return row;
}

/*
 * Returns or deletes the rows that match "rel" and "other", where given.  Without
 * a snapshot it sees all that is committed, as DDL must.
 */
static List *
scan_journal(Oid rel, Oid other, Snapshot snapshot, bool delete)
{
	LOCKMODE lockmode = delete ? RowExclusiveLock : AccessShareLock;
	Relation journal = table_open(journal_object("journal"), lockmode);
	bool by_other = OidIsValid(other);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	List *rows = NIL;

	if (RelationGetNumberOfAttributes(journal) != NUM_COLUMNS)
		elog(ERROR, "rowlog.journal does not have the expected columns");
	snapshot = RegisterSnapshot(snapshot ? snapshot : GetLatestSnapshot());
	ScanKeyInit(&key, (by_other ? COL_OTHER : COL_REL) + 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(by_other ? other : rel));
	scan = systable_beginscan(journal,
							  journal_object(by_other ? "journal_other_idx" : "journal_rel_idx"),
							  true, snapshot, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		JournalRow *row = read_row(tuple, RelationGetDescr(journal));

		if (OidIsValid(rel) && row->rel != rel)
			continue;
		if (delete)
			CatalogTupleDelete(journal, &tuple->t_self);
		rows = lappend(rows, row);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	table_close(journal, delete ? NoLock : lockmode);
	return rows;
}

static int
compare_times(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((JournalRow *) lfirst(a))->at, ((JournalRow *) lfirst(b))->at);
}

/* A table's rows, oldest first, with those that wait for this transaction's commit. */
List *
journal_read(Oid rel, Snapshot snapshot)
{
	List *rows = scan_journal(rel, InvalidOid, snapshot, false);
	ListCell *cell;

	foreach(cell, pending)
	{
		JournalRow *row = palloc(sizeof(JournalRow));

		*row = ((Pending *) lfirst(cell))->row;
		if (row->at == 0)
			row->at = GetCurrentTimestamp();
		if (row->rel == rel)
			rows = lappend(rows, row);
	}
	list_sort(rows, compare_times);
	return rows;
}

/* Its clock time, or minus infinity if the log has lost none. */
TimestampTz
newest_removed_entry(Oid log)
{
	TimestampTz newest = DT_NOBEGIN;
	ListCell *cell;

	/* A partition that was dropped after the snapshot is gone all the same. */
	foreach(cell, journal_read(log, NULL))
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_REMOVE)
			newest = ((JournalRow *) lfirst(cell))->at;
	return newest;
}

/* The rows that name a relation as their log or partition. */
List *
journal_read_about(Oid other)
{
	return scan_journal(InvalidOid, other, NULL, false);
}

/* Deletes the rows that match both arguments; InvalidOid matches anything. */
void
journal_forget(Oid rel, Oid other)
{
	if (scan_journal(rel, other, NULL, false) == NIL)
		return;
	scan_journal(rel, other, NULL, true);
	CommandCounterIncrement();
}

void
journal_append(JournalRow row)
{
	static TimestampTz previous;
	Relation journal = table_open(journal_object("journal"), RowExclusiveLock);
	Datum values[NUM_COLUMNS] = {0};
	bool isnull[NUM_COLUMNS] = {0};

	/* The time orders the rows, so no two may share one. */
	if (row.at == 0)
	{
		row.at = GetCurrentTimestamp();
		previous = row.at = Max(row.at, previous + 1);
	}
	values[COL_REL] = ObjectIdGetDatum(row.rel);
	values[COL_AT] = TimestampTzGetDatum(row.at);
	values[COL_EVENT] = CStringGetTextDatum(event_names[row.event]);
	if (!(isnull[COL_SUBJECT] = row.subject == NULL))
		values[COL_SUBJECT] = CStringGetTextDatum(row.subject);
	if (!(isnull[COL_DETAIL] = row.detail == NULL))
		values[COL_DETAIL] = CStringGetTextDatum(row.detail);
	values[COL_OTHER] = ObjectIdGetDatum(row.other);
	isnull[COL_OTHER] = !OidIsValid(row.other);
	values[COL_LOGIN_ROLE] = CStringGetTextDatum(GetUserNameFromId(GetSessionUserId(), false));
	values[COL_TRANSACTION_ID] =
		UInt64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId()));
	values[COL_STAMP] = TimestampTzGetDatum(GetCurrentTransactionStartTimestamp());

	PushActiveSnapshot(GetLatestSnapshot()); /* in case the detail is toasted */
	CatalogTupleInsert(journal, heap_form_tuple(RelationGetDescr(journal), values, isnull));
	PopActiveSnapshot();
	table_close(journal, NoLock); /* unlike a catalog, it can be reindexed concurrently */
	CommandCounterIncrement();
}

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
			known->row.at = Max(known->row.at, row->at);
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
