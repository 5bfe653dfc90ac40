/*
 * builder.c
 *		Turn entries into the bytes of a pack.
 *
 * Each column of the log, and each key of the hstores, has a stream of its own.  Like values
 * then lie together, where they collapse into runs or compress well.
 */
#include "postgres.h"

#include <zstd.h>

#include "mb/pg_wchar.h"
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"

#include "journal/removed_revisions.h"
#include "pack/builder.h"
#include "pack/terms.h"
#include "util/span_map.h"

/* A look-up decompresses a whole pack, and a write pays a fixed cost for each. */
#define TARGET_SIZE (64 * 1024)

/* What keeps an entry within the limits of the format. */
#define MAX_ENTRY_SIZE (256 * 1024 * 1024)
#define MAX_ENTRY_PAIRS 16384

/* What keeps the rows that describe a pack within a page, since they are never toasted. */
#define MAX_TABLES 256
#define MAX_KEYS 1800
#define MAX_TABLE_NAME_SIZE 512

#define COMPRESSION_LEVEL 1
#define MIN_COMPRESSED_SIZE 192
#define MIN_BLOCK_SIZE 2048

/* The columns in which the entries of one statement and trigger can differ. */
static const LogField own_fields[] = {LOG_CHANGED_AT, LOG_COMMAND_ID, LOG_PRIOR_COMMAND_ID,
									  LOG_OPERATION,  LOG_PK,		  LOG_OLD_PK,
									  LOG_LAYOUT,	  LOG_AUTHOR};

/* A StringInfo that starts empty, and whose appends are inlined. */
typedef struct Bytes
{
	char *data;
	int len;
	int room;
} Bytes;

typedef struct Stream
{
	Bytes codes;
	Bytes bytes;
	int count;
	int repeats;   /* of the last code, not yet written */
	int last_code; /* its offset */
	bool last_null;
	int last_len;	   /* of text, which ends "bytes" */
	uint64 last_value; /* of numbers */
	uint64 last_delta;
} Stream;

/* A list of keys that an hstore has, with a stream of values for each. */
typedef struct Shape
{
	int number;
	int count;
	Span *keys;
	const char **origins; /* where the last entry with the shape had its keys */
	Stream *streams;
} Shape;

/* The last value of a column that is stored as its text. */
typedef struct Printed
{
	Span binary;
	Span text;
} Printed;

typedef struct TableKeys
{
	Oid rel;
	Span name;
	Bytes terms; /* of KeyTerms */
} TableKeys;

struct PackBuilder
{
	MemoryContext context;
	int count;
	Size size;
	int64 ids[PACK_MAX_ENTRIES];
	uint64 context_id; /* of the last entry */
	Stream columns[NUM_LOG_FIELDS];
	Printed address;
	Printed meta;
	Bounds bounds[NUM_LOG_FIELDS];

	Stream shape_keys;
	List *shapes;
	SpanMap *shapes_by_keys;
	Shape *last_shape[2];

	TableKeys tables[MAX_TABLES];
	int table_count;
	int last_table;
	int key_count;
	bool has_named_revisions;
};

static pg_noinline void
grow(Bytes *bytes, int more)
{
	bytes->room = Max(bytes->len + more, Max(bytes->room * 2, 128));
	bytes->data = bytes->data ? repalloc(bytes->data, bytes->room) : palloc(bytes->room);
}

static inline void
put_bytes(Bytes *bytes, const void *data, int len)
{
	if (len == 0)
		return;
	if (unlikely(bytes->room - bytes->len < len))
		grow(bytes, len);
	memcpy(bytes->data + bytes->len, data, len);
	bytes->len += len;
}

static inline void
put_varint(Bytes *bytes, uint64 value)
{
	char *out;

	if (unlikely(bytes->room - bytes->len < VARINT_MAX_SIZE))
		grow(bytes, VARINT_MAX_SIZE);
	out = bytes->data + bytes->len;
	for (; value >= 0x80; value >>= 7)
		*out++ = (char) (value | 0x80);
	*out++ = (char) value;
	bytes->len = (int) (out - bytes->data);
}

static void
put_checksum(Bytes *bytes, uint32 checksum)
{
	uint8 little_endian[] = {checksum, checksum >> 8, checksum >> 16, checksum >> 24};

	put_bytes(bytes, little_endian, sizeof(little_endian));
}

/* A code's lowest bit says that the number of its repeats follows. */
static inline void
end_run(Stream *stream)
{
	if (stream->repeats == 0)
		return;
	stream->codes.data[stream->last_code] |= 1;
	put_varint(&stream->codes, stream->repeats);
	stream->repeats = 0;
}

static inline void
begin_run(Stream *stream, uint64 code)
{
	end_run(stream);
	stream->last_code = stream->codes.len;
	stream->last_null = code == 0;
	put_varint(&stream->codes, code << 1);
}

/* Neighbours mostly differ at the end, which spares the call. */
static inline bool
repeats_last_text(const Stream *stream, const char *data, int len)
{
	if (data == NULL || stream->last_null)
		return data == NULL && stream->last_null;
	return len == stream->last_len &&
		   (len == 0 || (data[len - 1] == stream->bytes.data[stream->bytes.len - 1] &&
						 memcmp(data, stream->bytes.data + stream->bytes.len - len, len) == 0));
}

/* Returns the number of bytes that it adds. */
static inline int
add_text(Stream *stream, const char *data, int len)
{
	if (stream->count++ > 0 && repeats_last_text(stream, data, len))
	{
		stream->repeats++;
		return 0;
	}
	begin_run(stream, data ? (uint64) len + 1 : 0);
	if (data == NULL)
		return 0;
	put_bytes(&stream->bytes, data, len);
	stream->last_len = len;
	return len;
}

/* A run of numbers has one difference, so that a series is as cheap as a constant. */
static inline void
add_number(Stream *stream, int64 value, bool isnull)
{
	uint64 delta = isnull ? 0 : (uint64) value - stream->last_value;

	if (stream->count++ > 0 && isnull == stream->last_null && delta == stream->last_delta)
		stream->repeats++;
	else
	{
		begin_run(stream, !isnull);
		if (!isnull)
			put_varint(&stream->bytes, delta << 1 ^ -(delta >> 63));
		stream->last_delta = delta;
	}
	stream->last_value += delta;
}

/* A column that was passed over while the context stayed the same has its last value again. */
static inline void
catch_up(Stream *stream, PackedAs as, int count)
{
	if (stream->count < count && packed_as_number(as))
		add_number(stream, (int64) stream->last_value, stream->last_null);
	stream->repeats += count - stream->count;
	stream->count = count;
}

static inline Span
flat_span(Datum value)
{
	return (Span){VARDATA_ANY(DatumGetPointer(value)), VARSIZE_ANY_EXHDR(DatumGetPointer(value))};
}

static inline Span
text_of(const NewEntry *columns, LogField field)
{
	return columns->isnull[field] ? NULL_SPAN : flat_span(columns->values[field]);
}

static PairList
pairs_of(const NewEntry *columns, LogField field)
{
	HStore *store;
	Pairs *pairs;

	if (columns->isnull[field])
		return (PairList){NULL, -1};
	store = pairs_from_datum(columns->values[field]);
	pairs = palloc_extended(HS_COUNT(store) * sizeof(Pairs), MCXT_ALLOC_HUGE);
	for (int i = 0; i < HS_COUNT(store); i++)
		pair_set(&pairs[i], pairs_key(store, i), pairs_value(store, i));
	return (PairList){pairs, HS_COUNT(store)};
}

/* For an entry as the log has it.  Detoasts its columns in place. */
PackEntry
pack_entry_of(NewEntry *columns)
{
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (!packed_as_number(pack_columns[field].as) && !columns->isnull[field])
			columns->values[field] =
				PointerGetDatum(PG_DETOAST_DATUM_PACKED(columns->values[field]));
	return (PackEntry){columns, {pairs_of(columns, LOG_DATA_OLD), pairs_of(columns, LOG_DATA_NEW)}};
}

static inline bool
shares_context(const PackBuilder *builder, const PackEntry *entry)
{
	return builder != NULL && entry->context_id != 0 && entry->context_id == builder->context_id;
}

/* About what it would add to a builder, which may be NULL, before compression. */
Size
pack_entry_size(const PackEntry *entry, const PackBuilder *builder)
{
	bool shares = shares_context(builder, entry);
	Size size = 0;

	for (int i = 0; i < (shares ? lengthof(own_fields) : NUM_LOG_FIELDS); i++)
	{
		LogField field = shares ? own_fields[i] : i;

		if (!entry->columns->isnull[field] && !packed_as_number(pack_columns[field].as))
			size += VARSIZE_ANY(DatumGetPointer(entry->columns->values[field]));
	}
	for (int side = 0; side < 2; side++)
		for (int i = 0; i < entry->sides[side].count; i++)
			size += entry->sides[side].pairs[i].keylen + entry->sides[side].pairs[i].vallen;
	return size;
}

/* An entry that no pack can hold stays a row of the log. */
bool
pack_can_hold(const PackEntry *entry, Size size)
{
	return size <= MAX_ENTRY_SIZE && !entry->columns->isnull[LOG_REL] &&
		   text_of(entry->columns, LOG_TABLE_NAME).len <= MAX_TABLE_NAME_SIZE &&
		   entry->sides[0].count + entry->sides[1].count <= MAX_ENTRY_PAIRS;
}

/* It lives in that memory context, as does the pack that it makes. */
PackBuilder *
pack_builder_create(MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	PackBuilder *builder = palloc0(sizeof(PackBuilder));

	builder->context = context;
	builder->shapes_by_keys = spanmap_new(0);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		builder->bounds[field] = EMPTY_BOUNDS;
	MemoryContextSwitchTo(caller);
	return builder;
}

Size
pack_builder_size(const PackBuilder *builder)
{
	return builder->size;
}

/* A large entry starts a pack of its own, so that its neighbours stay cheap to read. */
bool
pack_builder_has_room(const PackBuilder *builder, const PackEntry *entry, Size size)
{
	int64 id = DatumGetInt64(entry->columns->values[LOG_ID]);

	if (builder->count == 0)
		return true;
	if (!entry->columns->isnull[LOG_ID] && (id <= builder->ids[builder->count - 1] ||
											(uint64) id - (uint64) builder->ids[0] >= PACK_ID_SPAN))
		return false;
	return builder->count < PACK_MAX_ENTRIES && builder->size < TARGET_SIZE &&
		   size < 4 * TARGET_SIZE && builder->table_count < MAX_TABLES &&
		   builder->key_count + 2 <= MAX_KEYS;
}

static inline bool
has_shape(PairList side, Shape *shape, bool same_context)
{
	if (shape == NULL || shape->count != side.count)
		return false;
	for (int i = 0; i < side.count; i++)
	{
		if (same_context && side.pairs[i].key == shape->origins[i])
			continue;
		if (!span_equal((Span){side.pairs[i].key, (int) side.pairs[i].keylen}, shape->keys[i]))
			return false;
		shape->origins[i] = side.pairs[i].key;
	}
	return true;
}

/* The two sides share no shape: a column's old values resemble each other more than its new. */
static Shape *
find_shape(PackBuilder *builder, PairList side, int side_number)
{
	Bytes keys = {0};
	void **known;
	Shape *shape;
	const char *key;

	put_varint(&keys, side_number);
	for (int i = 0; i < side.count; i++)
	{
		put_bytes(&keys, side.pairs[i].key, (int) side.pairs[i].keylen);
		put_varint(&keys, 0);
	}
	known = spanmap_slot(builder->shapes_by_keys, (Span){keys.data, keys.len});
	if (*known != NULL)
	{
		pfree(keys.data);
		return *known;
	}

	*known = shape = palloc(sizeof(Shape));
	*shape = (Shape){list_length(builder->shapes), side.count, palloc(side.count * sizeof(Span)),
					 palloc0(side.count * sizeof(char *)), palloc0(side.count * sizeof(Stream))};
	builder->shapes = lappend(builder->shapes, shape);
	key = keys.data + 1;
	for (int i = 0; i < side.count; i++)
	{
		shape->keys[i] = (Span){key, (int) side.pairs[i].keylen};
		add_text(&builder->shape_keys, key, shape->keys[i].len);
		key += shape->keys[i].len + 1;
	}
	add_text(&builder->shape_keys, NULL, 0);
	builder->size += keys.len;
	return shape;
}

static void
add_pairs(PackBuilder *builder, LogField field, PairList side, int side_number, bool same_context)
{
	Shape *shape = builder->last_shape[side_number];
	Size size = side.count; /* so that repeats count too, for PACK_MAX_VALUES */

	if (side.count < 0)
	{
		add_number(&builder->columns[field], 0, true);
		builder->last_shape[side_number] = NULL;
		return;
	}
	if (!has_shape(side, shape, same_context))
	{
		builder->last_shape[side_number] = shape = find_shape(builder, side, side_number);
		has_shape(side, shape, false); /* notes the origins */
	}
	add_number(&builder->columns[field], shape->number, false);
	for (int i = 0; i < side.count; i++)
		size += add_text(&shape->streams[i], side.pairs[i].isnull ? NULL : side.pairs[i].val,
						 (int) side.pairs[i].vallen);
	builder->size += size;
}

static int
find_table(PackBuilder *builder, const NewEntry *columns)
{
	Oid rel = DatumGetObjectId(columns->values[LOG_REL]);
	Span name = text_of(columns, LOG_TABLE_NAME);
	int found = builder->last_table;

	for (int tried = 0; tried < builder->table_count; tried++)
	{
		if (builder->tables[found].rel == rel && span_equal(builder->tables[found].name, name))
			return found;
		found = found + 1 == builder->table_count ? 0 : found + 1;
	}
	builder->tables[builder->table_count] = (TableKeys){rel, span_copy(name)};
	return builder->table_count++;
}

static inline void
add_key(PackBuilder *builder, Span key, bool is_old)
{
	KeyTerms terms;
	bool is_ascii;

	if (key.data == NULL)
		return;
	key_terms(key, is_old, &terms, &is_ascii);
	put_bytes(&builder->tables[builder->last_table].terms, &terms, sizeof(terms));
	builder->key_count++;
}

/* The binary forms of inet and jsonb depend on the machine; their text does not. */
static Span
print(Printed *last, PGFunction output, Datum value)
{
	if (!span_equal(flat_span(value), last->binary))
	{
		if (last->binary.data != NULL)
		{
			pfree(unconstify(char *, last->binary.data));
			pfree(unconstify(char *, last->text.data));
		}
		last->binary = span_copy(flat_span(value));
		last->text = span_of(DatumGetCString(DirectFunctionCall1(output, value)));
	}
	return last->text;
}

static inline void
add_column(PackBuilder *builder, LogField field, Datum value, bool isnull)
{
	Stream *stream = &builder->columns[field];
	Span text = NULL_SPAN;

	switch (pack_columns[field].as)
	{
		case AS_INT64:
			if (field == LOG_ID)
				return;
			add_number(stream, isnull ? 0 : DatumGetInt64(value), isnull);
			if (!isnull)
			{
				builder->bounds[field].low = Min(builder->bounds[field].low, DatumGetInt64(value));
				builder->bounds[field].high =
					Max(builder->bounds[field].high, DatumGetInt64(value));
			}
			return;
		case AS_INT32:
			add_number(stream, DatumGetInt32(value), isnull);
			return;
		case AS_BOOL:
			add_number(stream, DatumGetBool(value), isnull);
			return;
		case AS_TABLE:
			add_number(stream, builder->last_table, false);
			return;
		case AS_SHAPE:
			return;
		case AS_TEXT:
			text = isnull ? text : flat_span(value);
			break;
		case AS_INET:
			text = isnull ? text : print(&builder->address, inet_out, value);
			break;
		case AS_JSONB:
			text = isnull ? text : print(&builder->meta, jsonb_out, value);
			break;
	}
	builder->size += add_text(stream, text.data, text.len);
}

static void
catch_up_columns(PackBuilder *builder)
{
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (field != LOG_ID)
			catch_up(&builder->columns[field], pack_columns[field].as, builder->count);
}

static void
add_all_columns(PackBuilder *builder, const NewEntry *columns)
{
	catch_up_columns(builder);
	builder->last_table = find_table(builder, columns);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		add_column(builder, field, columns->values[field], columns->isnull[field]);
	if (builder->columns[LOG_REVISION_ID].repeats == 0 && !builder->has_named_revisions)
		builder->has_named_revisions =
			*removed_revision_list(text_of(columns, LOG_REVISION_ID)) != '\0';
}

/* Ask pack_builder_has_room() first.  Entries without ids need pack_builder_number() later. */
void
pack_builder_add(PackBuilder *builder, const PackEntry *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context);
	const NewEntry *columns = entry->columns;
	bool same_context = shares_context(builder, entry);

	Assert(builder->count < PACK_MAX_ENTRIES && builder->table_count < MAX_TABLES);
	builder->ids[builder->count] =
		columns->isnull[LOG_ID] ? 0 : DatumGetInt64(columns->values[LOG_ID]);
	builder->context_id = entry->context_id;
	if (!same_context)
		add_all_columns(builder, columns);
	for (int i = 0; same_context && i < lengthof(own_fields); i++)
		add_column(builder, own_fields[i], columns->values[own_fields[i]],
				   columns->isnull[own_fields[i]]);
	add_pairs(builder, LOG_DATA_OLD, entry->sides[0], 0, same_context);
	add_pairs(builder, LOG_DATA_NEW, entry->sides[1], 1, same_context);
	add_key(builder, text_of(columns, LOG_PK), false);
	add_key(builder, text_of(columns, LOG_OLD_PK), true);
	builder->count++;
	MemoryContextSwitchTo(caller);
}

void
pack_builder_number(PackBuilder *builder, int64 first_id)
{
	for (int i = 0; i < builder->count; i++)
		builder->ids[i] = first_id + i;
}

static List *
streams_of(PackBuilder *builder, PackSection section)
{
	List *streams = NIL;
	ListCell *cell;

	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (pack_columns[field].section == section)
			streams = lappend(streams, NULL);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (pack_columns[field].section == section)
			lfirst(list_nth_cell(streams, pack_columns[field].stream)) = &builder->columns[field];
	if (section != SECTION_VALUES)
		return streams;

	streams = lappend(streams, &builder->shape_keys);
	foreach(cell, builder->shapes)
		for (int i = 0; i < ((Shape *) lfirst(cell))->count; i++)
			streams = lappend(streams, &((Shape *) lfirst(cell))->streams[i]);
	return streams;
}

static Bytes
join_streams(List *streams)
{
	Bytes section = {0};
	Size size = 0;
	ListCell *cell;

	put_varint(&section, list_length(streams));
	foreach(cell, streams)
	{
		Stream *stream = lfirst(cell);

		end_run(stream);
		put_varint(&section, stream->count);
		put_varint(&section, stream->codes.len);
		put_varint(&section, stream->bytes.len);
		size += stream->codes.len + stream->bytes.len;
	}
	if (section.len + size > PACK_MAX_SECTION_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("an entry is too large for a pack"));
	grow(&section, (int) size);
	foreach(cell, streams)
		put_bytes(&section, ((Stream *) lfirst(cell))->codes.data,
				  ((Stream *) lfirst(cell))->codes.len);
	foreach(cell, streams)
		put_bytes(&section, ((Stream *) lfirst(cell))->bytes.data,
				  ((Stream *) lfirst(cell))->bytes.len);
	return section;
}

/* Compresses the input up to "end", and ends zstd's block there. */
static void
compress_up_to(ZSTD_CCtx *compressor, ZSTD_outBuffer *output, ZSTD_inBuffer *input, int end,
			   ZSTD_EndDirective directive)
{
	size_t left;

	input->size = end;
	left = ZSTD_compressStream2(compressor, output, input, directive);
	if (left != 0)
		elog(ERROR, "could not compress a pack: %s",
			 ZSTD_isError(left) ? ZSTD_getErrorName(left) : "no room");
}

/*
 * A long stream gets a block of its own, and with it a Huffman code for its own kind of text.
 * Returns the section itself unless that gains something, which is how a reader can tell.
 */
static Bytes
compress(Bytes section, List *streams)
{
	static ZSTD_CCtx *compressor; /* costly to make, and of a bounded size at this level */
	ZSTD_inBuffer input = {section.data};
	ZSTD_outBuffer output;
	int start = section.len;
	ListCell *cell;

	if (section.len < MIN_COMPRESSED_SIZE)
		return section;
	if (compressor == NULL && (compressor = ZSTD_createCCtx()) == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	ZSTD_CCtx_reset(compressor, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setPledgedSrcSize(compressor, section.len);
	output = (ZSTD_outBuffer){.size = ZSTD_compressBound(section.len) + section.len / 64};
	output.dst = palloc(output.size);

	foreach(cell, streams)
		start -= ((Stream *) lfirst(cell))->bytes.len;
	foreach(cell, streams)
	{
		if (start < section.len && start - input.pos >= MIN_BLOCK_SIZE)
			compress_up_to(compressor, &output, &input, start, ZSTD_e_flush);
		start += ((Stream *) lfirst(cell))->bytes.len;
	}
	compress_up_to(compressor, &output, &input, section.len, ZSTD_e_end);
	pfree(output.pos < section.len ? section.data : output.dst);
	return output.pos < section.len ? (Bytes){output.dst, (int) output.pos} : section;
}

static Bytes
encode(PackBuilder *builder)
{
	const char *encoding = GetDatabaseEncodingName();
	Bytes stored[NUM_SECTIONS];
	Bytes pack = {0};
	int size = 0;

	put_bytes(&pack, PACK_MAGIC, strlen(PACK_MAGIC));
	put_varint(&pack, PACK_VERSION);
	put_varint(&pack, builder->count);
	put_varint(&pack, strlen(encoding));
	put_bytes(&pack, encoding, (int) strlen(encoding));
	for (PackSection section = 0; section < NUM_SECTIONS; section++)
	{
		List *streams = streams_of(builder, section);
		Bytes joined = join_streams(streams);

		put_varint(&pack, joined.len);
		stored[section] = compress(joined, streams);
		put_varint(&pack, stored[section].len);
		put_checksum(&pack, pack_checksum(stored[section].data, stored[section].len));
		size += stored[section].len;
	}
	put_checksum(&pack, pack_checksum(pack.data, pack.len));
	Assert(pack.len <= PACK_MAX_HEADER_SIZE);
	grow(&pack, size);
	for (PackSection section = 0; section < NUM_SECTIONS; section++)
		put_bytes(&pack, stored[section].data, stored[section].len);
	return pack;
}

static PackTable
describe_table(const TableKeys *keys)
{
	int count = keys->terms.len / (int) sizeof(KeyTerms);
	PackTable table = {keys->rel, keys->name, .terms = palloc(count * sizeof(uint32))};

	table.term_count = choose_terms((const KeyTerms *) keys->terms.data, count, table.terms);
	return table;
}

/* The builder must have an entry, and takes no more.  After an error this can be called again. */
BuiltPack *
pack_builder_finish(PackBuilder *builder)
{
	MemoryContext caller = MemoryContextSwitchTo(builder->context);
	BuiltPack *pack = palloc(sizeof(BuiltPack));
	PackSummary *summary = &pack->summary;
	Bytes bytes;

	Assert(builder->count > 0);
	catch_up_columns(builder);
	builder->columns[LOG_ID] = (Stream){0};
	for (int i = 0; i < builder->count; i++)
		add_number(&builder->columns[LOG_ID], builder->ids[i], false);
	builder->bounds[LOG_ID] = (Bounds){builder->ids[0], builder->ids[builder->count - 1]};
	Assert(builder->bounds[LOG_ID].high - builder->bounds[LOG_ID].low < PACK_ID_SPAN);

	bytes = encode(builder);
	pack->bytes = bytes.data;
	summary->size = bytes.len;
	summary->has_named_revisions = builder->has_named_revisions;
	summary->entries = builder->count;
	for (int i = 0; i < NUM_BOUNDED_FIELDS; i++)
		summary->bounds[i] = builder->bounds[pack_bounded_fields[i]];
	summary->table_count = builder->table_count;
	summary->rels = palloc(builder->table_count * sizeof(Oid));
	pack->tables = palloc(builder->table_count * sizeof(PackTable));
	for (int i = 0; i < builder->table_count; i++)
	{
		summary->rels[i] = builder->tables[i].rel;
		pack->tables[i] = describe_table(&builder->tables[i]);
	}
	MemoryContextSwitchTo(caller);
	return pack;
}
