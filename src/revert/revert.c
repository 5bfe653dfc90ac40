/*
 * revert.c
 *		rowlog.revert(): undo entries, newest first, all or nothing.
 *
 * Reverse order is always right for unique constraints, but not for foreign keys: a cascade
 * deletes the parent first.  So the statements' AFTER triggers, and with them the foreign
 * key checks, wait in one queue, as if all were a single statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "revert/revert.h"
#include "util/owner.h"
#include "util/subtransaction.h"

PG_FUNCTION_INFO_V1(rowlog_revert);

/* Skipping one row can make a conflict of another.  Real cases settle in two or three. */
#define MAX_ATTEMPTS 20

enum
{
	PARAM_ENTRY,
	PARAM_TRANSACTION,
	PARAM_REVISION,
	PARAM_LOG,
	PARAM_ON_CONFLICT,
	PARAM_DRY_RUN,
	PARAM_STAMP
};

typedef struct Revert
{
	Selection *selection;
	ReturnSetInfo *result;
	MemoryContext context;
	bool skips_conflicts;
	bool dry_run;
	int64 last_id_before;

	SpanMap *skipped; /* from a row to its conflict */
	bool in_stages;	  /* triggers fire between the original statements */
	bool must_retry;  /* because this attempt changed one of those two */
} Revert;

static Span
row_name(const Selected *selected, Span key)
{
	StringInfoData name;

	initStringInfo(&name);
	appendStringInfo(&name, "%u ", selected->undoer->table->relid);
	appendBinaryStringInfo(&name, key.data ? key.data : "", key.len);
	return (Span){name.data, name.len};
}

/* A row is left alone under all the keys that it has in these entries. */
static void
conflict(Revert *revert, const Selected *selected, const char *why)
{
	const Entry *entry = selected->entry;
	Span keys[] = {entry->pk, entry_changes_key(entry) ? entry->old_pk : entry->pk};

	if (!revert->skips_conflicts)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot revert row %s of %s: %s",
					   entry->pk.data ? span_to_cstring(entry->pk) : "NULL",
					   selected->undoer->table->name, why),
				errdetail("The entry has id " INT64_FORMAT ". Nothing was reverted.", entry->id),
				errhint("With on_conflict => 'skip', such rows are left alone."));
	for (size_t i = 0; i < lengthof(keys); i++)
	{
		Span name = row_name(selected, keys[i]);

		if (spanmap_get(revert->skipped, name) == NULL)
		{
			name.data = MemoryContextStrdup(revert->context, name.data);
			*spanmap_slot(revert->skipped, name) = MemoryContextStrdup(revert->context, why);
			revert->must_retry = true;
		}
	}
}

static const char *
known_conflict(const Revert *revert, const Selected *selected)
{
	const char *why;

	if (!revert->skips_conflicts)
		return NULL;
	why = spanmap_get(revert->skipped, row_name(selected, selected->entry->pk));
	if (why == NULL && entry_changes_key(selected->entry))
		why = spanmap_get(revert->skipped, row_name(selected, selected->entry->old_pk));
	return why;
}

/* Ends the "statement".  An attempt that will be rolled back keeps its triggers unfired. */
static void
fire_triggers(Revert *revert, Attempt *attempt, bool more_to_come)
{
	EState *estate;
	Selected selected;
	const char *why;

	while (next_still_referenced(attempt, &selected, &why))
		conflict(revert, &selected, why);
	attempt->actions_wait = attempt->cascade_undone = false;
	if (revert->must_retry)
		return;

	estate = CreateExecutorState();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	AfterTriggerEndQuery(estate);
	PopActiveSnapshot();
	ExecCloseResultRelations(estate);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	if (more_to_come)
		AfterTriggerBeginQuery();
}

/*
 * Where a referenced key was freed and taken again, a waiting ON DELETE or ON UPDATE would
 * hit the wrong rows.  By the time that shows, other rows may be waiting for their parents.
 * So the revert starts over, and fires the queue wherever a cascade has been undone whole.
 */
static void
fire_if_needed(Revert *revert, Attempt *attempt, const Selected *selected)
{
	if (revert->in_stages && attempt->cascade_undone && selected->entry->operation != OP_INSERT &&
		selected->entry->command != attempt->last_command)
	{
		attempt->cascade_undone = false;
		if (!any_still_referenced(attempt))
			fire_triggers(revert, attempt, true);
	}
	attempt->last_command = selected->entry->command;
	if (!meets_waiting_action(attempt, selected))
		return;
	if (revert->in_stages)
		fire_triggers(revert, attempt, true);
	else
		revert->in_stages = revert->must_retry = attempt->abandoned = true;
}

static void
revert_entry(Revert *revert, Attempt *attempt, const Selected *selected)
{
	const Entry *entry = selected->entry;
	const char *why = known_conflict(revert, selected);
	Datum values[4];
	bool isnull[4] = {false, false, entry->pk.data == NULL, false};

	if (why == NULL)
		fire_if_needed(revert, attempt, selected);
	if (attempt->abandoned)
		return;
	if (why == NULL)
		why = undo_entry(attempt, selected);
	if (why != NULL)
		conflict(revert, selected, why);

	values[0] = Int64GetDatum(entry->id);
	values[1] = ObjectIdGetDatum(selected->undoer->table->relid);
	values[2] = entry->pk.data ? span_to_text(entry->pk) : 0;
	values[3] = CStringGetTextDatum(why ? psprintf("skipped: %s", why) : "reverted");
	tuplestore_putvalues(revert->result->setResult, revert->result->setDesc, values, isnull);
}

static bool
revert_all(void *arg)
{
	Revert *revert = arg;
	MemoryContext context = CurrentMemoryContext;
	MemoryContext per_entry =
		AllocSetContextCreate(context, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	Attempt attempt = {context, GetCurrentCommandId(false), .restored = spanmap_new(0)};
	Selected selected;
	int settings_level;
	ListCell *cell;

	tuplestore_clear(revert->result->setResult);
	tuplesort_rescan(revert->selection->entries);
	AfterTriggerBeginQuery();
	for (MemoryContextSwitchTo(per_entry); next_selected(revert->selection, &selected);
		 MemoryContextReset(per_entry))
	{
		revert_entry(revert, &attempt, &selected);
		if (attempt.abandoned)
			return false;
	}
	fire_triggers(revert, &attempt, false);
	if (revert->must_retry)
		return false;

	/* What the real run would meet only at commit. */
	if (revert->dry_run)
		SPI_execute("SET CONSTRAINTS ALL IMMEDIATE", false, 0);
	settings_level = pin_search_path();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	check_aftermath(revert->selection, &attempt, revert->last_id_before);
	PopActiveSnapshot();
	AtEOXact_GUC(true, settings_level);

	foreach(cell, attempt.overridden)
		ereport(WARNING,
				errmsg("column \"%s\" of %s was set by a BEFORE trigger, not to its former value",
					   NameStr(((Form_pg_attribute) lfirst(cell))->attname),
					   qualified_name(((Form_pg_attribute) lfirst(cell))->attrelid)));
	return !revert->must_retry && !revert->dry_run;
}

/* A dry run is a real run that is rolled back, so it cannot differ from one. */
static void
run_attempt(Revert *revert)
{
	MemoryContext context =
		AllocSetContextCreate(revert->context, "rowlog attempt", ALLOCSET_DEFAULT_SIZES);
	ErrorData *error;

	revert->must_retry = false;
	MemoryContextSwitchTo(context);
	if ((error = in_subtransaction(revert_all, revert)) != NULL)
		ReThrowError(error);
	MemoryContextSwitchTo(revert->context);
	MemoryContextDelete(context);
}

static Selection *
select_by_arguments(FunctionCallInfo fcinfo)
{
	static const char *const columns[] = {"id", "transaction_id", "revision_id"};
	static const char *const nouns[] = {"entry", "transaction", "revision"};
	Scope scope = SCOPE_ENTRY;
	int given = 0;
	Sql *condition = sql_new();
	Datum value;

	for (Scope each = SCOPE_ENTRY; each <= SCOPE_REVISION; each++)
		if (!PG_ARGISNULL(PARAM_ENTRY + each))
		{
			scope = each;
			given++;
		}
	if (given != 1)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("rowlog.revert() needs exactly one of entry, transaction_id and revision_id"));
	if (PG_ARGISNULL(PARAM_LOG))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no log named rowlog on search_path"),
				errhint("Name the log with log => 'schema.table'."));

	value = PG_GETARG_DATUM(PARAM_ENTRY + scope);
	sql_append(condition, "%s = %s", columns[scope],
			   sql_parameter(condition, scope == SCOPE_REVISION ? TEXTOID : INT8OID, value));
	if (!PG_ARGISNULL(PARAM_STAMP))
		sql_append(condition, " AND stamp = %s",
				   sql_parameter(condition, TIMESTAMPTZOID, PG_GETARG_DATUM(PARAM_STAMP)));
	return select_entries(PG_GETARG_OID(PARAM_LOG), condition,
						  scope == SCOPE_REVISION
							  ? psprintf("%s \"%s\"", nouns[scope], TextDatumGetCString(value))
							  : psprintf("%s " INT64_FORMAT, nouns[scope], DatumGetInt64(value)),
						  scope);
}

static bool
wants_skipping(FunctionCallInfo fcinfo)
{
	char *mode =
		PG_ARGISNULL(PARAM_ON_CONFLICT)
			? "NULL"
			: TextDatumGetCString(DirectFunctionCall1(btrim1, PG_GETARG_DATUM(PARAM_ON_CONFLICT)));

	if (pg_strcasecmp(mode, "skip") != 0 && pg_strcasecmp(mode, "error") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("on_conflict must be 'error' or 'skip', not \"%s\"", mode));
	return pg_strcasecmp(mode, "skip") == 0;
}

Datum
rowlog_revert(PG_FUNCTION_ARGS)
{
	Revert revert = {.result = (ReturnSetInfo *) fcinfo->resultinfo,
					 .skips_conflicts = wants_skipping(fcinfo)};
	Sql *last_id = sql_new();
	int settings_level;
	int attempts = 0;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.revert()");
	if (PG_ARGISNULL(PARAM_DRY_RUN))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("dry_run must not be NULL"));
	revert.dry_run = PG_GETARG_BOOL(PARAM_DRY_RUN);
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	revert.context = CurrentMemoryContext;
	revert.skipped = spanmap_new(0);

	/* Only the DML runs under the caller's search_path, which the table's triggers expect. */
	settings_level = pin_search_path();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	revert.selection = select_by_arguments(fcinfo);
	sql_append(last_id, "SELECT max(id) FROM %s", revert.selection->log->name);
	sql_run(last_id, true);
	revert.last_id_before = DatumGetInt64(sql_value(0, 0).value);
	AtEOXact_GUC(true, settings_level);

	do
	{
		if (++attempts > MAX_ATTEMPTS)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("cannot revert: each row that is skipped puts another in conflict"),
					errhint("Resolve the first conflict, which on_conflict => 'error' names."));
		run_attempt(&revert);
	} while (revert.must_retry);

	tuplesort_end(revert.selection->entries);
	PopActiveSnapshot();
	foreach(cell, revert.selection->undoers)
		timeline_close(((Undoer *) lfirst(cell))->table);
	SPI_finish();
	return (Datum) 0;
}
