/*
 * capture.c
 *		Turn a row event into an entry.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/timestamp.h"

#include "capture/active_role.h"
#include "capture/capture.h"
#include "capture/context.h"
#include "capture/row_compare.h"
#include "capture/reverting.h"
#include "capture/trigger_cache.h"
#include "citus/citus.h"
#include "format/key.h"
#include "format/pairs.h"
#include "journal/journal.h"
#include "store/batch.h"

struct Statement
{
	MemoryContext context;
	uint64 generation; /* of the cache that "cached" points into */
	TriggerPlan *cached;

	/* The constants plus the context, and what that was read under. */
	NewEntry shared;
	bool has_context;
	uint64 context_version;
	Oid active_role;
	uint64 context_id; /* names "shared" as it is now; see PackEntry */
};

Statement *
statement_create(MemoryContext context)
{
	Statement *statement = MemoryContextAlloc(context, sizeof(Statement));

	statement->context = context;
	statement->generation = PG_UINT64_MAX;
	return statement;
}

/*
 * Reads the values that an entry would need into the slots, and for an UPDATE fills
 * cached->differs.  False if the change surely has no entry.  This makes no text and takes no lock.
 */
static bool
may_need_entry(const TriggerPlan *cached, const Change *change)
{
	const LogPlan *plan = cached->plan;
	bool needed = plan->logs_every_update;
	int count;

	if (change->operation != OP_UPDATE)
	{
		slot_getsomeattrs(change->new_row ? change->new_row : change->old_row, plan->width);
		return true;
	}
	count = compare_rows(change, plan->width, cached->differs, cached->differing);
	for (int i = 0; i < count && !needed; i++)
		needed = cached->monitored[cached->differing[i]];
	if (needed)
	{
		slot_getsomeattrs(change->old_row, cached->unchanged_width);
		slot_getsomeattrs(change->new_row, cached->unchanged_width);
	}
	return needed;
}

static inline Span
column_text(const TriggerPlan *cached, Column *column, const Change *change, bool new_side)
{
	const TupleTableSlot *row = new_side ? change->new_row : change->old_row;

	if (row->tts_isnull[column->index])
		return NULL_SPAN;
	return value_to_text(&column->codec, row->tts_values[column->index],
						 cached->scratch +
							 (Size) (column->index * 2 + new_side) * TEXT_SCRATCH_SIZE);
}

static inline Span
masked_text(const Column *column, const TupleTableSlot *row)
{
	return row->tts_isnull[column->index] ? NULL_SPAN : span_of(MASKED_TEXT);
}

/* The stored columns of an INSERT, DELETE or TRUNCATE. */
static PairList
whole_row(const TriggerPlan *cached, const Change *change, bool new_side)
{
	const LogPlan *plan = cached->plan;

	for (int i = 0; i < plan->stored_count; i++)
	{
		Column *column = plan->stored[i];

		pair_set(&cached->new_pairs[i], column->name,
				 column->masked ? masked_text(column, new_side ? change->new_row : change->old_row)
								: column_text(cached, column, change, new_side));
	}
	return (PairList){cached->new_pairs, plan->stored_count};
}

/* False if no monitored column's text changed after all. */
static bool
fill_update(NewEntry *entry, PairList *sides, const TriggerPlan *cached, const Change *change)
{
	const LogPlan *plan = cached->plan;
	text *layout = palloc(VARHDRSZ + cached->layout_size);
	char *tags = VARDATA(layout);
	bool needed = plan->logs_every_update;
	int count = 0;

	for (int i = 0; i < plan->stored_count; i++)
	{
		Column *column = plan->stored[i];
		bool same = !cached->differs[column->index];
		Span old = NULL_SPAN;
		Span new = NULL_SPAN;

		if (!same)
		{
			old = column_text(cached, column, change, false);
			new = column_text(cached, column, change, true);
			same = span_equal(old, new);
		}
		else if (column->in_every_entry && !column->masked)
			old = new = column_text(cached, column, change, true);
		if (same && !column->in_every_entry)
			continue;

		needed |= !same && column->monitored;
		if (column->masked)
		{
			old = masked_text(column, change->old_row);
			new = masked_text(column, change->new_row);
			if (same)
				*tags++ = TAG_UNCHANGED;
		}
		memcpy(tags, column->tag.data, column->tag.len);
		tags += column->tag.len;
		pair_set(&cached->old_pairs[count], column->name, old);
		pair_set(&cached->new_pairs[count++], column->name, new);
	}
	if (!needed)
		return false;
	SET_VARSIZE(layout, tags - (char *) layout);
	entry_set(entry, LOG_LAYOUT, PointerGetDatum(layout));
	sides[0] = (PairList){cached->old_pairs, count};
	sides[1] = (PairList){cached->new_pairs, count};
	return true;
}

static Span
key_text(const TriggerPlan *cached, const Change *change, bool new_side)
{
	const LogPlan *plan = cached->plan;
	Span *parts = palloc(plan->key_count * sizeof(Span));

	for (int i = 0; i < plan->key_count; i++)
		parts[i] = column_text(cached, plan->key[i], change, new_side);
	return key_join(parts, plan->key_count);
}

/* An UPDATE has the new key, and the old one too if it differs. */
static void
fill_key(NewEntry *entry, const TriggerPlan *cached, const Change *change)
{
	const LogPlan *plan = cached->plan;
	Span key = key_text(cached, change, change->new_row != NULL);

	entry_set_text(entry, LOG_PK, key);
	for (int i = 0; change->operation == OP_UPDATE && i < plan->key_count; i++)
		if (cached->differs[plan->key[i]->index])
		{
			Span old_key = key_text(cached, change, false);

			if (!span_equal(old_key, key))
				entry_set_text(entry, LOG_OLD_PK, old_key);
			break;
		}
}

/* COPY FREEZE's rows have no combo id, so once replaced they give the command that did that. */
static CommandId
command_that_made(HeapTupleHeader row)
{
	return HeapTupleHeaderXminFrozen(row) ? HeapTupleHeaderGetRawCommandId(row)
										  : HeapTupleHeaderGetCmin(row);
}

/*
 * Entries are written when triggers fire, which for nested statements is not the
 * order of the changes.  The commands that made the two row versions settle it.
 */
static void
fill_commands(NewEntry *entry, const Change *change)
{
	HeapTupleHeader old = row_header(change->old_row);
	HeapTupleHeader new = row_header(change->new_row);
	CommandId command;

	if (new != NULL)
		command = command_that_made(new);
	else if (old != NULL && change->operation == OP_DELETE)
		command = HeapTupleHeaderGetCmax(old);
	else
		command = GetCurrentCommandId(true);
	entry_set(entry, LOG_COMMAND_ID, CommandIdGetDatum(command));
	if (old != NULL && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(old)))
		entry_set(entry, LOG_PRIOR_COMMAND_ID, CommandIdGetDatum(command_that_made(old)));
}

static void
fill_author(NewEntry *entry, const TriggerPlan *cached, const Change *change)
{
	const LogPlan *plan = cached->plan;

	if (entry->isnull[LOG_AUTHOR] && plan->author != NULL && change->new_row != NULL)
		entry_set_text(entry, LOG_AUTHOR, column_text(cached, plan->author, change, true));
	if (entry->isnull[LOG_AUTHOR] && plan->requires_author)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("a change to %s needs an author", qualified_name(plan->rel)),
				errhint("Call rowlog.set_context(author => ...) in the same transaction first."));
}

/* The context is read once for a statement, and again if a setting or the role changes. */
static void
refresh_context(Statement *statement, Cache *cache, Oid active_role)
{
	static uint64 contexts_read;
	MemoryContext caller = MemoryContextSwitchTo(statement->context);

	statement->context_id = ++contexts_read;
	statement->shared = statement->cached->constants;
	context_fill(&statement->shared, cache, active_role, statement->cached->plan->stores_query);
	if (statement->cached->plan->tenant != InvalidAttrNumber)
		citus_use_client_context(&statement->shared);
	statement->has_context = true;
	statement->context_version = context_version;
	statement->active_role = active_role;
	MemoryContextSwitchTo(caller);
}

/* False if the cache turned out to be stale. */
static bool
write_entry(Statement *statement, Cache *cache, const Change *change)
{
	const TriggerPlan *cached;
	const LogPlan *plan;
	Oid active_role = active_role_of(change);
	NewEntry entry;
	PackEntry parts = {&entry};

	if (statement->generation != cache->generation)
	{
		statement->cached = trigger_plan(cache, change->rel, change->trigger);
		statement->generation = cache->generation;
		statement->has_context = false;
		if (!may_need_entry(statement->cached, change))
			return true;
	}
	cached = statement->cached;
	plan = cached->plan;
	if (journal_is_pending(plan->rel, JOURNAL_SKIP))
		return true;
	if (!writer_lock(cached->writer))
		return false;
	if (!statement->has_context || statement->context_version != context_version ||
		statement->active_role != active_role)
		refresh_context(statement, cache, active_role);

	entry = statement->shared;
	if (change->operation == OP_INSERT)
		parts.sides[1] = whole_row(cached, change, true);
	else if (change->operation != OP_UPDATE)
		parts.sides[0] = whole_row(cached, change, false);
	else if (!fill_update(&entry, parts.sides, cached, change))
		return true;
	entry_set(&entry, LOG_OPERATION, cached->operations[change->operation]);
	entry_set(&entry, LOG_CHANGED_AT, TimestampTzGetDatum(GetCurrentTimestamp()));
	fill_key(&entry, cached, change);
	fill_commands(&entry, change);
	if (unlikely(plan->tenant != InvalidAttrNumber))
		entry.tenant = slot_getattr(change->new_row ? change->new_row : change->old_row,
									plan->tenant, &(bool){false});
	if (unlikely(revert_is_running))
		mark_reverting_entry(&entry);
	else
		parts.context_id = statement->context_id;
	fill_author(&entry, cached, change);
	batch_note_statement(statement->context);
	if (writer_pack(cached->writer, &parts))
		return true;

	/* The side that an INSERT or DELETE lacks is among the constants. */
	for (int side = 0; side < 2; side++)
		if (parts.sides[side].pairs != NULL)
			entry_set(&entry, side ? LOG_DATA_NEW : LOG_DATA_OLD,
					  pairs_to_datum(parts.sides[side].pairs, parts.sides[side].count));
	writer_insert(cached->writer, &entry);
	return true;
}

/* Keeps the cache's memory alive around write_entry(). */
static bool
try_capture(Statement *statement, const Change *change)
{
	Cache *cache = cache_pin();
	volatile bool done = false;

	PG_TRY();
	{
		done = write_entry(statement, cache, change);
	}
	PG_CATCH();
	{
		/* Whatever was half built or half used goes. */
		cache_discard(cache);
		cache_unpin(cache);
		PG_RE_THROW();
	}
	PG_END_TRY();
	cache_unpin(cache);
	return done;
}

/* Call this in a memory context that is reset for each row. */
void
capture_change(Statement *statement, const Change *change)
{
	if (statement->generation == cache_generation && !may_need_entry(statement->cached, change))
		return;
	while (!try_capture(statement, change))
		CHECK_FOR_INTERRUPTS();
}
