/*
 * json_diff.c
 *		The difference between two JSON values.  It reads no table.
 */
#include "postgres.h"

#include "common/key.h"
#include "common/spanmap.h"
#include "read/json_diff.h"

#define ITEM_KEY "key"

PG_FUNCTION_INFO_V1(rowlog_json_diff);

enum
{
	OLD,
	NEW
};

/* The items that share a key, or a text. */
typedef struct ItemGroup
{
	int count[2];
	int item[2]; /* the last one of each side */
} ItemGroup;

typedef struct Side
{
	JsonbValue *items;
	int count;
	ItemGroup **by_key;	 /* NULL for an item that has no key */
	ItemGroup **by_text; /* NULL for an item that is matched by its key */
} Side;

void
diff_open(JsonbParseState **state, const char *type)
{
	pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
	json_push(state, span_of(DIFF_TYPE_KEY), json_string(span_of(type)));
}

/* Adds a data key, escaped if it could be taken for the object's reserved one. */
void
diff_push(JsonbParseState **state, Span key, const char *reserved, Span change)
{
	if (span_equal(key, span_of(reserved)) || (key.len > 0 && key.data[0] == '\\'))
		key = span_of(psprintf("\\%s", span_to_cstring(key)));
	json_push(state, key, json_string(change));
}

static Span
change_text(const JsonbValue *old, const JsonbValue *new, const char *absent)
{
	return span_of(psprintf("%s" ARROW "%s", old ? span_to_cstring(json_text(old)) : absent,
							new ? span_to_cstring(json_text(new)) : absent));
}

/* Returns whether any key differs. */
static bool
push_changed_keys(JsonbParseState **state, const JsonbValue *old, const JsonbValue *new,
				  const char *reserved)
{
	KeyWalk walk;
	bool changed = false;

	for (key_walk_start(&walk, old, new); key_walk_next(&walk);)
		if (!json_equal(walk.old, walk.new))
		{
			diff_push(state, walk.key, reserved, change_text(walk.old, walk.new, "undefined"));
			changed = true;
		}
	return changed;
}

/* NULL if a field is missing.  For matching, strings keep their quotes: "2" is not 2. */
static Span
item_key(const JsonbValue *item, List *fields, bool for_matching)
{
	Span *parts;
	ListCell *cell;

	if (!json_is_object(item))
		return NULL_SPAN;
	parts = palloc(list_length(fields) * sizeof(Span));
	foreach(cell, fields)
	{
		Span name = span_of(lfirst(cell));
		JsonbValue value;

		if (getKeyJsonValueFromContainer(item->val.binary.data, name.data, name.len, &value) ==
				NULL ||
			value.type == jbvNull)
			return NULL_SPAN;
		parts[foreach_current_index(cell)] =
			value.type == jbvString && !for_matching
				? (Span){value.val.string.val, value.val.string.len}
				: json_text(&value);
	}
	return key_join(parts, list_length(fields));
}

static ItemGroup *
join_group(SpanMap *groups, Span name, int side, int item)
{
	void **slot;
	ItemGroup *group;

	CHECK_FOR_INTERRUPTS();
	if (name.data == NULL)
		return NULL;
	slot = spanmap_slot(groups, name);
	if (*slot == NULL)
		*slot = palloc0(sizeof(ItemGroup));
	group = *slot;
	group->count[side]++;
	group->item[side] = item;
	return group;
}

static bool
is_pair(const ItemGroup *group)
{
	return group != NULL && group->count[OLD] == 1 && group->count[NEW] == 1;
}

/* Pairs items up by key where that is unambiguous, and groups the rest by their text. */
static void
group_items(Side *sides, List *key_fields)
{
	SpanMap *keys = spanmap_new(key_fields ? sides[OLD].count : 0);
	SpanMap *texts = spanmap_new(key_fields ? 0 : sides[OLD].count);

	for (int s = OLD; s <= NEW; s++)
	{
		sides[s].by_key = palloc0(sides[s].count * sizeof(ItemGroup *));
		sides[s].by_text = palloc0(sides[s].count * sizeof(ItemGroup *));
		for (int i = 0; key_fields != NIL && i < sides[s].count; i++)
			sides[s].by_key[i] =
				join_group(keys, item_key(&sides[s].items[i], key_fields, true), s, i);
	}
	for (int s = OLD; s <= NEW; s++)
		for (int i = 0; i < sides[s].count; i++)
			if (!is_pair(sides[s].by_key[i]))
				sides[s].by_text[i] = join_group(texts, json_text(&sides[s].items[i]), s, i);
}

/* Lists the items that one side has more of.  Returns whether there are any. */
static bool
push_surplus(JsonbParseState **state, const char *name, Side *sides, int side)
{
	bool any = false;

	json_push(state, span_of(name), NULL);
	pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < sides[side].count; i++)
	{
		ItemGroup *group = sides[side].by_text[i];

		if (group == NULL || group->count[side] <= group->count[!side])
			continue;
		group->count[side]--;
		pushJsonbValue(state, WJB_ELEM, &sides[side].items[i]);
		any = true;
	}
	pushJsonbValue(state, WJB_END_ARRAY, NULL);
	return any;
}

static bool
push_modified(JsonbParseState **state, Side *sides, List *key_fields)
{
	bool any = false;

	json_push(state, span_of("modifiedItems"), NULL);
	pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; i < sides[NEW].count; i++)
	{
		ItemGroup *group = sides[NEW].by_key[i];
		JsonbValue *new = &sides[NEW].items[i];

		if (!is_pair(group) || json_equal(&sides[OLD].items[group->item[OLD]], new))
			continue;
		pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
		json_push(state, span_of(ITEM_KEY), json_string(item_key(new, key_fields, false)));
		push_changed_keys(state, &sides[OLD].items[group->item[OLD]], new, ITEM_KEY);
		pushJsonbValue(state, WJB_END_OBJECT, NULL);
		any = true;
	}
	pushJsonbValue(state, WJB_END_ARRAY, NULL);
	return any;
}

/* Returns whether the arrays differ. */
static bool
push_changed_items(JsonbParseState **state, const JsonbValue *old, const JsonbValue *new,
				   List *key_fields)
{
	JsonbValue yes = {jbvBool, .val.boolean = true};
	Side sides[2];
	bool changed;

	sides[OLD].items = json_items(old, &sides[OLD].count);
	sides[NEW].items = json_items(new, &sides[NEW].count);
	group_items(sides, key_fields);
	changed = push_surplus(state, "newItems", sides, NEW);
	changed |= push_surplus(state, "removedItems", sides, OLD);
	if (key_fields != NIL)
		changed |= push_modified(state, sides, key_fields);
	if (changed || sides[NEW].count == 0 || json_equal(old, new))
		return changed;
	json_push(state, span_of("reordered"), &yes);
	return true;
}

static DiffType
fitting_type(const JsonbValue *old, const JsonbValue *new, DiffType declared)
{
	if ((old == NULL || json_is_object(old)) && (new == NULL || json_is_object(new)))
		return declared == DIFF_UNDECLARED || declared == DIFF_OBJECT ? DIFF_OBJECT : DIFF_OTHER;
	if ((old != NULL && !json_is_array(old)) || (new != NULL && !json_is_array(new)) ||
		declared == DIFF_OBJECT)
		return DIFF_OTHER;
	return declared == DIFF_UNDECLARED ? DIFF_ARRAY : declared;
}

/*
 * A NULL pointer is SQL NULL, which counts as empty, but still differs from an empty
 * value.  Returns NULL if the two are equal.
 */
JsonbValue *
json_diff(const JsonbValue *old, const JsonbValue *new, DiffRule rule)
{
	JsonbParseState *state = NULL;
	DiffType type = fitting_type(old, new, rule.type);
	bool changed = (old == NULL) != (new == NULL);

	diff_open(&state, diff_type_names[type]);
	if (type == DIFF_OBJECT)
		changed |= push_changed_keys(&state, old, new, DIFF_TYPE_KEY);
	else if (type == DIFF_ARRAY)
		changed |= push_changed_items(&state, old, new, NIL);
	else if (type == DIFF_OBJECT_ARRAY)
		changed |= push_changed_items(&state, old, new,
									  rule.key_fields ? rule.key_fields : list_make1("id"));
	else if ((changed = !json_equal(old, new)))
		json_push(&state, span_of("content"), json_string(change_text(old, new, "null")));
	return changed ? pushJsonbValue(&state, WJB_END_OBJECT, NULL) : NULL;
}

static char *
config_string(const JsonbValue *value, const JsonbValue *config)
{
	if (value == NULL || value->type != jbvString)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid diff configuration %s", span_to_cstring(json_text(config))),
				errhint("Write it as {\"type\": \"object\"}, or as {\"type\": \"objectArray\", "
						"\"keyFields\": [\"id\"]}."));
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static DiffRule
parse_config(const JsonbValue *config)
{
	const char *type = NULL;
	List *key_fields = NIL;
	KeyWalk walk;

	if (!json_is_object(config))
		config_string(NULL, config);
	for (key_walk_start(&walk, NULL, config); key_walk_next(&walk);)
	{
		int count;
		JsonbValue *fields;

		if (span_equal(walk.key, span_of("type")))
			type = config_string(walk.new, config);
		else if (span_equal(walk.key, span_of("keyFields")) && json_is_array(walk.new))
		{
			fields = json_items(walk.new, &count);
			for (int i = 0; i < count; i++)
				key_fields = lappend(key_fields, config_string(&fields[i], config));
		}
		else
			config_string(NULL, config);
	}
	return diff_rule(type ? type : config_string(NULL, config), key_fields);
}

static JsonbValue *
argument(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : json_of(PG_GETARG_JSONB_P(number));
}

Datum
rowlog_json_diff(PG_FUNCTION_ARGS)
{
	DiffRule rule =
		PG_ARGISNULL(2) ? (DiffRule){DIFF_UNDECLARED} : parse_config(argument(fcinfo, 2));
	JsonbValue *diff = json_diff(argument(fcinfo, 0), argument(fcinfo, 1), rule);

	if (diff == NULL)
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(JsonbValueToJsonb(diff));
}
