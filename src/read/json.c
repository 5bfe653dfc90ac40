/*
 * json.c
 *		What the server's jsonb routines lack: compact text, and an equality that
 *		tells 1.0 from 1.00.  Nothing here recurses.
 */
#include "postgres.h"

#include "utils/json.h"
#include "utils/numeric.h"

#include "read/json.h"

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
JsonbValue *
json_items(const JsonbValue *array, int *count)
{
	JsonbIterator *iterator;
	JsonbValue *items;
	JsonbValue start;

	*count = array ? (int) JsonContainerSize(array->val.binary.data) : 0;
	items = palloc_extended(*count * sizeof(JsonbValue), MCXT_ALLOC_HUGE);
	if (*count == 0)
		return items;
	iterator = JsonbIteratorInit(array->val.binary.data);
	JsonbIteratorNext(&iterator, &start, true);
	for (int i = 0; i < *count; i++)
		JsonbIteratorNext(&iterator, &items[i], true);
	pfree(iterator);
	return items;
}

static void
print_scalar(StringInfo out, const JsonbValue *value)
{
	char *text = NULL;

	if (value->type == jbvString)
	{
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

static Span
bytes_of(const JsonbValue *value)
{
	if (value->type == jbvString)
		return (Span){value->val.string.val, value->val.string.len};
	if (value->type == jbvNumeric)
		return (Span){(const char *) value->val.numeric, VARSIZE_ANY(value->val.numeric)};
	return (Span){(const char *) value->val.binary.data, value->val.binary.len};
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
	return span_equal(bytes_of(a), bytes_of(b)) ||
		   (a->type != jbvString && span_equal(json_text(a), json_text(b)));
}

/* Adds a key to the open object, and its value if one is given. */
void
json_push(JsonbParseState **state, Span key, const JsonbValue *value)
{
	pushJsonbValue(state, WJB_KEY, json_string(key));
	if (value != NULL)
		pushJsonbValue(state, WJB_VALUE, unconstify(JsonbValue *, value));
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
	walk->key = bytes_of(&walk->next_key[side]);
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
		order = span_compare(bytes_of(&walk->next_key[0]), bytes_of(&walk->next_key[1]));
	else if (walk->has_next[0] || walk->has_next[1])
		order = walk->has_next[0] ? -1 : 1;
	else
		return false;
	walk->old = order <= 0 ? take_value(walk, 0) : NULL;
	walk->new = order >= 0 ? take_value(walk, 1) : NULL;
	return true;
}
