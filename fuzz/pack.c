/*
 * pack.c
 *		The target for packs.
 *
 * Random bytes would never pass a checksum.  So an input first describes some entries, whose pack
 * must read back exactly.  The rest of it damages that pack's sections, which are given the right
 * checksums, and then its header.  The reader must give values or an error.
 */
#include "postgres.h"

#include <zstd.h>

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/datum.h"

#include "fuzz.h"
#include "pack/builder.h"
#include "pack/reader.h"

#define MAX_ENTRIES 6

static const uint8 *input;
static const uint8 *input_end;

static int
next_byte(void)
{
	return input < input_end ? *input++ : 0;
}

static Span
some_text(int choice)
{
	static const char *const texts[] = {NULL, "", "a", "abc", "abd", "\xC3\xA9\xC3\xA9"};

	return span_of(texts[choice % lengthof(texts)]);
}

static Datum
some_hstore(int choice)
{
	static const char *const keys[] = {"a", "b", "\xC3\xA9"};
	Pairs pairs[lengthof(keys)];
	int count = 0;

	for (int i = 0; i < lengthof(keys); i++)
		if (choice & 1 << i)
			pair_set(&pairs[count++], span_of(keys[i]), some_text((choice >> 3) + i));
	return pairs_to_datum(pairs, count);
}

static Datum
some_value(PackedAs as, int choice)
{
	static const int64 numbers[] = {0, 1, -1, 300, PG_INT64_MIN, PG_INT64_MAX};

	switch (as)
	{
		case AS_INT64:
			return Int64GetDatum(numbers[choice % lengthof(numbers)]);
		case AS_INT32:
			return Int32GetDatum(choice * 1000 - 5000);
		case AS_BOOL:
			return BoolGetDatum(choice & 1);
		case AS_TABLE:
			return ObjectIdGetDatum(choice % 3);
		case AS_SHAPE:
			return some_hstore(choice);
		case AS_TEXT:
			return span_to_text(some_text(1 + choice % 5));
		case AS_INET:
			return DirectFunctionCall1(inet_in, CStringGetDatum(choice & 1 ? "::1" : "10.0.0.1/8"));
		case AS_JSONB:
			return DirectFunctionCall1(jsonb_in, CStringGetDatum(choice & 1 ? "[1.0]" : "{}"));
	}
	pg_unreachable();
}

/* Each entry is the one before it, with a few columns changed. */
static BuiltPack *
build(NewEntry *entries, int count)
{
	PackBuilder *builder = pack_builder_create(CurrentMemoryContext);
	NewEntry entry;

	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		entry_set(&entry, field, some_value(pack_columns[field].as, 11));
	for (int i = 0; i < count; i++)
	{
		PackEntry parts;

		for (int changes = next_byte() % 4; changes > 0; changes--)
		{
			LogField field = next_byte() % NUM_LOG_FIELDS;
			int choice = next_byte();

			entry_set(&entry, field, some_value(pack_columns[field].as, choice));
			entry.isnull[field] = choice > 220 && field != LOG_REL;
		}
		entry_set(&entry, LOG_ID, Int64GetDatum(i * i + 1));
		entries[i] = entry;
		parts = pack_entry_of(&entries[i]);
		pack_builder_add(builder, &parts);
	}
	return pack_builder_finish(builder);
}

/* Copies each value, so that ASan sees all of it read.  "expected" may be NULL. */
static void
read_all(const PackSummary *summary, const char *bytes, const NewEntry *expected)
{
	PackReader *reader =
		pack_reader_open_bytes(summary, memcpy(palloc(summary->size), bytes, summary->size));

	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
	{
		bool is_number =
			packed_as_number(pack_columns[field].as) && pack_columns[field].as != AS_SHAPE;

		pack_reader_is_constant(reader, field);
		for (int i = 0; i < summary->entries; i++)
		{
			bool isnull;
			Datum value = pack_reader_datum(reader, field, i, &isnull);

			if (!isnull && !is_number)
				span_copy(span_of_text(value));
			if (expected == NULL)
				continue;
			check(isnull == expected[i].isnull[field]);
			check(isnull || datumIsEqual(value, expected[i].values[field], is_number, -1));
		}
	}
}

static void
read_damaged(const PackSummary *summary, const char *bytes)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		read_all(summary, bytes, NULL);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		check(geterrcode() != ERRCODE_INTERNAL_ERROR);
		FlushErrorState();
	}
	PG_END_TRY();
}

static int
take_varint(const char **at)
{
	int value = 0;

	for (int shift = 0;; shift += 7)
	{
		value |= (**at & 0x7F) << shift;
		if (!IS_HIGHBIT_SET(*(*at)++))
			return value;
	}
}

static void
put_varint(StringInfo out, int value)
{
	for (; value >= 0x80; value >>= 7)
		appendStringInfoChar(out, (char) (value | 0x80));
	appendStringInfoChar(out, (char) value);
}

static void
put_checksum(StringInfo out, const char *data, int size)
{
	uint32 checksum = pack_checksum(data, size);

	for (int shift = 0; shift < 32; shift += 8)
		appendStringInfoChar(out, (char) (checksum >> shift));
}

static void
damage(char *bytes, int size, int count)
{
	for (; count > 0; count--)
	{
		int place = next_byte() % size;

		bytes[size > 256 && input < input_end && *input & 1 ? size - 1 - place : place] =
			(char) next_byte();
	}
}

static StringInfo
damage_sections(const BuiltPack *pack)
{
	static const char *const encodings[] = {"UTF8", "LATIN1", "SQL_ASCII", "EUC_JP"};
	const char *encoding = encodings[next_byte() % lengthof(encodings)];
	const char *at = pack->bytes + strlen(PACK_MAGIC) + 2;
	StringInfo out = makeStringInfo();
	StringInfo body = makeStringInfo();
	int sizes[NUM_SECTIONS][2];

	appendBinaryStringInfo(out, pack->bytes, (int) (at - pack->bytes));
	put_varint(out, (int) strlen(encoding));
	appendStringInfoString(out, encoding);
	at += *at + 1;
	for (int i = 0; i < NUM_SECTIONS; i++, at += 4)
		for (int stored = 0; stored < 2; stored++)
			sizes[i][stored] = take_varint(&at);
	at += 4;
	for (int i = 0; i < NUM_SECTIONS; i++)
	{
		int how = next_byte();
		int size = sizes[i][how & 0x80 ? 1 : 0]; /* the top bit damages a frame as it is stored */
		char *bytes = palloc(size);

		if (size == sizes[i][1])
			memcpy(bytes, at, size);
		else
			ZSTD_decompress(bytes, size, at, sizes[i][1]);
		at += sizes[i][1];
		damage(bytes, size, how % 16);
		put_varint(out, sizes[i][0]);
		put_varint(out, size);
		put_checksum(out, bytes, size);
		appendBinaryStringInfo(body, bytes, size);
	}
	put_checksum(out, out->data, out->len);
	appendBinaryStringInfo(out, body->data, body->len);
	return out;
}

void
fuzz_pack(const uint8 *data, size_t size)
{
	NewEntry entries[MAX_ENTRIES];
	BuiltPack *pack;
	StringInfo damaged;

	input = data;
	input_end = data + size;
	allocates_exactly = false;
	pack = build(entries, 1 + next_byte() % MAX_ENTRIES);
	allocates_exactly = true;
	read_all(&pack->summary, pack->bytes, entries);

	damaged = damage_sections(pack);
	pack->summary.size = damaged->len;
	read_damaged(&pack->summary, damaged->data);
	damage(damaged->data, Min(damaged->len, PACK_MAX_HEADER_SIZE), next_byte() % 16);
	pack->summary.size -= next_byte() % damaged->len;
	read_damaged(&pack->summary, damaged->data);
}
