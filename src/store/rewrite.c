/*
 * rewrite.c
 *		Change or remove entries, whether they are rows of the log or lie in packs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "citus/citus.h"
#include "journal/journal.h"
#include "journal/removed_revisions.h"
#include "pack/edit.h"
#include "pack/search.h"
#include "store/batch.h"
#include "store/rewrite.h"
#include "util/catalog.h"
#include "util/sql.h"

struct Rewriter
{
	MemoryContext context;
	Oid log;
	SPIPlanPtr update;
	bool replaces[NUM_LOG_FIELDS]; /* the columns that "update" sets */

	/* The edits of a packed log wait, so that each pack is written once for many. */
	bool is_packed;
	MemoryContext waiting_context;
	List *waiting; /* of EntryEdit */
};

/* Each pack is rewritten once for each such lot of edits that it has a share in. */
#define MAX_WAITING_BYTES (8 * 1024 * 1024)

/* Locks the log, so that it stays packed or plain. */
static bool
lock_and_ask_if_packed(Oid log)
{
	LockRelationOid(log, RowExclusiveLock);
	return log_is_packed(log);
}

Rewriter *
rewrite_begin(Oid log)
{
	Rewriter *rewriter = palloc0(sizeof(Rewriter));

	rewriter->context = CurrentMemoryContext;
	rewriter->log = log;
	rewriter->is_packed = lock_and_ask_if_packed(log);
	rewriter->waiting_context =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog edits", ALLOCSET_DEFAULT_SIZES);
	return rewriter;
}

/* The parameters are the id, the stamp, and then the columns that the edit replaces. */
static void
prepare_update(Rewriter *rewriter, const EntryEdit *edit)
{
	Sql *sql = sql_new();

	sql_parameter(sql, INT8OID, 0);
	sql_parameter(sql, TIMESTAMPTZOID, 0);
	sql_append(sql, "UPDATE %s%s SET", rewriter->is_packed ? "ONLY " : "",
			   qualified_name(rewriter->log));
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (edit->replaces[field])
		{
			const char *name = log_columns[field].name;
			const char *comma = sql->count > 2 ? "," : "";
			Oid type = get_atttype(rewriter->log, get_attnum(rewriter->log, name));

			sql_append(sql, "%s %s = %s", comma, name, sql_parameter(sql, type, 0));
		}
	sql_append(sql, " WHERE id OPERATOR(pg_catalog.=) $1 AND stamp OPERATOR(pg_catalog.=) $2");
	if (rewriter->update != NULL)
		SPI_freeplan(rewriter->update);

	/* Citus makes no generic plan for a statement on several shards. */
	rewriter->update = sql_prepare(sql, citus_manages(rewriter->log) ? 0 : CURSOR_OPT_GENERIC_PLAN);
	memcpy(rewriter->replaces, edit->replaces, sizeof(edit->replaces));
}

/* False if the entry is no row of the log, or if a trigger or rule kept it as it was. */
static bool
update_row(Rewriter *rewriter, const EntryEdit *edit)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum values[NUM_LOG_FIELDS + 2] = {Int64GetDatum(edit->id), TimestampTzGetDatum(edit->stamp)};
	char nulls[NUM_LOG_FIELDS + 2] = {' ', ' '};
	int count = 2;

	if (rewriter->update == NULL ||
		memcmp(rewriter->replaces, edit->replaces, sizeof(edit->replaces)) != 0)
		prepare_update(rewriter, edit);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (edit->replaces[field])
		{
			values[count] = edit->with.values[field];
			nulls[count++] = edit->with.isnull[field] ? 'n' : ' ';
		}
	SPI_execute_plan(rewriter->update, values, nulls, false, 0);
	MemoryContextSwitchTo(caller);
	return SPI_processed > 0;
}

static void
report_missing(int64 id)
{
	ereport(
		ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		errmsg("could not erase entry " INT64_FORMAT, id),
		errdetail(
			"Another transaction changed it, or a trigger or rule on the log kept it as it was."));
}

/* The waiting edits, and which of them have found their entry in a pack. */
typedef struct PackEdits
{
	List *edits;
	int64 *ids;
	bool *applied;
} PackEdits;

static bool
apply_edit(NewEntry *entry, void *arg)
{
	PackEdits *edits = arg;
	int64 id = DatumGetInt64(entry->values[LOG_ID]);
	int found = first_not_below(edits->ids, list_length(edits->edits), id);
	const EntryEdit *edit;

	if (found == list_length(edits->edits) || edits->ids[found] != id)
		return true;
	edit = list_nth(edits->edits, found);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (edit->replaces[field])
		{
			entry->values[field] = edit->with.values[field];
			entry->isnull[field] = edit->with.isnull[field];
		}
	edits->applied[found] = true;
	return true;
}

/* A pack's ids can have holes, which others fill. */
static bool
has_any_entry(PackTables *tables, const PackSummary *summary, List *filter)
{
	MemoryContext context = pack_context_create(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(context);
	uint16 positions[PACK_MAX_ENTRIES];
	int count = filter_entries(filter, pack_open(tables, summary), summary->entries, positions);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return count > 0;
}

/* Under a snapshot that sees the packs that earlier edits made, and not those that these make. */
static void
edit_packs(Oid log, PackEdits *edits)
{
	List *filter =
		list_make1(condition_among_numbers(LOG_ID, edits->ids, list_length(edits->edits)));
	Snapshot snapshot;
	PackTables *tables;
	PackSearch *search;
	PackSummary summary;

	batch_flush();
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	tables = pack_tables_open(log, RowExclusiveLock, snapshot);
	search = pack_search_begin(tables, filter, NoMovementScanDirection);
	while (pack_search_next(search, &summary))
		if (has_any_entry(tables, &summary, filter))
			pack_rewrite(tables, &summary, apply_edit, edits);
	pack_search_end(search);
	pack_tables_close(tables);
	UnregisterSnapshot(snapshot);
	CommandCounterIncrement();
}

static int
compare_ids(const ListCell *left, const ListCell *right)
{
	int64 a = ((EntryEdit *) lfirst(left))->id;
	int64 b = ((EntryEdit *) lfirst(right))->id;

	Assert(a != b);
	return (a > b) - (a < b);
}

static void
apply_waiting(Rewriter *rewriter)
{
	MemoryContext caller = MemoryContextSwitchTo(rewriter->waiting_context);
	int count = list_length(rewriter->waiting);
	PackEdits edits = {rewriter->waiting, palloc(count * sizeof(int64)), palloc0(count)};

	list_sort(edits.edits, compare_ids);
	for (int i = 0; i < count; i++)
		edits.ids[i] = ((EntryEdit *) list_nth(edits.edits, i))->id;
	edit_packs(rewriter->log, &edits);
	for (int i = 0; i < count; i++)
		if (!edits.applied[i] && !update_row(rewriter, list_nth(edits.edits, i)))
			report_missing(edits.ids[i]);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rewriter->waiting_context);
	rewriter->waiting = NIL;
}

static void
keep_waiting(Rewriter *rewriter, const EntryEdit *edit)
{
	MemoryContext caller;
	EntryEdit *copy;

	if (rewriter->waiting != NIL &&
		MemoryContextMemAllocated(rewriter->waiting_context, false) > MAX_WAITING_BYTES)
		apply_waiting(rewriter);
	caller = MemoryContextSwitchTo(rewriter->waiting_context);
	copy = memcpy(palloc(sizeof(EntryEdit)), edit, sizeof(EntryEdit));
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (edit->replaces[field] && !edit->with.isnull[field])
			copy->with.values[field] =
				PointerGetDatum(PG_DETOAST_DATUM_COPY(edit->with.values[field]));
	rewriter->waiting = lappend(rewriter->waiting, copy);
	MemoryContextSwitchTo(caller);
}

/*
 * Copies what it needs, and takes each id once.  Edits are cheapest in the order of their ids, and
 * may not show before rewrite_end().
 */
void
rewrite_entry(Rewriter *rewriter, const EntryEdit *edit)
{
	if (rewriter->is_packed)
		keep_waiting(rewriter, edit);
	else if (!update_row(rewriter, edit))
		report_missing(edit->id);
}

void
rewrite_end(Rewriter *rewriter)
{
	if (rewriter->waiting != NIL)
		apply_waiting(rewriter);
	if (rewriter->update != NULL)
		SPI_freeplan(rewriter->update);
	MemoryContextDelete(rewriter->waiting_context);
	pfree(rewriter);
}

typedef struct Remover
{
	TimestampTz before;
	List *spared; /* a filter that the spared stamps meet */
	RemovedEntries removed;
	TimestampTz newest;	   /* changed_at of a removed entry, or 0 */
	const char *revisions; /* for the journal; NULL once they are too many to list */
	MemoryContext context;
} Remover;

static void
count_removed(Remover *remover, int64 count, Bounds ids, Bounds changed_at)
{
	RemovedEntries *removed = &remover->removed;

	removed->first_id = removed->count > 0 ? Min(removed->first_id, ids.low) : ids.low;
	removed->last_id = removed->count > 0 ? Max(removed->last_id, ids.high) : ids.high;
	removed->count += count;
	if (changed_at.low <= changed_at.high &&
		(remover->newest == 0 || changed_at.high > remover->newest))
		remover->newest = changed_at.high;
}

static void
list_revision(Remover *remover, Span revision_id)
{
	MemoryContext caller = MemoryContextSwitchTo(remover->context);

	remover->revisions =
		merge_removed_revisions(remover->revisions, removed_revision_list(revision_id));
	MemoryContextSwitchTo(caller);
}

static void
list_revisions_in(Remover *remover, PackTables *tables, const PackSummary *summary)
{
	MemoryContext context = pack_context_create(CurrentMemoryContext);
	MemoryContext caller = MemoryContextSwitchTo(context);
	PackValues ids = pack_reader_values(pack_open(tables, summary), LOG_REVISION_ID);

	for (int i = 0; i < (ids.mask ? summary->entries : 1); i++)
		list_revision(remover, pack_value_span(&ids.values[i]));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static bool
keep_if_new(NewEntry *entry, void *arg)
{
	Remover *remover = arg;
	const PackCondition *spared = linitial(remover->spared);
	int64 id = DatumGetInt64(entry->values[LOG_ID]);
	TimestampTz stamp = DatumGetTimestampTz(entry->values[LOG_STAMP]);
	TimestampTz changed_at = DatumGetTimestampTz(entry->values[LOG_CHANGED_AT]);
	int found = first_not_below(spared->numbers, spared->count, stamp);

	if (entry->isnull[LOG_STAMP] || stamp >= remover->before ||
		(found < spared->count && spared->numbers[found] == stamp))
		return true;
	if (!entry->isnull[LOG_REVISION_ID])
		list_revision(remover, span_of_text(entry->values[LOG_REVISION_ID]));
	count_removed(remover, 1, (Bounds){id, id},
				  entry->isnull[LOG_CHANGED_AT] ? EMPTY_BOUNDS : (Bounds){changed_at, changed_at});
	return false;
}

/*
 * A pack whose stamps are all to go is dropped unread, but for the ids of revisions that the
 * journal must list.  One whose only stamp is spared is kept unread.
 */
static void
remove_from_pack(Remover *remover, PackTables *tables, const PackSummary *summary)
{
	Bounds stamps = summary->bounds[pack_bounds_position(LOG_STAMP)];
	bool may_spare = filter_allows_pack(remover->spared, summary);

	if (stamps.high < remover->before && !may_spare)
	{
		if (summary->has_named_revisions && remover->revisions != NULL)
			list_revisions_in(remover, tables, summary);
		pack_delete(tables, summary);
		count_removed(remover, summary->entries, summary->bounds[pack_bounds_position(LOG_ID)],
					  summary->bounds[pack_bounds_position(LOG_CHANGED_AT)]);
	}
	else if (stamps.low < stamps.high)
		pack_rewrite(tables, summary, keep_if_new, remover);
}

static RemovedEntries
remove_packed(Oid log, TimestampTz before, Datum spared_stamps, RemovedEntries so_far)
{
	ArrayType *spared = DatumGetArrayTypePCopy(spared_stamps);
	Remover remover = {
		before,
		list_make1(condition_among_numbers(LOG_STAMP, (int64 *) ARR_DATA_PTR(spared),
										   ArrayGetNItems(ARR_NDIM(spared), ARR_DIMS(spared)))),
		so_far, .revisions = "", .context = CurrentMemoryContext};
	Bounds old = before > PG_INT64_MIN ? (Bounds){PG_INT64_MIN, before - 1} : EMPTY_BOUNDS;
	PackTables *tables = pack_tables_open(log, RowExclusiveLock, GetActiveSnapshot());
	PackSearch *search = pack_search_begin(tables, list_make1(condition_within(LOG_STAMP, old)),
										   NoMovementScanDirection);
	PackSummary summary;

	Assert(!ARR_HASNULL(spared));
	while (pack_search_next(search, &summary))
	{
		CHECK_FOR_INTERRUPTS();
		remove_from_pack(&remover, tables, &summary);
		pfree(summary.rels);
	}
	pack_search_end(search);
	pack_tables_close(tables);
	CommandCounterIncrement();

	if (remover.removed.count > so_far.count)
		journal_append_at_commit(
			(JournalRow){.rel = log,
						 .event = JOURNAL_REMOVE,
						 .at = remover.newest != 0 ? remover.newest : DT_NOBEGIN,
						 .subject = remover.revisions,
						 .has_last_id = true,
						 .last_id = remover.removed.last_id});
	return remover.removed;
}

/*
 * Removes the entries whose stamp is before a time and not in a timestamptz[], and tells the
 * journal.  It uses the active snapshot, under which the caller chose those stamps.
 */
RemovedEntries
remove_entries_before(Oid log, TimestampTz before, Datum spared_stamps)
{
	bool has_ids = get_atttype(log, get_attnum(log, "id")) == INT8OID;
	bool is_packed = lock_and_ask_if_packed(log);
	Sql *sql = sql_new();
	RemovedEntries removed;

	sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(before));
	sql_parameter(sql, TIMESTAMPTZARRAYOID, spared_stamps);
	sql_append(sql,
			   "%sDELETE FROM %s%s WHERE stamp OPERATOR(pg_catalog.<) $1 "
			   "AND stamp OPERATOR(pg_catalog.<>) ALL ($2)",
			   has_ids ? "WITH gone AS (" : "", is_packed ? "ONLY " : "", qualified_name(log));
	if (has_ids)
		sql_append(sql,
				   " RETURNING id) SELECT pg_catalog.count(*), coalesce(pg_catalog.min(id), 0),"
				   " coalesce(pg_catalog.max(id), 0) FROM gone");
	SPI_execute_snapshot(sql_prepare(sql, 0), sql->values, NULL, GetActiveSnapshot(),
						 InvalidSnapshot, false, true, 0);
	if (!has_ids)
		return (RemovedEntries){(int64) SPI_processed};
	removed =
		(RemovedEntries){DatumGetInt64(sql_value(0, 0).value), DatumGetInt64(sql_value(0, 1).value),
						 DatumGetInt64(sql_value(0, 2).value)};
	return is_packed ? remove_packed(log, before, spared_stamps, removed) : removed;
}
