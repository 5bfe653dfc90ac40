/*
 * replica.c
 *		Record a gap when rows change under session_replication_role = replica.
 *
 * The logging triggers do not fire then, unless they are enabled ALWAYS.  The triggers that call
 * this code fire only then (see ddl/helper_triggers.c), so an ordinary write never gets here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "capture/replica.h"
#include "config/restore.h"
#include "config/triggers.h"
#include "journal/coverage.h"

PG_FUNCTION_INFO_V1(rowlog_replica_write);

/*
 * A subscription applies transactions without end, and a row for each would swamp the journal.
 * So after the first EXACT_GAPS for a table, each row also covers the time ahead: a tenth of how
 * long the changes have been coming, and at most MAX_TIME_AHEAD.
 */
#define EXACT_GAPS 100
#define MAX_TIME_AHEAD USECS_PER_HOUR

/* The changes that this worker has applied to one table, with no long pause between them. */
typedef struct Burst
{
	Oid relid;
	int gaps;
	TimestampTz began;
	TimestampTz recorded_until;
} Burst;

static HTAB *bursts;

/* The tables and partitions that this connection is loading as part of a restore. */
static List *being_restored;

/* The gap that a burst relies on may have been rolled back. */
static void
forget_bursts(void)
{
	if (bursts != NULL)
		hash_destroy(bursts);
	bursts = NULL;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		forget_bursts();
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					  void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		forget_bursts();
}

static Burst *
burst_of(Oid relid, TimestampTz now)
{
	static bool registered;
	HASHCTL sizes = {.keysize = sizeof(Oid), .entrysize = sizeof(Burst)};
	Burst *burst;
	bool found;

	if (!registered)
	{
		RegisterXactCallback(at_transaction_end, NULL);
		RegisterSubXactCallback(at_subtransaction_end, NULL);
		registered = true;
	}
	if (bursts == NULL)
		bursts = hash_create("rowlog subscription gaps", 16, &sizes, HASH_ELEM | HASH_BLOBS);
	burst = hash_search(bursts, &relid, HASH_ENTER, &found);
	if (!found || now - burst->recorded_until > MAX_TIME_AHEAD)
		*burst = (Burst){relid, 0, now, now - 1};
	return burst;
}

static void
record_applied_change(Oid relid)
{
	TimestampTz now = GetCurrentTimestamp();
	Burst *burst = burst_of(relid, now);
	JournalRow row = {.rel = relid, .event = JOURNAL_GAP, .detail = "a subscription changed rows"};

	if (burst->gaps < EXACT_GAPS)
	{
		if (journal_is_pending(relid, JOURNAL_GAP))
			return;
		burst->gaps++;
		burst->recorded_until = now;
	}
	else if (now <= burst->recorded_until)
		return;
	else
		row.at = burst->recorded_until = now + Min((now - burst->began) / 10, MAX_TIME_AHEAD);
	journal_append_at_commit(row);
}

/* Rows of this logged table have changed, and its logging trigger did not fire. */
void
record_replica_write(Oid relid)
{
	if (IsLogicalWorker())
		record_applied_change(relid);
	else if (!journal_is_pending(relid, JOURNAL_GAP) && !journal_is_pending(relid, JOURNAL_SKIP))
		journal_append_at_commit(
			(JournalRow){.rel = relid,
						 .event = JOURNAL_GAP,
						 .detail = "rows changed under session_replication_role = replica"});
}

/* The tables whose logging triggers would have fired for this event on the origin, but not now. */
static List *
tables_missing_entries(const TriggerData *data)
{
	static const int16 event_types[] = {[TRIGGER_EVENT_INSERT] = TRIGGER_TYPE_INSERT,
										[TRIGGER_EVENT_DELETE] = TRIGGER_TYPE_DELETE,
										[TRIGGER_EVENT_UPDATE] = TRIGGER_TYPE_UPDATE,
										[TRIGGER_EVENT_TRUNCATE] = TRIGGER_TYPE_TRUNCATE};
	const TriggerDesc *triggers = data->tg_relation->trigdesc;
	Oid logging = extension_function(LOGGING_FUNCTION);
	List *tables = NIL;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgfoid == logging && trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN &&
			(trigger->tgtype & event_types[data->tg_event & TRIGGER_EVENT_OPMASK]))
			tables = lappend_oid(
				tables, trigger->tgisclone ? original_trigger(trigger_by_oid(trigger->tgoid))->relid
										   : RelationGetRelid(data->tg_relation));
	}
	return tables;
}

static bool
is_first_row(const TriggerData *data)
{
	return ItemPointerGetBlockNumber(&data->tg_trigslot->tts_tid) == 0 &&
		   ItemPointerGetOffsetNumber(&data->tg_trigslot->tts_tid) == FirstOffsetNumber;
}

/*
 * Does the row belong to a load that began, as "may_begin" says that it can now, while the table's
 * journal was still as a dump had brought it?
 */
static bool
is_in_restore(const TriggerData *data, Oid logged_table, bool may_begin)
{
	Oid relid = RelationGetRelid(data->tg_relation);
	MemoryContext caller;

	if (list_member_oid(being_restored, relid))
		return true;
	if (!may_begin || was_recorded_here(logged_table))
		return false;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	being_restored = lcons_oid(relid, being_restored);
	MemoryContextSwitchTo(caller);
	return true;
}

/* Replica mode is a common way to load a dump's data into its schema, entries and journal too. */
static bool
row_is_being_restored(const TriggerData *data, Oid logged_table)
{
	return has_dump_settings() && TRIGGER_FIRED_BY_INSERT(data->tg_event) &&
		   is_in_restore(data, logged_table,
						 is_first_row(data) && has_first_storage(data->tg_relation));
}

/*
 * For a row that gets no entry because pg_restore seems to be loading its partition.  A worker
 * that has the partition to itself has emptied it first; others load it through its parent.
 */
void
record_unless_restored(const TriggerData *data)
{
	Oid table;

	if (list_member_oid(being_restored, RelationGetRelid(data->tg_relation)))
		return;
	table = original_trigger(trigger_by_oid(data->tg_trigger->tgoid))->relid;
	if (!journal_is_pending(table, JOURNAL_GAP) &&
		!is_in_restore(data, table,
					   is_first_row(data) ||
						   !CheckRelationLockedByMe(data->tg_relation, AccessExclusiveLock, false)))
		journal_append_at_commit((JournalRow){
			.rel = table, .event = JOURNAL_GAP, .detail = "pg_restore loaded rows into it"});
}

Datum
rowlog_replica_write(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	ListCell *cell;

	if (!CALLED_AS_TRIGGER(fcinfo) ||
		(TRIGGER_FIRED_BY_TRUNCATE(data->tg_event)
			 ? !TRIGGER_FIRED_BEFORE(data->tg_event)
			 : !TRIGGER_FIRED_AFTER(data->tg_event) || !TRIGGER_FIRED_FOR_ROW(data->tg_event)))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("%s must be fired AFTER each row, or BEFORE TRUNCATE", REPLICA_FUNCTION));

	/* A restore creates the trigger first, and sets its mode afterwards. */
	if (SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA)
		return PointerGetDatum(NULL);
	foreach(cell, tables_missing_entries(data))
		if (!row_is_being_restored(data, lfirst_oid(cell)))
			record_replica_write(lfirst_oid(cell));
	return PointerGetDatum(NULL);
}
