/*
 * truncate.c
 *		Log each row that a TRUNCATE is about to remove.
 *
 * The server does not copy statement triggers to partitions.  So each leaf gets a
 * trigger of its own (see ddl/helper_triggers.c), which acts for its ancestors' triggers.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/replica.h"
#include "capture/truncate.h"
#include "capture/truncate_watch.h"
#include "config/triggers.h"
#include "journal/journal.h"
#include "store/batch.h"

PG_FUNCTION_INFO_V1(rowlog_leaf_truncate);

/* Writes an INSERT or TRUNCATE entry for each row of a table, as that trigger's arguments say. */
void
capture_all_rows(Relation rel, Oid trigger, Operation operation)
{
	MemoryContext per_row;
	Statement *statement = statement_create(CurrentMemoryContext);
	TupleTableSlot *row = table_slot_create(rel, NULL);
	Change change = {operation, rel, trigger, operation == OP_INSERT ? NULL : row,
					 operation == OP_INSERT ? row : NULL};
	Snapshot snapshot;
	TableScanDesc scan;

	/* TRUNCATE also removes rows that the transaction's own snapshot does not show. */
	CommandCounterIncrement();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = table_beginscan_strat(rel, snapshot, 0, NULL, true, false);
	per_row =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog all rows", ALLOCSET_DEFAULT_SIZES);
	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(per_row);

		CHECK_FOR_INTERRUPTS();
		capture_change(statement, &change);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_row);
	}
	batch_flush(); /* the same command may truncate the log */
	MemoryContextDelete(per_row);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}

static void
capture_rows(Relation rel, Oid trigger)
{
	if (journal_is_pending(trigger_by_oid(trigger)->relid, JOURNAL_SKIP))
		return;
	if (rel->rd_rel->relkind != RELKIND_RELATION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot log a TRUNCATE of foreign table %s",
					   qualified_name(RelationGetRelid(rel))),
				errhint("Use DELETE, or call rowlog.skip() first."));
	capture_all_rows(rel, trigger, OP_TRUNCATE);
	truncate_watch(rel);
}

/* Will the leaf's own trigger log its rows? */
static bool
logs_itself(Oid leaf)
{
	List *triggers = triggers_on(leaf, extension_function(LEAF_TRUNCATE_FUNCTION));

	return triggers != NIL && trigger_fires(linitial(triggers), SessionReplicationRole);
}

void
capture_truncate(Relation rel, Oid trigger)
{
	ListCell *cell;

	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		capture_rows(rel, trigger);
	foreach(cell, leaves_of(RelationGetRelid(rel), AccessShareLock))
		if (!logs_itself(lfirst_oid(cell)))
		{
			Relation leaf = table_open(lfirst_oid(cell), NoLock);

			capture_rows(leaf, trigger);
			table_close(leaf, NoLock);
		}
}

/* A statement trigger's WHEN has no row to refer to, so it can be tested for any leaf. */
static bool
condition_holds(const TriggerRow *trigger)
{
	Relation rel = table_open(trigger->relid, AccessShareLock);
	EState *estate = CreateExecutorState();
	List *condition = NIL;
	bool holds;

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *found = &rel->trigdesc->triggers[i];

		if (found->tgoid == trigger->oid && found->tgqual != NULL)
			condition = make_ands_implicit(stringToNode(found->tgqual));
	}
	table_close(rel, NoLock);
	holds = ExecQual(ExecPrepareQual(condition, estate), GetPerTupleExprContext(estate));
	FreeExecutorState(estate);
	return holds;
}

Datum
rowlog_leaf_truncate(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	ListCell *ancestor;
	ListCell *cell;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		data->tg_trigger->tgtype != (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog.%s must be fired BEFORE TRUNCATE", LEAF_TRUNCATE_FUNCTION));

	foreach(ancestor, ancestors_of(RelationGetRelid(data->tg_relation)))
		foreach(cell, logging_triggers(lfirst_oid(ancestor)))
		{
			TriggerRow *trigger = lfirst(cell);

			if (TRIGGER_FOR_TRUNCATE(trigger->type) &&
				trigger_fires(trigger, SessionReplicationRole) &&
				(!trigger->conditional || condition_holds(trigger)))
				capture_rows(data->tg_relation, trigger->oid);
			else if (TRIGGER_FOR_TRUNCATE(trigger->type) &&
					 trigger->enabled == TRIGGER_FIRES_ON_ORIGIN &&
					 SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
				record_replica_write(trigger->relid);
		}
	return PointerGetDatum(NULL);
}
