/*
 * batch.c
 *		Store a long statement's entries many at a time, as COPY does.
 *
 * Nothing may be able to tell.  The rows are finished and checked when they are added, and
 * they are stored before any query that could read them, before any utility command, when
 * their statement ends, and in any case before their (sub)transaction commits.
 *
 * Another trigger can open a savepoint and read the log in it.  Rows stored there are kept
 * until that savepoint is released, and stored again if it is rolled back.
 *
 * On a packed log the batch is a pack, under the same rules.  Its ids are drawn in one step, before
 * it is stored or a later entry draws one.  The writer still holds its rows' locks then, so each
 * row's entries keep their order.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "pack/tables.h"
#include "store/append.h"
#include "store/batch.h"
#include "store/redact.h"
#include "store/sequence.h"
#include "util/catalog.h"
#include "util/owner.h"

/* Storing a batch has a fixed cost, so this many entries in a row go in one by one first. */
#define MIN_RUN 16

#define MAX_ROWS 500
#define MAX_BYTES (256 * 1024)

/* A batch with less of both is cheaper as rows, which pack() can gather later. */
#define MIN_PACK_ENTRIES 12
#define MIN_PACK_BYTES 8192

/* For scripts/test --packed, where short statements must reach the packs too. */
#ifdef ROWLOG_PACK_EVERYTHING
#define PACKS_EVERYTHING true
#else
#define PACKS_EVERYTHING false
#endif

static struct
{
	MemoryContext statement; /* the executor's context of the last statement that wrote */
	int run;				 /* its entries since anything made us store early */
	bool committing;		 /* so nothing would store another batch */

	MemoryContext context;
	Oid relid;
	Oid owner; /* of the log, which a leaf's need not be */
	CommandId command;
	SubTransactionId subxact;	/* whose entries these are */
	SubTransactionId stored_in; /* a savepoint inside that one, if they were stored there */
	Size bytes;
	int count;
	HeapTuple rows[MAX_ROWS];

	PackBuilder *pack; /* which has the entries, if they are not in "rows" */
	Oid sequence;
	bool has_ids;
	bool expects_pack; /* the last one paid, so the next statement need not begin with rows */
} batch;

static bool seen_utility;

static ExecutorStart_hook_type next_executor_start;
static ExecutorEnd_hook_type next_executor_end;
static ProcessUtility_hook_type next_process_utility;

static void
forget_rows(void)
{
	batch.count = 0;
	batch.bytes = 0;
	batch.pack = NULL;
	batch.has_ids = false;
	batch.stored_in = InvalidSubTransactionId;
	MemoryContextReset(batch.context);
}

/* The log is locked.  Only its owner need have the right to call its indexes' functions. */
static void
store_rows(void)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Relation rel = table_open(batch.relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(rel));
	ResultRelInfo *info = makeNode(ResultRelInfo);
	OwnerScope scope = owner_begin(batch.owner, 0);
	TupleTableSlot *rows[MAX_ROWS];

	PushActiveSnapshot(GetTransactionSnapshot()); /* at commit there is none for TOAST */
	InitResultRelInfo(info, rel, 0, NULL, 0);
	ExecOpenIndices(info, false);

	/* A slot that owns its tuple does not copy it.  None is cleared, so none is freed. */
	for (int i = 0; i < batch.count; i++)
		rows[i] =
			ExecStoreHeapTuple(batch.rows[i], MakeTupleTableSlot(desc, &TTSOpsHeapTuple), true);
	table_multi_insert(rel, rows, batch.count, batch.command, append_options(rel), NULL);

	/* One index at a time keeps its pages and its code in the processor's caches. */
	for (int index = 0; index < info->ri_NumIndices; index++)
	{
		ResultRelInfo one = *info;

		one.ri_NumIndices = 1;
		one.ri_IndexRelationDescs += index;
		one.ri_IndexRelationInfo += index;
		for (int i = 0; i < batch.count; i++)
			insert_index_tuples(&one, rows[i], estate);
	}
	ExecCloseIndices(info);
	table_close(rel, NoLock);
	PopActiveSnapshot();
	owner_end(scope);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

/* Call this before an entry of the log draws its own id. */
void
batch_draw_ids(Oid log)
{
	if (likely(batch.pack == NULL) || batch.has_ids || batch.relid != log)
		return;
	pack_builder_number(batch.pack, sequence_next_run(batch.sequence, batch.count));
	batch.has_ids = true;
}

static void
turn_into_rows(const BuiltPack *pack)
{
	Relation rel = table_open(batch.relid, NoLock);
	TupleDesc desc = RelationGetDescr(rel);
	PackReader *reader = pack_reader_open_bytes(&pack->summary, pack->bytes);
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *isnull = palloc(desc->natts * sizeof(bool));
	int *fields = palloc(desc->natts * sizeof(int));

	for (int column = 0; column < desc->natts; column++)
	{
		fields[column] = log_field_named(NameStr(TupleDescAttr(desc, column)->attname));
		isnull[column] = true;
	}
	for (int i = 0; i < batch.count; i++)
	{
		for (int column = 0; column < desc->natts; column++)
			if (fields[column] >= 0)
				values[column] = pack_reader_datum(reader, fields[column], i, &isnull[column]);
		batch.rows[i] = heap_form_tuple(desc, values, isnull);
	}
	table_close(rel, NoLock);
	batch.pack = NULL;
}

static void
store_entries(void)
{
	MemoryContext caller = MemoryContextSwitchTo(batch.context);

	batch_draw_ids(batch.relid);
	if (batch.pack != NULL && !PACKS_EVERYTHING && batch.count < MIN_PACK_ENTRIES &&
		pack_builder_size(batch.pack) < MIN_PACK_BYTES)
		turn_into_rows(pack_builder_finish(batch.pack));
	batch.expects_pack = batch.pack != NULL;
	if (batch.pack == NULL)
		store_rows();
	else
	{
		PackTables *tables = pack_tables_open(batch.relid, RowExclusiveLock, NULL);

		pack_insert(tables, pack_builder_finish(batch.pack), batch.command);
		pack_tables_close(tables);
	}
	MemoryContextSwitchTo(caller);
}

static void
store_batch(void)
{
	MemoryContext caller = CurrentMemoryContext;
	char *name;

	if (batch.count == 0 || batch.stored_in != InvalidSubTransactionId)
		return;
	name = qualified_name(batch.relid);
	PG_TRY();
	{
		store_entries();
	}
	PG_CATCH();
	{
		throw_redacted(take_error(caller), name, NULL);
	}
	PG_END_TRY();
	batch.stored_in = GetCurrentSubTransactionId();
	if (batch.stored_in == batch.subxact)
		forget_rows();
}

void
batch_flush(void)
{
	batch.run = 0;
	store_batch();
}

void
batch_note_statement(MemoryContext statement)
{
	if (batch.count == 0 && statement != batch.statement)
	{
		batch.statement = statement;
		batch.run = 0;
	}
}

/* The COPY that loads the module began without our hook, so only a commit would follow it. */
static bool
would_outlast_statement(void)
{
	return batch.committing || (!seen_utility && IsTransactionBlock() && ActivePortal != NULL &&
								ActivePortal->commandTag == CMDTAG_COPY);
}

static inline bool
is_open_to_entries(void)
{
	return !would_outlast_statement() &&
		   (batch.count == 0 || batch.subxact == GetCurrentSubTransactionId());
}

static void
begin_batch(Oid owner)
{
	batch.subxact = GetCurrentSubTransactionId();
	batch.owner = owner;
	batch.command = GetCurrentCommandId(true);
}

/* For a packed log whose ids count up by one.  False if the entry must become a row. */
bool
batch_pack(Oid log, Oid sequence, const PackEntry *entry)
{
	Size size;

	if (log != batch.relid || (batch.run < MIN_RUN && !batch.expects_pack && !PACKS_EVERYTHING) ||
		!is_open_to_entries())
		return false;
	size = pack_entry_size(entry, batch.pack);
	if (!pack_can_hold(entry, size))
		return false;
	if (batch.pack == NULL || batch.has_ids || !pack_builder_has_room(batch.pack, entry, size))
	{
		store_batch();
		Assert(batch.count == 0);

		/* Taken here, so that no savepoint releases it while the ids are in use: see final.c. */
		LockRelationOid(sequence, RowExclusiveLock);
		begin_batch(relation_owner(log));
		batch.sequence = sequence;
		batch.pack = pack_builder_create(pack_context_create(batch.context));
	}
	batch.count++;
	pack_builder_add(batch.pack, entry);
	return true;
}

/* Call this as the log's owner.  False if the caller must store the row itself. */
bool
batch_add(Oid relid, TupleTableSlot *row)
{
	MemoryContext caller;

	if (!is_open_to_entries() || (batch.pack != NULL && relid == batch.relid))
		return false;
	if (relid != batch.relid)
	{
		batch_flush();
		batch.relid = relid;
	}
	if (batch.run < MIN_RUN)
	{
		batch.run++;
		return false;
	}
	if (batch.count == 0)
		begin_batch(GetUserId());
	caller = MemoryContextSwitchTo(batch.context);
	batch.rows[batch.count] = ExecCopySlotHeapTuple(row);
	MemoryContextSwitchTo(caller);
	batch.bytes += batch.rows[batch.count++]->t_len;
	if (batch.count == MAX_ROWS || batch.bytes >= MAX_BYTES)
		store_batch();
	return true;
}

/* Workers could not see the rows, and none can be stored while they run. */
static bool
may_read_batch(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relid == batch.relid)
			return true;
	return plan->parallelModeNeeded;
}

static void
executor_start(QueryDesc *query, int flags)
{
	if (batch.count > 0 && may_read_batch(query->plannedstmt))
		batch_flush();
	(next_executor_start ? next_executor_start : standard_ExecutorStart)(query, flags);
}

static void
executor_end(QueryDesc *query)
{
	if (query->estate->es_query_cxt == batch.statement)
		batch_flush();
	(next_executor_end ? next_executor_end : standard_ExecutorEnd)(query);
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver, QueryCompletion *completion)
{
	/* The callbacks below serve these.  An error here would keep the transaction from ending. */
	bool flushes = !IsA(plan->utilityStmt, TransactionStmt);

	seen_utility = true;
	if (flushes)
		batch_flush();
	(next_process_utility ? next_process_utility : standard_ProcessUtility)(
		plan, text, read_only_tree, context, parameters, environment, receiver, completion);
	if (flushes)
		batch_flush();
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	batch.committing = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (batch.committing)
		batch_flush();
	else if (event == XACT_EVENT_ABORT)
		forget_rows();
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					  void *arg)
{
	if (batch.count == 0)
		return;
	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB && subxact == batch.subxact)
		batch_flush();
	else if (event == SUBXACT_EVENT_ABORT_SUB && subxact == batch.stored_in)
		batch.stored_in = InvalidSubTransactionId;
	else if (event == SUBXACT_EVENT_COMMIT_SUB && subxact == batch.stored_in)
		batch.stored_in = parent;
	else if (event == SUBXACT_EVENT_COMMIT_SUB && subxact == batch.subxact)
		batch.subxact = parent;
	if (batch.stored_in == batch.subxact ||
		(event == SUBXACT_EVENT_ABORT_SUB && subxact == batch.subxact))
		forget_rows();
}

void
batch_init(void)
{
	batch.context = AllocSetContextCreate(TopMemoryContext, "rowlog batch", ALLOCSET_DEFAULT_SIZES);
	next_executor_start = ExecutorStart_hook;
	ExecutorStart_hook = executor_start;
	next_executor_end = ExecutorEnd_hook;
	ExecutorEnd_hook = executor_end;
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterSubXactCallback(at_subtransaction_end, NULL);
}
