/*
 * reachability.c
 *		Which transactions lie after a time, and can the log undo them all?
 *
 * A transaction counts from the clock time of its last entry, whichever table that is for.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/timestamp.h"

#include "as_of/reachability.h"

typedef struct Transaction
{
	int64 id;
	TimestampTz stamp;
} Transaction;

static List *
find_straddlers(const char *log, TimestampTz at)
{
	Sql *sql = sql_new();
	List *straddlers = NIL;

	sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(at));
	sql_append(sql,
			   "SELECT DISTINCT transaction_id::bigint, stamp FROM %s "
			   "WHERE changed_at > $1 AND stamp <= $1 AND transaction_id IS NOT NULL",
			   log);
	for (uint64 i = 0, count = sql_run(sql, true); i < count; i++)
	{
		Transaction *straddler = palloc(sizeof(Transaction));

		straddler->id = DatumGetInt64(sql_value(i, 0).value);
		straddler->stamp = DatumGetTimestampTz(sql_value(i, 1).value);
		straddlers = lappend(straddlers, straddler);
	}
	return straddlers;
}

/* Narrows a condition on the log to the entries that must be undone. */
void
append_undone_condition(Sql *sql, const Cutoff *cutoff)
{
	ListCell *cell;

	sql_append(sql, " AND (changed_at > %s",
			   sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(cutoff->at)));
	foreach(cell, cutoff->straddlers)
	{
		Transaction *straddler = lfirst(cell);

		sql_append(sql, " OR transaction_id = %s",
				   sql_parameter(sql, INT8OID, Int64GetDatum(straddler->id)));
		sql_append(sql, " AND stamp = %s",
				   sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(straddler->stamp)));
	}
	sql_append(sql, ")");
}

static bool
is_after(const Cutoff *cutoff, const JournalRow *row)
{
	ListCell *cell;

	foreach(cell, cutoff->straddlers)
		if (((Transaction *) lfirst(cell))->id == row->transaction_id &&
			((Transaction *) lfirst(cell))->stamp == row->stamp)
			return true;
	return row->at > cutoff->at;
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
check_gaps(const Timeline *table, const Cutoff *cutoff)
{
	const char *interruption = NULL;
	const char *why = NULL;
	TimestampTz until = 0;
	ListCell *cell;

	foreach(cell, table->journal)
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_UNCOVERED)
			interruption = row->detail;
		if (!is_after(cutoff, row))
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
check_removals(const Timeline *table, const Cutoff *cutoff)
{
	TimestampTz removed = newest_removed_entry(table->coverage->plan->log->relid);
	bool needed = removed > cutoff->at;
	ListCell *cell;

	foreach(cell, cutoff->straddlers)
		needed |= removed >= ((Transaction *) lfirst(cell))->stamp;
	if (needed)
		refuse_gap(table, "entries since that time were removed from the log", removed);
}

/* The snapshot must show a change and its entry together. */
void
check_snapshot(const Timeline *table)
{
	Sql *sql = sql_new();
	List *leaves = leaves_of(table->relid, NoLock);
	ListCell *cell;

	foreach(cell, lcons_oid(table->relid, list_copy(leaves)))
		if (AfterTriggerPendingOnRel(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("cannot go back in %s: it has changes whose triggers have not fired yet",
						   table->name));
	if (!IsolationUsesXactSnapshot() && leaves == NIL)
		return;

	/* TRUNCATE and rewrites hide rows from older snapshots too.  A log may gain partitions. */
	sql_parameter(sql, OIDOID, ObjectIdGetDatum(table->relid));
	sql_parameter(sql, OIDOID, ObjectIdGetDatum(table->coverage->plan->log->relid));
	sql_append(
		sql,
		"SELECT FROM (SELECT $1 UNION SELECT relid FROM pg_partition_tree($1)) AS tree (relid) "
		"LEFT JOIN pg_class c ON c.oid = relid "
		"WHERE c.relfilenode IS DISTINCT FROM coalesce(pg_relation_filenode(relid), 0) "
		"UNION ALL SELECT FROM pg_class WHERE relfilenode <> pg_relation_filenode(oid) "
		"AND oid IN (SELECT $2 UNION SELECT relid FROM pg_partition_tree($2))");
	if (sql_run(sql, true) > 0 || list_length(leaves) != list_length(table->state->partitions))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"cannot go back in %s: it or its log was truncated or altered after this snapshot was taken",
				table->name),
			errhint("Try again in a new transaction."));
}

/* Why the column's values of that time are unknown; "" if it did not exist, NULL if known. */
static const char *
why_unknown(const Timeline *table, const Cutoff *cutoff, int column)
{
	const char *why = column_is_virtual(TupleDescAttr(table->desc, column)) ||
							  state_column(table->state, column_name(table, column))->monitored
						  ? NULL
						  : "is not monitored";
	ListCell *cell;

	foreach(cell, table->events[column])
	{
		JournalRow *row = lfirst(cell);

		if (!is_after(cutoff, row))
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

static Virtual *
prepare_virtual(const Timeline *table, int column)
{
	Virtual *virtual = palloc0(sizeof(Virtual));
	Node *expression = build_column_default(table->rel, column + 1);
	Bitmapset *attnums = NULL;

	pull_varattnos(expression, 1, &attnums);
	for (int i = -1; (i = bms_next_member(attnums, i)) >= 0;)
	{
		int input = i + FirstLowInvalidHeapAttributeNumber - 1;

		if (input < 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot go back in %s: column \"%s\" is computed from a system column",
						   table->name, column_name(table, column)));
		virtual->inputs = bms_add_member(virtual->inputs, input);
	}
	virtual->column = column;
	virtual->expression = ExecInitExpr(expression_planner((Expr *) expression), NULL);
	virtual->context = CreateStandaloneExprContext();
	virtual->context->ecxt_scantuple = MakeSingleTupleTableSlot(table->desc, &TTSOpsVirtual);
	return virtual;
}

/* Raises an error if the table's state at that time cannot be proven. */
Cutoff *
cutoff_at(Timeline *table, TimestampTz at, bool partial)
{
	Cutoff *cutoff = palloc0(sizeof(Cutoff));

	require_coverage(table, table->coverage->why_not_all);
	require_all_rows_in_reach(table->coverage);
	check_snapshot(table);
	cutoff->at = at;
	cutoff->straddlers = find_straddlers(table->coverage->plan->log->name, at);
	check_gaps(table, cutoff);
	check_removals(table, cutoff);

	cutoff->known = palloc0(table->desc->natts * sizeof(bool));
	for (int i = 0; i < table->desc->natts; i++)
	{
		const char *why =
			TupleDescAttr(table->desc, i)->attisdropped ? "" : why_unknown(table, cutoff, i);

		if (why == NULL && column_is_virtual(TupleDescAttr(table->desc, i)))
			cutoff->virtuals = lappend(cutoff->virtuals, prepare_virtual(table, i));
		else
			cutoff->known[i] = why == NULL;
		if (why != NULL && *why != '\0' && !partial)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot go back in %s: column \"%s\" %s", table->name,
						   column_name(table, i), why),
					errhint("With partial => true, unknown values are NULL."));
	}
	return cutoff;
}
