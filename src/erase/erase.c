/*
 * erase.c
 *		rowlog.erase(): take one row's values, and perhaps its children's, out of the log.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "citus/citus.h"
#include "config/extension.h"
#include "erase/column_choice.h"
#include "erase/eraser.h"
#include "reader/row_tree.h"
#include "util/catalog.h"

PG_FUNCTION_INFO_V1(rowlog_erase);

enum
{
	PARAM_TABLE,
	PARAM_KEY,
	PARAM_COLUMNS,
	PARAM_CHILDREN,
	PARAM_WITH_KEY
};

/* The lasting ids of a table and its predecessors, as a bigint[]. */
static Datum
lineage_ids(const Timeline *table)
{
	int64 *ids = palloc((list_length(table->lineage->predecessors) + 1) * sizeof(int64));
	int count = 0;
	ListCell *cell;

	if (table->journal != NIL)
		ids[count++] = ((JournalRow *) linitial(table->journal))->table_id;
	foreach(cell, table->lineage->predecessors)
		ids[count++] = ((Predecessor *) lfirst(cell))->table->id;
	return bigint_array(ids, count);
}

static void
erase_history(Eraser *eraser, const History *history)
{
	int64 *ids = palloc(list_length(history->entries) * sizeof(int64));
	ListCell *cell;

	foreach(cell, history->entries)
		ids[foreach_current_index(cell)] = ((Entry *) lfirst(cell))->id;
	erase_ids(eraser, ids, list_length(history->entries));
}

/* Joins the Histories that are in partitions of one log, since they share a receipt. */
static List *
one_for_each_log(List *histories)
{
	List *joined = NIL;
	ListCell *cell;
	ListCell *other;

	foreach(cell, histories)
	{
		History *history = lfirst(cell);

		foreach(other, joined)
			if (root_of(((History *) lfirst(other))->log) == root_of(history->log))
				break;
		if (other == NULL)
			joined = lappend(joined, history);
		else
			((History *) lfirst(other))->entries =
				list_concat(((History *) lfirst(other))->entries, history->entries);
	}
	return joined;
}

/*
 * Leaves a receipt in each log that has a History.  The receipts end last, since a key that
 * turns up in one log may be in an earlier receipt of another.
 */
static int64
erase_row(const Eraser *plan, List *logs, Span key, List *histories)
{
	Eraser *erasers = palloc(list_length(histories) * sizeof(Eraser));
	int64 count = 0;
	ListCell *cell;

	if (plan->tokens != NULL)
		key_tokens_next_row(plan->tokens);
	foreach(cell, histories)
	{
		Eraser *eraser = &erasers[foreach_current_index(cell)];
		Record *receipt;

		*eraser = *plan;
		eraser->log = erased_log(&logs, ((History *) lfirst(cell))->log);
		receipt = eraser_begin(eraser);
		describe_table(receipt, plan->table);
		record_set_span(receipt, RECEIPT_PK, plan->tokens ? key_token(plan->tokens, key) : key);
		erase_history(eraser, lfirst(cell));
	}
	for (int i = 0; i < list_length(histories); i++)
	{
		foreach(cell, plan->tokens ? plan->tokens->of_row : NIL)
			receipt_replace_key(erasers[i].erasure->receipt, lineage_ids(plan->table),
								((KeyToken *) lfirst(cell))->key,
								((KeyToken *) lfirst(cell))->token);
		count += eraser_end(&erasers[i]);
	}
	return count;
}

/* Each table has one in the list, with tokens of its own.  The first is the parent's. */
static const Eraser *
plan_for(List **plans, const Timeline *table)
{
	const Eraser *parent = linitial(*plans);
	Eraser *plan;
	ListCell *cell;

	foreach(cell, *plans)
		if (((Eraser *) lfirst(cell))->table->relid == table->relid)
			return lfirst(cell);
	plan = palloc(sizeof(Eraser));
	*plan = (Eraser){ACTION_ERASE, true, .table = table,
					 .tokens = parent->tokens ? key_tokens_new() : NULL};
	*plans = lappend(*plans, plan);
	return plan;
}

static int64
erase_children(List **plans, List **logs, List *branches)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_row = AllocSetContextCreate(caller, "rowlog child", ALLOCSET_DEFAULT_SIZES);
	int64 count = 0;
	ListCell *cell;

	foreach(cell, branches)
	{
		Branch *branch = lfirst(cell);
		const Eraser *plan = plan_for(plans, branch->table);

		erased_log(logs, branch->history.log); /* in memory that lasts */
		MemoryContextSwitchTo(per_row);
		count += erase_row(plan, *logs, ((Entry *) llast(branch->history.entries))->pk,
						   list_make1(&branch->history));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_row);
	}
	MemoryContextDelete(per_row);
	return count;
}

static void
tell_journal(const Eraser *plan)
{
	journal_append((JournalRow){.rel = plan->table->relid,
								.event = JOURNAL_ERASE,
								.detail = plan->all_columns ? NULL : key_detail(plan->columns)});
	if (plan->tokens != NULL && plan->tokens->newest_entry != DT_NOBEGIN)
		journal_append((JournalRow){.rel = plan->table->relid,
									.at = plan->tokens->newest_entry,
									.event = JOURNAL_ERASE_KEYS});
}

/* A key is also among the values of an INSERT or DELETE, so with_key takes its columns too. */
static List *
wanted_columns(FunctionCallInfo fcinfo, const Timeline *table)
{
	List *given = column_list_argument(fcinfo, PARAM_COLUMNS);

	for (int i = 0; PG_GETARG_BOOL(PARAM_WITH_KEY) && i < table->key_count; i++)
		given = lappend(given, column_name(table, table->key[i]));
	return last_column_names(table, given);
}

static void
check_arguments(FunctionCallInfo fcinfo)
{
	require_current_extension();
	PreventCommandIfReadOnly("rowlog.erase()");
	if (PG_ARGISNULL(PARAM_TABLE) || PG_ARGISNULL(PARAM_WITH_KEY))
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("%s must not be NULL", PG_ARGISNULL(PARAM_TABLE) ? "the table" : "with_key"));
	if (!PG_ARGISNULL(PARAM_COLUMNS) && !PG_ARGISNULL(PARAM_CHILDREN))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("columns and children cannot be given together"),
				errhint("To erase some columns of a child row, call rowlog.erase() on its table."));
}

static List *
child_tables(FunctionCallInfo fcinfo)
{
	ArrayType *array = PG_ARGISNULL(PARAM_CHILDREN) ? NULL : PG_GETARG_ARRAYTYPE_P(PARAM_CHILDREN);
	List *tables = NIL;

	if (array != NULL && array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("a table in children must not be NULL"));
	for (int i = 0; array != NULL && i < ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i++)
		tables = list_append_unique_oid(tables, ((const Oid *) ARR_DATA_PTR(array))[i]);
	return tables;
}

Datum
rowlog_erase(PG_FUNCTION_ARGS)
{
	Eraser parent = {ACTION_ERASE};
	TreeRequest children = {ANY_DEPTH, .use = HISTORY_TO_ERASE, .only_named = true};
	List *logs = NIL;
	List *plans;
	Timeline *table;
	List *histories;
	List *branches;
	Span key;
	int64 count;
	ListCell *cell;

	check_arguments(fcinfo);
	SPI_connect();
	children.named = child_tables(fcinfo);
	take_turns_for_tables(lcons_oid(PG_GETARG_OID(PARAM_TABLE), list_copy(children.named)));
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());

	/* Find everything first, since children are found by the values that get erased. */
	key = row_of_call(fcinfo, &table);
	histories = row_histories(table, key, 0, HISTORY_TO_ERASE);
	timeline_close(table);
	if (children.named != NIL)
		citus_refuse(table->relid, "following foreign keys", NO_COMMON_MOMENT);
	branches = children.named ? row_tree(table, key, histories, &children) : NIL;

	parent.table = table;
	parent.all_columns = PG_ARGISNULL(PARAM_COLUMNS);
	parent.columns = parent.all_columns ? NIL : wanted_columns(fcinfo, table);
	parent.tokens = PG_GETARG_BOOL(PARAM_WITH_KEY) ? key_tokens_new() : NULL;
	plans = list_make1(&parent);
	foreach(cell, parent.tokens ? histories : NIL)
		citus_refuse(((History *) lfirst(cell))->log, "with_key",
					 "The log is distributed by a part of the key, which would remain.");
	foreach(cell, histories)
		erased_log(&logs, ((History *) lfirst(cell))->log);
	count = erase_row(&parent, logs, key, one_for_each_log(histories));
	count += erase_children(&plans, &logs, branches);
	foreach(cell, plans)
		tell_journal(lfirst(cell));

	close_erased_logs(logs);
	PopActiveSnapshot();
	SPI_finish();
	PG_RETURN_INT64(count);
}
