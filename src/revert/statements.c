/*
 * statements.c
 *		The ordinary SQL with which a revert finds and writes one row.
 *
 * Each shape of statement is planned once for each table.  The statements run under the caller's
 * rights and search_path, which the table's triggers expect, so they qualify every name.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/guc.h"

#include "revert/undo.h"
#include "util/subtransaction.h"

/* With more, planning for each row's own partition is cheaper than one plan that locks them all. */
#define MAX_PARTITIONS_IN_ONE_PLAN 32

#define sets_columns(statement)                                                                    \
	((statement)->verb == VERB_INSERT || (statement)->verb == VERB_UPDATE)

/* Its parameters are the columns to write, then the key, then the ctid. */
static Sql *
statement_text(const RowStatement *statement)
{
	Timeline *table = statement->undoer->table;
	Verb verb = statement->verb;
	Sql *sql = sql_new();
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	for (int i = 0; sets_columns(statement) && i < table->desc->natts; i++)
		if (statement->write[i])
		{
			const char *format = names->len > 0 ? ", %s" : "%s";

			appendStringInfo(names, format, quote_identifier(column_name(table, i)));
			appendStringInfo(values, format,
							 sql_parameter(sql, column_attribute(table, i)->atttypid, 0));
		}
	if (verb == VERB_INSERT)
		sql_append(sql, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table->name,
				   names->data, values->data);
	else if (verb == VERB_UPDATE)
		sql_append(sql, "UPDATE %s SET (%s) = ROW(%s)", table_reference(table->relid), names->data,
				   values->data);
	else
		sql_append(sql, "%s FROM %s", verb == VERB_DELETE ? "DELETE" : "SELECT *, ctid",
				   table_reference(table->relid));
	if (verb != VERB_INSERT)
		append_key_condition(sql, table);
	if (statement->ctid != NULL)
		sql_append(sql, " AND ctid OPERATOR(pg_catalog.=) %s", sql_parameter(sql, TIDOID, 0));
	if (verb == VERB_LOCK)
		sql_append(sql, " FOR NO KEY UPDATE");
	if (statement->returning != RETURN_NOTHING)
		sql_append(sql, " RETURNING %sctid", statement->returning == RETURN_ROW ? "*, " : "");
	return sql;
}

static void
switch_off(const char *setting)
{
	set_config_option(setting, "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Every write leaves a dead version that nothing can remove before the transaction ends.  So a
 * scan of a small table, or of one key's versions in an index, gets slower with each entry, which
 * the planner cannot know.  This plans now, without them.  The triggers never see the settings.
 */
static SPIPlanPtr
prepare_direct_plan(const Sql *sql, bool by_ctid)
{
	MemoryContext caller = CurrentMemoryContext;
	SPIPlanPtr plan = sql_prepare(sql, CURSOR_OPT_GENERIC_PLAN);
	int settings_level = NewGUCNestLevel();

	switch_off("enable_seqscan");
	switch_off("jit");
	if (by_ctid)
	{
		switch_off("enable_indexscan");
		switch_off("enable_bitmapscan");
	}
	ReleaseCachedPlan(SPI_plan_get_cached_plan(plan), NULL);
	AtEOXact_GUC(true, settings_level);
	MemoryContextSwitchTo(caller);
	return plan;
}

static SPIPlanPtr
plan_for(const RowStatement *statement)
{
	Undoer *undoer = statement->undoer;
	StringInfoData shape;
	SPIPlanPtr plan;

	initStringInfo(&shape);
	appendStringInfoChar(&shape, (char) statement->verb);
	appendStringInfoChar(&shape, (char) statement->returning);
	appendStringInfoChar(&shape, (char) (statement->ctid != NULL));
	if (sets_columns(statement))
		appendBinaryStringInfo(&shape, (const char *) statement->write,
							   undoer->table->desc->natts * (int) sizeof(bool));
	if ((plan = spanmap_get(undoer->plans, (Span){shape.data, shape.len})) == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(undoer->context);
		Sql *sql = statement_text(statement);

		plan = undoer->partition_count <= MAX_PARTITIONS_IN_ONE_PLAN
				   ? prepare_direct_plan(sql, statement->ctid != NULL)
				   : sql_prepare(sql, 0);
		*spanmap_slot(undoer->plans, span_copy((Span){shape.data, shape.len})) = plan;
		MemoryContextSwitchTo(caller);
	}
	return plan;
}

static List *
copy_returned_rows(const RowStatement *statement)
{
	List *rows = NIL;

	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
	{
		TupleDesc desc = SPI_tuptable->tupdesc;
		RowVersion *row = palloc0(sizeof(RowVersion));

		row->ctid = *(ItemPointer) DatumGetPointer(sql_value(i, desc->natts - 1).value);
		if (statement->returning != RETURN_CTID)
			row->values =
				row_values(statement->undoer->table, heap_copytuple(SPI_tuptable->vals[i]), desc);
		rows = lappend(rows, row);
	}
	return rows;
}

/* Returns whether it found or wrote a row. */
bool
run_row_statement(RowStatement *statement)
{
	MemoryContext caller = CurrentMemoryContext;
	Timeline *table = statement->undoer->table;
	int capacity = table->desc->natts + table->key_count + 1;
	Datum *values = palloc(capacity * sizeof(Datum));
	char *nulls = memset(palloc(capacity), ' ', capacity);
	SPIPlanPtr plan = plan_for(statement);
	int count = 0;

	Assert(statement->verb != VERB_INSERT || statement->ctid == NULL);
	for (int i = 0; sets_columns(statement) && i < table->desc->natts; i++)
		if (statement->write[i])
		{
			nulls[count] = statement->texts[i].data ? ' ' : 'n';
			values[count++] = cell_value(table, i, statement->key, statement->texts[i]);
		}
	if (statement->verb != VERB_INSERT)
		key_values(table, statement->key, values + count);
	values[count + table->key_count] = PointerGetDatum(statement->ctid);

	CommandCounterIncrement();
	statement->command = GetCurrentCommandId(false);
	SPI_execute_snapshot(plan, values, nulls, InvalidSnapshot, InvalidSnapshot, false,
						 statement->fires_triggers, 0);
	MemoryContextSwitchTo(caller);
	statement->count = SPI_processed;
	statement->rows = copy_returned_rows(statement);
	SPI_freetuptable(SPI_tuptable);
	return statement->count > 0;
}

static bool
run_and_roll_back(void *statement)
{
	queue_triggers_for_rollback();
	run_row_statement(statement);
	return false;
}

/* Returns the error that the statement would raise.  It fires no AFTER trigger, and leaves nothing.
 */
ErrorData *
rehearse_row_statement(RowStatement *statement)
{
	return in_subtransaction(run_and_roll_back, statement);
}
