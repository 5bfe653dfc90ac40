/*
 * row_chain.c
 *		Follow a row through the log, across changes of its key.
 *
 * A key that is deleted and inserted again counts as the same row going on.  A chain keeps
 * the entries that it has read, with their values put aside.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "reader/row_chain.h"

struct RowChain
{
	Oid log;
	ChainOrder order;
	KeyQuery *query;

	/* What was read since the last reset: */
	MemoryContext context;
	Spill *spill;
	SpanMap *keys; /* to an IndexedSteps */

	Size size_at_trim;
	Size largest_growth; /* from one row_chain_trim() to the next */
};

/* A key's steps, which can be searched by their entries. */
typedef struct IndexedSteps
{
	KeySteps at;
	Step **by_id; /* made when first needed */
} IndexedSteps;

/* One key's steps as they arrive. */
typedef struct Collector
{
	RowChain *chain;
	Span key;
	KeySteps *at;
	int capacity;
	int64 most;
} Collector;

/* The filter names the table.  The chain lasts as long as the current memory context. */
RowChain *
row_chain_open(const EntryFilter *filter, ChainOrder order)
{
	RowChain *chain = palloc(sizeof(RowChain));

	*chain = (RowChain){
		filter->log, order, key_query_prepare(filter),
		AllocSetContextCreate(CurrentMemoryContext, "rowlog row chain", ALLOCSET_DEFAULT_SIZES)};
	row_chain_reset(chain);
	return chain;
}

/* Frees the entries and steps that were read, so that each key is read afresh. */
void
row_chain_reset(RowChain *chain)
{
	MemoryContext caller = MemoryContextSwitchTo(chain->context);

	MemoryContextReset(chain->context);
	chain->spill = spill_new();
	chain->keys = spanmap_new(0);
	MemoryContextSwitchTo(caller);
}

/*
 * For a caller that follows many rows, between one and the next.  Resets the chain once it
 * outgrows work_mem, but leaves room for the largest row so far: a key that many rows pass
 * through would else be read again for each.
 */
void
row_chain_trim(RowChain *chain)
{
	Size size = MemoryContextMemAllocated(chain->context, false);

	if (size > chain->size_at_trim)
		chain->largest_growth = Max(chain->largest_growth, size - chain->size_at_trim);
	if (size > work_mem * (Size) 1024 + 2 * chain->largest_growth)
		row_chain_reset(chain);
	chain->size_at_trim = MemoryContextMemAllocated(chain->context, false);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Ids can repeat in a partitioned log, but not together with the stamp. */
static int
compare_entries(const Entry *a, const Entry *b)
{
	return a->id != b->id ? COMPARE(a->id, b->id) : COMPARE(a->stamp, b->stamp);
}

static int
compare_ids(const void *a, const void *b)
{
	return compare_entries(((const Step *) a)->entry, ((const Step *) b)->entry);
}

static int
compare_ids_indirectly(const void *a, const void *b)
{
	return compare_ids(*(Step *const *) a, *(Step *const *) b);
}

static int
compare_times(const void *left, const void *right)
{
	const Entry *a = ((const Step *) left)->entry;
	const Entry *b = ((const Step *) right)->entry;

	return a->changed_at != b->changed_at ? COMPARE(a->changed_at, b->changed_at)
										  : compare_entries(a, b);
}

static int
compare_transactions(const void *left, const void *right)
{
	const Entry *a = ((const Step *) left)->entry;
	const Entry *b = ((const Step *) right)->entry;

	if (a->transaction_id != b->transaction_id)
		return COMPARE(a->transaction_id, b->transaction_id);
	return a->stamp != b->stamp ? COMPARE(a->stamp, b->stamp) : compare_entries(a, b);
}

static void
sort_steps(const RowChain *chain, KeySteps *at)
{
	bool apart = chain->order == CHAIN_BY_TRANSACTION;

	qsort(at->steps, at->count, sizeof(Step), apart ? compare_transactions : compare_ids);
	for (int i = 1; !apart && i < at->count; i++)
		if (ids_went_back(at->steps[i - 1].entry, at->steps[i].entry))
		{
			if (chain->order == CHAIN_BY_ID)
				refuse_ids_out_of_order(chain->log, at->steps[i - 1].entry, at->steps[i].entry);
			qsort(at->steps, at->count, sizeof(Step), compare_times);
			break;
		}
	order_steps(at->steps, at->count);
}

static bool
collect_step(const Entry *entry, void *arg)
{
	Collector *collector = arg;
	KeySteps *at = collector->at;

	if (at->count == collector->most)
		return false;
	MemoryContextSwitchTo(collector->chain->context);
	if (at->count == collector->capacity)
		at->steps = repalloc_huge(at->steps, (collector->capacity *= 2) * sizeof(Step));
	at->steps[at->count++] =
		step_at(entry_put_aside(entry, collector->chain->spill), collector->key);
	return true;
}

/* As row_chain_steps(), but gives up and returns NULL after reading "most" entries. */
KeySteps *
row_chain_few_steps(RowChain *chain, Span key, int64 most)
{
	Collector collector = {chain, key, spanmap_get(chain->keys, key), 2, most};
	MemoryContext caller;

	if (collector.at != NULL)
		return collector.at;
	collector.at = MemoryContextAllocZero(chain->context, sizeof(IndexedSteps));
	collector.at->steps = MemoryContextAlloc(chain->context, collector.capacity * sizeof(Step));
	if (!key_query_run(chain->query, key, collect_step, &collector))
		return NULL;

	caller = MemoryContextSwitchTo(chain->context);
	sort_steps(chain, collector.at);
	*spanmap_slot(chain->keys, span_copy(key)) = collector.at;
	MemoryContextSwitchTo(caller);
	return collector.at;
}

/* All the steps at a key.  Reads them under the active snapshot, unless the chain has them. */
KeySteps *
row_chain_steps(RowChain *chain, Span key)
{
	return row_chain_few_steps(chain, key, PG_INT64_MAX);
}

/* The entry's step at one of its keys. */
static bool
find_at_key(RowChain *chain, const Entry *entry, Span key, Place *place)
{
	IndexedSteps *indexed = (IndexedSteps *) row_chain_steps(chain, key);
	KeySteps *at = &indexed->at;
	const Step *wanted = &(Step){unconstify(Entry *, entry)};
	Step **found;

	if (indexed->by_id == NULL)
	{
		indexed->by_id = MemoryContextAllocHuge(chain->context, at->count * sizeof(Step *));
		for (int i = 0; i < at->count; i++)
			indexed->by_id[i] = &at->steps[i];
		qsort(indexed->by_id, at->count, sizeof(Step *), compare_ids_indirectly);
	}
	found = bsearch(&wanted, indexed->by_id, at->count, sizeof(Step *), compare_ids_indirectly);
	if (found != NULL)
		*place = (Place){at, (int) (*found - at->steps)};
	return found != NULL;
}

/* The entry's step at its pk.  False if the chain's filter leaves the entry out. */
bool
row_chain_find(RowChain *chain, const Entry *entry, Place *place)
{
	return find_at_key(chain, entry, entry->pk, place);
}

/*
 * Goes to the row's next (1) or previous (-1) step; false at the end.  Both halves of a
 * key change are steps.
 */
bool
row_chain_move(RowChain *chain, Place *place, int direction)
{
	Step *here = place_step(*place);
	Move outward = direction > 0 ? MOVE_LEAVE : MOVE_ENTER;
	Move inward = direction > 0 ? MOVE_ENTER : MOVE_LEAVE;
	Place next = {place->at, place->index + direction};

	CHECK_FOR_INTERRUPTS();
	if (here->move == outward && entry_changes_key(here->entry))
		return find_at_key(chain, here->entry,
						   direction > 0 ? here->entry->pk : here->entry->old_pk, place);
	if (next.index < 0 || next.index == next.at->count)
		return false;

	/* A row that moved out before, or moves in afterwards, is another. */
	if (place_step(next)->move == inward && entry_changes_key(place_step(next)->entry))
		return false;
	if (chain->order == CHAIN_BY_TRANSACTION &&
		!same_transaction(here->entry, place_step(next)->entry))
		return false;
	*place = next;
	return true;
}

/*
 * The entries of the row that took this step, oldest first.  Its uncertain Steps are appended to
 * "uncertain", unless that is NULL.
 */
List *
row_chain_entries(RowChain *chain, Place place, List **uncertain)
{
	Step *start = place_step(place);
	List *entries = NIL;

	/* Only an edited log could lead in a circle. */
	while (row_chain_move(chain, &place, -1))
		if (place_step(place) == start)
			break;
	start = place_step(place);
	do
	{
		if (entries == NIL || compare_entries(llast(entries), place_step(place)->entry) != 0)
			entries = lappend(entries, place_step(place)->entry);
		if (uncertain != NULL && place_step(place)->uncertain)
			*uncertain = lappend(*uncertain, place_step(place));
	} while (row_chain_move(chain, &place, 1) && place_step(place) != start);
	return entries;
}
