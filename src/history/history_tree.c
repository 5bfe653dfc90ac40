/*
 * history_tree.c
 *		rowlog.history_tree(): the entries of one row and of its children, in one order.
 *
 * The clock orders them, since they may come from several logs.  But it must not overrule what is
 * known: a row's entries keep their order, and so do a transaction's commands, though a cascade's
 * entries are written before those of the statement that set it off.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "history/history.h"
#include "citus/citus.h"
#include "reader/row_tree.h"

PG_FUNCTION_INFO_V1(rowlog_history_tree);

enum
{
	PARAM_TABLE,
	PARAM_KEY,
	PARAM_DEPTH
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct TreeEntry
{
	const Entry *entry;
	Datum table_name;
	TimestampTz time; /* its own, or later if an entry that precedes it has a later one */
	int64 command;	  /* likewise */
	int64 position;	  /* breaks ties */
} TreeEntry;

static List *
add_history(List *all, Datum table_name, const History *history)
{
	const TreeEntry *previous = NULL;
	ListCell *cell;

	foreach(cell, history->entries)
	{
		const Entry *entry = lfirst(cell);
		TreeEntry *item = palloc(sizeof(TreeEntry));

		*item = (TreeEntry){entry, table_name, entry->changed_at, entry->command, list_length(all)};
		if (previous != NULL && same_transaction(previous->entry, entry))
			item->command = Max(item->command, previous->command);
		else if (previous != NULL)
			item->time = Max(item->time, previous->time + 1);
		if (previous != NULL)
			item->time = Max(item->time, previous->time);
		all = lappend(all, item);
		previous = item;
	}
	return all;
}

static int
compare_commands(const ListCell *left, const ListCell *right)
{
	const TreeEntry *a = lfirst(left);
	const TreeEntry *b = lfirst(right);

	if (a->entry->stamp != b->entry->stamp)
		return COMPARE(a->entry->stamp, b->entry->stamp);
	if (a->entry->transaction_id != b->entry->transaction_id)
		return COMPARE(a->entry->transaction_id, b->entry->transaction_id);
	if (a->command != b->command)
		return COMPARE(a->command, b->command);
	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	return COMPARE(a->position, b->position);
}

static int
compare_times(const ListCell *left, const ListCell *right)
{
	const TreeEntry *a = lfirst(left);
	const TreeEntry *b = lfirst(right);

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->position, b->position);
}

static void
order_entries(List *all)
{
	const TreeEntry *previous = NULL;
	ListCell *cell;

	list_sort(all, compare_commands);
	foreach(cell, all)
	{
		TreeEntry *item = lfirst(cell);

		if (previous != NULL && same_transaction(previous->entry, item->entry))
			item->time = Max(item->time, previous->time);
		item->position = foreach_current_index(cell);
		previous = item;
	}
	list_sort(all, compare_times);
}

static void
return_entries(ReturnSetInfo *result, List *all)
{
	MemoryContext per_entry =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(per_entry);
	ListCell *cell;

	foreach(cell, all)
	{
		const TreeEntry *item = lfirst(cell);
		Span key = item->entry->pk;
		Datum values[2 + NUM_HISTORY_COLUMNS] = {item->table_name,
												 key.data ? span_to_text(key) : 0};
		bool isnull[2 + NUM_HISTORY_COLUMNS] = {false, key.data == NULL};

		CHECK_FOR_INTERRUPTS();
		history_row(item->entry, values + 2, isnull + 2);
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
		MemoryContextReset(per_entry);
	}
	MemoryContextSwitchTo(caller);
}

/* Given to revert, another log's id would undo whichever entry has that number there. */
static void
report_several_logs(List *logs)
{
	if (list_length(logs) > 1)
		ereport(NOTICE,
				errmsg("the entries come from several logs, among them %s and %s",
					   qualified_name(linitial_oid(logs)), qualified_name(lsecond_oid(logs))),
				errdetail("Each log numbers its own entries."),
				errhint("Give rowlog.revert() the ids of one log at a time, and name that log."));
}

Datum
rowlog_history_tree(PG_FUNCTION_ARGS)
{
	TreeRequest request = {.columns = history_columns(), .use = HISTORY_TO_READ};
	const Timeline *named = NULL;
	Timeline *table;
	Span key;
	Datum name;
	List *histories;
	List *all = NIL;
	List *logs = NIL; /* that have any of the entries */
	ListCell *cell;

	if (PG_ARGISNULL(PARAM_DEPTH) || (request.depth = PG_GETARG_INT32(PARAM_DEPTH)) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("depth must not be %s", PG_ARGISNULL(PARAM_DEPTH) ? "NULL" : "negative"),
				errhint("0 gives the row alone, 1 its children too, 2 their children, and so on."));
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	key = row_to_read(fcinfo, &table);
	citus_refuse(table->relid, "following foreign keys", NO_COMMON_MOMENT);
	histories = row_histories(table, key, request.columns, request.use);
	name = CStringGetTextDatum(get_rel_name(table->relid));
	foreach(cell, histories)
	{
		History *history = lfirst(cell);

		all = add_history(all, name, history);
		if (history->entries != NIL)
			logs = list_append_unique_oid(logs, history->log);
	}

	foreach(cell, row_tree(table, key, histories, &request))
	{
		Branch *branch = lfirst(cell);

		if (branch->table != named)
			name = CStringGetTextDatum(get_rel_name(branch->table->relid));
		named = branch->table;
		all = add_history(all, name, &branch->history);
		logs = list_append_unique_oid(logs, branch->history.log);
	}
	report_several_logs(logs);
	timeline_close(table);
	order_entries(all);
	return_entries((ReturnSetInfo *) fcinfo->resultinfo, all);
	PopActiveSnapshot();
	SPI_finish();
	return (Datum) 0;
}
