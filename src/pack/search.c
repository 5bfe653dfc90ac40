/*
 * search.c
 *		Find the packs that may have entries that meet some conditions.
 *
 * They come in the order of their last ids, in one of three ways.  Keys, listed ids and spans of
 * time give few packs, which are collected and sorted.  A table's packs are walked in its index.
 * Else all summaries are walked.  The way is chosen here, where the values are known, and not by
 * the planner.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_collation.h"
#include "common/int.h"
#include "nodes/tidbitmap.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pack/search.h"
#include "pack/terms.h"

/* A span of time with more packs is left to a walk, which a LIMIT can cut short. */
#define MAX_COLLECTED_IN_ORDER 1024
#define MAX_COLLECTED 16384

#define MAX_TABLES_WALKED 32

/* GIN's work for each match grows with the number of terms that it is asked for. */
#define TERMS_PER_PROBE 48
#define GIN_OVERLAP_STRATEGY 1

/* A walk through one table's rows in PACK_CONTENTS. */
typedef struct TableWalk
{
	IndexScanDesc scan;
	bool ended;
	int64 last_id; /* of the pack that it is at */
} TableWalk;

struct PackSearch
{
	MemoryContext context;
	PackTables *tables;
	List *filter;
	ScanDirection direction;
	Bounds last_ids; /* of the packs that can have the ids that are wanted */

	IndexScanDesc summaries;
	TableWalk *walks;
	int walk_count;

	int64 *collected; /* last ids */
	int collected_count;
	int collected_room;
	int taken;
};

static int64
add_saturating(int64 a, int64 b)
{
	int64 sum;

	return b == PG_INT64_MAX || pg_add_s64_overflow(a, b, &sum) ? PG_INT64_MAX : sum;
}

static void
collect(PackSearch *search, int64 last_id)
{
	if (search->collected_count == search->collected_room)
	{
		search->collected_room *= 2;
		search->collected = repalloc(search->collected, search->collected_room * sizeof(int64));
	}
	search->collected[search->collected_count++] = last_id;
}

/* Timestamps compare as their int64 does. */
static void
set_bounds_keys(ScanKey keys, AttrNumber first_column, Bounds wanted, int64 width)
{
	ScanKeyInit(&keys[0], first_column, BTGreaterEqualStrategyNumber, F_INT8GE,
				Int64GetDatum(wanted.low));
	ScanKeyInit(&keys[1], first_column, BTLessEqualStrategyNumber, F_INT8LE,
				Int64GetDatum(add_saturating(wanted.high, width)));
	ScanKeyInit(&keys[2], first_column + 1, BTLessEqualStrategyNumber, F_INT8LE,
				Int64GetDatum(wanted.high));
}

/* False if the scan has more packs than "budget", which it spends. */
static bool
collect_summaries(PackSearch *search, IndexScanDesc scan, int *budget)
{
	TupleTableSlot *row = search->tables->rows[PACK_SUMMARIES];

	while (index_getnext_slot(scan, ForwardScanDirection, row))
	{
		PackSummary summary;

		CHECK_FOR_INTERRUPTS();
		if ((*budget)-- == 0)
			return false;
		summary = pack_summary_in(row);
		if (filter_allows_pack(search->filter, &summary))
			collect(search, pack_last_id(&summary));
		pfree(summary.rels);
	}
	return true;
}

/* Collects the packs whose bounds of a column overlap "wanted".  False if they are too many. */
static bool
collect_overlapping(PackSearch *search, LogField field, Bounds wanted, int budget)
{
	int key_count = field == LOG_ID ? 3 : 4;
	IndexScanDesc scan =
		pack_index_scan(search->tables, PACKS_BY_ID + pack_bounds_position(field), key_count);
	bool complete = true;

	for (int scale = 0; complete && scale < (field == LOG_ID ? 1 : NUM_SCALES); scale++)
	{
		ScanKeyData keys[4];

		if (field == LOG_ID)
			set_bounds_keys(keys, 1, wanted, PACK_ID_SPAN);
		else
		{
			ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(scale));
			set_bounds_keys(keys + 1, 2, wanted, pack_scale_width(field, scale));
		}
		index_rescan(scan, keys, key_count, NULL, 0);
		complete = collect_summaries(search, scan, &budget);
	}
	index_endscan(scan);
	return complete;
}

/* Values that lie close together share a descent of the index. */
static bool
collect_listed(PackSearch *search, LogField field)
{
	const PackCondition *condition = filter_values(search->filter, field);

	for (int first = 0, last; condition != NULL && first < condition->count; first = last + 1)
	{
		const int64 *numbers = condition->numbers;

		for (last = first; last + 1 < condition->count &&
						   (uint64) numbers[last + 1] - (uint64) numbers[last] < PACK_MAX_ENTRIES;)
			last++;
		collect_overlapping(search, field, (Bounds){numbers[first], numbers[last]}, INT_MAX);
	}
	return condition != NULL;
}

static bool
collect_span(PackSearch *search, LogField field, int budget)
{
	Bounds wanted = filter_bounds(search->filter, field);

	if ((wanted.low > PG_INT64_MIN || wanted.high < PG_INT64_MAX) &&
		collect_overlapping(search, field, wanted, budget))
		return true;
	search->collected_count = 0;
	return false;
}

static void
probe_terms(IndexScanDesc scan, Datum *terms, int count, TIDBitmap *found)
{
	ArrayType *array = construct_array(terms, count, INT4OID, sizeof(int32), true, TYPALIGN_INT);
	ScanKeyData key;

	ScanKeyInit(&key, 1, GIN_OVERLAP_STRATEGY, F_ARRAYOVERLAP, PointerGetDatum(array));
	index_rescan(scan, &key, 1, NULL, 0);
	index_getbitmap(scan, found);
	pfree(array);
}

/* The rows of PACK_CONTENTS that may list one of the keys, or NULL if the index cannot tell. */
static TIDBitmap *
find_keys(PackSearch *search, const PackCondition *keys)
{
	TIDBitmap *found = tbm_create(MaxAllocSize, NULL); /* so that it is never lossy */
	IndexScanDesc scan =
		begin_bitmap_scan(pack_index(search->tables, CONTENTS_BY_KEY), search->tables->snapshot, 1);
	Datum terms[TERMS_PER_PROBE + 3];
	int rounds = keys->or_old_pk ? 2 * keys->count : keys->count;
	int count = 0;

	for (int i = 0; i < rounds; i++)
	{
		bool is_old = keys->field == LOG_OLD_PK || i >= keys->count;
		KeyTerms key;
		bool is_ascii;

		CHECK_FOR_INTERRUPTS();
		if (!key_terms(keys->texts[i % keys->count], is_old, &key, &is_ascii))
		{
			found = NULL;
			break;
		}
		terms[count++] = Int32GetDatum((int32) key.whole);
		terms[count++] = Int32GetDatum((int32) key.prefix);
		if (!is_ascii)
			terms[count++] = Int32GetDatum(UNKNOWN_KEY_TERM);
		if (count >= TERMS_PER_PROBE || i == rounds - 1)
		{
			probe_terms(scan, terms, count, found);
			count = 0;
		}
	}
	index_endscan(scan);
	return found;
}

static bool
allows_content(const PackSearch *search, PackContent content)
{
	return content.last_id >= search->last_ids.low && content.last_id <= search->last_ids.high &&
		   filter_allows_table(search->filter, content.rel, content.table_name);
}

static bool
collect_keys(PackSearch *search, LogField field)
{
	const PackCondition *keys = filter_values(search->filter, field);
	TIDBitmap *found = keys ? find_keys(search, keys) : NULL;
	TupleTableSlot *row = search->tables->rows[PACK_CONTENTS];
	IndexFetchTableData *fetch;
	BitmapPage page;

	if (found == NULL)
		return false;
	fetch = table_index_fetch_begin(search->tables->relations[PACK_CONTENTS]);
	for (void *pages = begin_bitmap_pages(found); next_bitmap_page(pages, &page);)
		for (int i = 0; i < page.count; i++)
		{
			ItemPointerData place;
			bool again = false;

			CHECK_FOR_INTERRUPTS();
			ItemPointerSet(&place, page.block, page.offsets[i]);
			if (table_index_fetch_tuple(fetch, &place, search->tables->snapshot, row, &again,
										NULL) &&
				allows_content(search, pack_content_in(row)))
				collect(search, pack_content_in(row).last_id);
		}
	table_index_fetch_end(fetch);
	tbm_free(found);
	return true;
}

/* Tries the ways that give few packs, the likeliest first. */
static bool
collect_few(PackSearch *search, int budget)
{
	if (collect_listed(search, LOG_ID) || collect_keys(search, LOG_OLD_PK) ||
		collect_keys(search, LOG_PK) || collect_listed(search, LOG_TRANSACTION_ID))
		return true;
	if ((uint64) search->last_ids.high - (uint64) search->last_ids.low < 16 * PACK_ID_SPAN)
		return false;
	return collect_span(search, LOG_CHANGED_AT, budget) ||
		   collect_span(search, LOG_STAMP, budget) ||
		   collect_span(search, LOG_TRANSACTION_ID, budget);
}

static void
advance(PackSearch *search, TableWalk *walk)
{
	TupleTableSlot *row = search->tables->rows[PACK_CONTENTS];

	while (!(walk->ended = !index_getnext_slot(walk->scan, search->direction, row)))
	{
		PackContent content = pack_content_in(row);

		CHECK_FOR_INTERRUPTS();
		walk->last_id = content.last_id;
		if (allows_content(search, content))
			return;
	}
}

static bool
walk_tables(PackSearch *search, LogField field)
{
	const PackCondition *tables = filter_values(search->filter, field);

	if (tables == NULL || tables->count > MAX_TABLES_WALKED)
		return false;
	search->walks = palloc(tables->count * sizeof(TableWalk));
	for (int i = 0; i < tables->count; i++)
	{
		TableWalk *walk = &search->walks[search->walk_count++];
		ScanKeyData keys[4];

		if (field == LOG_REL)
			ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ,
						ObjectIdGetDatum((Oid) tables->numbers[i]));
		else
		{
			ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_TEXTEQ,
						span_to_text(tables->texts[i]));
			keys[0].sk_collation = pack_index(search->tables, CONTENTS_BY_NAME)->rd_indcollation[0];
		}
		set_bounds_keys(keys + 1, 2, search->last_ids, 0); /* this index has no first id */
		walk->scan = pack_index_scan(search->tables,
									 field == LOG_REL ? CONTENTS_BY_REL : CONTENTS_BY_NAME, 3);
		index_rescan(walk->scan, keys, 3, NULL, 0);
		advance(search, walk);
	}
	return true;
}

/*
 * "order" is NoMovementScanDirection if the caller means to read all, and they then come forwards.
 * The search lives in the current memory context.
 */
PackSearch *
pack_search_begin(PackTables *tables, List *filter, ScanDirection order)
{
	PackSearch *search = palloc(sizeof(PackSearch));
	Bounds ids = filter_bounds(filter, LOG_ID);
	ScanKeyData keys[3];

	*search =
		(PackSearch){.context = CurrentMemoryContext,
					 .tables = tables,
					 .filter = filter,
					 .direction = ScanDirectionIsBackward(order) ? order : ForwardScanDirection,
					 .last_ids = {ids.low, add_saturating(ids.high, PACK_ID_SPAN)},
					 .collected_room = 16,
					 .collected = palloc(16 * sizeof(int64))};
	if (filter_is_impossible(filter))
		return search;
	if (collect_few(search,
					ScanDirectionIsNoMovement(order) ? MAX_COLLECTED : MAX_COLLECTED_IN_ORDER))
		search->collected_count = sort_distinct_numbers(search->collected, search->collected_count);
	else if (!walk_tables(search, LOG_REL) && !walk_tables(search, LOG_TABLE_NAME))
	{
		set_bounds_keys(keys, 1, ids, PACK_ID_SPAN);
		search->summaries = pack_index_scan(tables, PACKS_BY_ID, lengthof(keys));
		index_rescan(search->summaries, keys, lengthof(keys), NULL, 0);
	}
	return search;
}

/* Takes the nearest pack of all the walks, which several may be at. */
static bool
next_of_walks(PackSearch *search, int64 *last_id)
{
	bool found = false;

	for (TableWalk *walk = search->walks; walk < search->walks + search->walk_count; walk++)
		if (!walk->ended &&
			(!found || (walk->last_id < *last_id) == ScanDirectionIsForward(search->direction)))
		{
			*last_id = walk->last_id;
			found = true;
		}
	for (TableWalk *walk = search->walks; walk < search->walks + search->walk_count; walk++)
		while (!walk->ended && walk->last_id == *last_id)
			advance(search, walk);
	return found;
}

static bool
next_candidate(PackSearch *search, PackSummary *summary)
{
	TupleTableSlot *row = search->tables->rows[PACK_SUMMARIES];
	int64 last_id = 0;

	if (search->summaries != NULL)
	{
		if (!index_getnext_slot(search->summaries, search->direction, row))
			return false;
		*summary = pack_summary_in(row);
		return true;
	}
	if (search->taken < search->collected_count)
	{
		int taken = search->taken++;

		last_id = search->collected[ScanDirectionIsForward(search->direction)
										? taken
										: search->collected_count - 1 - taken];
	}
	else if (search->walk_count == 0 || !next_of_walks(search, &last_id))
		return false;
	*summary = pack_find(search->tables, last_id);
	return true;
}

/* The caller frees the summary's rels, and does not call again after false. */
bool
pack_search_next(PackSearch *search, PackSummary *summary)
{
	MemoryContext caller = MemoryContextSwitchTo(search->context);
	bool found;

	while ((found = next_candidate(search, summary)) &&
		   !filter_allows_pack(search->filter, summary))
	{
		pfree(summary->rels);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	return found;
}

void
pack_search_end(PackSearch *search)
{
	if (search->summaries != NULL)
		index_endscan(search->summaries);
	for (int i = 0; i < search->walk_count; i++)
		index_endscan(search->walks[i].scan);
}

/*
 * Among the packs that are committed or our own, or 0 if there is none.  SnapshotSelf takes no
 * predicate lock, which would make SERIALIZABLE writers conflict.  The caller has locked the log.
 */
int64
highest_packed_id(Oid log)
{
	PackTables *tables = pack_tables_open(log, AccessShareLock, SnapshotSelf);
	PackSearch *search = pack_search_begin(tables, NIL, BackwardScanDirection);
	PackSummary summary;
	int64 id = pack_search_next(search, &summary) ? pack_last_id(&summary) : 0;

	pack_search_end(search);
	pack_tables_close(tables);
	return id;
}
