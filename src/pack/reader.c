/*
 * reader.c
 *		Turn the bytes of a pack into values, decoding no more than is asked for.
 *
 * The bytes come from a table that its owner can edit, so none is trusted.
 */
#include "postgres.h"

#include <zstd.h>

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "utils/fmgrprotos.h"

#include "format/pairs.h"
#include "pack/reader.h"

/* zstd spends at least four bytes on a block, which holds at most 128 kB. */
#define MAX_COMPRESSION_RATIO 32768

typedef struct Cursor
{
	const char *at;
	const char *end;
} Cursor;

typedef struct Stream
{
	int count;
	Cursor codes;
	Cursor bytes;
} Stream;

typedef struct Section
{
	int offset;
	int stored_size;
	int size;
	uint32 checksum;
	int stream_count;
	Stream *streams; /* NULL until it is read */
} Section;

typedef struct Shape
{
	int count;
	int first_stream;
	int uses;	  /* the number of hstores that have it */
	Pairs *pairs; /* with the keys filled in */
	Size keys_size;
	PackValues *values; /* NULL until it is needed */
} Shape;

/* A column's last datum, which the next entry often has too. */
typedef struct LastDatum
{
	const char *text;
	int len;
	Datum datum;
	Size room; /* of a text or an hstore, which is used again */
} LastDatum;

struct PackReader
{
	MemoryContext context;
	PackSummary summary;
	PackFetch fetch;
	void *source;
	int encoding;
	Section sections[NUM_SECTIONS];
	PackValues columns[NUM_LOG_FIELDS];
	LastDatum last[NUM_LOG_FIELDS];

	Shape *shapes;
	uint16 *places[2]; /* of each entry's data_old and data_new among those of their shape */
};

void
pack_report_damage(int64 last_id, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the pack that ends with entry " INT64_FORMAT " is damaged", last_id),
			errdetail("%s", detail), errhint("Restore the log's pack tables from a backup."));
}

#define require(condition, detail)                                                                 \
	do                                                                                             \
	{                                                                                              \
		if (unlikely(!(condition)))                                                                \
		{                                                                                          \
			pack_report_damage(pack_last_id(&reader->summary), detail);                            \
			pg_unreachable();                                                                      \
		}                                                                                          \
	} while (0)

#define MALFORMED "Its contents are malformed."

static inline uint64
take_varint(const PackReader *reader, Cursor *cursor)
{
	uint64 value = 0;

	for (int shift = 0;; shift += 7)
	{
		uint8 byte;

		require(cursor->at < cursor->end && shift < 64, MALFORMED);
		byte = (uint8) *cursor->at++;
		value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
}

static inline int
take_size(const PackReader *reader, Cursor *cursor, int limit)
{
	uint64 size = take_varint(reader, cursor);

	require(size <= (uint64) limit, "It claims an impossible size.");
	return (int) size;
}

static inline Cursor
take_bytes(const PackReader *reader, Cursor *cursor, uint64 size)
{
	require(size <= (uint64) (cursor->end - cursor->at), MALFORMED);
	cursor->at += size;
	return (Cursor){cursor->at - size, cursor->at};
}

static uint32
take_checksum(const PackReader *reader, Cursor *cursor)
{
	const uint8 *bytes = (const uint8 *) take_bytes(reader, cursor, 4).at;

	return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32) bytes[3] << 24;
}

static void
read_header(PackReader *reader)
{
	int size = Min(reader->summary.size, PACK_MAX_HEADER_SIZE);
	const char *start = reader->fetch(reader->source, 0, size);
	Cursor cursor = {start, start + size};
	Cursor encoding;
	uint64 version;
	uint32 checksum;
	int entries;
	int offset;

	require(memcmp(take_bytes(reader, &cursor, strlen(PACK_MAGIC)).at, PACK_MAGIC,
				   strlen(PACK_MAGIC)) == 0,
			"It does not begin as a pack does.");
	version = take_varint(reader, &cursor);
	if (version != PACK_VERSION)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the pack that ends with entry " INT64_FORMAT
					   " has format version " UINT64_FORMAT ", which this rowlog cannot read",
					   pack_last_id(&reader->summary), version),
				errhint("Install the version of rowlog that wrote it."));
	entries = take_size(reader, &cursor, PACK_MAX_ENTRIES);
	encoding = take_bytes(reader, &cursor, take_size(reader, &cursor, NAMEDATALEN - 1));
	for (Section *section = reader->sections; section < reader->sections + NUM_SECTIONS; section++)
	{
		section->size = take_size(reader, &cursor, PACK_MAX_SECTION_SIZE);
		section->stored_size = take_size(reader, &cursor, section->size);
		section->checksum = take_checksum(reader, &cursor);
		require(section->size / MAX_COMPRESSION_RATIO < section->stored_size,
				"It claims an impossible size.");
	}
	checksum = pack_checksum(start, cursor.at - start);
	require(take_checksum(reader, &cursor) == checksum, "Its header's checksum is wrong.");

	offset = (int) (cursor.at - start);
	for (Section *section = reader->sections; section < reader->sections + NUM_SECTIONS; section++)
	{
		section->offset = offset;
		offset += section->stored_size;
	}
	require(offset == reader->summary.size && entries == reader->summary.entries && entries > 0,
			"Its size is not the one on record.");
	reader->encoding = pg_valid_server_encoding(pnstrdup(encoding.at, encoding.end - encoding.at));
	require(reader->encoding >= 0, "Its encoding is unknown.");
}

static const char *
decompress(const PackReader *reader, const Section *section, const char *stored)
{
	static ZSTD_DCtx *decompressor; /* costly to make, and of a fixed size */
	char *bytes;

	require(ZSTD_getFrameContentSize(stored, section->stored_size) == (uint64) section->size,
			"It claims an impossible size.");
	if (decompressor == NULL && (decompressor = ZSTD_createDCtx()) == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	bytes = palloc(section->size);
	require(ZSTD_decompressDCtx(decompressor, bytes, section->size, stored, section->stored_size) ==
				(size_t) section->size,
			"It does not decompress.");
	return bytes;
}

static void
read_section(PackReader *reader, Section *section)
{
	const char *bytes = reader->fetch(reader->source, section->offset, section->stored_size);
	int values_left = PACK_MAX_VALUES;
	Cursor cursor;
	Stream *streams;
	int *sizes;

	require(pack_checksum(bytes, section->stored_size) == section->checksum,
			"Its checksum is wrong.");
	if (section->stored_size < section->size)
		bytes = decompress(reader, section, bytes);
	cursor = (Cursor){bytes, bytes + section->size};

	section->stream_count = take_size(reader, &cursor, Min(PACK_MAX_STREAMS, section->size));
	streams = palloc(section->stream_count * sizeof(Stream));
	sizes = palloc(section->stream_count * 2 * sizeof(int));
	for (int i = 0; i < section->stream_count; i++)
	{
		streams[i].count = take_size(reader, &cursor, values_left);
		values_left -= streams[i].count;
		sizes[i] = take_size(reader, &cursor, section->size);
		sizes[section->stream_count + i] = take_size(reader, &cursor, section->size);
	}
	for (int i = 0; i < section->stream_count; i++)
		streams[i].codes = take_bytes(reader, &cursor, sizes[i]);
	for (int i = 0; i < section->stream_count; i++)
		streams[i].bytes = take_bytes(reader, &cursor, sizes[section->stream_count + i]);
	require(cursor.at == cursor.end, MALFORMED);
	section->streams = streams;
}

static Stream
stream_at(PackReader *reader, PackSection number, int position)
{
	Section *section = &reader->sections[number];

	if (section->streams == NULL)
		read_section(reader, section);
	require(position < section->stream_count, MALFORMED);
	return section->streams[position];
}

/* As a dump's text would be converted.  Two encodings may have only UTF-8 in common. */
static void
convert_text(int from, PackValue *value)
{
	int to = GetDatabaseEncoding();
	unsigned char *text = (unsigned char *) pnstrdup(value->text, value->len);

	if (from != PG_SQL_ASCII && to != PG_SQL_ASCII &&
		!OidIsValid(FindDefaultConversionProc(from, to)))
	{
		text = pg_do_encoding_conversion(text, (int) strlen((char *) text), from, PG_UTF8);
		from = PG_UTF8;
	}
	value->text = (char *) pg_do_encoding_conversion(text, (int) strlen((char *) text), from, to);
	value->len = (int) strlen(value->text);
}

/* Reads a run's code, and the number of values that the run has. */
static inline uint64
take_run(const PackReader *reader, Stream *stream, int left, int *length)
{
	uint64 code = take_varint(reader, &stream->codes);

	*length = code & 1 ? take_size(reader, &stream->codes, left - 1) + 1 : 1;
	return code >> 1;
}

static PackValues
decode_text(const PackReader *reader, Stream stream)
{
	bool foreign = reader->encoding != GetDatabaseEncoding();
	PackValue *values = NULL;

	for (int done = 0, length; done < stream.count; done += length)
	{
		uint64 code = take_run(reader, &stream, stream.count - done, &length);
		PackValue value = {.len = -1};

		if (code > 0)
		{
			value.text = take_bytes(reader, &stream.bytes, code - 1).at;
			value.len = (int) code - 1;
			if (unlikely(foreign))
				convert_text(reader->encoding, &value);
		}
		if (length == stream.count)
			return (PackValues){memcpy(palloc(sizeof(value)), &value, sizeof(value)), 0};
		if (done == 0)
			values = palloc(stream.count * sizeof(PackValue));
		for (int i = 0; i < length; i++)
			values[done + i] = value;
	}
	return (PackValues){values, ~0};
}

/* The first run of a constant is its difference from zero, and the second has none. */
static PackValues
decode_numbers(const PackReader *reader, Stream stream)
{
	PackValue *values = palloc(stream.count * sizeof(PackValue));
	uint64 number = 0;

	for (int done = 0, length; done < stream.count; done += length)
	{
		bool isnull = take_run(reader, &stream, stream.count - done, &length) == 0;
		uint64 zigzag = isnull ? 0 : take_varint(reader, &stream.bytes);
		uint64 delta = zigzag >> 1 ^ -(zigzag & 1);

		if (done + length == stream.count && delta == 0 &&
			(done == 0 || (done == 1 && (values[0].len < 0) == isnull)))
		{
			values[0] = (PackValue){.number = (int64) number, .len = -isnull};
			return (PackValues){values, 0};
		}
		for (int i = 0; i < length; i++)
			values[done + i] = (PackValue){.number = (int64) (number += delta), .len = -isnull};
	}
	return (PackValues){values, ~0};
}

/* Ordered scans rely on the ids, and searches on the summary. */
static void
check_ids(const PackReader *reader, PackValues ids)
{
	int last = reader->summary.entries - 1;

	for (int i = 0; i <= last; i++)
		require(pack_value_at(ids, i)->len == 0 &&
					(i == 0 || pack_value_at(ids, i)->number > pack_value_at(ids, i - 1)->number),
				"Its ids are out of order.");
	require(pack_value_at(ids, 0)->number == pack_first_id(&reader->summary) &&
				pack_value_at(ids, last)->number == pack_last_id(&reader->summary),
			"Its ids are not the ones on record.");
}

static void
resolve_tables(const PackReader *reader, PackValues tables)
{
	for (int i = 0; i < (tables.mask ? reader->summary.entries : 1); i++)
	{
		PackValue *value = unconstify(PackValue *, &tables.values[i]);

		require(value->len == 0 && value->number >= 0 &&
					value->number < reader->summary.table_count,
				"Its tables are not the ones on record.");
		value->number = reader->summary.rels[value->number];
	}
}

static pg_noinline void
decode_column(PackReader *reader, LogField field)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	const PackColumn *column = &pack_columns[field];
	Stream stream = stream_at(reader, column->section, column->stream);
	PackValues values;

	require(stream.count > 0 && stream.count == reader->summary.entries, MALFORMED);
	values =
		packed_as_number(column->as) ? decode_numbers(reader, stream) : decode_text(reader, stream);
	if (field == LOG_ID)
		check_ids(reader, values);
	else if (field == LOG_REL)
		resolve_tables(reader, values);
	reader->columns[field] = values;
	MemoryContextSwitchTo(caller);
}

/* Text is in the database's encoding, and rel is an OID. */
PackValues
pack_reader_values(PackReader *reader, LogField field)
{
	if (unlikely(reader->columns[field].values == NULL))
		decode_column(reader, field);
	return reader->columns[field];
}

/* The reader and its values live in the current memory context. */
PackReader *
pack_reader_open(const PackSummary *summary, PackFetch fetch, void *source)
{
	PackReader *reader = palloc0(sizeof(PackReader));

	reader->context = CurrentMemoryContext;
	reader->summary = *summary;
	reader->fetch = fetch;
	reader->source = source;
	require(summary->size > 0, "It claims an impossible size.");
	read_header(reader);
	return reader;
}

static const char *
fetch_from_memory(void *bytes, int offset, int size)
{
	return (const char *) bytes + offset;
}

PackReader *
pack_reader_open_bytes(const PackSummary *summary, const char *bytes)
{
	return pack_reader_open(summary, fetch_from_memory, unconstify(char *, bytes));
}

/* Each shape's keys end with a NULL.  Returns the number of shapes. */
static int
read_shapes(PackReader *reader)
{
	Stream stream = stream_at(reader, SECTION_VALUES, SHAPE_KEYS_STREAM);
	PackValues keys = decode_text(reader, stream);
	Pairs *pairs = palloc(stream.count * sizeof(Pairs));
	int limit = Min(stream.count, 2 * reader->summary.entries);
	Shape shape = {.first_stream = FIRST_VALUE_STREAM, .pairs = pairs};
	int count = 0;

	reader->shapes = palloc(limit * sizeof(Shape));
	for (int i = 0; i < stream.count; i++)
	{
		Span key = pack_value_span(pack_value_at(keys, i));

		if (key.data != NULL)
		{
			pair_set(&shape.pairs[shape.count++], key, NULL_SPAN);
			shape.keys_size += key.len;
			continue;
		}
		require(count < limit, MALFORMED);
		reader->shapes[count++] = shape;
		shape = (Shape){.first_stream = shape.first_stream + shape.count,
						.pairs = shape.pairs + shape.count};
	}
	return count;
}

static pg_noinline void
place_entries(PackReader *reader)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	int shape_count = read_shapes(reader);

	for (int side = 0; side < 2; side++)
	{
		PackValues shapes = pack_reader_values(reader, side ? LOG_DATA_NEW : LOG_DATA_OLD);
		uint16 *places = palloc(reader->summary.entries * sizeof(uint16));

		for (int i = 0; i < reader->summary.entries; i++)
		{
			const PackValue *shape = pack_value_at(shapes, i);

			if (shape->len < 0)
				continue;
			require(shape->number >= 0 && shape->number < shape_count, MALFORMED);
			places[i] = reader->shapes[shape->number].uses++;
		}
		reader->places[side] = places;
	}
	MemoryContextSwitchTo(caller);
}

static inline int
compare_keys(const Pairs *a, const Pairs *b)
{
	return span_compare((Span){a->key, (int) a->keylen}, (Span){b->key, (int) b->keylen});
}

static int
compare_key_positions(const void *a, const void *b, void *pairs)
{
	return compare_keys((Pairs *) pairs + *(const int *) a, (Pairs *) pairs + *(const int *) b);
}

/* Another encoding can give the keys another order. */
static pg_noinline void
decode_shape(PackReader *reader, Shape *shape)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	PackValues *values = palloc(shape->count * sizeof(PackValues));
	Pairs *sorted = palloc(shape->count * sizeof(Pairs));
	int *order = palloc(shape->count * sizeof(int));

	for (int i = 0; i < shape->count; i++)
		order[i] = i;
	qsort_arg(order, shape->count, sizeof(int), compare_key_positions, shape->pairs);
	for (int i = 0; i < shape->count; i++)
	{
		Stream stream = stream_at(reader, SECTION_VALUES, shape->first_stream + order[i]);

		sorted[i] = shape->pairs[order[i]];
		require(stream.count == shape->uses &&
					(i == 0 || compare_keys(&sorted[i - 1], &sorted[i]) < 0),
				MALFORMED);
		values[i] = decode_text(reader, stream);
	}
	shape->pairs = sorted;
	shape->values = values;
	MemoryContextSwitchTo(caller);
}

/* Room for a column's next datum, in place of its last. */
static inline void *
datum_room(const PackReader *reader, LastDatum *last, Size size)
{
	if (unlikely(size > last->room))
	{
		if (last->room > 0)
			pfree(DatumGetPointer(last->datum));
		last->datum = PointerGetDatum(MemoryContextAlloc(reader->context, size + size / 4));
		last->room = size + size / 4;
	}
	return DatumGetPointer(last->datum);
}

/* As hstorePairs() would build it, without a new allocation for each entry. */
static Datum
build_hstore(PackReader *reader, LogField field, int position, int64 shape_number)
{
	Shape *shape;
	int place;
	Size size;
	HStore *store;
	HEntry *entry;
	char *start;
	char *end;

	if (unlikely(reader->places[1] == NULL))
		place_entries(reader);
	shape = &reader->shapes[shape_number];
	if (unlikely(shape->values == NULL))
		decode_shape(reader, shape);
	place = reader->places[field == LOG_DATA_NEW][position];
	size = shape->keys_size;
	for (int i = 0; i < shape->count; i++)
	{
		const PackValue *value = pack_value_at(shape->values[i], place);

		shape->pairs[i].val = unconstify(char *, value->text);
		shape->pairs[i].vallen = Max(value->len, 0);
		shape->pairs[i].isnull = value->len < 0;
		size += shape->pairs[i].vallen;
	}

	store = datum_room(reader, &reader->last[field], CALCDATASIZE(shape->count, size));
	HS_SETCOUNT(store, shape->count);
	entry = ARRPTR(store);
	start = end = STRPTR(store);
	for (int i = 0; i < shape->count; i++)
		HS_ADDITEM(entry, start, end, shape->pairs[i]);
	if (shape->count > 0)
		ARRPTR(store)[0].entry |= HENTRY_ISFIRST;
	SET_VARSIZE(store, CALCDATASIZE(shape->count, size));
	return PointerGetDatum(store);
}

static pg_noinline void
parse_text(const PackReader *reader, LastDatum *last, PGFunction input, const PackValue *value)
{
	char *text = pnstrdup(value->text, value->len);
	Pointer parsed = DatumGetPointer(DirectFunctionCall1(input, CStringGetDatum(text)));

	memcpy(datum_room(reader, last, VARSIZE(parsed)), parsed, VARSIZE(parsed));
}

/* Whether all entries surely have the same value. */
bool
pack_reader_is_constant(PackReader *reader, LogField field)
{
	PackValues values = pack_reader_values(reader, field);

	if (values.mask != 0 || values.values->len < 0 || pack_columns[field].as != AS_SHAPE)
		return values.mask == 0;
	if (reader->places[1] == NULL)
		place_entries(reader);
	return reader->shapes[values.values->number].count == 0;
}

/*
 * The datum lasts until the next call for that column.  Parsing may leave garbage in the current
 * memory context.
 */
Datum
pack_reader_datum(PackReader *reader, LogField field, int position, bool *isnull)
{
	PackValues values = pack_reader_values(reader, field);
	const PackValue *value = pack_value_at(values, position);
	LastDatum *last = &reader->last[field];
	PackedAs as = pack_columns[field].as;

	Assert(position >= 0 && position < reader->summary.entries);
	if ((*isnull = value->len < 0))
		return (Datum) 0;
	switch (as)
	{
		case AS_INT64:
			return Int64GetDatum(value->number);
		case AS_INT32:
			return Int32GetDatum((int32) value->number);
		case AS_BOOL:
			return BoolGetDatum(value->number != 0);
		case AS_TABLE:
			return ObjectIdGetDatum((Oid) value->number);
		case AS_SHAPE:
			return build_hstore(reader, field, position, value->number);
		case AS_TEXT:
		case AS_INET:
		case AS_JSONB:
			break;
	}

	if (value->text == last->text && value->len == last->len)
		return last->datum;
	if (as == AS_TEXT)
	{
		text *flat = datum_room(reader, last, VARHDRSZ + (Size) value->len);

		SET_VARSIZE(flat, VARHDRSZ + value->len);
		memcpy(VARDATA(flat), value->text, value->len);
	}
	else
		parse_text(reader, last, as == AS_INET ? inet_in : jsonb_in, value);
	last->text = value->text;
	last->len = value->len;
	return last->datum;
}

/* Every column of an entry, until the next call. */
void
pack_reader_entry(PackReader *reader, int position, NewEntry *entry)
{
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		entry->values[field] = pack_reader_datum(reader, field, position, &entry->isnull[field]);
}
