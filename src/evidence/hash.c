/*
 * hash.c
 *		SHA-256 over values in a form that no setting, encoding or server version changes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "evidence/hash.h"
#include "format/log_columns.h"
#include "format/pairs.h"

/* Each call of the library has a cost, so small pieces are gathered first. */
#define BUFFER_SIZE 4096

struct Hasher
{
	pg_cryptohash_ctx *context;
	bool converts; /* the database's text is not UTF-8 already */
	Size used;
	uint8 buffer[BUFFER_SIZE];
};

/* A key of an hstore or a JSON object, in UTF-8, and where its value is. */
typedef struct Member
{
	Span key;
	int index;
} Member;

/* After an error the server frees it. */
Hasher *
hasher_new(void)
{
	Hasher *hasher = palloc(sizeof(Hasher));

	hasher->context = pg_cryptohash_create(PG_SHA256);
	hasher->converts = GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
	return hasher;
}

void
hasher_free(Hasher *hasher)
{
	pg_cryptohash_free(hasher->context);
	pfree(hasher);
}

static void
check_result(Hasher *hasher, int result)
{
	if (unlikely(result < 0))
		elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(hasher->context));
}

void
hash_begin(Hasher *hasher, HashKind kind)
{
	check_result(hasher, pg_cryptohash_init(hasher->context));
	hasher->buffer[0] = (uint8) kind;
	hasher->used = 1;
}

static void
flush(Hasher *hasher)
{
	check_result(hasher, pg_cryptohash_update(hasher->context, hasher->buffer, hasher->used));
	hasher->used = 0;
}

static inline void
add_bytes(Hasher *hasher, const void *bytes, Size size)
{
	if (unlikely(hasher->used + size > BUFFER_SIZE))
	{
		flush(hasher);
		check_result(hasher, pg_cryptohash_update(hasher->context, bytes, size));
		return;
	}
	memcpy(hasher->buffer + hasher->used, bytes, size);
	hasher->used += size;
}

/* Adds them as they are, with no length. */
void
hash_add_bytes(Hasher *hasher, const void *bytes, Size size)
{
	add_bytes(hasher, bytes, size);
}

Sha256
hash_end(Hasher *hasher)
{
	Sha256 hash;

	flush(hasher);
	check_result(hasher, pg_cryptohash_final(hasher->context, hash.bytes, sizeof(hash.bytes)));
	return hash;
}

/* Every value starts with this: its length or its number of items, or -1 for NULL. */
static inline void
add_count(Hasher *hasher, int32 count)
{
	uint32 big_endian = pg_hton32((uint32) count);

	add_bytes(hasher, &big_endian, sizeof(big_endian));
}

static inline void
add_integer(Hasher *hasher, int64 value)
{
	uint64 big_endian = pg_hton64((uint64) value);

	add_count(hasher, sizeof(big_endian));
	add_bytes(hasher, &big_endian, sizeof(big_endian));
}

static inline void
add_span(Hasher *hasher, Span span)
{
	add_count(hasher, span.data ? span.len : -1);
	if (span.data != NULL)
		add_bytes(hasher, span.data, span.len);
}

static inline Span
in_utf8(const Hasher *hasher, Span text)
{
	const char *converted;

	if (likely(!hasher->converts) || text.data == NULL)
		return text;
	converted = pg_server_to_any(text.data, text.len, PG_UTF8);
	return converted == text.data ? text : span_of(converted);
}

static int
compare_members(const void *a, const void *b)
{
	return span_compare(((const Member *) a)->key, ((const Member *) b)->key);
}

static void
add_pairs(Hasher *hasher, HStore *store)
{
	int count = (int) HS_COUNT(store);
	Member *members = NULL;

	/* hstore orders its keys by their bytes, so another encoding has another order. */
	if (unlikely(hasher->converts))
	{
		members = palloc(count * sizeof(Member));
		for (int i = 0; i < count; i++)
			members[i] = (Member){in_utf8(hasher, pairs_key(store, i)), i};
		qsort(members, count, sizeof(Member), compare_members);
	}
	add_count(hasher, count);
	for (int i = 0; i < count; i++)
	{
		add_span(hasher, members ? members[i].key : pairs_key(store, i));
		add_span(hasher, in_utf8(hasher, pairs_value(store, members ? members[i].index : i)));
	}
}

/* Prints JSON as a UTF-8 database would order it, but in this database's encoding. */
static void
print_reordered(const Hasher *hasher, StringInfo out, JsonbValue *json)
{
	JsonbContainer *container = json->type == jbvBinary ? json->val.binary.data : NULL;
	bool is_object = container != NULL && JsonContainerIsObject(container);
	JsonbIterator *iterator;
	JsonbValue *keys;
	JsonbValue *items;
	Member *members;
	int count;

	check_stack_depth();
	if (container == NULL || JsonContainerIsScalar(container))
	{
		JsonbToCString(out, &JsonbValueToJsonb(json)->root, 0);
		return;
	}
	count = (int) JsonContainerSize(container);
	keys = palloc((count + 1) * sizeof(JsonbValue));
	items = palloc(count * sizeof(JsonbValue));
	members = palloc0(count * sizeof(Member));
	iterator = JsonbIteratorInit(container);
	JsonbIteratorNext(&iterator, &keys[count], true); /* the opening bracket */
	for (int i = 0; i < count; i++)
	{
		members[i].index = i;
		if (is_object)
		{
			JsonbIteratorNext(&iterator, &keys[i], true);
			members[i].key =
				in_utf8(hasher, (Span){keys[i].val.string.val, keys[i].val.string.len});
		}
		JsonbIteratorNext(&iterator, &items[i], true);
	}
	if (is_object)
		qsort(members, count, sizeof(Member), compare_members);

	appendStringInfoChar(out, is_object ? '{' : '[');
	for (int i = 0; i < count; i++)
	{
		appendStringInfoString(out, i > 0 ? ", " : "");
		if (is_object)
		{
			print_reordered(hasher, out, &keys[members[i].index]);
			appendStringInfoString(out, ": ");
		}
		print_reordered(hasher, out, &items[members[i].index]);
	}
	appendStringInfoChar(out, is_object ? '}' : ']');
}

static void
add_json(Hasher *hasher, Jsonb *json)
{
	JsonbValue whole;
	StringInfoData text;

	initStringInfo(&text);
	JsonbToJsonbValue(json, &whole);
	if (hasher->converts)
		print_reordered(hasher, &text, &whole);
	else
		JsonbToCString(&text, &json->root, (int) VARSIZE(json));
	add_span(hasher, in_utf8(hasher, (Span){text.data, text.len}));
}

static void
add_array(Hasher *hasher, ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum item;
	bool isnull;

	add_count(hasher, ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)));
	while (array_iterate(iterator, &item, &isnull))
		hash_add_value(hasher, ARR_ELEMTYPE(array), item, isnull);
}

/* The type is that of a column of the log or of its side tables, or HSTORE_TYPE. */
void
hash_add_value(Hasher *hasher, Oid type, Datum value, bool isnull)
{
	switch (isnull ? InvalidOid : type)
	{
		case InvalidOid:
			add_count(hasher, -1);
			break;
		case BOOLOID:
			add_integer(hasher, DatumGetBool(value));
			break;
		case INT4OID:
			add_integer(hasher, DatumGetInt32(value));
			break;
		case INT8OID:
		case TIMESTAMPTZOID:
			add_integer(hasher, DatumGetInt64(value));
			break;
		case TEXTOID:
			add_span(hasher, in_utf8(hasher, span_of_text(value)));
			break;
		case BYTEAOID:
			add_span(hasher, span_of_text(value));
			break;
		case INETOID:
			add_span(hasher, span_of(DatumGetCString(DirectFunctionCall1(inet_out, value))));
			break;
		case JSONBOID:
			add_json(hasher, DatumGetJsonbP(value));
			break;
		case HSTORE_TYPE:
			add_pairs(hasher, pairs_from_datum(value));
			break;
		case INT8ARRAYOID:
		case TEXTARRAYOID:
			add_array(hasher, DatumGetArrayTypeP(value));
			break;
		default:
			elog(ERROR, "cannot hash a value of type %u", type);
	}
}

void
random_bytes(void *bytes, Size size)
{
	if (!pg_strong_random(bytes, size))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values"));
}

char *
bytes_to_hex(const void *bytes, Size size)
{
	char *hex = palloc0(2 * size + 1);

	hex_encode(bytes, size, hex);
	return hex;
}
