/*
 * row_compare.c
 *		Find the columns whose stored bytes an UPDATE changed.
 *
 * Most updates change a few columns of many, and taking both rows apart to compare them costs more
 * than the rest of a wide row's capture.  Two heap tuples with the same NULLs are laid out alike up
 * to their first differing byte, and mostly after their last, so only the columns in between are
 * looked at.  A TOAST pointer is compared as it is, and nothing is fetched.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/datum.h"

#include "capture/row_compare.h"
#include "compat.h"

/* A place in a heap tuple's data. */
typedef struct Cursor
{
	char *data;
	Size length;
	Size offset;
} Cursor;

static inline Cursor
cursor_on(TupleTableSlot *row)
{
	HeapTuple tuple = ((BufferHeapTupleTableSlot *) row)->base.tuple;

	return (Cursor){(char *) tuple->t_data + tuple->t_data->t_hoff,
					tuple->t_len - tuple->t_data->t_hoff, 0};
}

/* Steps over a column that is not NULL, as heap_deform_tuple() does, and returns its start. */
static inline char *
step(Cursor *cursor, Form_pg_attribute attr)
{
	Size start = att_align_pointer(cursor->offset, attr->attalign, attr->attlen,
								   cursor->data + cursor->offset);

	cursor->offset = att_addlength_pointer(start, attr->attlen, cursor->data + start);
	Assert(cursor->offset <= cursor->length);
	return cursor->data + start;
}

/* These two count in whole words, so they may fall short by a few bytes. */
static inline Size
common_prefix(Cursor a, Cursor b)
{
	Size size = sizeof(uint64);

	while (size <= Min(a.length, b.length) &&
		   memcmp(a.data + size - sizeof(uint64), b.data + size - sizeof(uint64), sizeof(uint64)) ==
			   0)
		size += sizeof(uint64);
	return size - sizeof(uint64);
}

static inline Size
common_suffix(Cursor a, Cursor b)
{
	Size size = sizeof(uint64);

	while (size <= Min(a.length, b.length) &&
		   memcmp(a.data + a.length - size, b.data + b.length - size, sizeof(uint64)) == 0)
		size += sizeof(uint64);
	return size - sizeof(uint64);
}

/* Are both rows heap tuples that store all these columns, with the same ones NULL? */
static bool
laid_out_alike(HeapTupleHeader old, HeapTupleHeader new, int width)
{
	if (old == NULL || new == NULL || (int) HeapTupleHeaderGetNatts(old) < width ||
		(int) HeapTupleHeaderGetNatts(new) < width ||
		(old->t_infomask & HEAP_HASNULL) != (new->t_infomask &HEAP_HASNULL))
		return false;
	return !(old->t_infomask & HEAP_HASNULL) ||
		   memcmp(old->t_bits, new->t_bits, BITMAPLEN(width)) == 0;
}

static int
compare_tuples(const Change *change, int width, int *differing)
{
	TupleTableSlot *old_row = change->old_row;
	TupleTableSlot *new_row = change->new_row;
	Form_pg_attribute attrs = TupleDescAttr(old_row->tts_tupleDescriptor, 0);
	HeapTupleHeader header = row_header(old_row);
	const bits8 *present = (header->t_infomask & HEAP_HASNULL) ? header->t_bits : NULL;
	Cursor old = cursor_on(old_row);
	Cursor new = cursor_on(new_row);
	Size prefix = common_prefix(old, new);

	/* Columns that moved by part of a word are padded differently, whatever the bytes are. */
	Size suffix =
		old.length % MAXIMUM_ALIGNOF == new.length % MAXIMUM_ALIGNOF ? common_suffix(old, new) : 0;
	int count = 0;
	int i;

	for (i = 0; i < width; i++)
	{
		if (present != NULL && att_isnull(i, present))
			continue;
		step(&old, &attrs[i]);
		if (old.offset > prefix)
			break;
		new.offset = old.offset;
	}
	for (old.offset = new.offset; i < width; i++)
	{
		Size rest = old.length - old.offset;
		Datum old_value;
		Datum new_value;

		if (rest <= suffix && rest == new.length - new.offset)
			break;
		if (present != NULL && att_isnull(i, present))
			continue;
		old_value = fetchatt(&attrs[i], step(&old, &attrs[i]));
		new_value = fetchatt(&attrs[i], step(&new, &attrs[i]));
		if (attrs[i].attbyval ? old_value == new_value
							  : datumIsEqual(old_value, new_value, false, attrs[i].attlen))
			continue;

		/* These are what the slots would put there themselves. */
		old_row->tts_values[i] = old_value;
		new_row->tts_values[i] = new_value;
		old_row->tts_isnull[i] = new_row->tts_isnull[i] = false;
		differing[count++] = i;
	}
	return count;
}

static int
compare_slots(const Change *change, int width, int *differing)
{
	TupleTableSlot *old = change->old_row;
	TupleTableSlot *new = change->new_row;
	int count = 0;

	slot_getsomeattrs(old, width);
	slot_getsomeattrs(new, width);
	for (int i = 0; i < width; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(old->tts_tupleDescriptor, i);

		if (old->tts_isnull[i] != new->tts_isnull[i] ||
			(!old->tts_isnull[i] &&
			 !datumIsEqual(old->tts_values[i], new->tts_values[i], attr->attbyval, attr->attlen)))
			differing[count++] = i;
	}
	return count;
}

/*
 * Compares the first "width" columns.  Sets each one's flag in "differs", lists the indexes of
 * those that differ in "differing", and returns their number.  Both slots then hold the values of
 * those columns, but not necessarily of any other.
 */
int
compare_rows(const Change *change, int width, bool *differs, int *differing)
{
	int count;

	Assert(change->operation == OP_UPDATE);
	if (width <= 0)
		return 0;
	if (laid_out_alike(row_header(change->old_row), row_header(change->new_row), width))
		count = compare_tuples(change, width, differing);
	else
		count = compare_slots(change, width, differing);
	memset(differs, false, width);
	for (int i = 0; i < count; i++)
		differs[differing[i]] = true;
	return count;
}
