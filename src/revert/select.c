/*
 * select.c
 *		Find the entries to undo, and put them in the reverse order of the changes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "revert/revert.h"

typedef struct Sorter
{
	Selection *selection;
	MemoryContext context;
	SpanMap *last_ids; /* from a transaction to its highest id */
	bool several_transactions;
} Sorter;

static Undoer *
undoer_of(const Selection *selection, Oid rel)
{
	ListCell *cell;

	foreach(cell, selection->undoers)
		if (((Undoer *) lfirst(cell))->table->relid == rel)
			return lfirst(cell);
	return NULL;
}

/* The lock keeps the table's triggers as they are. */
static Undoer *
open_table(const LogTable *log, Oid rel)
{
	Timeline *table;

	if (get_rel_name(rel) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("cannot revert: an entry's table was dropped"));
	if (pg_class_aclcheck(rel, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(rel));
	table = timeline_open(rel, RowExclusiveLock);
	timeline_read_journal(table);
	require_coverage(table, table->coverage->why_not_rows);
	if (table->coverage->plan->log->relid != log->relid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot revert: %s is no longer logged to %s", table->name, log->name));
	return undoer_new(table);
}

static Span
transaction_name(int64 id, TimestampTz stamp)
{
	int64 name[] = {id, stamp};

	return span_copy(SPAN_OF_VARIABLE(name));
}

static void
put_descending(StringInfo record, int64 value)
{
	pq_sendint64(record, ~((uint64) value ^ (UINT64CONST(1) << 63)));
}

/*
 * Commands give the order, except where a BEFORE trigger freed a key for the command that
 * fired it.  The steps at that key show it, and those entries go ahead of the command.
 */
static void
spool_steps(Oid rel, Step *steps, int count, TupleDesc desc, void *arg)
{
	Sorter *sorter = arg;
	Selection *selection = sorter->selection;
	const Entry *first = steps[0].entry;
	int64 *last_id =
		spanmap_get(sorter->last_ids, transaction_name(first->transaction_id, first->stamp));
	int64 latest = PG_INT64_MAX;

	if (selection->desc == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(sorter->context);

		selection->desc = CreateTupleDescCopy(desc);
		MemoryContextSwitchTo(caller);
	}
	for (int i = count - 1; i >= 0; i--)
	{
		const Entry *entry = steps[i].entry;
		StringInfo record;

		latest = undoer_of(selection, rel)->deferrable_key ? entry->command
														   : Min(latest, entry->command);
		if (steps[i].move == MOVE_ENTER && entry_changes_key(entry))
			continue;
		record = record_new();
		put_descending(record, *last_id);
		put_descending(record, latest * 2 - (latest < entry->command));
		put_descending(record, entry->command);
		put_descending(record, entry->id);
		pq_sendint32(record, rel);
		pq_sendbyte(record, steps[i].uncertain);
		pq_sendbyte(record, entry->prior_command == NO_COMMAND && !sorter->several_transactions);
		record_put_span(record, (Span){(char *) entry->tuple->t_data, (int) entry->tuple->t_len});
		spool_put(selection->entries, record);
	}
}

bool
next_selected(Selection *selection, Selected *selected)
{
	StringInfoData record;
	HeapTuple tuple;
	Span bytes;

	if (!spool_next(selection->entries, &record))
		return false;
	pq_getmsgbytes(&record, 4 * sizeof(int64));
	selected->undoer = undoer_of(selection, pq_getmsgint(&record, sizeof(Oid)));
	selected->uncertain = pq_getmsgbyte(&record);
	selected->earliest = pq_getmsgbyte(&record);
	bytes = span_copy(record_get_span(&record)); /* to align it */
	tuple = palloc0(sizeof(HeapTupleData));
	tuple->t_data = (HeapTupleHeader) unconstify(char *, bytes.data);
	tuple->t_len = bytes.len;
	selected->entry = entry_read(tuple, selection->desc);
	return true;
}

/* What the entries of one table and transaction have in common. */
typedef struct Summary
{
	Oid rel;
	int64 transaction_id;
	TimestampTz stamp;
	int64 first_id;
	int64 last_id;
} Summary;

static List *
summarize(const LogTable *log, const Sql *condition)
{
	Sql query = *condition;
	List *summaries = NIL;

	initStringInfo(&query.text);
	sql_append(
		&query,
		"SELECT rel::oid, coalesce(transaction_id, 0), stamp, min(id), max(id) FROM %s WHERE %s "
		"GROUP BY 1, 2, 3 ORDER BY 1",
		log->name, condition->text.data);
	for (uint64 i = 0, count = sql_run(&query, true); i < count; i++)
	{
		Summary *summary = palloc(sizeof(Summary));

		*summary =
			(Summary){DatumGetObjectId(sql_value(i, 0).value), DatumGetInt64(sql_value(i, 1).value),
					  DatumGetTimestampTz(sql_value(i, 2).value),
					  DatumGetInt64(sql_value(i, 3).value), DatumGetInt64(sql_value(i, 4).value)};
		summaries = lappend(summaries, summary);
	}
	return summaries;
}

static void
check_summary(const Summary *summary, const Summary *first, TimestampTz removed,
			  const char *description, Scope scope)
{
	if (scope == SCOPE_TRANSACTION && summary->stamp != first->stamp)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("cannot revert %s: the id was used by several transactions", description),
				errdetail("Transaction ids repeat after a restore."),
				errhint("Also pass the stamp of its entries."));
	if (scope != SCOPE_ENTRY && summary->stamp <= removed)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot revert %s: some of its entries may have been removed from the log",
					   description),
				errhint("Revert the remaining entries one by one."));
}

/* Reads under the active snapshot, with a safe search_path. */
Selection *
select_entries(Oid log, Sql *condition, const char *description, Scope scope)
{
	Selection *selection = palloc0(sizeof(Selection));
	Sorter sorter = {selection, CurrentMemoryContext, spanmap_new(0)};
	int64 first_id = PG_INT64_MAX;
	int64 last_id = PG_INT64_MIN;
	TimestampTz removed;
	List *summaries;
	ListCell *cell;

	selection->log = open_full_log(log);
	refuse_row_security(log);
	removed = newest_removed_entry(log);
	if ((summaries = summarize(selection->log, condition)) == NIL)
		ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("log %s has no %s", selection->log->name, description));
	foreach(cell, summaries)
	{
		Summary *summary = lfirst(cell);
		int64 **slot = (int64 **) spanmap_slot(
			sorter.last_ids, transaction_name(summary->transaction_id, summary->stamp));

		check_summary(summary, linitial(summaries), removed, description, scope);
		if (undoer_of(selection, summary->rel) == NULL)
			selection->undoers =
				lappend(selection->undoers, open_table(selection->log, summary->rel));
		sorter.several_transactions |= *slot == NULL && foreach_current_index(cell) > 0;
		if (*slot == NULL || **slot < summary->last_id)
			*slot = &summary->last_id;
		first_id = Min(first_id, summary->first_id);
		last_id = Max(last_id, summary->last_id);
	}

	sql_append(condition, " AND id >= %s",
			   sql_parameter(condition, INT8OID, Int64GetDatum(first_id)));
	sql_append(condition, " AND id <= %s",
			   sql_parameter(condition, INT8OID, Int64GetDatum(last_id)));
	selection->entries = spool_new(true);
	each_key(selection->log->name, condition, spool_steps, &sorter);
	tuplesort_performsort(selection->entries);
	return selection;
}
