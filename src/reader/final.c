/*
 * final.c
 *		Which entries of a log are final.
 *
 * Ids are drawn in order but committed in any order.  A writer locks the log and its sequence
 * before it draws one, and keeps both locks until it ends, through PREPARE TRANSACTION too.  So
 * note the sequence's value, and then who holds those locks: when they have ended, every id up
 * to that value is final.  Either lock alone would also count VACUUM or a dump as a writer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_subscription_rel.h"
#include "commands/sequence.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "reader/final.h"
#include "reader/id_scan.h"
#include "util/catalog.h"
#include "util/sql.h"
#include "util/subtransaction.h"

/* Leaves the rest of a second for the caller's own work. */
#define SHORT_WAIT_MS 750
#define LONGEST_NAP_MS 16

/* An id, and the transactions that must end before it is final. */
typedef struct Horizon
{
	int64 id;
	Oid sequence;
	Oid sequence_file; /* which a restart changes */
	VirtualTransactionId *writers;
	int writer_count;
} Horizon;

/* What this connection's earlier calls of final_id_soon() learnt about one sequence. */
typedef struct KnownHorizon
{
	int64 final_id;
	Horizon pending;
} KnownHorizon;

static List *known_horizons;

static void
refuse(Oid log, const char *caller, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s cannot tell which entries of %s are final", caller, qualified_name(log)),
			errdetail("%s", detail), errhint("%s", hint));
}

/* The sequence that gives the log its ids, or InvalidOid if they come from anything else. */
static Oid
log_id_sequence(Oid log)
{
	Relation rel = relation_open(log, AccessShareLock);
	AttrNumber id = get_attnum(log, "id");
	Node *expression = id > 0 ? build_column_default(rel, id) : NULL;
	Const *name;

	relation_close(rel, AccessShareLock);
	if (expression != NULL && IsA(expression, NextValueExpr))
		return ((NextValueExpr *) expression)->seqid;
	if (expression == NULL || !IsA(expression, FuncExpr) ||
		((FuncExpr *) expression)->funcid != F_NEXTVAL)
		return InvalidOid;
	name = linitial(((FuncExpr *) expression)->args);
	if (!IsA(name, Const) || name->constisnull ||
		get_rel_relkind(DatumGetObjectId(name->constvalue)) != RELKIND_SEQUENCE)
		return InvalidOid;
	return DatumGetObjectId(name->constvalue);
}

static void
require_ids_in_order(Oid log, Oid sequence, const char *caller)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(sequence));
	Form_pg_sequence definition;
	bool in_order;

	if (!HeapTupleIsValid(tuple))
		refuse(log, caller, "Its ids do not come from a sequence.",
			   "Make nextval() of a sequence the default of its column id.");
	definition = (Form_pg_sequence) GETSTRUCT(tuple);
	in_order = definition->seqcache == 1 && definition->seqincrement > 0 && !definition->seqcycle;
	ReleaseSysCache(tuple);
	if (!in_order)
		refuse(
			log, caller, "Its sequence caches ids, cycles or counts down.",
			psprintf("ALTER SEQUENCE %s CACHE 1 NO CYCLE INCREMENT 1;", qualified_name(sequence)));
	if (get_rel_persistence(sequence) == RELPERSISTENCE_UNLOGGED &&
		get_rel_persistence(log) == RELPERSISTENCE_PERMANENT)
		refuse(log, caller, "Its sequence is unlogged, so a crash would restart it.",
			   psprintf("ALTER SEQUENCE %s SET LOGGED;", qualified_name(sequence)));
}

static bool
is_subscribed(Oid relid)
{
	return catalog_rows(SubscriptionRelRelationId, SubscriptionRelSrrelidSrsubidIndexId,
						Anum_pg_subscription_rel_srrelid, relid) != NIL;
}

/* Another server's writers hold no lock here.  "tables" are the log and its partitions. */
static void
require_local_writers(Oid log, List *tables, const char *caller)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (is_subscribed(table))
			refuse(log, caller, "A subscription brings it entries that were numbered elsewhere.",
				   "Call it in the database where the entries are written.");
		if (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE && get_rel_relispartition(table))
			refuse(log, caller,
				   psprintf("Its partition %s is a foreign table.", qualified_name(table)),
				   "Detach that partition.");
	}
}

/* Reads the page itself: the server's functions would lock the sequence as a writer does. */
static Horizon
read_sequence(Oid sequence)
{
	Relation rel = relation_open(sequence, AccessShareLock);
	Buffer buffer = ReadBuffer(rel, 0);
	Horizon horizon = {.sequence = sequence, .sequence_file = rel->rd_rel->relfilenode};
	Page page;
	HeapTupleHeader tuple;
	Form_pg_sequence_data state;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(buffer);
	tuple = (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
	state = (Form_pg_sequence_data) ((char *) tuple + tuple->t_hoff);
	horizon.id = state->is_called ? state->last_value : state->last_value - 1;
	UnlockReleaseBuffer(buffer);
	relation_close(rel, AccessShareLock);
	return horizon;
}

/* Whether this transaction holds a writer's lock on any of the relations. */
static bool
written_by_me(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		if (lock_held_by_me(&tag, RowExclusiveLock))
			return true;
	}
	return false;
}

/* The other transactions that hold a writer's lock on a relation. */
static VirtualTransactionId *
writers_of(Oid relid, int *count)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	return GetLockConflicts(&tag, ShareLock, count);
}

/* For any table.  VACUUM counts as one, and this transaction does not. */
bool
has_open_writers(Oid relid)
{
	int count;

	pfree(writers_of(relid, &count));
	return count > 0;
}

/* Finds who holds the sequence and one of the tables, moving each to the front of the array. */
static void
find_writers(Horizon *horizon, List *tables)
{
	int count;
	VirtualTransactionId *candidates = writers_of(horizon->sequence, &count);
	int found = 0;

	for (int table = 0; table < list_length(tables) && found < count; table++)
	{
		int holder_count;
		VirtualTransactionId *holders = writers_of(list_nth_oid(tables, table), &holder_count);

		for (int holder = 0; holder < holder_count; holder++)
			for (int i = found; i < count; i++)
				if (VirtualTransactionIdEquals(candidates[i], holders[holder]))
				{
					candidates[i] = candidates[found];
					candidates[found++] = holders[holder];
					break;
				}
		pfree(holders);
	}
	horizon->writers = candidates;
	horizon->writer_count = found;
}

/* Keeps no lock, so that DDL on the log, and the writers behind it, do not queue during a wait. */
static Horizon
note_horizon(Oid log, const char *caller)
{
	Oid sequence = log_id_sequence(log);
	Horizon horizon;
	List *tables;

	if (RecoveryInProgress())
		refuse(log, caller, "A standby does not see which transactions are still writing.",
			   "Call it on the primary.");
	if (IsolationUsesXactSnapshot())
		refuse(log, caller, "This transaction's snapshot hides the entries that commit after it.",
			   "Call it after BEGIN ISOLATION LEVEL READ COMMITTED.");
	require_ids_in_order(log, sequence, caller);

	/* List the partitions after the value, so that one with a lower id is among them. */
	horizon = read_sequence(sequence);
	AcceptInvalidationMessages();
	tables = find_all_inheritors(log, NoLock, NULL);
	require_local_writers(log, tables, caller);
	if (written_by_me(list_make1_oid(sequence)) && written_by_me(tables))
		refuse(log, caller, "This transaction has written to it, and may yet roll back.",
			   "Commit first, and call it in a transaction of its own.");
	find_writers(&horizon, tables);
	return horizon;
}

/* Forgets the writers that have ended, and returns whether all have. */
static bool
writers_ended(Horizon *horizon, bool wait)
{
	while (horizon->writer_count > 0 &&
		   VirtualXactLock(horizon->writers[horizon->writer_count - 1], wait))
		horizon->writer_count--;
	return horizon->writer_count == 0;
}

/* The first value of a query's first row, or "otherwise". */
static int64
query_id(Sql *sql, int64 otherwise)
{
	int64 id = otherwise;

	SPI_connect();
	if (sql_run(sql, true) > 0 && !sql_value(0, 0).isnull)
		id = DatumGetInt64(sql_value(0, 0).value);
	SPI_finish();
	return id;
}

/*
 * Refuses unless the log's next id is higher than one that it has had.  After a restart, or a load
 * of entries from elsewhere, new ids would fall among the final ones.
 */
void
require_sequence_past(Oid log, int64 id, const char *caller)
{
	Oid sequence = log_id_sequence(log);

	require_ids_in_order(log, sequence, caller);
	if (id > read_sequence(sequence).id)
		refuse(log, caller, "Its sequence is behind its entries' ids.",
			   psprintf("SELECT setval(%s, " INT64_FORMAT ");",
						quote_literal_cstr(qualified_name(sequence)), id));
}

static void
require_sequence_ahead(Oid log, const char *caller)
{
	Sql *sql = sql_new();

	sql_append(sql, "SELECT max(id)::bigint FROM %s", qualified_name(log));
	require_sequence_past(log, query_id(sql, PG_INT64_MIN), caller);
}

typedef struct SequenceCheck
{
	Oid log;
	const char *caller;
} SequenceCheck;

/* Rolling it back releases the locks that its query took. */
static bool
check_and_roll_back(void *arg)
{
	const SequenceCheck *check = arg;

	require_sequence_ahead(check->log, check->caller);
	return false;
}

/*
 * Waits for the log's open writers, so the bound covers all that was committed before the call.
 * Do not hold the turn meanwhile: a writer that goes on to erase would deadlock.  It leaves the
 * log unlocked, for log_take_turn().
 */
int64
final_id_wait(Oid log, const char *caller)
{
	Horizon horizon = note_horizon(log, caller);
	ErrorData *error;

	writers_ended(&horizon, true);
	error = in_subtransaction(check_and_roll_back, &(SequenceCheck){log, caller});
	if (error != NULL)
		ReThrowError(error);
	return horizon.id;
}

typedef struct UnbrokenRun
{
	int64 end;
	int64 room;
} UnbrokenRun;

static bool
extend_run(int64 id, int64 transaction_id, TimestampTz stamp, void *arg)
{
	UnbrokenRun *run = arg;

	if (id > run->end + 1)
		return false;
	run->end = id;
	return --run->room > 0;
}

/* Committed ids that follow a final one without a hole are final too, whoever is writing. */
static int64
end_of_unbroken_run(Oid log, int64 after, int64 limit)
{
	UnbrokenRun run = {after, limit};

	if (limit == 0)
		return after;
	SPI_connect();
	each_id_from(log, after + 1, extend_run, &run);
	SPI_finish();
	return run.end;
}

/*
 * The newest id that an earlier call noted, and that has become final since.  Without this, a
 * caller would never pass a rolled-back id while long transactions overlap.
 */
static int64
recall_final_id(const Horizon *now)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Size size = now->writer_count * sizeof(VirtualTransactionId);
	KnownHorizon *known = NULL;
	ListCell *cell;

	foreach(cell, known_horizons)
		if (((KnownHorizon *) lfirst(cell))->pending.sequence == now->sequence)
			known = lfirst(cell);
	if (known == NULL)
	{
		known = palloc0(sizeof(KnownHorizon));
		known->pending.writers = palloc(0);
		known_horizons = lappend(known_horizons, known);
	}
	MemoryContextSwitchTo(caller);

	if (known->pending.sequence_file != now->sequence_file || known->pending.id > now->id)
	{
		known->pending.id = PG_INT64_MIN;
		known->pending.writer_count = 0;
	}
	if (writers_ended(&known->pending, false))
	{
		VirtualTransactionId *writers = repalloc(known->pending.writers, size);

		known->final_id = known->pending.id;
		known->pending = *now;
		known->pending.writers = memcpy(writers, now->writers, size);
	}
	return known->final_id;
}

/* Polls, because the lock manager has no wait that gives up without an error. */
static bool
writers_end_by(Horizon *horizon, TimestampTz deadline)
{
	for (long nap = 1; !writers_ended(horizon, false); nap = Min(nap * 2, LONGEST_NAP_MS))
	{
		if (GetCurrentTimestamp() >= deadline)
			return false;
		WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/*
 * Waits less than a second, and not at all if "wanted" ids past "after" are final already.
 * "after" must be final itself: 0, or an id up to an earlier bound.  If a writer stays open, the
 * result is as far as can be proved, which may be just "after".
 */
int64
final_id_soon(Oid log, const char *caller, int64 after, int64 wanted)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), SHORT_WAIT_MS);
	Horizon horizon = note_horizon(log, caller);
	int64 proved;

	require_sequence_ahead(log, caller);
	if (writers_ended(&horizon, false))
		return horizon.id;
	proved = recall_final_id(&horizon);
	proved = end_of_unbroken_run(log, Max(after, proved), wanted);
	if (proved - after >= wanted || proved >= horizon.id)
		return proved;
	return writers_end_by(&horizon, deadline) ? horizon.id : proved;
}

/*
 * pack, erase, prune and seal take turns on a log until their transactions end, so that none
 * misses an entry that another is moving or changing.  Take a new snapshot afterwards.
 *
 * The turn is an object lock, which no reader, writer or VACUUM asks for.  The log gets locked
 * too, but neither lock is held while waiting for the other: dropping a partition takes the turn
 * and then an exclusive lock, and other DDL may go the other way round.
 */
void
log_take_turn(Oid log)
{
	for (;;)
	{
		LockDatabaseObject(RelationRelationId, log, 0, ExclusiveLock);
		if (ConditionalLockRelationOid(log, AccessShareLock))
			return;
		UnlockDatabaseObject(RelationRelationId, log, 0, ExclusiveLock);
		LockRelationOid(log, AccessShareLock);
		UnlockRelationOid(log, AccessShareLock);
	}
}
