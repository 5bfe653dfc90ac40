/*
 * sequence.c
 *		Advance a log's sequence without changing what lastval() tells the writer.
 *
 * Clients such as PHP's PDO learn a new row's id from lastval(), and the server has no way to call
 * nextval() that leaves it alone.  So this file repeats what the server's commands/sequence.c does
 * to the page, and compat.h stops the build on a version that it was not compared with.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_sequence.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "store/sequence.h"

/* The server's SEQ_MAGIC, which is all that a sequence page's special space holds. */
#define SEQUENCE_PAGE_MAGIC 0x1717

/* One WAL record covers this many values, as in the server's sequence.c. */
#define VALUES_PER_RECORD 32

static FormData_pg_sequence
sequence_definition(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(relid));
	FormData_pg_sequence definition;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for sequence %u", relid);
	memcpy(&definition, GETSTRUCT(tuple), offsetof(FormData_pg_sequence, seqcycle) + sizeof(bool));
	ReleaseSysCache(tuple);
	return definition;
}

/* The sequence of a serial or identity column's default, if the current user may advance it. */
static Oid
sequence_of(Node *expression)
{
	Oid type = exprType(expression);
	Const *name;

	if (type != INT8OID && type != INT4OID && type != INT2OID)
		return InvalidOid;
	expression = strip_implicit_coercions(expression);
	if (IsA(expression, NextValueExpr))
		return ((NextValueExpr *) expression)->seqid;
	if (!IsA(expression, FuncExpr) || ((FuncExpr *) expression)->funcid != F_NEXTVAL)
		return InvalidOid;
	name = linitial(((FuncExpr *) expression)->args);
	if (!IsA(name, Const) || name->constisnull ||
		get_rel_relkind(DatumGetObjectId(name->constvalue)) != RELKIND_SEQUENCE ||
		pg_class_aclcheck(DatumGetObjectId(name->constvalue), GetUserId(),
						  ACL_USAGE | ACL_UPDATE) != ACLCHECK_OK)
		return InvalidOid;
	return DatumGetObjectId(name->constvalue);
}

/* Locks the sequence and reads its definition.  Returns its page, pinned. */
static Buffer
open_sequence(QuietSequence *sequence)
{
	Relation rel = relation_open(sequence->relid, RowExclusiveLock);
	FormData_pg_sequence definition = sequence_definition(sequence->relid);

	sequence->increment = definition.seqincrement;
	sequence->maximum = definition.seqmax;
	sequence->needs_wal = RelationNeedsWAL(rel);
	sequence_file(sequence->record) = relation_file(rel);
	sequence->buffer = ReadBuffer(rel, 0);
	sequence->locked_in = lock_epoch;
	relation_close(rel, NoLock);
	return sequence->buffer;
}

/* NULL unless the default is just the next value of a sequence that ascends and does not cycle. */
QuietSequence *
sequence_for_default(Cache *cache, Node *expression)
{
	Oid relid = sequence_of(expression);
	FormData_pg_sequence definition;
	QuietSequence *sequence;

	if (!OidIsValid(relid))
		return NULL;
	cache_watch(cache, relid);
	definition = sequence_definition(relid);
	if (definition.seqincrement <= 0 || definition.seqmin < 0 || definition.seqcycle)
		return NULL;
	sequence = palloc0(sizeof(QuietSequence));
	sequence->relid = relid;
	sequence->cache = cache;
	sequence->increment = definition.seqincrement;
	sequence->caches_values = definition.seqcache > 1;
	return sequence;
}

/*
 * Any ALTER SEQUENCE that matters here gives the sequence a new file, which makes the cache stale:
 * at once in this transaction, and when we get the lock in another.
 */
static Buffer
pin_page(QuietSequence *sequence)
{
	if (!BufferIsValid(sequence->buffer))
		return open_sequence(sequence);
	if (sequence->locked_in != lock_epoch)
	{
		LockRelationOid(sequence->relid, RowExclusiveLock);
		sequence->locked_in = lock_epoch;
	}
	if (!sequence->cache->stale &&
		ReadRecentBuffer(sequence_file(sequence->record), MAIN_FORKNUM, 0, sequence->buffer))
		return sequence->buffer;
	return open_sequence(sequence);
}

static void
check_magic(const QuietSequence *sequence, Page page)
{
	uint32 magic = *(uint32 *) PageGetSpecialPointer(page);

	if (magic != SEQUENCE_PAGE_MAGIC)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("bad magic number in the sequence with OID %u: %08X", sequence->relid, magic));
}

/*
 * nextval() for an ascending sequence, by the protocol of nextval_internal(), with
 * which it can run concurrently: the page holds the last value given out, and
 * log_cnt says how many more the WAL already accounts for.  CACHE is ignored, so
 * that ids keep the order of the changes.  It takes "count" values, and returns the first.
 */
static inline int64
take_values(QuietSequence *sequence, int count)
{
	Buffer buffer = pin_page(sequence);
	Page page;
	ItemId item;
	HeapTupleHeader tuple;
	Form_pg_sequence_data state;
	int64 value;
	bool needs_record;

	GetTopTransactionId(); /* so that commit flushes the record */
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page = BufferGetPage(buffer);
	check_magic(sequence, page);
	item = PageGetItemId(page, FirstOffsetNumber);
	Assert(ItemIdIsNormal(item));
	tuple = (HeapTupleHeader) PageGetItem(page, item);
	state = (Form_pg_sequence_data) ((char *) tuple + tuple->t_hoff);

	/* Leave the end of the range, and its error, to the server. */
	if (sequence->increment <= 0 || state->last_value < 0 ||
		sequence->maximum - state->last_value < (count - !state->is_called) * sequence->increment)
	{
		UnlockReleaseBuffer(buffer);
		if (count > 1)
			ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
					errmsg("sequence \"%s\" has reached its maximum value",
						   get_rel_name(sequence->relid)));
		return nextval_internal(sequence->relid, false);
	}
	value = state->last_value + (count - !state->is_called) * sequence->increment;

	/* Recovery starts at the last checkpoint, and would not see an older record. */
	needs_record =
		state->log_cnt < count || !state->is_called || PageGetLSN(page) <= GetRedoRecPtr();
	if (unlikely(value < sequence->least))
	{
		value = Min(sequence->least, sequence->maximum);
		needs_record = true;
	}

	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	state->is_called = true;
	if (needs_record)
	{
		int64 ahead = Min(VALUES_PER_RECORD, (sequence->maximum - value) / sequence->increment);

		if (sequence->needs_wal)
		{
			XLogRecPtr position;

			state->last_value = value + ahead * sequence->increment;
			state->log_cnt = 0;
			XLogBeginInsert();
			XLogRegisterBuffer(0, buffer, REGBUF_WILL_INIT);
			XLogRegisterData((char *) &sequence->record, sizeof(xl_seq_rec));
			XLogRegisterData((char *) tuple, ItemIdGetLength(item));
			position = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
			PageSetLSN(page, position);
		}
		state->log_cnt = ahead;
	}
	else
		state->log_cnt -= count;
	state->last_value = value;
	END_CRIT_SECTION();

	UnlockReleaseBuffer(buffer);
	return value - (count - 1) * sequence->increment;
}

int64
sequence_next(QuietSequence *sequence)
{
	return take_values(sequence, 1);
}

/* Takes consecutive values in one step, and returns the first.  It needs no cache. */
int64
sequence_next_run(Oid relid, int count)
{
	QuietSequence sequence = {.relid = relid, .buffer = InvalidBuffer};
	int64 first = take_values(&sequence, count);

	if (sequence.increment != 1)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("sequence \"%s\" was altered during the statement", get_rel_name(relid)));
	return first;
}
