/*
 * removal.c
 *		Notice when a log loses entries, or entries lose their table.
 *
 * A missing entry leaves no trace in the log, so its removal goes in the journal.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "config/log_table.h"
#include "ddl/ddl.h"
#include "journal/table_state.h"
#include "util/owner.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_removal);

typedef struct Remover
{
	Oid log;
	int clock; /* the attribute number of changed_at */
} Remover;

static Remover
remover_for(Relation rel)
{
	Remover remover = {root_of(RelationGetRelid(rel)), attnameAttNum(rel, "changed_at", false)};

	if (remover.clock != InvalidAttrNumber && attnumTypeId(rel, remover.clock) != TIMESTAMPTZOID)
		remover.clock = InvalidAttrNumber;
	return remover;
}

/* An entry without a clock time is older than the full log, and going back never reaches it. */
static void
record_entry(const Remover *remover, TupleTableSlot *entry)
{
	bool isnull = true;
	Datum clock = remover->clock ? slot_getattr(entry, remover->clock, &isnull) : 0;

	if (!isnull && DatumGetTimestampTz(clock) != 0)
		journal_append_at_commit((JournalRow){
			.rel = remover->log, .event = JOURNAL_REMOVE, .at = DatumGetTimestampTz(clock)});
}

/* Every entry of a log's partition is about to leave the log. */
void
record_entries_of(Oid leaf)
{
	Relation rel = table_open(leaf, AccessShareLock);
	Remover remover = remover_for(rel);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	TupleTableSlot *entry = table_slot_create(rel, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, entry))
	{
		CHECK_FOR_INTERRUPTS();
		record_entry(&remover, entry);
	}
	ExecDropSingleTupleTableSlot(entry);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);

	/* The command locks the parent first; keeping this lock could deadlock with writers. */
	table_close(rel, AccessShareLock);
}

Datum
rowlog_removal(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	Remover *remover = fcinfo->flinfo->fn_extra;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		(data->tg_trigger->tgtype != (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE) &&
		 data->tg_trigger->tgtype != (TRIGGER_TYPE_ROW | TRIGGER_TYPE_DELETE)))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog.%s must be fired AFTER DELETE FOR EACH ROW, or BEFORE TRUNCATE",
					   REMOVAL_FUNCTION));
	if (remover == NULL)
	{
		remover = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof(Remover));
		*remover = remover_for(data->tg_relation);
		fcinfo->flinfo->fn_extra = remover;
	}

	if (TRIGGER_FIRED_BY_DELETE(data->tg_event))
		record_entry(remover, data->tg_trigslot);
	else if (remover->log != RelationGetRelid(data->tg_relation))
		record_entries_of(RelationGetRelid(data->tg_relation));
	else if (data->tg_relation->rd_rel->relpersistence != RELPERSISTENCE_TEMP)
		journal_append((JournalRow){.rel = remover->log, .event = JOURNAL_REMOVE});
	return PointerGetDatum(NULL);
}

/*
 * This is rowlog's own upkeep: the log's triggers, rules and policies are not meant for it.
 * So it leaves out the rewriter, and hides the triggers from the executor.  Setting
 * session_replication_role would also stop the logging of whatever code on the log writes.
 */
static void
run_upkeep(const Sql *sql)
{
	const char *text = sql->text.data;
	Query *query = parse_analyze_fixedparams(linitial(pg_parse_query(text)), text, sql->types,
											 sql->count, NULL);
	ParamListInfo parameters = makeParamList(sql->count);
	QueryDesc *run;
	ListCell *cell;

	for (int i = 0; i < sql->count; i++)
		parameters->params[i] =
			(ParamExternData){sql->values[i], false, PARAM_FLAG_CONST, sql->types[i]};
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	run = CreateQueryDesc(pg_plan_query(query, text, 0, parameters), text, GetActiveSnapshot(),
						  InvalidSnapshot, None_Receiver, parameters, NULL, 0);
	ExecutorStart(run, 0);
	foreach(cell, run->estate->es_opened_result_relations)
		lfirst_node(ResultRelInfo, cell)->ri_TrigDesc = NULL;
	run_executor(run);
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	PopActiveSnapshot();
	CommandCounterIncrement();
}

static void
disown_in_log(Oid log, Oid dropped, List *names)
{
	SavedRole role = become_role(relation_owner(log), 0);
	int settings_level = pin_search_path();
	Sql *sql = sql_new();

	sql_parameter(sql, OIDOID, ObjectIdGetDatum(dropped));
	sql_parameter(sql, TEXTARRAYOID, text_array(names));
	sql_append(sql,
			   "UPDATE %s SET rel = 0, dropped_rel = $1 WHERE rel = $1 AND table_name = ANY ($2)",
			   qualified_name(log));
	run_upkeep(sql);
	AtEOXact_GUC(false, settings_level);
	restore_role(role);
}

/*
 * A dump writes a dropped table's regclass as a number, which after a restore can be
 * another table's.  So the number moves to a column where it names nothing.
 */
void
disown_entries(Oid dropped, List *journal)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, journal)
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_NAME)
			names = lappend(names, unconstify(char *, ((JournalRow *) lfirst(cell))->subject));
	foreach(cell, state_replay(journal)->logs)
		if (get_attnum(lfirst_oid(cell), "dropped_rel") != InvalidAttrNumber)
			disown_in_log(lfirst_oid(cell), dropped, names);
}
