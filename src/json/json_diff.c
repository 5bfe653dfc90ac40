/*
 * json_diff.c
 *		The difference between two JSON values.  It reads no table.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "format/key.h"
#include "json/json_diff.h"

#define ITEM_KEY "key"

PG_FUNCTION_INFO_V1(rowlog_json_diff);

#define UNMATCHED (-1)

/* The items of both arrays, the old ones first. */
typedef struct Items
{
	JsonbValue *values;
	int *partners; /* the item of the other array that each is matched with */
	int old_count;
	int count;
} Items;

/*
 * An item's hash above its number.  Sorting these finds equal items; in a long array, a
 * hash table would miss the processor's cache several times for each.
 */
typedef uint64 HashedItem;

#define item_number(ticket) ((int) (uint32) (ticket))

static int
compare_hashed_items(const void *a, const void *b)
{
	return (*(const HashedItem *) a > *(const HashedItem *) b) -
		   (*(const HashedItem *) a < *(const HashedItem *) b);
}

JsonBuilder
diff_new(const char *type)
{
	JsonBuilder diff = NEW_OBJECT;

	json_put(&diff, span_of(DIFF_TYPE_KEY), json_string(span_of(type)));
	return diff;
}

/* Adds a data key, escaped if it could be taken for the object's reserved one. */
void
diff_put(JsonBuilder *diff, Span key, const char *reserved, Span change)
{
	if (span_equal(key, span_of(reserved)) || (key.len > 0 && key.data[0] == '\\'))
		key = span_of(psprintf("\\%s", span_to_cstring(key)));
	json_put(diff, key, json_string(change));
}

static void
print_side(StringInfo out, const JsonbValue *value, const char *absent)
{
	if (value != NULL)
		json_print(out, value);
	else
		appendStringInfoString(out, absent);
}

static Span
change_text(StringInfo scratch, const JsonbValue *old, const JsonbValue *new, const char *absent)
{
	resetStringInfo(scratch);
	print_side(scratch, old, absent);
	appendStringInfoString(scratch, ARROW);
	print_side(scratch, new, absent);
	return span_copy((Span){scratch->data, scratch->len});
}

/* Returns whether any key differs. */
static bool
put_changed_keys(JsonBuilder *diff, StringInfo scratch, const JsonbValue *old,
				 const JsonbValue *new, const char *reserved)
{
	KeyWalk walk;
	bool changed = false;

	for (key_walk_start(&walk, old, new); key_walk_next(&walk);)
		if (!json_equal(walk.old, walk.new))
		{
			diff_put(diff, walk.key, reserved,
					 change_text(scratch, walk.old, walk.new, "undefined"));
			changed = true;
		}
	return changed;
}

/* False if the item lacks the field, or has null there. */
static bool
get_key_field(const JsonbValue *item, const char *name, JsonbValue *value)
{
	return json_is_object(item) &&
		   getKeyJsonValueFromContainer(item->val.binary.data, name, (int) strlen(name), value) !=
			   NULL &&
		   value->type != jbvNull;
}

/* The key as it is shown, of an item that has one. */
static Span
item_key(const JsonbValue *item, List *fields)
{
	Span *parts = palloc0(list_length(fields) * sizeof(Span));
	JsonbValue value;

	for (int i = 0; i < list_length(fields) && get_key_field(item, list_nth(fields, i), &value);
		 i++)
		parts[i] = value.type == jbvString ? (Span){value.val.string.val, value.val.string.len}
										   : json_text(&value);
	return key_join(parts, list_length(fields));
}

/* Prints what the item is matched by: its key, or with no fields all of it.  False if it has none.
 */
static bool
print_identity(StringInfo out, const JsonbValue *item, List *fields)
{
	JsonbValue value;
	ListCell *cell;

	if (fields == NIL)
		json_print(out, item);
	foreach(cell, fields)
	{
		if (!get_key_field(item, lfirst(cell), &value))
			return false;
		json_print(out, &value);
		appendStringInfoChar(out, ',');
	}
	return true;
}

static bool
same_identity(const JsonbValue *a, const JsonbValue *b, List *fields)
{
	JsonbValue of_a;
	JsonbValue of_b;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, fields)
		if (!get_key_field(a, lfirst(cell), &of_a) || !get_key_field(b, lfirst(cell), &of_b) ||
			!json_equal(&of_a, &of_b))
			return false;
	return fields != NIL || json_equal(a, b);
}

/*
 * Matching visits items in no order, and a long array is larger than the cache.  So it asks
 * for an item's JsonbValue two strides ahead, and for the bytes behind that one stride ahead.
 */
#define STRIDE 8

/* GCC drops a call to a function that only prefetches. */
static pg_attribute_always_inline void
prefetch(const Items *items, int near, int far)
{
#ifdef __GNUC__
	if (far != UNMATCHED)
		__builtin_prefetch(&items->values[far]);
	if (near != UNMATCHED && items->values[near].type != jbvNull &&
		items->values[near].type != jbvBool)
	{
		Span bytes = json_bytes(&items->values[near]);

		__builtin_prefetch(bytes.data);
		__builtin_prefetch(bytes.data + bytes.len);
	}
#endif
}

/* Gives as many of a group's old items as possible one of its new ones. */
static void
pair_up(Items *items, const HashedItem *group, int count)
{
	for (int i = 0, j = 0; i < count && j < count;)
		if (item_number(group[i]) >= items->old_count)
			i++;
		else if (item_number(group[j]) < items->old_count)
			j++;
		else
		{
			items->partners[item_number(group[i])] = item_number(group[j]);
			items->partners[item_number(group[j++])] = item_number(group[i++]);
		}
}

/* Matches the items that are still free, by their text or by a key that is not repeated. */
static void
match_items(Items *items, StringInfo scratch, List *key_fields)
{
	HashedItem *hashed = palloc_extended(items->count * sizeof(HashedItem), MCXT_ALLOC_HUGE);
	int count = 0;

	for (int i = 0; i < items->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		resetStringInfo(scratch);
		if (items->partners[i] == UNMATCHED &&
			print_identity(scratch, &items->values[i], key_fields))
			hashed[count++] =
				(HashedItem) hash_bytes((unsigned char *) scratch->data, scratch->len) << 32 | i;
	}
	qsort(hashed, count, sizeof(HashedItem), compare_hashed_items);
	for (int start = 0, ahead = 0, end; start < count; start = end)
	{
		const JsonbValue *first = &items->values[item_number(hashed[start])];

		for (; ahead < Min(start + STRIDE, count - STRIDE); ahead++)
			prefetch(items, item_number(hashed[ahead]), item_number(hashed[ahead + STRIDE]));

		/* Those that only share the hash move behind the group. */
		for (int i = end = start + 1; i < count && hashed[i] >> 32 == hashed[start] >> 32; i++)
			if (same_identity(first, &items->values[item_number(hashed[i])], key_fields))
			{
				HashedItem member = hashed[i];

				hashed[i] = hashed[end];
				hashed[end++] = member;
			}
		if (key_fields == NIL || end - start == 2)
			pair_up(items, hashed + start, end - start);
	}
	pfree(hashed);
}

/* Returns whether the list has any item. */
static bool
put_list(JsonBuilder *diff, const char *name, JsonBuilder list)
{
	json_put(diff, span_of(name), json_finish(&list));
	return list.value.val.array.nElems > 0;
}

static JsonBuilder
unmatched_items(const Items *items, int start, int end)
{
	JsonBuilder list = NEW_ARRAY;

	for (int i = start; i < end; i++)
		if (items->partners[i] == UNMATCHED)
			json_append(&list, &items->values[i]);
	return list;
}

static JsonBuilder
modified_items(const Items *items, StringInfo scratch, List *key_fields)
{
	JsonBuilder list = NEW_ARRAY;

	for (int i = items->old_count; i < items->count; i++)
	{
		const JsonbValue *new = &items->values[i];
		JsonBuilder item = NEW_OBJECT;

		if (i + 2 * STRIDE < items->count)
			prefetch(items, items->partners[i + STRIDE], items->partners[i + 2 * STRIDE]);
		if (items->partners[i] == UNMATCHED || json_equal(&items->values[items->partners[i]], new))
			continue;
		json_put(&item, span_of(ITEM_KEY), json_string(item_key(new, key_fields)));
		put_changed_keys(&item, scratch, &items->values[items->partners[i]], new, ITEM_KEY);
		json_append(&list, json_finish(&item));
	}
	return list;
}

/* Returns whether the arrays differ. */
static bool
put_changed_items(JsonBuilder *diff, StringInfo scratch, const JsonbValue *old,
				  const JsonbValue *new, List *key_fields)
{
	JsonbValue yes = {jbvBool, .val.boolean = true};
	Items items = {.old_count = json_length(old), .count = json_length(old) + json_length(new)};
	bool changed;

	items.values = palloc_extended(items.count * sizeof(JsonbValue), MCXT_ALLOC_HUGE);
	json_items(old, items.values);
	json_items(new, items.values + items.old_count);
	items.partners = palloc(items.count * sizeof(int));
	for (int i = 0; i < items.count; i++)
		items.partners[i] = UNMATCHED;
	if (key_fields != NIL)
		match_items(&items, scratch, key_fields);
	match_items(&items, scratch, NIL);

	changed = put_list(diff, "newItems", unmatched_items(&items, items.old_count, items.count));
	changed |= put_list(diff, "removedItems", unmatched_items(&items, 0, items.old_count));
	if (key_fields != NIL)
		changed |= put_list(diff, "modifiedItems", modified_items(&items, scratch, key_fields));
	if (changed || items.count == 0 || json_equal(old, new))
		return changed;
	json_put(diff, span_of("reordered"), &yes);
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
 * value.  Returns whether the two differ.
 */
bool
json_diff(JsonBuilder *diff, const JsonbValue *old, const JsonbValue *new, DiffRule rule)
{
	DiffType type = fitting_type(old, new, rule.type);
	bool changed = (old == NULL) != (new == NULL);
	StringInfoData scratch;

	initStringInfo(&scratch);
	*diff = diff_new(diff_type_names[type]);
	if (type == DIFF_OBJECT)
		changed |= put_changed_keys(diff, &scratch, old, new, DIFF_TYPE_KEY);
	else if (type == DIFF_ARRAY)
		changed |= put_changed_items(diff, &scratch, old, new, NIL);
	else if (type == DIFF_OBJECT_ARRAY)
		changed |= put_changed_items(diff, &scratch, old, new,
									 rule.key_fields ? rule.key_fields : list_make1("id"));
	else if ((changed = !json_equal(old, new)))
		json_put(diff, span_of("content"), json_string(change_text(&scratch, old, new, "null")));
	pfree(scratch.data);
	return changed;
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
		if (span_equal(walk.key, span_of("type")))
			type = config_string(walk.new, config);
		else if (span_equal(walk.key, span_of("keyFields")) && json_is_array(walk.new))
			for (int i = 0; i < json_length(walk.new); i++)
				key_fields = lappend(key_fields, config_string(getIthJsonbValueFromContainer(
																   walk.new->val.binary.data, i),
															   config));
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
	JsonBuilder diff;

	if (!json_diff(&diff, argument(fcinfo, 0), argument(fcinfo, 1), rule))
		PG_RETURN_NULL();
	PG_RETURN_JSONB_P(JsonbValueToJsonb(json_finish(&diff)));
}
