/*
 * wrapper.c
 *		The foreign data wrapper that shows a log's packs as its rows.
 *
 * Its table inherits from the log, so a query of the log reads both under one snapshot, with the
 * log's grants and policies.  That is why nothing that reads entries knows of packs.
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/explain.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "config/side_tables.h"
#include "journal/journal.h"
#include "pack/planner.h"
#include "pack/pushdown.h"
#include "pack/scan.h"
#include "pack/search.h"

PG_FUNCTION_INFO_V1(rowlog_pack_wrapper);
PG_FUNCTION_INFO_V1(rowlog_pack_removal);

typedef struct WrapperState
{
	Oid log;
	PackScanPlan plan;
	List *values; /* of ExprState, one for each pushed clause */
	MemoryContext scan_context;
	PackScan *scan; /* NULL until the first row is asked for */
} WrapperState;

static inline void *
plan_item(ForeignScanState *node, PackPlanItem item)
{
	return list_nth(((ForeignScan *) node->ss.ps.plan)->fdw_private, item);
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	WrapperState *state = palloc0(sizeof(WrapperState));
	PackScanPlan *plan = &state->plan;
	ListCell *column, *field;

	state->log = linitial_oid(plan_item(node, PLAN_LOG));
	state->values = ExecInitExprList(((ForeignScan *) node->ss.ps.plan)->fdw_exprs, &node->ss.ps);
	plan->order = intVal(plan_item(node, PLAN_ORDER));
	forboth(column, plan_item(node, PLAN_COLUMNS), field, plan_item(node, PLAN_FIELDS))
	{
		plan->places[plan->column_count] = lfirst_int(column) - 1;
		plan->fields[plan->column_count++] = lfirst_int(field);
	}
	node->fdw_state = state;
}

/* The values can change between runs, and may cost something, so they are computed last. */
static void
start_run(ForeignScanState *node, WrapperState *state)
{
	EState *estate = node->ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	List *filter = NIL;
	ListCell *clause, *value;

	if (state->plan.tables == NULL)
	{
		state->plan.tables = pack_tables_open(state->log, AccessShareLock, estate->es_snapshot);
		state->scan_context =
			AllocSetContextCreate(estate->es_query_cxt, "rowlog pack scan", ALLOCSET_DEFAULT_SIZES);
	}
	MemoryContextSwitchTo(state->scan_context);
	forboth(clause, plan_item(node, PLAN_CLAUSES), value, state->values)
	{
		ExprState *expression = lfirst(value);
		PushedClause pushed = pushed_clause_from_list(lfirst(clause), expression->expr);
		bool isnull;
		Datum datum = ExecEvalExprSwitchContext(expression, node->ss.ps.ps_ExprContext, &isnull);

		filter = lappend(filter, pushed_condition(&pushed, datum, isnull));
	}
	state->scan = pack_scan_begin(&state->plan, filter);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_row(ForeignScanState *node)
{
	WrapperState *state = node->fdw_state;
	TupleTableSlot *row = ExecClearTuple(node->ss.ss_ScanTupleSlot);

	if (unlikely(state->scan == NULL))
		start_run(node, state);
	pack_scan_next(state->scan, row);
	return row;
}

static void
end_run(ForeignScanState *node)
{
	WrapperState *state = node->fdw_state;

	if (state->scan == NULL)
		return;
	pack_scan_end(state->scan);
	state->scan = NULL;
	MemoryContextReset(state->scan_context);
}

static void
end_scan(ForeignScanState *node)
{
	WrapperState *state = node->fdw_state;

	end_run(node);
	if (state->plan.tables != NULL)
		pack_tables_close(state->plan.tables);
}

static void
explain_scan(ForeignScanState *node, ExplainState *explain)
{
	if (explain->analyze)
		ExplainPropertyInteger("Packs Read", NULL,
							   ((WrapperState *) node->fdw_state)->plan.packs_read, explain);
}

static Size
shared_size(ForeignScanState *node, ParallelContext *context)
{
	return sizeof(pg_atomic_uint64);
}

static void
share_scan(ForeignScanState *node, ParallelContext *context, void *claims)
{
	pg_atomic_init_u64(claims, 0);
	((WrapperState *) node->fdw_state)->plan.claims = claims;
}

static void
join_scan(ForeignScanState *node, shm_toc *contents, void *claims)
{
	((WrapperState *) node->fdw_state)->plan.claims = claims;
}

static int
sample_nothing(Relation rel, int level, HeapTuple *rows, int wanted, double *live, double *dead)
{
	*live = *dead = 0;
	return 0;
}

/* Statistics of this table would show its values past the log's policies. */
static bool
analyze(Relation rel, AcquireSampleRowsFunc *sample, BlockNumber *pages)
{
	*sample = sample_nothing;
	*pages = 0;
	return true;
}

/* The user's right to truncate was checked on the table that the command names. */
static void
truncate_packs(List *foreign_tables, DropBehavior behavior, bool restart_sequences)
{
	List *tables = NIL;
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, foreign_tables)
	{
		Oid log = side_table_log(RelationGetRelid((Relation) lfirst(cell)));

		if (!OidIsValid(log))
			continue;
		LockRelationOid(log, AccessExclusiveLock);
		for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
		{
			relids = lappend_oid(relids, pack_table_of(log, which));
			tables = lappend(tables, table_open(llast_oid(relids), AccessExclusiveLock));
		}
	}
	if (tables != NIL)
		truncate_tables(tables, relids);
	foreach(cell, tables)
		table_close(lfirst(cell), NoLock);
}

Datum
rowlog_pack_wrapper(PG_FUNCTION_ARGS)
{
	FdwRoutine *routine = makeNode(FdwRoutine);

	pack_planner_init(routine);
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = next_row;
	routine->ReScanForeignScan = end_run;
	routine->EndForeignScan = end_scan;
	routine->ExplainForeignScan = explain_scan;
	routine->EstimateDSMForeignScan = shared_size;
	routine->InitializeDSMForeignScan = share_scan;
	routine->ReInitializeDSMForeignScan = share_scan;
	routine->InitializeWorkerForeignScan = join_scan;
	routine->AnalyzeForeignTable = analyze;
	routine->ExecForeignTruncate = truncate_packs;
	PG_RETURN_POINTER(routine);
}

/* Deleting from a pack table loses entries, so going back must not pass this moment. */
Datum
rowlog_pack_removal(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	JournalRow row = {.event = JOURNAL_REMOVE};

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog_internal.t_rowlog_pack_removal must be called as a trigger"));
	row.rel = side_table_log(RelationGetRelid(data->tg_relation));
	if (!OidIsValid(row.rel))
		return PointerGetDatum(NULL);
	row.has_last_id = TRIGGER_FIRED_BY_TRUNCATE(data->tg_event);
	if (row.has_last_id)
		row.last_id = highest_packed_id(row.rel);
	journal_append(row);
	return PointerGetDatum(NULL);
}
