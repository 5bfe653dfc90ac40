/*
 * json.c
 *		What the server's jsonb routines lack: compact text, an equality that tells
 *		1.0 from 1.00, and a cheap way to build.  Nothing here recurses.
 */
#include "postgres.h"

#include "utils/json.h"
#include "utils/numeric.h"

#include "json/json.h"

JsonbValue *
json_of(Jsonb *jsonb)
{
	JsonbValue *value = palloc(sizeof(JsonbValue));

	if (!JsonbExtractScalar(&jsonb->root, value))
		JsonbToJsonbValue(jsonb, value);
	return value;
}

JsonbValue *
json_string(Span text)
{
	JsonbValue *value = palloc(sizeof(JsonbValue));

	value->type = text.data ? jbvString : jbvNull;
	value->val.string.val = unconstify(char *, text.data);
	value->val.string.len = text.len;
	return value;
}

/* An absent array has no items. */
int
json_length(const JsonbValue *array)
{
	return array ? (int) JsonContainerSize(array->val.binary.data) : 0;
}

/* Fills in json_length() items. */
void
json_items(const JsonbValue *array, JsonbValue *items)
{
	int count = json_length(array);
	JsonbIterator *iterator;
	JsonbValue start;

	if (count == 0)
		return;
	iterator = JsonbIteratorInit(array->val.binary.data);
	JsonbIteratorNext(&iterator, &start, true);
	for (int i = 0; i < count; i++)
		JsonbIteratorNext(&iterator, &items[i], true);
	pfree(iterator);
}

/* Most strings need no escape, and so no terminated copy for escape_json(). */
static bool
print_plain_string(StringInfo out, const char *text, int length)
{
	char *end;

	enlargeStringInfo(out, length + 2);
	end = out->data + out->len;
	*end++ = '"';
	for (int i = 0; i < length; i++)
	{
		if ((unsigned char) text[i] < ' ' || text[i] == '"' || text[i] == '\\')
			return false;
		*end++ = text[i];
	}
	*end++ = '"';
	*end = '\0';
	out->len += length + 2;
	return true;
}

static void
print_scalar(StringInfo out, const JsonbValue *value)
{
	char *text = NULL;

	if (value->type == jbvString)
	{
		if (print_plain_string(out, value->val.string.val, value->val.string.len))
			return;
		text = pnstrdup(value->val.string.val, value->val.string.len);
		escape_json(out, text);
	}
	else if (value->type == jbvNumeric)
	{
		text =
			DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
		appendStringInfoString(out, text);
	}
	else if (value->type == jbvBool)
		appendStringInfoString(out, value->val.boolean ? "true" : "false");
	else
		appendStringInfoString(out, "null");
	if (text != NULL)
		pfree(text);
}

void
json_print(StringInfo out, const JsonbValue *value)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue part;
	bool needs_comma = false;

	if (value->type != jbvBinary)
	{
		print_scalar(out, value);
		return;
	}
	iterator = JsonbIteratorInit(value->val.binary.data);
	while ((token = JsonbIteratorNext(&iterator, &part, false)) != WJB_DONE)
	{
		bool opens = token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT;

		CHECK_FOR_INTERRUPTS();
		if (token == WJB_END_ARRAY || token == WJB_END_OBJECT)
			appendStringInfoChar(out, token == WJB_END_ARRAY ? ']' : '}');
		else
		{
			if (needs_comma)
				appendStringInfoChar(out, ',');
			if (opens)
				appendStringInfoChar(out, token == WJB_BEGIN_ARRAY ? '[' : '{');
			else
				print_scalar(out, &part);
			if (token == WJB_KEY)
				appendStringInfoChar(out, ':');
		}
		needs_comma = !opens && token != WJB_KEY;
	}
}

Span
json_text(const JsonbValue *value)
{
	StringInfoData out;
	Span text;

	/* A StringInfo starts at 1 kB, which is much for each item of a long array. */
	initStringInfo(&out);
	json_print(&out, value);
	text = span_copy((Span){out.data, out.len});
	pfree(out.data);
	return text;
}

/* Equal means the same compact text. */
bool
json_equal(const JsonbValue *a, const JsonbValue *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	if (a->type != b->type)
		return false;
	if (a->type == jbvNull || a->type == jbvBool)
		return a->type == jbvNull || a->val.boolean == b->val.boolean;
	return span_equal(json_bytes(a), json_bytes(b)) ||
		   (a->type != jbvString && span_equal(json_text(a), json_text(b)));
}

/* Makes room for one more member. */
static void *
grow(JsonBuilder *builder, void *members, int count, Size size)
{
	if (count < builder->capacity)
		return members;
	builder->capacity = Max(4, 2 * count);
	if (count == 0)
		return MemoryContextAlloc(CurrentMemoryContext, builder->capacity * size);
	return repalloc_huge(members, builder->capacity * size);
}

/* JsonbValueToJsonb() takes no jbvBinary inside a container. */
static const JsonbValue *
unpacked(const JsonbValue *value)
{
	JsonbParseState *state = NULL;

	if (value->type != jbvBinary)
		return value;
	return pushJsonbValue(&state, WJB_ELEM, unconstify(JsonbValue *, value));
}

/* The key must be new to the object. */
void
json_put(JsonBuilder *object, Span key, const JsonbValue *value)
{
	int count = object->value.val.object.nPairs++;
	JsonbPair *pairs = grow(object, object->value.val.object.pairs, count, sizeof(JsonbPair));

	object->value.val.object.pairs = pairs;
	pairs[count].key = (JsonbValue){
		jbvString, .val.string = {.len = key.len, .val = unconstify(char *, key.data)}};
	pairs[count].value = *unpacked(value);
}

void
json_append(JsonBuilder *array, const JsonbValue *value)
{
	int count = array->value.val.array.nElems++;
	JsonbValue *items = grow(array, array->value.val.array.elems, count, sizeof(JsonbValue));

	array->value.val.array.elems = items;
	items[count] = *unpacked(value);
}

static int
compare_pairs(const void *a, const void *b)
{
	return span_compare(json_bytes(&((const JsonbPair *) a)->key),
						json_bytes(&((const JsonbPair *) b)->key));
}

/* For JsonbValueToJsonb() or another builder.  Points into this one. */
JsonbValue *
json_finish(JsonBuilder *builder)
{
	if (builder->value.type == jbvObject && builder->value.val.object.nPairs > 1)
		qsort(builder->value.val.object.pairs, builder->value.val.object.nPairs, sizeof(JsonbPair),
			  compare_pairs);
	return &builder->value;
}

static void
advance(KeyWalk *walk, int side)
{
	walk->has_next[side] =
		JsonbIteratorNext(&walk->iterator[side], &walk->next_key[side], true) == WJB_KEY;
}

/* An absent object has no keys. */
void
key_walk_start(KeyWalk *walk, const JsonbValue *old, const JsonbValue *new)
{
	for (int side = 0; side < 2; side++)
	{
		const JsonbValue *object = side == 0 ? old : new;

		walk->has_next[side] = false;
		if (object == NULL)
			continue;
		walk->iterator[side] = JsonbIteratorInit(object->val.binary.data);
		advance(walk, side); /* past the opening brace */
		advance(walk, side);
	}
}

static JsonbValue *
take_value(KeyWalk *walk, int side)
{
	walk->key = json_bytes(&walk->next_key[side]);
	JsonbIteratorNext(&walk->iterator[side], &walk->storage[side], true);
	advance(walk, side);
	return &walk->storage[side];
}

/* Sets key, old and new.  The values are good until the next call. */
bool
key_walk_next(KeyWalk *walk)
{
	int order;

	CHECK_FOR_INTERRUPTS();
	if (walk->has_next[0] && walk->has_next[1])
		order = span_compare(json_bytes(&walk->next_key[0]), json_bytes(&walk->next_key[1]));
	else if (walk->has_next[0] || walk->has_next[1])
		order = walk->has_next[0] ? -1 : 1;
	else
		return false;
	walk->old = order <= 0 ? take_value(walk, 0) : NULL;
	walk->new = order >= 0 ? take_value(walk, 1) : NULL;
	return true;
}
