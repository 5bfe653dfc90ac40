/*
 * whole_table.c
 *		A whole table as it was.
 *
 * The entries are folded key by key into pieces.  A piece that ends in a key change, or
 * at a live row, has a link there, and sorting by link brings it next to the piece that
 * continues it.  So nothing but sorts holds more than one row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/bloomfilter.h"
#include "utils/memutils.h"

#include "as_of/row_delta.h"
#include "util/record_sort.h"

/* Sizes the filter at 2 MB.  With more keys it lets more rows into the sort, nothing worse. */
#define EXPECTED_KEYS 1000000

/* Far more than any chain needs.  Only a log with repeated ids can leave a link unmatched. */
#define MAX_ROUNDS 1000

/* How a piece begins or ends.  The last three have a link. */
typedef enum EndKind
{
	END_CUTOFF, /* the row was there at the cutoff */
	END_NONE,	/* an INSERT or a DELETE */
	END_MOVE,	/* a key change; the link is its entry's id */
	END_LIVE,	/* the link is the key of the live row */
	END_VACANT	/* the same, where there must be no live row */
} EndKind;

typedef struct End
{
	EndKind kind;
	Span link;
} End;

typedef struct Piece
{
	End head;
	End tail;
	Fragment fragment;
} Piece;

typedef struct Assembly
{
	Past *past;
	Tuplesortstate *loose; /* the pieces that still have a link */
	uint64 loose_count;
	uint64 round;
	bloom_filter *touched_keys;
	StringInfo held; /* one piece that outlasts its memory context */
} Assembly;

static void
write_piece(const Past *past, StringInfo record, const Piece *piece)
{
	pq_sendbyte(record, piece->head.kind);
	record_put_span(record, piece->head.link);
	pq_sendbyte(record, piece->tail.kind);
	record_put_span(record, piece->tail.link);
	fragment_write(past, record, &piece->fragment);
}

static Piece *
read_piece(const Past *past, StringInfo record)
{
	Piece *piece = palloc(sizeof(Piece));

	piece->head.kind = pq_getmsgbyte(record);
	piece->head.link = record_get_span(record);
	piece->tail.kind = pq_getmsgbyte(record);
	piece->tail.link = record_get_span(record);
	piece->fragment = fragment_read(past, record);
	return piece;
}

/* NULL if none is held.  The piece is a copy, so another can be held while it is in use. */
static Piece *
take_held_piece(Assembly *assembly)
{
	Span bytes = span_copy((Span){assembly->held->data, assembly->held->len});

	resetStringInfo(assembly->held);
	if (bytes.len == 0)
		return NULL;
	return read_piece(assembly->past, &(StringInfoData){unconstify(char *, bytes.data), bytes.len});
}

/*
 * Returns the piece if it is whole, or else offers one of its links.  A piece between two
 * key changes picks at random, which shortens any chain by a quarter in each round.
 */
static void
place_piece(Assembly *assembly, const Piece *piece)
{
	bool at_head = piece->head.kind >= END_MOVE && piece->tail.kind < END_LIVE;
	const End *end;
	StringInfo record;

	if (piece->head.kind < END_MOVE && piece->tail.kind < END_MOVE)
	{
		if (piece->head.kind == END_CUTOFF)
			return_past_row(assembly->past, &piece->fragment);
		return;
	}
	if (at_head && piece->tail.kind == END_MOVE)
		at_head = hash_bytes_extended((const unsigned char *) piece->head.link.data,
									  piece->head.link.len, assembly->round) &
				  1;
	end = at_head ? &piece->head : &piece->tail;
	record = record_new();
	record_put_span(record, end->link);
	pq_sendbyte(record, end->kind == END_MOVE);
	pq_sendbyte(record, at_head);
	write_piece(assembly->past, record, piece);
	spool_put(assembly->loose, record);
	assembly->loose_count++;
}

/* "piece" is the key's last, and may have ended already. */
static void
close_key(Assembly *assembly, Piece *piece)
{
	Span key = piece->fragment.key;

	if (piece->tail.kind != END_LIVE)
		*piece = (Piece){{END_NONE}, {END_VACANT}, fragment_new(assembly->past, key)};
	piece->tail.link = key;
	place_piece(assembly, piece);
	bloom_add_element(assembly->touched_keys, (unsigned char *) key.data, key.len);
}

static End
end_at(const Step *step)
{
	if (!entry_changes_key(step->entry))
		return (End){END_NONE};
	return (End){END_MOVE, SPAN_OF_VARIABLE(step->entry->id)};
}

static void
fold_steps(Oid rel, Step *steps, int count, TupleDesc desc, void *arg)
{
	Assembly *assembly = arg;
	Past *past = assembly->past;
	Span key = step_key(&steps[0]);
	Piece *held = take_held_piece(assembly);
	Piece piece = {
		{END_CUTOFF}, {steps[0].move == MOVE_ENTER ? END_NONE : END_LIVE}, fragment_new(past, key)};

	if (held != NULL && span_equal(held->fragment.key, key))
		piece = *held;
	else if (held != NULL)
		close_key(assembly, held);

	for (int i = 0; i < count; i++)
	{
		bool occupied = piece.tail.kind == END_LIVE;

		if (occupied == (steps[i].move == MOVE_ENTER))
			refuse_row(past, key, occupied ? ROW_GONE : ROW_BACK);
		if (steps[i].move == MOVE_ENTER)
			piece = (Piece){end_at(&steps[i]), {END_LIVE}, fragment_new(past, key)};
		fragment_add_step(past, &piece.fragment, &steps[i]);
		if (steps[i].move == MOVE_LEAVE)
		{
			piece.tail = end_at(&steps[i]);
			place_piece(assembly, &piece);
			piece.fragment = fragment_new(past, key);
		}
	}
	write_piece(past, assembly->held, &piece); /* the key's next transaction may follow */
}

static void
place_live_row(HeapTuple tuple, TupleDesc desc, void *arg)
{
	Assembly *assembly = arg;
	Past *past = assembly->past;
	NullableDatum *row = row_values(past->table, tuple, desc);
	Span key = key_of_row(past->table, row);

	if (bloom_lacks_element(assembly->touched_keys, (unsigned char *) key.data, key.len))
		return_live_row(past, row);
	else
		place_piece(assembly,
					&(Piece){{END_LIVE, key}, {END_NONE}, fragment_of_live_row(past, key, row)});
}

static void
join_pieces(Assembly *assembly, Piece *earlier, const Piece *later)
{
	if (earlier->tail.kind == END_VACANT)
		refuse_row(assembly->past, earlier->tail.link, ROW_BACK);
	fragment_append(assembly->past, &earlier->fragment, &later->fragment);
	earlier->tail = later->tail;
	place_piece(assembly, earlier);
}

/* For a piece whose offer nobody took.  Every live link is offered in the first round. */
static void
pass_on(Assembly *assembly, Piece *piece)
{
	if (piece == NULL || piece->tail.kind == END_VACANT)
		return;
	if (piece->tail.kind == END_LIVE)
		refuse_row(assembly->past, piece->tail.link, ROW_GONE);
	if (piece->head.kind == END_LIVE)
		piece->head.kind = END_CUTOFF; /* the filter was wrong about this row */
	place_piece(assembly, piece);
}

static void
take_offer(Assembly *assembly, StringInfo record)
{
	Span link = record_get_span(record);
	bool is_move = pq_getmsgbyte(record);
	bool at_head = pq_getmsgbyte(record);
	Piece *earlier = take_held_piece(assembly);

	if (at_head && earlier != NULL && span_equal(link, earlier->tail.link) &&
		is_move == (earlier->tail.kind == END_MOVE))
	{
		join_pieces(assembly, earlier, read_piece(assembly->past, record));
		return;
	}
	pass_on(assembly, earlier);
	if (at_head)
		pass_on(assembly, read_piece(assembly->past, record));
	else
		appendBinaryStringInfo(assembly->held, record->data + record->cursor,
							   record->len - record->cursor);
}

static void
run_round(Assembly *assembly)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_offer = AllocSetContextCreate(caller, "rowlog offer", ALLOCSET_DEFAULT_SIZES);
	Tuplesortstate *offers = assembly->loose;
	StringInfoData record;

	tuplesort_performsort(offers);
	assembly->loose = spool_new(false);
	assembly->loose_count = 0;
	assembly->round++;
	for (MemoryContextSwitchTo(per_offer); spool_next(offers, &record);
		 MemoryContextReset(per_offer))
		take_offer(assembly, &record);
	pass_on(assembly, take_held_piece(assembly));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_offer);
	tuplesort_end(offers);
}

void
return_past_table(Past *past)
{
	Timeline *table = past->table;
	Assembly assembly = {past, spool_new(false),
						 .touched_keys = bloom_create(EXPECTED_KEYS, work_mem, 0),
						 .held = makeStringInfo()};
	Sql *undone = sql_new();
	Sql *live = sql_new();
	Piece *last;

	sql_append(undone, "rel = %s", sql_parameter(undone, OIDOID, ObjectIdGetDatum(table->relid)));
	append_undone_condition(undone, past->cutoff);
	each_key(table->coverage->plan->log->name, undone, fold_steps, &assembly);
	if ((last = take_held_piece(&assembly)) != NULL)
		close_key(&assembly, last);

	sql_append(live, "SELECT * FROM %s", table_reference(table->relid));
	sql_each_row(live, place_live_row, &assembly);
	while (assembly.loose_count > 0)
	{
		if (assembly.round == MAX_ROUNDS)
			refuse_row(past, NULL_SPAN, "The key changes in the log do not fit together.");
		run_round(&assembly);
	}
	tuplesort_end(assembly.loose);
}
