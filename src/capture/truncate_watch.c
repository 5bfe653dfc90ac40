/*
 * truncate_watch.c
 *		Fail a TRUNCATE whose table changed after its rows were logged.
 *
 * The rows are logged by a BEFORE TRUNCATE trigger.  A later one, on any table of the command, can
 * still change them, and TRUNCATE would then remove rows that the log says are there.  An AFTER
 * TRUNCATE trigger may do as it likes, but a row event does not tell which of the two set it off.
 * So the first row version that changes is kept as a witness.  If it is still in the table when the
 * command ends, the table had already been emptied.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/truncate_watch.h"
#include "util/catalog.h"

/* Tells a row version from any that takes its place in the emptied table. */
typedef struct RowOrigin
{
	TransactionId xmin;
	CommandId command;
} RowOrigin;

typedef struct Watch
{
	Oid relid;
	int depth;					 /* of the trigger that logged the rows */
	SubTransactionId changed_in; /* invalid while there is no witness */
	ItemPointerData witness;
	RowOrigin origin;
} Watch;

HTAB *truncate_watches;

/* At least that of every watch. */
static int deepest_watch;

static ProcessUtility_hook_type next_process_utility;

static int
trigger_depth(void)
{
	return DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, (Datum) 0));
}

static RowOrigin
origin_of(TupleTableSlot *row)
{
	HeapTupleHeader header = row_header(row);
	RowOrigin origin = {header ? HeapTupleHeaderGetRawXmin(header) : InvalidTransactionId};

	if (header != NULL && TransactionIdIsCurrentTransactionId(origin.xmin) &&
		!HeapTupleHeaderXminFrozen(header))
		origin.command = HeapTupleHeaderGetCmin(header);
	return origin;
}

/* Call this from the trigger, when it has logged the table's rows. */
void
truncate_watch(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	Watch *watch;
	bool found;

	if (truncate_watches == NULL)
	{
		HASHCTL control = {
			.keysize = sizeof(Oid), .entrysize = sizeof(Watch), .hcxt = TopTransactionContext};

		truncate_watches =
			hash_create("rowlog truncations", 8, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	watch = hash_search(truncate_watches, &relid, HASH_ENTER, &found);
	if (!found)
		watch->changed_in = InvalidSubTransactionId;
	watch->depth = trigger_depth();
	deepest_watch = Max(deepest_watch, watch->depth);
}

void
truncate_watch_note(const Change *change)
{
	Oid relid = RelationGetRelid(change->rel);
	Watch *watch = hash_search(truncate_watches, &relid, HASH_FIND, NULL);
	TupleTableSlot *row = change->old_row ? change->old_row : change->new_row;

	if (watch == NULL || watch->changed_in != InvalidSubTransactionId ||
		trigger_depth() <= watch->depth)
		return;
	watch->changed_in = GetCurrentSubTransactionId();
	watch->witness = row->tts_tid;
	watch->origin = origin_of(row);
}

/* Nothing prunes a row version that an open transaction made or replaced. */
static void
check_witness(Watch *watch)
{
	Relation rel = table_open(watch->relid, NoLock);
	TupleTableSlot *row = table_slot_create(rel, NULL);

	if (ItemPointerGetBlockNumber(&watch->witness) >= RelationGetNumberOfBlocks(rel) ||
		!table_tuple_fetch_row_version(rel, &watch->witness, SnapshotAny, row) ||
		origin_of(row).xmin != watch->origin.xmin ||
		origin_of(row).command != watch->origin.command)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
				errmsg("a BEFORE TRUNCATE trigger changed %s after its rows were logged",
					   qualified_name(watch->relid)),
				errdetail("TRUNCATE would remove the changed rows without entries."),
				errhint("Make that trigger fire first (tables go in the command's order, and their "
						"triggers by name), or make it an AFTER TRUNCATE trigger."));
	ExecDropSingleTupleTableSlot(row);
	table_close(rel, NoLock);
}

/* A TRUNCATE is over once we are no longer in a trigger as deep as the one that logged its rows. */
static void
check_finished_truncations(void)
{
	HASH_SEQ_STATUS scan;
	Watch *watch;
	int depth;

	if (truncate_watches == NULL || (depth = trigger_depth()) >= deepest_watch)
		return;
	hash_seq_init(&scan, truncate_watches);
	while ((watch = hash_seq_search(&scan)) != NULL)
		if (watch->depth > depth)
		{
			if (watch->changed_in != InvalidSubTransactionId)
				check_witness(watch);
			hash_search(truncate_watches, &watch->relid, HASH_REMOVE, NULL);
		}
	deepest_watch = depth;
	if (hash_get_num_entries(truncate_watches) == 0)
	{
		hash_destroy(truncate_watches);
		truncate_watches = NULL;
	}
}

/*
 * The TRUNCATE that loads the module began without this hook.  It is checked before the next
 * utility command, which could move the witness, or else at commit.
 */
static void
process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	bool checks = !IsA(plan->utilityStmt, TransactionStmt);

	if (checks)
		check_finished_truncations();
	(next_process_utility ? next_process_utility : standard_ProcessUtility)(
		plan, text, read_only_tree, context, parameters, environment, receiver, completion);
	if (checks)
		check_finished_truncations();
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		check_finished_truncations();
	else
	{
		truncate_watches = NULL;
		deepest_watch = 0;
	}
}

/* Subtransactions are numbered in order, so a later one than an open one lies inside it. */
static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					  void *arg)
{
	HASH_SEQ_STATUS scan;
	Watch *watch;

	if (truncate_watches == NULL || event != SUBXACT_EVENT_ABORT_SUB)
		return;
	hash_seq_init(&scan, truncate_watches);
	while ((watch = hash_seq_search(&scan)) != NULL)
		if (watch->changed_in >= subxact)
			watch->changed_in = InvalidSubTransactionId;
}

void
truncate_watch_init(void)
{
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterSubXactCallback(at_subtransaction_end, NULL);
}
