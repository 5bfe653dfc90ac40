/*
 * removal.c
 *		Notice when a log loses entries.
 *
 * A missing entry leaves no trace in the log, so its removal goes in the journal.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/log_table.h"
#include "ddl/ddl.h"
#include "journal/removed_revisions.h"

PG_FUNCTION_INFO_V1(rowlog_removal);

typedef struct Remover
{
	Oid log;
	int clock;	  /* the attribute number of changed_at */
	int revision; /* and of revision_id */
} Remover;

static Remover
remover_for(Relation rel)
{
	Remover remover = {root_of(RelationGetRelid(rel)), attnameAttNum(rel, "changed_at", false),
					   attnameAttNum(rel, "revision_id", false)};

	if (remover.clock != InvalidAttrNumber && attnumTypeId(rel, remover.clock) != TIMESTAMPTZOID)
		remover.clock = InvalidAttrNumber;
	if (remover.revision != InvalidAttrNumber && attnumTypeId(rel, remover.revision) != TEXTOID)
		remover.revision = InvalidAttrNumber;
	return remover;
}

static const char *
revision_list_of(const Remover *remover, TupleTableSlot *entry)
{
	bool isnull = true;
	Datum id = remover->revision ? slot_getattr(entry, remover->revision, &isnull) : 0;

	return removed_revision_list(isnull ? NULL_SPAN : span_of_text(id));
}

/* An entry without a clock time is older than the full log, and going back never reaches it. */
static void
record_entry(const Remover *remover, TupleTableSlot *entry)
{
	bool isnull = true;
	Datum clock = remover->clock ? slot_getattr(entry, remover->clock, &isnull) : 0;

	if (!isnull && DatumGetTimestampTz(clock) != 0)
		journal_append_at_commit((JournalRow){.rel = remover->log,
											  .event = JOURNAL_REMOVE,
											  .at = DatumGetTimestampTz(clock),
											  .subject = revision_list_of(remover, entry)});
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
