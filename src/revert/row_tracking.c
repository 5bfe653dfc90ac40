/*
 * row_tracking.c
 *		Find the row that an entry is about, also after this revert has written it.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "revert/undo.h"
#include "util/subtransaction.h"

#define RECENT_VERSIONS 32768

/* Where a row was last written.  It is only a hint: the statement checks the key too. */
struct RecentVersion
{
	uint32 row_hash;
	ItemPointerData ctid;
};

/* What an earlier entry of the same row needs to know of a version that was put back. */
typedef struct RestoredVersion
{
	TimestampTz stamp;		 /* of the transaction that replaced it */
	int64 made_by;			 /* the command of that transaction that had made it */
	Bitmapset *not_compared; /* as in RowUndo */
} RestoredVersion;

typedef enum Match
{
	MATCH_UNLIKELY,
	MATCH_POSSIBLE,
	MATCH_EXACT
} Match;

/* The key that the row has now, which is the logged one unless a key change was left standing. */
Span
tracked_key(const Attempt *attempt, const Undoer *undoer, Span logged)
{
	char *key =
		attempt->kept_keys ? spanmap_get(attempt->kept_keys, row_name(undoer, logged)) : NULL;

	return key ? span_of(key) : logged;
}

/* Call this when an entry is done with, so that the row's earlier entries find it. */
void
track_key(const RowUndo *undo)
{
	Attempt *attempt = undo->attempt;
	Span name;
	MemoryContext caller;

	if (tracked_key(attempt, undo->undoer, undo->entry->pk).data != undo->entry->pk.data)
		*spanmap_slot(attempt->kept_keys, row_name(undo->undoer, undo->entry->pk)) = NULL;
	if (undo->selected->earliest || undo->entry->operation != OP_UPDATE ||
		span_equal(undo->key, key_before(undo->entry)))
		return;

	name = row_name(undo->undoer, key_before(undo->entry));
	caller = MemoryContextSwitchTo(attempt->context);
	if (attempt->kept_keys == NULL)
		attempt->kept_keys = spanmap_new(0);
	*spanmap_slot(attempt->kept_keys, span_copy(name)) = span_to_cstring(undo->key);
	MemoryContextSwitchTo(caller);
}

static uint32
row_hash(const RowUndo *undo)
{
	return hash_combine(undo->table->relid,
						hash_bytes((const unsigned char *) undo->key.data, undo->key.len));
}

/* A ctid alone is not enough, since each partition has its own. */
static Span
version_name(const RowUndo *undo, const RowVersion *version)
{
	return span_of(
		psprintf("%u %u %u %.*s", undo->table->relid, ItemPointerGetBlockNumber(&version->ctid),
				 ItemPointerGetOffsetNumber(&version->ctid), undo->key.len, undo->key.data));
}

/* Call this for the version that undoing the entry wrote, with undo->key set to its key. */
void
track_version(const RowUndo *undo, const RowVersion *version)
{
	Attempt *attempt = undo->attempt;

	if (!undo->selected->earliest)
	{
		uint32 hash = row_hash(undo);

		if (attempt->recent_versions == NULL)
			attempt->recent_versions =
				MemoryContextAllocZero(attempt->context, RECENT_VERSIONS * sizeof(RecentVersion));
		attempt->recent_versions[hash % RECENT_VERSIONS] = (RecentVersion){hash, version->ctid};
	}
	if (undo->undoer->deferrable_key || (undo->not_compared != NULL && !undo->selected->earliest))
	{
		Span name = version_name(undo, version);
		MemoryContext caller = MemoryContextSwitchTo(attempt->context);
		RestoredVersion *restored = palloc(sizeof(RestoredVersion));

		*restored = (RestoredVersion){undo->entry->stamp, undo->entry->prior_command,
									  bms_copy(undo->not_compared)};
		if (attempt->restored_versions == NULL)
			attempt->restored_versions = spanmap_new(0);
		*spanmap_slot(attempt->restored_versions, span_copy(name)) = restored;
		MemoryContextSwitchTo(caller);
	}
}

static const RestoredVersion *
as_restored(const RowUndo *undo, const RowVersion *version)
{
	SpanMap *restored = undo->attempt->restored_versions;

	return restored ? spanmap_get(restored, version_name(undo, version)) : NULL;
}

/*
 * Under a deferrable key two rows can have the key for a while.  One that was put back as
 * the version that this entry made is the entry's; as an older version, it is not.
 */
static Match
match_with_entry(const RowUndo *undo, const RowVersion *version)
{
	const RestoredVersion *restored = as_restored(undo, version);

	if (restored == NULL || restored->stamp != undo->entry->stamp ||
		restored->made_by > undo->entry->command)
		return MATCH_POSSIBLE;
	return restored->made_by == undo->entry->command ? MATCH_EXACT : MATCH_UNLIKELY;
}

static bool
lock_and_keep(void *lock)
{
	run_row_statement(lock);
	return true;
}

/*
 * Where updates of a row are rolled back, its lock is taken under a transaction id of its own.  If
 * the row's multixact had the very lock that the next update takes, heap_update() would reuse it
 * with the dead updater in it, and fail an assertion.
 */
static bool
run_lock(const Attempt *attempt, RowStatement *lock)
{
	ErrorData *error;

	if (!attempt->rolls_back_updates)
		return run_row_statement(lock);
	if ((error = in_subtransaction(lock_and_keep, lock)) != NULL)
		ReThrowError(error);
	return lock->count > 0;
}

/* Goes straight to a row that this revert wrote.  The index would pass all its dead versions. */
static bool
lock_recent_version(const RowUndo *undo, RowStatement *lock)
{
	RecentVersion *recent = undo->attempt->recent_versions;
	uint32 hash = recent ? row_hash(undo) : 0;
	bool found;

	if (recent == NULL || recent[hash % RECENT_VERSIONS].row_hash != hash ||
		!ItemPointerIsValid(&recent[hash % RECENT_VERSIONS].ctid))
		return false;
	lock->ctid = &recent[hash % RECENT_VERSIONS].ctid;
	found = run_lock(undo->attempt, lock);
	lock->ctid = NULL;
	return found && (!undo->undoer->deferrable_key ||
					 match_with_entry(undo, linitial(lock->rows)) == MATCH_EXACT);
}

/* Sets undo->row, or returns the conflict. */
const char *
lock_row(RowUndo *undo)
{
	RowStatement lock = {undo->undoer, VERB_LOCK, undo->key};
	const RestoredVersion *restored;
	bool tied = false;
	ListCell *cell;

	if (!lock_recent_version(undo, &lock) && !run_lock(undo->attempt, &lock))
		return "it was deleted since, or its key was changed";
	undo->row = linitial(lock.rows);
	for_each_from(cell, lock.rows, 1)
	{
		int lead =
			(int) match_with_entry(undo, lfirst(cell)) - (int) match_with_entry(undo, undo->row);

		if (lead >= 0)
		{
			tied = lead == 0;
			undo->row = lfirst(cell);
		}
	}
	if ((restored = as_restored(undo, undo->row)) != NULL)
		undo->not_compared = bms_copy(restored->not_compared);
	return tied ? SHARED_KEY_CONFLICT : NULL;
}

/* The row at undo->key, or NULL.  Of several under a deferrable key, one that was put back. */
RowVersion *
find_restored_row(const RowUndo *undo)
{
	RowStatement find = {undo->undoer, VERB_FIND, undo->key};
	ListCell *cell;

	run_row_statement(&find);
	foreach(cell, find.rows)
		if (find.count == 1 || as_restored(undo, lfirst(cell)) != NULL)
			return lfirst(cell);
	return NULL;
}
