/*
 * sequence.c
 *		Use sequences without changing what lastval() tells the writer.
 *
 * Clients such as PHP's PDO learn a new row's id from lastval(), and the server
 * has no way to call nextval() that leaves it alone.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_sequence.h"
#include "commands/sequence.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "config/extension.h"
#include "config/log_table.h"
#include "store/cache.h"
#include "store/sequence.h"
#include "util/owner.h"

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

/* Can sequence_next() serve it? */
bool
sequence_ascends(Oid relid)
{
	FormData_pg_sequence definition;

	if (get_rel_relkind(relid) != RELKIND_SEQUENCE)
		return false;
	definition = sequence_definition(relid);
	return definition.seqincrement > 0 && definition.seqmin >= 0 && !definition.seqcycle;
}

/* ALTER SEQUENCE gives it a new file: in this transaction that ends the cache, in another it waits.
 */
static Buffer
pin_page(QuietSequence *sequence)
{
	FormData_pg_sequence definition;
	Relation rel;

	if (sequence->locked_in == lock_epoch &&
		ReadRecentBuffer(sequence_file(sequence->record), MAIN_FORKNUM, 0, sequence->buffer))
		return sequence->buffer;

	rel = relation_open(sequence->relid, RowExclusiveLock);
	definition = sequence_definition(sequence->relid);
	sequence->increment = definition.seqincrement;
	sequence->maximum = definition.seqmax;
	sequence->needs_wal = RelationNeedsWAL(rel);
	sequence_file(sequence->record) = relation_file(rel);
	sequence->buffer = ReadBuffer(rel, 0);
	sequence->locked_in = lock_epoch;
	relation_close(rel, NoLock);
	return sequence->buffer;
}

/*
 * nextval() for an ascending sequence, by the protocol of nextval_internal(), with
 * which it can run concurrently: the page holds the last value given out, and
 * log_cnt says how many more the WAL already accounts for.  CACHE is ignored, so
 * that ids keep the order of the changes.
 */
int64
sequence_next(QuietSequence *sequence)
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
	item = PageGetItemId(page, FirstOffsetNumber);
	tuple = (HeapTupleHeader) PageGetItem(page, item);
	state = (Form_pg_sequence_data) ((char *) tuple + tuple->t_hoff);

	/* Leave the end of the range, and its error, to the server. */
	if (sequence->increment <= 0 || state->last_value < 0 ||
		(state->is_called && sequence->maximum - state->last_value < sequence->increment))
	{
		UnlockReleaseBuffer(buffer);
		return nextval_internal(sequence->relid, false);
	}
	value = state->last_value + (state->is_called ? sequence->increment : 0);

	/* Recovery starts at the last checkpoint, and would not see an older record. */
	needs_record = state->log_cnt < 1 || !state->is_called || PageGetLSN(page) <= GetRedoRecPtr();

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
		state->log_cnt--;
	state->last_value = value;
	END_CRIT_SECTION();

	UnlockReleaseBuffer(buffer);
	return value;
}

/*
 * For the log's own triggers and functions, which may call nextval().  A superuser
 * can get only one error from lastval(), raised before it takes any resource, so
 * catching that needs no subtransaction.
 */
SavedLastval
lastval_save(void)
{
	MemoryContext caller = CurrentMemoryContext;
	OwnerScope scope = owner_switch_user(BOOTSTRAP_SUPERUSERID, 0);
	volatile SavedLastval saved = {0};

	PG_TRY();
	{
		saved.value = DatumGetInt64(DirectFunctionCall1(lastval, (Datum) 0));
		saved.defined = true;
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (geterrcode() != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	owner_end(scope);
	return saved;
}

/* lastval() reads this connection's copy of the last sequence used, which setval() sets. */
void
lastval_restore(SavedLastval saved, bool even_if_equal)
{
	SavedLastval now = lastval_save();
	Oid helper;
	OwnerScope scope;

	/* The same number can be another sequence's, which the writer may not read. */
	if (now.defined == saved.defined && now.value == saved.value && !(even_if_equal && now.defined))
		return;
	if (!saved.defined)
	{
		ResetSequenceCaches();
		return;
	}
	helper = get_relname_relid("lastval_seq", extension_schema());
	scope = owner_switch_user(BOOTSTRAP_SUPERUSERID, 0);
	nextval_internal(helper, false);
	DirectFunctionCall2(setval_oid, ObjectIdGetDatum(helper), Int64GetDatum(saved.value));
	owner_end(scope);
}
