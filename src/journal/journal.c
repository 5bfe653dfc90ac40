/*
 * journal.c
 *		The table rowlog.journal: what happened to a logged table besides the
 *		changes to its rows.
 *
 * It is written like a catalog: no role needs, or has, the right to change it.
 * Everyone may read it, so that anyone's pg_dump can; it holds no row's values.
 * Its rows outlive their table, and only those that list partitions are ever deleted.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/extension.h"
#include "journal/journal.h"
#include "util/catalog.h"
#include "util/span.h"
#include "util/transaction.h"

PG_FUNCTION_INFO_V1(rowlog_keep_journal_local);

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
	COL_TABLE_ID,
	COL_SEQ,
	COL_SCHEMA_NAME,
	COL_TABLE_NAME,
	NUM_COLUMNS
};

static const char *const event_names[] = {
	[JOURNAL_COVERED] = "covered",
	[JOURNAL_UNCOVERED] = "uncovered",
	[JOURNAL_RESUMED] = "resumed",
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
	[JOURNAL_BACKFILL] = "backfill column",
	[JOURNAL_MONITOR] = "monitor column",
	[JOURNAL_UNMONITOR] = "unmonitor column",
	[JOURNAL_ORDER] = "column order",
	[JOURNAL_EXPOSED] = "column in clear",
	[JOURNAL_ERASE] = "erase",
	[JOURNAL_ERASE_KEYS] = "erase keys",
	[JOURNAL_REMOVE] = "remove entries",
	[JOURNAL_LOG_DROPPED] = "drop log",
	[JOURNAL_PROTECTED] = "protect log",
	[JOURNAL_DROPPED] = "drop table",
	[JOURNAL_CONTINUES] = "continue",
};

/*
 * A row that was not restored has its transaction_id as its xmin, unless a subtransaction wrote it.
 * Such a row for a table's name has this in "other".  It is no table's OID, so a dump loses it.
 */
#define WRITTEN_HERE_MARK 1

static Oid
journal_object(const char *name)
{
	return get_relname_relid(name, extension_schema());
}

static const char *
text_or_null(const Datum *values, const bool *isnull, int column)
{
	return isnull[column] ? NULL : TextDatumGetCString(values[column]);
}

/* Until the extension is updated, the table lacks its last columns, which read as 0 or NULL. */
static JournalRow *
read_row(HeapTuple tuple, TupleDesc desc)
{
	JournalRow *row = palloc0(sizeof(JournalRow));
	Datum values[NUM_COLUMNS] = {0};
	bool isnull[NUM_COLUMNS];
	Span event;

	memset(isnull, true, sizeof(isnull));
	heap_deform_tuple(tuple, desc, values, isnull);
	event = span_of_text(values[COL_EVENT]);
	while (!span_equal(event, span_of(event_names[row->event])))
		if (++row->event == lengthof(event_names))
			elog(ERROR, "unknown event \"%s\" in rowlog.journal", span_to_cstring(event));
	row->rel = DatumGetObjectId(values[COL_REL]);
	row->at = DatumGetTimestampTz(values[COL_AT]);
	row->subject = text_or_null(values, isnull, COL_SUBJECT);
	row->detail = text_or_null(values, isnull, COL_DETAIL);
	row->has_last_id = row->event == JOURNAL_REMOVE && row->detail != NULL;
	row->last_id = row->has_last_id ? strtoi64(row->detail, NULL, 10) : 0;
	row->other = DatumGetObjectId(values[COL_OTHER]);
	row->login_role = text_or_null(values, isnull, COL_LOGIN_ROLE);
	row->transaction_id = DatumGetInt64(values[COL_TRANSACTION_ID]);
	row->stamp = DatumGetTimestampTz(values[COL_STAMP]);
	row->table_id = DatumGetInt64(values[COL_TABLE_ID]);
	row->seq = DatumGetInt64(values[COL_SEQ]);
	row->schema_name = text_or_null(values, isnull, COL_SCHEMA_NAME);
	row->table_name = text_or_null(values, isnull, COL_TABLE_NAME);
	row->tid = tuple->t_self;
	row->written_here =
		HeapTupleHeaderGetRawXmin(tuple->t_data) == (TransactionId) row->transaction_id ||
		row->other == WRITTEN_HERE_MARK;
	return row;
}

static Relation
open_journal(LOCKMODE lockmode)
{
	Relation journal = table_open(journal_object("journal"), lockmode);

	if (RelationGetNumberOfAttributes(journal) > NUM_COLUMNS)
		elog(ERROR, "rowlog.journal does not have the expected columns");
	return journal;
}

/* A look-up in one of the journal's indexes. */
typedef struct Search
{
	const char *index;
	ScanKeyData keys[2];
	int key_count;
	Snapshot snapshot; /* NULL sees all that is committed, as DDL must */
	bool last_only;
	bool first_only;
	bool by_seq; /* which is the index's second column */
} Search;

/* erase() may run once for each row of a table.  No replay needs those rows, so none reads them. */
#define UNORDERED 0
#define is_unordered(row) ((row)->event == JOURNAL_ERASE && (row)->subject == NULL)

static void
add_key(Search *search, int column, RegProcedure equality, Datum value)
{
	ScanKeyInit(&search->keys[search->key_count++], (AttrNumber) (column + 1),
				BTEqualStrategyNumber, equality, value);
}

static int
compare_order(const ListCell *left, const ListCell *right)
{
	const JournalRow *a = lfirst(left);
	const JournalRow *b = lfirst(right);

	if (a->seq != b->seq)
		return a->seq < b->seq ? -1 : 1;
	return timestamp_cmp_internal(a->at, b->at);
}

/* Oldest first. */
static List *
find_rows(Search search)
{
	Relation journal = open_journal(AccessShareLock);
	Relation index = index_open(journal_object(search.index), AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(search.snapshot ? search.snapshot : GetLatestSnapshot());
	SysScanDesc scan;
	ScanDirection direction = search.last_only ? BackwardScanDirection : ForwardScanDirection;
	HeapTuple tuple;
	List *rows = NIL;

	if (search.by_seq && IndexRelationGetNumberOfKeyAttributes(index) > 1)
		ScanKeyInit(&search.keys[search.key_count++], COL_SEQ + 1, BTGreaterStrategyNumber,
					F_INT8GT, Int64GetDatum(UNORDERED));
	scan = systable_beginscan_ordered(journal, index, snapshot, search.key_count, search.keys);
	while (!((search.last_only || search.first_only) && rows != NIL) &&
		   HeapTupleIsValid(tuple = systable_getnext_ordered(scan, direction)))
		rows = lappend(rows, read_row(tuple, RelationGetDescr(journal)));
	systable_endscan_ordered(scan);
	UnregisterSnapshot(snapshot);
	index_close(index, AccessShareLock);
	table_close(journal, AccessShareLock);
	list_sort(rows, compare_order);
	return rows;
}

static Search
search_by_rel(Oid rel)
{
	Search search = {"journal_rel_idx", .by_seq = true};

	add_key(&search, COL_REL, F_OIDEQ, ObjectIdGetDatum(rel));
	return search;
}

/*
 * A table's rows, oldest first, with those that wait for this transaction's commit.  If a
 * dropped table had the same OID, "reused_at" gets the time of that drop.
 */
List *
journal_read_since_reuse(Oid rel, Snapshot snapshot, TimestampTz *reused_at)
{
	Search search = search_by_rel(rel);
	List *rows = NIL;
	ListCell *cell;

	search.snapshot = snapshot;
	*reused_at = DT_NOBEGIN;
	foreach(cell, OidIsValid(rel) ? find_rows(search) : NIL)
	{
		JournalRow *row = lfirst(cell);

		rows = row->event == JOURNAL_DROPPED ? NIL : lappend(rows, row);
		if (row->event == JOURNAL_DROPPED)
			*reused_at = row->at;
	}
	return list_concat(rows, journal_pending_rows(rel));
}

List *
journal_read(Oid rel, Snapshot snapshot)
{
	TimestampTz reused_at;

	return journal_read_since_reuse(rel, snapshot, &reused_at);
}

/* The rows of a table that need not exist any more. */
List *
journal_read_table(int64 table_id)
{
	Search search = {"journal_table_idx", .by_seq = true};

	require_current_extension();
	add_key(&search, COL_TABLE_ID, F_INT8EQ, Int64GetDatum(table_id));
	return find_rows(search);
}

/* Every table's rows with that event or, given a name, those of the tables then so named. */
List *
journal_read_event(JournalEvent event, const char *table_name)
{
	Search search = {"journal_event_idx"};

	require_current_extension();
	add_key(&search, COL_EVENT, F_TEXTEQ, CStringGetTextDatum(event_names[event]));
	if (table_name != NULL)
		add_key(&search, COL_TABLE_NAME, F_TEXTEQ, CStringGetTextDatum(table_name));
	return find_rows(search);
}

/* The rows that name a relation as their log or partition, dropped tables' rows too. */
List *
journal_read_about(Oid other)
{
	Search search = {"journal_other_idx"};

	add_key(&search, COL_OTHER, F_OIDEQ, ObjectIdGetDatum(other));
	return find_rows(search);
}

/* The last row under this OID, which may be a drop; or NULL. */
JournalRow *
journal_last_row(Oid rel)
{
	Search search = search_by_rel(rel);
	List *rows;

	search.last_only = true;
	rows = find_rows(search);
	return rows ? linitial(rows) : NULL;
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
			newest = Max(newest, ((JournalRow *) lfirst(cell))->at);
	return newest;
}

/*
 * The clock time of the table's newest entry whose key became a token, or minus infinity.  There
 * can be such a row for every erasure, so they are numbered to put the newest before all others.
 */
TimestampTz
newest_erased_key(Oid rel)
{
	Search search = search_by_rel(rel);
	JournalRow *first;
	List *rows;

	search.by_seq = false;
	search.first_only = true;
	rows = find_rows(search);
	first = rows ? linitial(rows) : NULL;
	return first != NULL && first->event == JOURNAL_ERASE_KEYS ? first->at : DT_NOBEGIN;
}

/* Deletes the rows that list a partition under "rel", or under any table for InvalidOid. */
void
journal_forget(Oid rel, Oid partition)
{
	ListCell *cell;

	/* A partition that a dump left out is InvalidOid, which the index has as such. */
	foreach(cell, journal_read_about(partition))
	{
		JournalRow *row = lfirst(cell);
		Relation journal;

		if (row->event != JOURNAL_PARTITION || (OidIsValid(rel) && row->rel != rel))
			continue;
		journal = open_journal(RowExclusiveLock);
		CatalogTupleDelete(journal, &row->tid);
		table_close(journal, NoLock);
		CommandCounterIncrement();
	}
}

/* Random, so that the journals of two databases can be merged. */
static int64
new_table_id(void)
{
	int64 id;

	if (!pg_strong_random(&id, sizeof(id)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
	return (id & PG_INT64_MAX) | 1;
}

/*
 * Says which table the row is of, and where it stands among that table's.  The counter never
 * goes back, whatever the clock does.  It does keep up with the clock, so that rows which
 * cannot see each other, of concurrent transactions or of a late restore, still fall in order.
 */
static void
place_row(JournalRow *row, TimestampTz now)
{
	JournalRow *last = journal_last_row(row->rel);
	bool is_known = last != NULL && last->event != JOURNAL_DROPPED;

	row->seq = last ? Max(last->seq + 1, now) : now;
	if (is_unordered(row) && is_known)
		row->seq = UNORDERED;
	else if (row->event == JOURNAL_ERASE_KEYS && is_known)
		row->seq = Min(-row->at, UNORDERED - 1); /* see newest_erased_key() */
	row->table_id = is_known ? last->table_id : new_table_id();
	if ((row->table_name = get_rel_name(row->rel)) != NULL)
		row->schema_name = schema_of(row->rel);
	else if (is_known)
	{
		row->schema_name = last->schema_name;
		row->table_name = last->table_name;
	}
}

static void
set_text(Datum *values, bool *isnull, int column, const char *text)
{
	isnull[column] = text == NULL;
	values[column] = text ? CStringGetTextDatum(text) : 0;
}

/* Takes rel, event, subject, detail, other and perhaps at, and fills in the rest. */
void
journal_append(JournalRow row)
{
	static TimestampTz previous;
	Relation journal = open_journal(RowExclusiveLock);
	TimestampTz now = GetCurrentTimestamp();
	Datum values[NUM_COLUMNS];
	bool isnull[NUM_COLUMNS] = {0};

	/* Entries are placed among these rows by time, so no two may share one. */
	previous = now = Max(now, previous + 1);
	place_row(&row, now);
	if (row.event == JOURNAL_NAME && IsSubTransaction())
		row.other = WRITTEN_HERE_MARK;
	values[COL_REL] = ObjectIdGetDatum(row.rel);
	values[COL_AT] = TimestampTzGetDatum(row.at != 0 ? row.at : now);
	set_text(values, isnull, COL_EVENT, event_names[row.event]);
	set_text(values, isnull, COL_SUBJECT, row.subject);
	set_text(values, isnull, COL_DETAIL,
			 row.has_last_id ? psprintf(INT64_FORMAT, row.last_id) : row.detail);
	values[COL_OTHER] = ObjectIdGetDatum(row.other);
	isnull[COL_OTHER] = !OidIsValid(row.other);
	set_text(values, isnull, COL_LOGIN_ROLE, GetUserNameFromId(GetSessionUserId(), false));
	values[COL_TRANSACTION_ID] = Int64GetDatum(top_transaction_id());
	values[COL_STAMP] = TimestampTzGetDatum(GetCurrentTransactionStartTimestamp());
	values[COL_TABLE_ID] = Int64GetDatum(row.table_id);
	values[COL_SEQ] = Int64GetDatum(row.seq);
	set_text(values, isnull, COL_SCHEMA_NAME, row.schema_name);
	set_text(values, isnull, COL_TABLE_NAME, row.table_name);

	PushActiveSnapshot(GetLatestSnapshot()); /* in case the detail is toasted */
	CatalogTupleInsert(journal, heap_form_tuple(RelationGetDescr(journal), values, isnull));
	PopActiveSnapshot();
	table_close(journal, NoLock); /* unlike a catalog, it can be reindexed concurrently */
	CommandCounterIncrement();
}

/*
 * A publication FOR ALL TABLES includes the journal.  The publisher's rows tell of DDL that did
 * not happen here, so a subscriber discards them.
 */
Datum
rowlog_keep_journal_local(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("keep_journal_local must be called as a trigger"));
	return PointerGetDatum(IsLogicalWorker() ? NULL
											 : ((TriggerData *) fcinfo->context)->tg_trigtuple);
}
