/*
 * whole_table.c
 *		A whole table as it was.
 *
 * A live row whose key has no later entry is returned as it is.  The others are sorted by key
 * and merged with the entries, which are folded key by key into one piece for each row that
 * had the key.  A row whose key changed falls into several pieces.  Those are put aside, and
 * joined at the end by the ids of the entries that changed the key.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "utils/memutils.h"

#include "as_of/as_of.h"
#include "reader/key_scan.h"
#include "util/record_sort.h"

/* 1 MB, which errs for one row in 40 at a million keys.  Such a row is sorted, nothing worse. */
#define KEY_FILTER_WORDS (128 * 1024)

/* Only a log with repeated ids can give cause for this. */
#define KEY_CHANGES_DO_NOT_FIT "The key changes in the log do not fit together."

typedef enum PieceStart
{
	START_EXISTING, /* the row was there at the past time */
	START_INSERT,
	START_KEY_CHANGE
} PieceStart;

/* What happened to one row while it had one key. */
typedef struct Piece
{
	PieceStart start;
	int64 entered_by; /* the entry, for START_KEY_CHANGE */
	bool goes_on;	  /* under another key */
	int64 left_by;	  /* the entry, if so */
	RowDelta delta;
} Piece;

/* Where the piece lies that a key change began. */
typedef struct Sequel
{
	int64 entered_by;
	SpillPlace place;
	bool taken;
} Sequel;

/* The live rows that may have entries, in the order of their keys. */
typedef struct LiveRows
{
	Tuplesortstate *sort;
	TupleDesc desc;
	StringInfoData next;
	bool has_next;
} LiveRows;

typedef struct TableRebuild
{
	const Past *past;
	MemoryContext context;
	MemoryContext per_piece;
	MemoryContext per_step;
	StringInfo record;

	EntryFilter entries;
	uint64 *touched_keys; /* a Bloom filter; NULL while there is no entry */
	LiveRows live;

	Tuplesortstate *first_pieces; /* of the rows whose key changed */
	Spill *later_pieces;
	Sequel *sequels;
	int64 sequel_count;
	int64 sequel_capacity;
} TableRebuild;

/*
 * Where a key's bits are in the filter.  They share one word, since the server's own filter
 * misses the processor's cache ten times for each key.
 */
static uint64 *
filter_word(const TableRebuild *rebuild, Span key, uint64 *bits)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) key.data, key.len, 0);

	*bits = 0;
	for (int i = 0; i < 4; i++, hash >>= 6)
		*bits |= UINT64CONST(1) << (hash & 63);
	return &rebuild->touched_keys[hash % KEY_FILTER_WORDS];
}

static bool
may_have_entries(const TableRebuild *rebuild, Span key)
{
	uint64 bits;
	uint64 word = *filter_word(rebuild, key, &bits);

	return (word & bits) == bits;
}

/* Passes on what the entries' own filter accepts, and notes the keys. */
static bool
note_keys(const Entry *entry, void *arg)
{
	TableRebuild *rebuild = arg;
	Span keys[] = {entry->pk, entry->old_pk};

	if (!rebuild->entries.accept(entry, rebuild->entries.accept_arg))
		return false;
	if (rebuild->touched_keys == NULL)
		rebuild->touched_keys =
			MemoryContextAllocZero(rebuild->context, KEY_FILTER_WORDS * sizeof(uint64));
	for (size_t i = 0; i < lengthof(keys); i++)
		if (keys[i].data != NULL)
		{
			uint64 bits;
			uint64 *word = filter_word(rebuild, keys[i], &bits);

			*word |= bits;
		}
	return true;
}

/* Returns a live row at once, or sorts it as a key scan sorts: by the key and a zero. */
static bool
sort_live_row(TupleTableSlot *slot, void *arg)
{
	TableRebuild *rebuild = arg;
	Timeline *table = rebuild->past->table;
	NullableDatum *row = row_of_values(table, slot->tts_values, slot->tts_isnull);
	Span key = rebuild->touched_keys ? key_of_row(table, row) : NULL_SPAN;
	HeapTuple tuple;

	if (key.data == NULL || !may_have_entries(rebuild, key))
	{
		return_live_row(rebuild->past, row);
		return true;
	}
	tuple = ExecFetchSlotHeapTuple(slot, false, NULL);
	record_reset(rebuild->record);
	pq_sendbytes(rebuild->record, key.data, key.len);
	pq_sendbyte(rebuild->record, '\0');
	record_put_span(rebuild->record, (Span){(char *) tuple->t_data, (int) tuple->t_len});
	record_sort_put(rebuild->live.sort, rebuild->record);
	MemoryContextSwitchTo(rebuild->context);
	if (rebuild->live.desc == NULL)
		rebuild->live.desc = CreateTupleDescCopy(slot->tts_tupleDescriptor);
	return true;
}

static void
read_live_ahead(TableRebuild *rebuild)
{
	MemoryContext caller = MemoryContextSwitchTo(rebuild->context);

	rebuild->live.has_next = record_sort_next(rebuild->live.sort, &rebuild->live.next);
	MemoryContextSwitchTo(caller);
}

/* Takes the next of the sorted rows into the current memory context. */
static NullableDatum *
take_live_row(TableRebuild *rebuild)
{
	StringInfo record = &rebuild->live.next;
	HeapTupleData tuple = {0};
	Span bytes;

	record->cursor = (int) strlen(record->data) + 1;
	bytes = span_copy(record_get_span(record)); /* which aligns it */
	tuple.t_data = (HeapTupleHeader) unconstify(char *, bytes.data);
	tuple.t_len = bytes.len;
	record_free(record);
	read_live_ahead(rebuild);
	return row_values(rebuild->past->table, &tuple, rebuild->live.desc);
}

/*
 * The live row at a key, or NULL.  The rows before it have no entries after all, and are
 * returned; with a NULL key, all that remain.
 */
static NullableDatum *
live_row_at(TableRebuild *rebuild, const char *key)
{
	while (rebuild->live.has_next)
	{
		int order = key ? strcmp(rebuild->live.next.data, key) : -1;
		MemoryContext caller;

		if (order >= 0)
			return order == 0 ? take_live_row(rebuild) : NULL;
		caller = MemoryContextSwitchTo(rebuild->per_step);
		return_live_row(rebuild->past, take_live_row(rebuild));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(rebuild->per_step);
	}
	return NULL;
}

static void
put_piece_aside(TableRebuild *rebuild, const Piece *piece)
{
	StringInfo record = rebuild->record;

	record_reset(record);
	record_put_sortable(record, piece->left_by);
	pq_sendbyte(record, piece->start);
	pq_sendbyte(record, piece->goes_on);
	pq_sendint64(record, piece->left_by);
	record_put_row_delta(record, &piece->delta);
	if (piece->start != START_KEY_CHANGE)
	{
		record_sort_put(rebuild->first_pieces, record);
		return;
	}
	if (rebuild->sequel_count == rebuild->sequel_capacity)
		rebuild->sequels =
			repalloc_huge(rebuild->sequels, (rebuild->sequel_capacity *= 2) * sizeof(Sequel));
	rebuild->sequels[rebuild->sequel_count++] =
		(Sequel){piece->entered_by, spill_put(rebuild->later_pieces, record_bytes(record))};
}

static Piece
read_piece(const TableRebuild *rebuild, StringInfo record)
{
	Piece piece = {0};

	record->cursor = sizeof(int64);
	piece.start = pq_getmsgbyte(record);
	piece.goes_on = pq_getmsgbyte(record);
	piece.left_by = pq_getmsgint64(record);
	piece.delta = record_get_row_delta(record, rebuild->past->time);
	return piece;
}

/* For a piece that has all its steps.  "live" is its row, if it still has this key. */
static void
finish_piece(TableRebuild *rebuild, Piece *piece, const NullableDatum *live)
{
	if (piece->start == START_KEY_CHANGE || piece->goes_on)
	{
		if (live != NULL)
			row_delta_add_live(&piece->delta, live);
		put_piece_aside(rebuild, piece);
		return;
	}
	if (live != NULL)
		row_delta_check_live(&piece->delta, live);
	if (piece->start == START_EXISTING)
		return_past_row(rebuild->past, &piece->delta, live);
}

/* Begins the piece of the row that takes this step. */
static Piece
start_piece(TableRebuild *rebuild, const Step *step)
{
	Piece piece = {START_EXISTING, step->entry->id};

	if (step->move == MOVE_ENTER)
		piece.start = entry_changes_key(step->entry) ? START_KEY_CHANGE : START_INSERT;
	MemoryContextReset(rebuild->per_piece);
	piece.delta = row_delta_new(rebuild->past->time, step_key(step));
	return piece;
}

/* Folds the steps at one key, of which "group" has the first. */
static void
fold_key(TableRebuild *rebuild, KeyScan *scan, StepGroup group)
{
	const PastTime *time = rebuild->past->time;
	bool occupied = group.steps[0].move != MOVE_ENTER;
	Piece piece = start_piece(rebuild, &group.steps[0]);
	NullableDatum *live;

	do
	{
		for (const Step *step = group.steps; step < group.steps + group.count; step++)
		{
			CHECK_FOR_INTERRUPTS();
			if (occupied == (step->move == MOVE_ENTER))
				refuse_row(time, piece.delta.key, occupied ? ROW_GONE : ROW_BACK);
			if (step->move == MOVE_ENTER)
				piece = start_piece(rebuild, step);
			occupied = step->move != MOVE_LEAVE;

			MemoryContextSwitchTo(rebuild->per_step);
			row_delta_add_step(&piece.delta, step);
			if (step->move == MOVE_LEAVE)
			{
				piece.goes_on = entry_changes_key(step->entry);
				piece.left_by = step->entry->id;
				finish_piece(rebuild, &piece, NULL);
			}
			MemoryContextSwitchTo(rebuild->per_piece);
			MemoryContextReset(rebuild->per_step);
		}
	} while (!group.ends_key && key_scan_next(scan, &group));

	live = live_row_at(rebuild, span_to_cstring(piece.delta.key));
	if (occupied != (live != NULL))
		refuse_row(time, piece.delta.key, occupied ? ROW_GONE : ROW_BACK);
	if (occupied)
		finish_piece(rebuild, &piece, live);
}

static int
compare_sequels(const void *left, const void *right)
{
	int64 a = ((const Sequel *) left)->entered_by;
	int64 b = ((const Sequel *) right)->entered_by;

	return (a > b) - (a < b);
}

/* Appends to a row's first piece all its later ones, and returns their number. */
static int64
join_pieces(TableRebuild *rebuild, Piece *row)
{
	int64 count = 0;

	for (; row->goes_on; count++)
	{
		Sequel *sequel = bsearch(&(Sequel){row->left_by}, rebuild->sequels, rebuild->sequel_count,
								 sizeof(Sequel), compare_sequels);
		StringInfoData record;
		Piece next;

		CHECK_FOR_INTERRUPTS();
		if (sequel == NULL || sequel->taken)
			refuse_row(rebuild->past->time, row->delta.key, KEY_CHANGES_DO_NOT_FIT);
		sequel->taken = true;
		MemoryContextSwitchTo(rebuild->per_step);
		record = record_of_bytes(spill_get(rebuild->later_pieces, sequel->place));
		next = read_piece(rebuild, &record);
		row_delta_append(&row->delta, &next.delta);
		row->goes_on = next.goes_on;
		row->left_by = next.left_by;
		MemoryContextSwitchTo(rebuild->per_piece);
		MemoryContextReset(rebuild->per_step);
	}
	return count;
}

static void
return_rows_whose_key_changed(TableRebuild *rebuild)
{
	StringInfoData record;
	int64 joined = 0;

	qsort(rebuild->sequels, rebuild->sequel_count, sizeof(Sequel), compare_sequels);
	tuplesort_performsort(rebuild->first_pieces);
	for (; record_sort_next(rebuild->first_pieces, &record); MemoryContextReset(rebuild->per_piece))
	{
		Piece row = read_piece(rebuild, &record);

		joined += join_pieces(rebuild, &row);
		if (row.start == START_EXISTING)
			return_past_row(rebuild->past, &row.delta, NULL);
	}
	if (joined != rebuild->sequel_count)
		refuse_row(rebuild->past->time, NULL_SPAN, KEY_CHANGES_DO_NOT_FIT);
}

void
return_past_table(const Past *past)
{
	MemoryContext context = CurrentMemoryContext;
	TableRebuild rebuild = {past,
							context,
							AllocSetContextCreate(context, "rowlog piece", ALLOCSET_DEFAULT_SIZES),
							AllocSetContextCreate(context, "rowlog step", ALLOCSET_DEFAULT_SIZES),
							record_new(),
							.live = {record_sort_new(false)},
							.first_pieces = record_sort_new(false),
							.later_pieces = spill_new(),
							.sequels = palloc(sizeof(Sequel)),
							.sequel_capacity = 1};
	EntryFilter filter = entries_after(past->time);
	Sql *all_rows = sql_new();
	KeyScan *scan;
	StepGroup group;

	rebuild.entries = filter;
	filter.accept = note_keys;
	filter.accept_arg = &rebuild;
	scan = key_scan_begin(&filter, GROUPS_IN_ORDER);

	sql_append(all_rows, "SELECT * FROM %s", table_reference(past->table->relid));
	sql_each_slot(all_rows, sort_live_row, &rebuild);
	tuplesort_performsort(rebuild.live.sort);
	read_live_ahead(&rebuild);

	MemoryContextSwitchTo(rebuild.per_piece);
	while (key_scan_next(scan, &group))
		fold_key(&rebuild, scan, group);
	live_row_at(&rebuild, NULL);
	return_rows_whose_key_changed(&rebuild);
	MemoryContextSwitchTo(context);

	key_scan_end(scan);
	tuplesort_end(rebuild.live.sort);
	tuplesort_end(rebuild.first_pieces);
}
