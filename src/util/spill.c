/*
 * spill.c
 *		Put bytes aside, and fetch them again in any order.
 *
 * A tuplestore reads only in sequence, and a BufFile must be closed by its user.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "util/spill.h"

/* Keeps the buffer well below the limit of one allocation, whatever work_mem is. */
#define MAX_BUFFER_KB (128 * 1024)

struct Spill
{
	File file; /* 0 until the buffer first overflows */
	int64 file_size;
	StringInfoData buffer; /* what follows the file */
	char *block;		   /* the part of the file that was read last, as fetches tend to be near */
	int64 block_offset;
	int block_length;
	MemoryContextCallback on_reset;
};

static void
close_file(void *arg)
{
	Spill *spill = arg;

	if (spill->file > 0)
		FileClose(spill->file);
}

/* It lasts as long as the current memory context, and needs no closing. */
Spill *
spill_new(void)
{
	Spill *spill = palloc0(sizeof(Spill));

	initStringInfo(&spill->buffer);
	spill->on_reset = (MemoryContextCallback){close_file, spill};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &spill->on_reset);
	return spill;
}

static void
write_to_file(Spill *spill, Span bytes)
{
	/* No resource owner may know the file, since the memory context closes it. */
	if (spill->file == 0)
		spill->file = OpenTemporaryFile(true);
	if (bytes.len > 0 && FileWrite(spill->file, unconstify(char *, bytes.data), bytes.len,
								   spill->file_size, WAIT_EVENT_BUFFILE_WRITE) != bytes.len)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not write to file \"%s\": %m", FilePathName(spill->file)));
	spill->file_size += bytes.len;
}

SpillPlace
spill_put(Spill *spill, Span bytes)
{
	SpillPlace place = {spill->file_size + spill->buffer.len, bytes.len};

	/* A StringInfo grows by doubling, so half of work_mem may take all of it. */
	if ((int64) spill->buffer.len + bytes.len < Min(work_mem / 2, MAX_BUFFER_KB) * INT64CONST(1024))
		appendBinaryStringInfo(&spill->buffer, bytes.data, bytes.len);
	else
	{
		write_to_file(spill, (Span){spill->buffer.data, spill->buffer.len});
		resetStringInfo(&spill->buffer);
		write_to_file(spill, bytes);
	}
	return place;
}

static void
read_from_file(Spill *spill, char *into, int64 offset, int length)
{
	if (FileRead(spill->file, into, length, offset, WAIT_EVENT_BUFFILE_READ) != length)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read from file \"%s\": %m", FilePathName(spill->file)));
}

/* For a place that lies within one block of the file. */
static const char *
bytes_in_block(Spill *spill, SpillPlace place)
{
	int64 start = place.offset - place.offset % BLCKSZ;

	if (spill->block == NULL)
		spill->block = MemoryContextAlloc(GetMemoryChunkContext(spill), BLCKSZ);
	if (start != spill->block_offset || place.offset + place.length > start + spill->block_length)
	{
		int length = (int) Min(BLCKSZ, spill->file_size - start);

		spill->block_length = 0; /* in case the read fails */
		read_from_file(spill, spill->block, start, length);
		spill->block_offset = start;
		spill->block_length = length;
	}
	return spill->block + (place.offset - start);
}

/* Returns an aligned copy in the current memory context. */
Span
spill_get(Spill *spill, SpillPlace place)
{
	char *copy = palloc(place.length);

	Assert(place.offset + place.length <= spill->file_size + spill->buffer.len);
	if (place.offset >= spill->file_size)
		memcpy(copy, spill->buffer.data + (place.offset - spill->file_size), place.length);
	else if (place.offset % BLCKSZ + place.length <= BLCKSZ)
		memcpy(copy, bytes_in_block(spill, place), place.length);
	else
		read_from_file(spill, copy, place.offset, place.length);
	return (Span){copy, place.length};
}
