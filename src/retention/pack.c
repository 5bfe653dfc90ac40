/*
 * pack.c
 *		Make a log a packed one, move its entries into packs, and make it plain again.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "citus/citus.h"
#include "config/log_table.h"
#include "evidence/log_argument.h"
#include "pack/edit.h"
#include "pack/fitness.h"
#include "pack/scan.h"
#include "reader/final.h"
#include "store/batch.h"
#include "util/catalog.h"
#include "util/owner.h"
#include "util/progress.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_make_packed);
PG_FUNCTION_INFO_V1(rowlog_pack);
PG_FUNCTION_INFO_V1(rowlog_unpack);

/* Like VACUUM FULL, these move entries past the log's policies and triggers. */
static Oid
owned_log(FunctionCallInfo fcinfo, const char *caller)
{
	Oid log =
		PG_ARGISNULL(0) ? whole_log_argument(fcinfo, 0) : PG_GETARG_OID(0); /* for its error */

	PreventCommandIfReadOnly(caller);
	qualified_name(log); /* likewise */
	if (!owns_relation(log, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(log));
	citus_refuse(log, "packing", NO_COMMON_MOMENT);
	open_full_log(log);
	UnlockRelationOid(log, AccessShareLock); /* a stronger lock may follow */
	return log;
}

static void
require_fit(Oid log)
{
	const char *reason = why_packs_cannot_serve(log);

	if (reason != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("log %s cannot be packed", qualified_name(log)), errdetail("%s", reason),
				errhint("Remove that first, or keep the log plain."));
}

/* Afterwards no plan, and no writer's cache, is of the log as it was. */
static void
lock_exclusively(Oid log, const char *caller)
{
	Relation rel = table_open(log, AccessExclusiveLock);

	batch_flush();
	CheckTableNotInUse(rel, caller);
	CacheInvalidateRelcache(rel);
	table_close(rel, NoLock);
}

/* The second half of create_log(packed => true). */
Datum
rowlog_make_packed(PG_FUNCTION_ARGS)
{
	Oid log = owned_log(fcinfo, "rowlog.create_log()");

	if (log_is_packed(log))
		PG_RETURN_OID(log);
	lock_exclusively(log, "rowlog.create_log()");
	require_fit(log);
	pack_tables_create(log);
	ereport(NOTICE,
			errmsg("log %s is packed: ONLY and COPY TO see just the entries that are not in packs",
				   qualified_name(log)),
			errhint("Export it with COPY (TABLE %s) TO.", qualified_name(log)));
	PG_RETURN_OID(log);
}

typedef struct Mover
{
	Relation log;
	PackWriter writer;
	Progress progress;
} Mover;

/* The row has the log's fields, and then its ctid.  It is deleted unseen by the log's triggers. */
static bool
move_entry(TupleTableSlot *row, void *arg)
{
	Mover *mover = arg;
	NewEntry entry;

	memcpy(entry.values, row->tts_values, sizeof(entry.values));
	memcpy(entry.isnull, row->tts_isnull, sizeof(entry.isnull));
	if (pack_writer_add(&mover->writer, &entry))
	{
		simple_table_tuple_delete(mover->log,
								  (ItemPointer) DatumGetPointer(row->tts_values[NUM_LOG_FIELDS]),
								  GetActiveSnapshot());
		progress_add(&mover->progress, 1);
	}
	return true;
}

static int64
move_entries(Relation log, int64 last_id, TimestampTz before)
{
	PackTables *tables = pack_tables_open(RelationGetRelid(log), RowExclusiveLock, NULL);
	Mover mover = {log, pack_writer_begin(tables), progress_begin("packed")};
	Sql *sql = sql_new();

	sql_parameter(sql, INT8OID, Int64GetDatum(last_id));
	sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(before));
	sql_append(sql, "SELECT ");
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		sql_append(sql, "%s, ", log_columns[field].name);
	sql_append(sql, "ctid FROM ONLY %s WHERE id <= $1 AND stamp < $2 ORDER BY id",
			   qualified_name(RelationGetRelid(log)));

	/* A sort would copy the whole log, and no row may be written beside parallel workers. */
	set_config_option("enable_sort", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
					  false);
	set_config_option("max_parallel_workers_per_gather", "0", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	sql_each_slot(sql, move_entry, &mover);
	pack_writer_end(&mover.writer);
	pack_tables_close(tables);
	return mover.progress.done;
}

/*
 * ANALYZE keeps the old statistics of a table that has no rows, and with them values that may be
 * erased later.  Waiting for its lock could deadlock, and whoever holds it mostly is ANALYZE.
 */
static void
forget_statistics(Oid log)
{
	if (ConditionalLockRelationOid(log, ShareUpdateExclusiveLock))
		RemoveStatistics(log, 0);
}

static void
require_packed(Oid log)
{
	if (!log_is_packed(log))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not a packed log", qualified_name(log)),
				errhint("SELECT rowlog.create_log(%s, packed => true);",
						quote_literal_cstr(qualified_name(log))));
}

/* One transaction deletes the rows and stores the packs, so any snapshot sees each entry once. */
Datum
rowlog_pack(PG_FUNCTION_ARGS)
{
	Oid log = owned_log(fcinfo, "rowlog.pack()");
	OwnerScope scope;
	Relation rel;
	int64 last_id;
	int64 count;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the time must not be NULL"),
				errhint("Leave it out to pack all entries."));
	require_packed(log);
	scope = owner_begin(relation_owner(log), SECURITY_NOFORCE_RLS);
	last_id = final_id_wait(log, "rowlog.pack()");
	log_take_turn(log);
	rel = table_open(log, RowExclusiveLock);
	require_packed(log);
	require_fit(log);

	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	count = move_entries(rel, last_id, PG_GETARG_TIMESTAMPTZ(1));
	if (count > 0)
		forget_statistics(log);
	PopActiveSnapshot();
	SPI_finish();
	table_close(rel, NoLock);
	owner_end(scope);
	PG_RETURN_INT64(count);
}

static int64
restore_rows(Relation log, Snapshot snapshot)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	PackScanPlan plan = {pack_tables_open(RelationGetRelid(log), AccessExclusiveLock, snapshot),
						 ForwardScanDirection, NUM_LOG_FIELDS};
	TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(log), &TTSOpsVirtual);
	ResultRelInfo *info = makeNode(ResultRelInfo);
	Progress progress = progress_begin("unpacked");
	PackScan *scan = pack_scan_begin(&plan, NIL);

	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
	{
		plan.fields[field] = field;
		plan.places[field] = get_attnum(RelationGetRelid(log), log_columns[field].name) - 1;
	}
	InitResultRelInfo(info, log, 0, NULL, 0);
	ExecOpenIndices(info, false);
	MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	while (pack_scan_next(scan, ExecClearTuple(row)))
	{
		table_tuple_insert(log, row, GetCurrentCommandId(true), TABLE_INSERT_SKIP_FSM, NULL);
		insert_index_tuples(info, row, estate);
		ResetPerTupleExprContext(estate);
		progress_add(&progress, 1);
	}
	MemoryContextSwitchTo(caller);
	ExecCloseIndices(info);
	ExecDropSingleTupleTableSlot(row);
	pack_scan_end(scan);
	pack_tables_close(plan.tables);
	FreeExecutorState(estate);
	return progress.done;
}

Datum
rowlog_unpack(PG_FUNCTION_ARGS)
{
	Oid log = owned_log(fcinfo, "rowlog.unpack()");
	OwnerScope scope;
	Relation rel;
	const char *unfit;
	int64 count;

	if (!log_is_packed(log))
		PG_RETURN_INT64(0);
	log_take_turn(log);
	lock_exclusively(log, "rowlog.unpack()");
	if (!log_is_packed(log))
		PG_RETURN_INT64(0);
	rel = table_open(log, NoLock);
	if ((unfit = why_columns_differ_from_packs(rel)) != NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("log %s cannot be unpacked", qualified_name(log)), errdetail("%s", unfit));

	scope = owner_begin(rel->rd_rel->relowner, 0);
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	count = restore_rows(rel, GetActiveSnapshot());
	PopActiveSnapshot();
	table_close(rel, NoLock);
	pack_tables_drop(log);
	owner_end(scope);
	PG_RETURN_INT64(count);
}
