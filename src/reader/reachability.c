/*
 * reachability.c
 *		Which transactions lie after a time, and can the log undo them all?
 *
 * A transaction counts from the clock time of its last entry, whichever table that is for.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "reader/reachability.h"

typedef struct Transaction
{
	int64 id;
	TimestampTz stamp;
} Transaction;

static bool
straddles(const PastTime *time, int64 transaction_id, TimestampTz stamp)
{
	Transaction transaction = {transaction_id, stamp};

	return spanmap_get(time->straddlers, SPAN_OF_VARIABLE(transaction)) != NULL;
}

static bool
note_straddler(const Entry *entry, void *arg)
{
	PastTime *time = arg;
	Transaction transaction = {entry->transaction_id, entry->stamp};

	time->first_stamp = Min(time->first_stamp, entry->stamp);
	if (entry->transaction_id != 0 && !straddles(time, entry->transaction_id, entry->stamp))
	{
		MemoryContextSwitchTo(GetMemoryChunkContext(time));
		*spanmap_slot(time->straddlers, span_copy(SPAN_OF_VARIABLE(transaction))) = time;
	}
	return true;
}

/* Finds which transactions of the table's log lie after a time, and checks nothing. */
PastTime *
past_time(Timeline *table, TimestampTz at)
{
	PastTime *time = palloc(sizeof(PastTime));
	TimestampTz just_after = TIMESTAMP_IS_NOEND(at) ? at : at + 1;

	/* A step above -infinity is no valid time, and no entry has such a stamp. */
	if (TIMESTAMP_IS_NOBEGIN(at))
		just_after = at;
	*time = (PastTime){table, at, spanmap_new(0), just_after};
	entries_scan(&(EntryFilter){table->coverage->plan->log->relid,
								.changed_at = BOUNDS_FROM(just_after), .stamp = BOUNDS_UP_TO(at)},
				 note_straddler, time);
	return time;
}

/* Did the entry's transaction end after that time? */
bool
entry_is_after(const PastTime *time, const Entry *entry)
{
	return entry->changed_at > time->at || straddles(time, entry->transaction_id, entry->stamp);
}

static bool
accept_if_after(const Entry *entry, void *time)
{
	const PastTime *until = ((PastTime *) time)->until;

	return entry_is_after(time, entry) && !(until != NULL && entry_is_after(until, entry));
}

/* The filter for the table's entries after that time, up to its "until", with their values. */
EntryFilter
entries_after(const PastTime *time)
{
	return (EntryFilter){time->table->coverage->plan->log->relid,
						 VALUE_COLUMNS,
						 time->table->relid,
						 .stamp = BOUNDS_FROM(time->first_stamp),
						 .changed_at = time->until ? BOUNDS_UP_TO(time->until->at) : (Bounds){0},
						 .accept = accept_if_after,
						 .accept_arg = unconstify(PastTime *, time)};
}

static bool
is_after(const PastTime *time, const JournalRow *row)
{
	return row->at > time->at || straddles(time, row->transaction_id, row->stamp);
}

static bool
is_beyond(const PastTime *time, const JournalRow *row)
{
	return time->until != NULL && is_after(time->until, row);
}

static void
refuse_gap(const Timeline *table, const char *why, TimestampTz until)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot go back that far in %s: %s", table->name, why),
			errhint("Ask for a time after the transaction that was running at %s.",
					timestamptz_to_str(until)));
}

static bool
rewrites_key(const Timeline *table, const JournalRow *row)
{
	for (int i = 0; row->event == JOURNAL_REWRITE && i < table->key_count; i++)
		if (list_member_ptr(table->events[table->key[i]], row))
			return true;
	return false;
}

/* Names the latest gap, which is the one that limits how far back the caller can go. */
static void
check_gaps(const Timeline *table, const PastTime *time)
{
	const char *interruption = NULL;
	const char *why = NULL;
	TimestampTz until = 0;
	bool covered = false; /* at the span's end, by today's log */
	ListCell *cell;

	foreach(cell, table->journal)
	{
		JournalRow *row = lfirst(cell);

		/* A gap before logging began is the joint with a table whose place this one took. */
		if (row->event == JOURNAL_UNCOVERED || (row->event == JOURNAL_GAP && interruption == NULL))
			interruption = row->detail;
		if (is_beyond(time, row))
		{
			/* A later gap does no harm.  But pk has today's meaning only since the last new key. */
			if (covered && row->event != JOURNAL_KEY && !rewrites_key(table, row))
				continue;
			covered |= row->event == JOURNAL_COVERED && row->other == table->state->covering_log;
		}
		else if (row->event == JOURNAL_COVERED || row->event == JOURNAL_UNCOVERED)
			covered = row->event == JOURNAL_COVERED && row->other == table->state->covering_log;
		if (!is_after(time, row))
			continue;
		if (row->event == JOURNAL_COVERED)
			why = interruption ? psprintf("there is a gap in the log (%s)", interruption)
							   : "that is before logging began";
		else if (row->event == JOURNAL_GAP)
			why = psprintf("there is a gap in the log (%s)", row->detail);
		else if (row->event == JOURNAL_SKIP)
			why = psprintf("there is a gap in the log (rowlog.skip: %s)", row->detail);
		else if (row->event == JOURNAL_KEY || rewrites_key(table, row))
			why = "its key was redefined";
		else
			continue;
		until = row->at;
	}
	if (why != NULL)
		refuse_gap(table, why, until);
}

static void
check_removals(const Timeline *table, const PastTime *time)
{
	TimestampTz removed = newest_removed_entry(table->coverage->plan->log->relid);
	TimestampTz rekeyed = newest_erased_key(table->relid);

	if (rekeyed >= time->first_stamp && rekeyed > removed)
		refuse_gap(table, "keys in the entries since that time were erased", rekeyed);
	if (removed >= time->first_stamp && !TIMESTAMP_IS_NOBEGIN(removed))
		refuse_gap(table, "entries since that time were removed from the log", removed);
}

/* TRUNCATE and rewrites hide rows from older snapshots too.  A log may gain partitions. */
bool
storage_is_newer_than_snapshot(Oid relid, Oid log)
{
	MemoryContext caller = CurrentMemoryContext;
	Sql *sql = sql_new();
	bool newer;

	sql_parameter(sql, OIDOID, ObjectIdGetDatum(relid));
	sql_parameter(sql, OIDOID, ObjectIdGetDatum(log));
	sql_append(
		sql,
		"SELECT FROM (SELECT $1 UNION SELECT relid FROM pg_partition_tree($1)) AS tree (relid) "
		"LEFT JOIN pg_class c ON c.oid = relid "
		"WHERE c.relfilenode IS DISTINCT FROM coalesce(pg_relation_filenode(relid), 0) "
		"UNION ALL SELECT FROM pg_class WHERE relfilenode <> pg_relation_filenode(oid) "
		"AND oid IN (SELECT $2 UNION SELECT relid FROM pg_partition_tree($2))");
	newer = sql_run(sql, true) > 0;
	MemoryContextSwitchTo(caller);
	return newer;
}

/* The snapshot must show a change and its entry together. */
void
check_snapshot(const Timeline *table)
{
	List *leaves = leaves_of(table->relid, NoLock);
	ListCell *cell;

	foreach(cell, lcons_oid(table->relid, list_copy(leaves)))
		if (AfterTriggerPendingOnRel(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot go back in %s: it has changes whose triggers have not fired yet",
						   table->name));
	if (!IsolationUsesXactSnapshot() && leaves == NIL)
		return;

	if (storage_is_newer_than_snapshot(table->relid, table->coverage->plan->log->relid) ||
		list_length(leaves) != list_length(table->state->partitions))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"cannot go back in %s: it or its log was truncated or altered after this snapshot was taken",
				table->name),
			errhint("Try again in a new transaction."));
}

/* Why the column's values of that time are unknown; "" if it did not exist, NULL if known. */
static const char *
why_unknown(const Timeline *table, const PastTime *time, int column)
{
	const char *why = column_is_virtual(TupleDescAttr(table->desc, column)) ||
							  state_column(table->state, column_name(table, column))->monitored
						  ? NULL
						  : "is not monitored";
	ListCell *cell;

	foreach(cell, table->events[column])
	{
		JournalRow *row = lfirst(cell);

		if (!is_after(time, row))
			break;
		if (row->event == JOURNAL_ADD)
			return "";
		if (row->event == JOURNAL_REWRITE)
			why = "was rewritten by DDL";
		else if (why == NULL && (row->event == JOURNAL_MONITOR || row->event == JOURNAL_UNMONITOR))
			why = "was not monitored all the time";
	}
	return why;
}

bool
column_existed(const PastTime *time, int column)
{
	const char *why = why_unknown(time->table, time, column);

	return why == NULL || *why != '\0';
}

/* Locks a table and its log, and then pushes one snapshot for both.  End with close_past(). */
Timeline *
open_past(Oid relid)
{
	Timeline *table;

	/* Errors name keys, so the check cannot wait for the table's scan. */
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	table = timeline_open(relid, AccessShareLock);
	if (table->coverage->plan != NULL)
		leaves_of(table->coverage->plan->log->relid, AccessShareLock);
	PushActiveSnapshot(GetTransactionSnapshot());
	timeline_read_journal(table);
	return table;
}

void
close_past(Timeline *table)
{
	if (table->rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		check_snapshot(table); /* ATTACH PARTITION does not wait for readers */
	PopActiveSnapshot();
	timeline_close(table);
}

static PastTime *
check_time(Timeline *table, TimestampTz at, const PastTime *until)
{
	PastTime *time;

	require_coverage(table, table->coverage->why_not_all);
	require_all_rows_in_reach(table->coverage);
	check_snapshot(table);
	time = past_time(table, at);
	time->until = until;
	check_gaps(table, time);
	check_removals(table, time);
	time->known = palloc0(table->desc->natts * sizeof(bool));
	return time;
}

/*
 * Raises an error if the table's state at that time cannot be proven.  With "partial", a
 * column whose values cannot is left out of "known" instead.
 */
PastTime *
reachable_time(Timeline *table, TimestampTz at, bool partial)
{
	PastTime *time = check_time(table, at, NULL);

	for (int i = 0; i < table->desc->natts; i++)
	{
		const char *why =
			TupleDescAttr(table->desc, i)->attisdropped ? "" : why_unknown(table, time, i);

		if (why == NULL && column_is_virtual(TupleDescAttr(table->desc, i)))
			time->computed = lappend_int(time->computed, i);
		else
			time->known[i] = why == NULL;
		if (why != NULL && *why != '\0' && !partial)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot go back in %s: column \"%s\" %s", table->name,
						   column_name(table, i), why),
					errhint("With partial => true, unknown values are NULL."));
	}
	return time;
}

/*
 * Was the column monitored all through the span?  Raises an error if only for a part, or if DDL
 * gave it values then.  One that was added later counts as it does today, since it was NULL.
 */
static bool
is_known_in_span(const Timeline *table, const PastTime *time, int column)
{
	bool monitored = state_column(table->state, column_name(table, column))->monitored;
	const JournalRow *switched = NULL; /* the last MONITOR or UNMONITOR, unless ADD came with it */
	const char *why = NULL;
	ListCell *cell;

	foreach(cell, table->events[column])
	{
		JournalRow *row = lfirst(cell);
		bool switches = row->event == JOURNAL_MONITOR || row->event == JOURNAL_UNMONITOR;

		if (!is_after(time, row))
			break;
		if (is_beyond(time, row))
		{
			if (row->event == JOURNAL_ADD)
				return state_column(table->state, column_name(table, column))->monitored;
			monitored = switches ? row->event == JOURNAL_UNMONITOR : monitored;
		}
		else if (row->event == JOURNAL_REWRITE)
			why = "was rewritten by DDL";
		else if (row->event == JOURNAL_BACKFILL)
			why = "was added with a default";
		else if (switches && switched == NULL)
			switched = row;
		else if (row->event == JOURNAL_ADD && switched != NULL &&
				 switched->transaction_id == row->transaction_id && switched->stamp == row->stamp)
			switched = NULL;
	}
	if (switched != NULL)
		why = "was not monitored all the time";
	if (why != NULL && (monitored || switched != NULL))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot tell what changed in %s: column \"%s\" %s", table->name,
					   column_name(table, column), why),
				errdetail("Between those times its values may have changed without entries."),
				errhint("Ask for the times before and after that apart, or compare two answers of "
						"rowlog.as_of()."));
	return monitored;
}

/*
 * Raises an error unless the log has every change between two times.  "until" is NULL for now.
 * A column that was not monitored at all then is left out of "known".
 */
PastTime *
reachable_span(Timeline *table, TimestampTz since, const PastTime *until)
{
	PastTime *time = check_time(table, since, until);

	for (int i = 0; i < table->desc->natts; i++)
		time->known[i] = !TupleDescAttr(table->desc, i)->attisdropped &&
						 !column_is_virtual(TupleDescAttr(table->desc, i)) &&
						 is_known_in_span(table, time, i);
	return time;
}
