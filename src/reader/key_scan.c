/*
 * key_scan.c
 *		Read many entries key by key.
 *
 * One scan of the log feeds a sort, with a record for each step.  So memory holds no more
 * than work_mem, and the fixed fields of one group.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "reader/key_scan.h"
#include "util/record_sort.h"

/* A step as it comes out of the sort. */
typedef struct SortedStep
{
	StringInfoData record;
	Span name; /* the start of the record, which the steps of one key and table share */
	Step step;
} SortedStep;

struct KeyScan
{
	Oid log;
	GroupOrder order;
	MemoryContext context;
	Tuplesortstate *sort;
	StringInfo record;

	/* A group ends when the next one's first step is read, so groups alternate between these. */
	MemoryContext current;
	MemoryContext previous;
	SortedStep next;
	bool has_next;
};

/* The key comes first, where it decides most comparisons from the sort's abbreviation alone. */
static void
sort_step(KeyScan *scan, const Entry *entry, bool at_old_key)
{
	StringInfo record = scan->record;
	Span key = at_old_key ? entry->old_pk : entry->pk;
	int name_length;

	record_reset(record);
	if (key.data != NULL)
		pq_sendbytes(record, key.data, key.len);
	pq_sendbyte(record, '\0');
	pq_sendbyte(record, key.data == NULL);
	pq_sendint32(record, entry->rel);
	if (scan->order == GROUPS_APART)
	{
		pq_sendint64(record, entry->table_hash);
		pq_sendint64(record, entry->transaction_id);
		pq_sendint64(record, entry->stamp);
	}
	name_length = record_bytes(record).len;
	record_put_sortable(record, entry->id);
	pq_sendbyte(record, at_old_key);
	record_put_entry(record, entry);
	pq_sendint32(record, name_length);
	record_sort_put(scan->sort, record);
}

static bool
sort_entry(const Entry *entry, void *scan)
{
	sort_step(scan, entry, false);
	if (entry_changes_key(entry))
		sort_step(scan, entry, true);
	return true;
}

/* Reads scan->next into the current memory context. */
static void
read_ahead(KeyScan *scan)
{
	StringInfo record = &scan->next.record;
	Entry *entry;
	bool at_old_key;

	scan->has_next = record_sort_next(scan->sort, record);
	if (!scan->has_next)
		return;
	record->cursor = record->len - (int) sizeof(int32);
	scan->next.name = (Span){record->data, (int) pq_getmsgint(record, sizeof(int32))};
	record->cursor = scan->next.name.len + (int) sizeof(int64);
	at_old_key = pq_getmsgbyte(record);
	entry = record_get_entry(record);
	scan->next.step = step_at(entry, at_old_key ? entry->old_pk : entry->pk);
}

/* Reads and sorts all the filter's entries, before it returns. */
KeyScan *
key_scan_begin(const EntryFilter *filter, GroupOrder order)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog key scan", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	KeyScan *scan = palloc(sizeof(KeyScan));

	Assert(order != GROUPS_APART || (filter->columns & TABLE_COLUMNS) == TABLE_COLUMNS);
	*scan = (KeyScan){filter->log, order, context, record_sort_new(false), record_new()};
	scan->current = AllocSetContextCreate(context, "rowlog steps", ALLOCSET_DEFAULT_SIZES);
	scan->previous = AllocSetContextCreate(context, "rowlog steps", ALLOCSET_DEFAULT_SIZES);
	entries_scan(filter, sort_entry, scan);
	tuplesort_performsort(scan->sort);
	MemoryContextSwitchTo(scan->current);
	read_ahead(scan);
	MemoryContextSwitchTo(caller);
	return scan;
}

/* Takes scan->next.  Once a group's records fill work_mem, the rest are put aside. */
static Step
take_step(KeyScan *scan, Size *held, Spill **spill)
{
	Step step = scan->next.step;

	*held += scan->next.record.len;
	if (*held > work_mem * (Size) 1024 && *held > (Size) scan->next.record.len)
	{
		if (*spill == NULL)
			*spill = spill_new();
		step.entry = entry_put_aside(step.entry, *spill);
		pfree(scan->next.step.entry);
		record_free(&scan->next.record);
	}
	return step;
}

/* The group lasts until the next call.  False at the end. */
bool
key_scan_next(KeyScan *scan, StepGroup *group)
{
	MemoryContext context = scan->previous;
	MemoryContext caller;
	Span name = scan->next.name; /* a group's first record is never put aside */
	Spill *spill = NULL;
	Size held = 0;
	int capacity = 4;
	const Entry *last;

	if (!scan->has_next)
		return false;
	MemoryContextReset(context);
	scan->previous = scan->current;
	scan->current = context;
	caller = MemoryContextSwitchTo(context);

	*group = (StepGroup){palloc(capacity * sizeof(Step))};
	do
	{
		if (group->count == capacity)
			group->steps = repalloc_huge(group->steps, (capacity *= 2) * sizeof(Step));
		group->steps[group->count] = take_step(scan, &held, &spill);
		last = group->steps[group->count++].entry;
		read_ahead(scan);
		group->ends_key =
			!scan->has_next || last->pk.data == NULL || !span_equal(name, scan->next.name);
	} while (!group->ends_key && same_transaction(last, scan->next.step.entry));

	if (!group->ends_key && ids_went_back(last, scan->next.step.entry))
		refuse_ids_out_of_order(scan->log, last, scan->next.step.entry);
	order_steps(group->steps, group->count);
	MemoryContextSwitchTo(caller);
	return true;
}

void
key_scan_end(KeyScan *scan)
{
	tuplesort_end(scan->sort);
	MemoryContextDelete(scan->context);
}

/* A whole scan with GROUPS_IN_ORDER.  What "visit" allocates is freed with the group. */
void
each_key(const EntryFilter *filter, StepVisitor visit, void *arg)
{
	KeyScan *scan = key_scan_begin(filter, GROUPS_IN_ORDER);
	StepGroup group;

	while (key_scan_next(scan, &group))
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->current);

		visit(group.steps, group.count, arg);
		MemoryContextSwitchTo(caller);
	}
	key_scan_end(scan);
}
