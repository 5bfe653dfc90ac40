/*
 * scan.c
 *		Give the packed entries that meet some conditions as rows, in the order of their ids if
 *		that is asked for.
 *
 * Packs can overlap: pack() gathers the entries that lie between those of long statements.  So an
 * ordered scan merges them, and opens each only when its turn comes.  PACK_ID_SPAN bounds how many
 * can be open at once.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "utils/memutils.h"

#include "pack/scan.h"

/* A row as the slot has it, and which of a plan's columns differ between a pack's entries. */
typedef struct Row
{
	int varying_count;
	int varying[NUM_LOG_FIELDS];
	Datum *values;
	bool *isnull;
} Row;

typedef struct QueuedPack
{
	pairingheap_node node;
	int64 next_id; /* until it is opened, the nearest that it can have */
	PackSummary summary;

	MemoryContext context; /* NULL until it is opened */
	PackReader *reader;
	uint16 *positions; /* of the entries that are wanted */
	int count;
	int taken;
	Row *row;
} QueuedPack;

struct PackScan
{
	MemoryContext context;
	PackScanPlan *plan;
	List *filter;
	PackSearch *search;
	bool search_ended;
	uint64 packs_found;
	QueuedPack *current; /* which the last row came from */
	QueuedPack *ahead;	 /* the last that the search gave, if it is not queued yet */
	pairingheap *queue;
};

/* The queue gives its greatest first. */
static int
compare_turns(const pairingheap_node *left, const pairingheap_node *right, void *plan)
{
	int64 a = pairingheap_const_container(QueuedPack, node, left)->next_id;
	int64 b = pairingheap_const_container(QueuedPack, node, right)->next_id;

	return ScanDirectionIsBackward(((PackScanPlan *) plan)->order) ? (a > b) - (a < b)
																   : (a < b) - (a > b);
}

/* The scan lives in the current memory context, which the caller resets after it. */
PackScan *
pack_scan_begin(PackScanPlan *plan, List *filter)
{
	PackScan *scan = palloc(sizeof(PackScan));

	*scan = (PackScan){.context = CurrentMemoryContext,
					   .plan = plan,
					   .filter = filter,
					   .search = pack_search_begin(plan->tables, filter, plan->order),
					   .queue = pairingheap_allocate(compare_turns, plan)};
	return scan;
}

void
pack_scan_end(PackScan *scan)
{
	pack_search_end(scan->search);
}

/* Every worker's search gives the same packs in the same order, so a counter shares them out. */
static QueuedPack *
find_pack(PackScan *scan)
{
	uint64 claim =
		scan->plan->claims ? pg_atomic_fetch_add_u64(scan->plan->claims, 1) : scan->packs_found;
	PackSummary summary;
	QueuedPack *pack;

	for (;;)
	{
		if (scan->search_ended || (scan->search_ended = !pack_search_next(scan->search, &summary)))
			return NULL;
		if (scan->packs_found++ == claim)
			break;
		pfree(summary.rels);
	}
	pack = MemoryContextAllocZero(scan->context, sizeof(QueuedPack));
	pack->summary = summary;
	pack->next_id = ScanDirectionIsBackward(scan->plan->order) ? pack_last_id(&summary)
															   : pack_first_id(&summary);
	return pack;
}

static void
open_pack(PackScan *scan, QueuedPack *pack)
{
	MemoryContext caller;

	CHECK_FOR_INTERRUPTS();
	pack->context = pack_context_create(scan->context);
	caller = MemoryContextSwitchTo(pack->context);
	pack->reader = pack_open(scan->plan->tables, &pack->summary);
	pack->positions = palloc(pack->summary.entries * sizeof(uint16));
	pack->count =
		filter_entries(scan->filter, pack->reader, pack->summary.entries, pack->positions);
	scan->plan->packs_read++;
	MemoryContextSwitchTo(caller);
}

static void
close_pack(QueuedPack *pack)
{
	MemoryContextDelete(pack->context);
	pfree(pack->summary.rels);
	pfree(pack);
}

static inline int
next_position(const PackScan *scan, const QueuedPack *pack)
{
	return pack
		->positions[ScanDirectionIsBackward(scan->plan->order) ? pack->count - 1 - pack->taken
															   : pack->taken];
}

static QueuedPack *
next_in_any_order(PackScan *scan)
{
	QueuedPack *pack = scan->current;

	while (pack == NULL || pack->taken == pack->count)
	{
		if (pack != NULL)
			close_pack(pack);
		if ((pack = find_pack(scan)) == NULL)
			return NULL;
		open_pack(scan, pack);
	}
	return pack;
}

static inline QueuedPack *
first_in_queue(PackScan *scan)
{
	return pairingheap_is_empty(scan->queue)
			   ? NULL
			   : pairingheap_container(QueuedPack, node, pairingheap_first(scan->queue));
}

/* The search goes by last ids, so forwards a later pack can begin up to PACK_ID_SPAN earlier. */
static inline bool
may_come_before(const PackScan *scan, const QueuedPack *ahead, int64 id)
{
	int64 last_id = pack_last_id(&ahead->summary);

	if (ScanDirectionIsBackward(scan->plan->order))
		return last_id > id;
	return last_id <= id || (uint64) last_id - (uint64) id < PACK_ID_SPAN;
}

/* Queues an open pack by its next entry, or closes it if it has none. */
static void
requeue(PackScan *scan, QueuedPack *pack)
{
	PackValues ids;

	if (pack->taken == pack->count)
	{
		close_pack(pack);
		return;
	}
	ids = pack_reader_values(pack->reader, LOG_ID);
	pack->next_id = pack_value_at(ids, next_position(scan, pack))->number;
	pairingheap_add(scan->queue, &pack->node);
}

static QueuedPack *
next_in_order(PackScan *scan)
{
	if (scan->current != NULL)
		requeue(scan, scan->current);
	for (;;)
	{
		QueuedPack *first = first_in_queue(scan);

		if (scan->ahead == NULL)
			scan->ahead = find_pack(scan);
		if (scan->ahead != NULL &&
			(first == NULL || may_come_before(scan, scan->ahead, first->next_id)))
		{
			pairingheap_add(scan->queue, &scan->ahead->node);
			scan->ahead = NULL;
			continue;
		}
		if (first == NULL)
			return NULL;
		pairingheap_remove_first(scan->queue);
		if (first->context != NULL)
			return first;
		open_pack(scan, first);
		requeue(scan, first);
	}
}

/* Most columns are the same throughout a long statement, and are made once. */
static Row *
make_row(const PackScanPlan *plan, QueuedPack *pack, int width)
{
	Row *row = MemoryContextAlloc(pack->context, sizeof(Row));

	row->varying_count = 0;
	row->values = MemoryContextAllocZero(pack->context, width * sizeof(Datum));
	row->isnull = memset(MemoryContextAlloc(pack->context, width), true, width);
	for (int i = 0; i < plan->column_count; i++)
		if (pack_reader_is_constant(pack->reader, plan->fields[i]))
			row->values[plan->places[i]] =
				pack_reader_datum(pack->reader, plan->fields[i], 0, &row->isnull[plan->places[i]]);
		else
			row->varying[row->varying_count++] = i;
	return row;
}

/*
 * Stores the next entry in an empty slot, whose values last until the next call.  Call it in a
 * memory context that is reset for each row.
 */
bool
pack_scan_next(PackScan *scan, TupleTableSlot *slot)
{
	const PackScanPlan *plan = scan->plan;
	QueuedPack *pack = scan->current =
		ScanDirectionIsNoMovement(plan->order) ? next_in_any_order(scan) : next_in_order(scan);
	int width = slot->tts_tupleDescriptor->natts;
	int position;
	Row *row;

	if (pack == NULL)
		return false;
	position = next_position(scan, pack);
	pack->taken++;
	if (pack->row == NULL)
		pack->row = make_row(plan, pack, width);
	row = pack->row;
	if (plan->column_count > 0)
		memcpy(slot->tts_values, row->values, width * sizeof(Datum));
	memcpy(slot->tts_isnull, row->isnull, width * sizeof(bool));
	for (int i = 0; i < row->varying_count; i++)
	{
		int place = plan->places[row->varying[i]];

		slot->tts_values[place] = pack_reader_datum(pack->reader, plan->fields[row->varying[i]],
													position, &slot->tts_isnull[place]);
	}
	ExecStoreVirtualTuple(slot);
	return true;
}
