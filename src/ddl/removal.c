/*
 * removal.c
 *		Notice when a log loses entries.
 *
 * A missing entry leaves no trace in the log, so its removal goes in the journal.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "config/log_table.h"
#include "ddl/ddl.h"
#include "journal/removed_revisions.h"
#include "reader/id_scan.h"
#include "util/owner.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_removal);

/* Where a log, or one of its partitions, has the columns that tell which entry went. */
typedef struct Remover
{
	Oid log;
	int clock;	   /* the attribute number of changed_at */
	int revision;  /* of revision_id */
	int id;		   /* and of id */
	bool may_move; /* this is a default partition; see moved_entries.c */
} Remover;

static int
attnum_if_typed(Relation rel, const char *name, Oid type)
{
	Form_pg_attribute attr = column_spelled(RelationGetDescr(rel), name);

	return attr != NULL && attr->atttypid == type ? attr->attnum : InvalidAttrNumber;
}

static Remover
remover_for(Oid log, Relation rel)
{
	return (Remover){log, attnum_if_typed(rel, "changed_at", TIMESTAMPTZOID),
					 attnum_if_typed(rel, "revision_id", TEXTOID),
					 attnum_if_typed(rel, "id", INT8OID)};
}

static bool
is_default_partition(Relation rel)
{
	return rel->rd_rel->relispartition &&
		   get_default_partition_oid(get_partition_parent(RelationGetRelid(rel), true)) ==
			   RelationGetRelid(rel);
}

static const char *
revision_list_of(const Remover *remover, TupleTableSlot *entry)
{
	bool isnull = true;
	Datum id = remover->revision ? slot_getattr(entry, remover->revision, &isnull) : 0;

	return removed_revision_list(isnull ? NULL_SPAN : span_of_text(id));
}

static NullableDatum
column_of(TupleTableSlot *entry, int attnum)
{
	NullableDatum column = {.isnull = true};

	if (attnum != InvalidAttrNumber)
		column.value = slot_getattr(entry, attnum, &column.isnull);
	return column;
}

/*
 * An entry without a clock time is older than the full log.  Going back never reaches it, but the
 * feed gives it.
 */
static void
record_entry(const Remover *remover, TupleTableSlot *entry)
{
	NullableDatum clock = column_of(entry, remover->clock);
	NullableDatum id = column_of(entry, remover->id);
	bool has_time = !clock.isnull && DatumGetTimestampTz(clock.value) != 0;

	if (remover->clock == InvalidAttrNumber)
		return;
	journal_append_at_commit(
		(JournalRow){.rel = remover->log,
					 .event = JOURNAL_REMOVE,
					 .at = has_time ? DatumGetTimestampTz(clock.value) : DT_NOBEGIN,
					 .subject = revision_list_of(remover, entry),
					 .has_last_id = !id.isnull,
					 .last_id = DatumGetInt64(id.value)});
	if (!remover->may_move || id.isnull)
		note_entry_lost(remover->log);
	else if (has_time)
		note_entry_may_return(remover->log, id.value, clock.value);
}

/* Reads as the owner, since whoever may truncate a log need not be allowed to. */
static void
record_truncation(const Remover *remover)
{
	JournalRow row = {.rel = remover->log, .event = JOURNAL_REMOVE};
	OwnerScope scope = owner_begin(relation_owner(remover->log), SECURITY_NOFORCE_RLS);

	SPI_connect();
	PushActiveSnapshot(GetLatestSnapshot());
	row.has_last_id = remover->id != InvalidAttrNumber &&
					  pg_class_aclcheck(remover->log, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
	if (row.has_last_id)
		row.last_id = highest_id(remover->log);
	PopActiveSnapshot();
	SPI_finish();
	owner_end(scope);
	journal_append(row);
}

static void
record_blocks(Oid log, Relation rel, BlockNumber first, BlockNumber count)
{
	Remover remover = remover_for(log, rel);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	TupleTableSlot *entry = table_slot_create(rel, NULL);
	TableScanDesc scan = table_beginscan_strat(rel, snapshot, 0, NULL, true, false);
	MemoryContext per_entry =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog removal", ALLOCSET_SMALL_SIZES);

	if (count != InvalidBlockNumber)
		heap_setscanlimits(scan, first, count);
	while (table_scan_getnextslot(scan, ForwardScanDirection, entry))
	{
		MemoryContext caller = MemoryContextSwitchTo(per_entry);

		CHECK_FOR_INTERRUPTS();
		record_entry(&remover, entry);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_entry);
	}
	MemoryContextDelete(per_entry);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(entry);
	UnregisterSnapshot(snapshot);
}

/* Every entry of the partition has left the log, or is about to. */
void
record_entries_of(Oid log, Oid partition)
{
	Relation rel = try_table_open(partition, AccessShareLock);

	if (rel == NULL)
		return;
	record_blocks(log, rel, 0, InvalidBlockNumber);

	/* The command locks the parent first; keeping this lock could deadlock with writers. */
	table_close(rel, AccessShareLock);
}

/* The same for the pages that are not all-visible, which is where any recent entry lies. */
void
record_recent_entries_of(Oid log, Oid partition)
{
	Relation rel = table_open(partition, AccessShareLock);
	BlockNumber blocks = RelationGetNumberOfBlocks(rel);
	BlockNumber first = 0;
	Buffer map = InvalidBuffer;

	if (rel->rd_tableam != GetHeapamTableAmRoutine())
		record_blocks(log, rel, 0, InvalidBlockNumber);
	else
		for (BlockNumber block = 0; block <= blocks; block++)
			if (block == blocks || VM_ALL_VISIBLE(rel, block, &map))
			{
				if (first < block)
					record_blocks(log, rel, first, block - first);
				first = block + 1;
			}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	table_close(rel, NoLock);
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
		*remover = remover_for(root_of(RelationGetRelid(data->tg_relation)), data->tg_relation);
		remover->may_move = is_default_partition(data->tg_relation);
		fcinfo->flinfo->fn_extra = remover;
	}

	if (TRIGGER_FIRED_BY_DELETE(data->tg_event))
		record_entry(remover, data->tg_trigslot);
	else if (remover->log != RelationGetRelid(data->tg_relation))
		record_entries_of(remover->log, RelationGetRelid(data->tg_relation));
	else if (data->tg_relation->rd_rel->relpersistence != RELPERSISTENCE_TEMP)
		record_truncation(remover);
	return PointerGetDatum(NULL);
}
