/*
 * properties.c
 *		The net effect of a row's entries, property by property.
 */
#include "postgres.h"

#include "common/key.h"
#include "common/spanmap.h"
#include "read/properties.h"

/* What one entry has at one path.  Under an array, a path can have many values. */
typedef struct Leaf
{
	Span path;
	List *values[2];
	bool in_array[2];
} Leaf;

typedef struct Leaves
{
	SpanMap *by_path;
	List *in_order;
	StringInfoData path;
} Leaves;

static bool
is_absent(const JsonbValue *value)
{
	return value == NULL || value->type == jbvNull ||
		   (value->type == jbvString && value->val.string.len == 0) ||
		   (value->type == jbvBinary && JsonContainerSize(value->val.binary.data) == 0);
}

static void
add_value(Leaves *leaves, int side, const JsonbValue *value, bool in_array)
{
	Span path = {leaves->path.data, leaves->path.len};
	Leaf *leaf = spanmap_get(leaves->by_path, path);

	if (leaf == NULL)
	{
		leaf = palloc0(sizeof(Leaf));
		leaf->path = span_copy(path);
		*spanmap_slot(leaves->by_path, leaf->path) = leaf;
		leaves->in_order = lappend(leaves->in_order, leaf);
	}
	leaf->values[side] =
		lappend(leaf->values[side], memcpy(palloc(sizeof(JsonbValue)), value, sizeof(JsonbValue)));
	leaf->in_array[side] = in_array;
}

static bool
holds_object(const JsonbValue *array)
{
	JsonbIterator *iterator = JsonbIteratorInit(array->val.binary.data);
	JsonbIteratorToken token;
	JsonbValue part;

	do
		token = JsonbIteratorNext(&iterator, &part, false);
	while (token != WJB_DONE && token != WJB_BEGIN_OBJECT);
	return token == WJB_BEGIN_OBJECT;
}

static void collect(Leaves *leaves, const JsonbValue *old, const JsonbValue *new, bool in_array);

static void
collect_side(Leaves *leaves, int side, const JsonbValue *value, bool in_array)
{
	const JsonbValue *items = value;
	int count = 1;

	if (json_is_array(value) && holds_object(value))
	{
		items = json_items(value, &count);
		in_array = true;
	}
	else if (!json_is_object(value))
	{
		if (!is_absent(value))
			add_value(leaves, side, value, in_array);
		return;
	}
	for (int i = 0; i < count; i++)
		collect(leaves, side == 0 ? &items[i] : NULL, side == 1 ? &items[i] : NULL, in_array);
}

/* Collects the values under the current path, passing over the parts that are equal. */
static void
collect(Leaves *leaves, const JsonbValue *old, const JsonbValue *new, bool in_array)
{
	int length = leaves->path.len;
	KeyWalk walk;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if ((old != NULL && !json_is_object(old)) || (new != NULL && !json_is_object(new)))
	{
		if (json_equal(old, new))
			return;
		collect_side(leaves, 0, old, in_array);
		collect_side(leaves, 1, new, in_array);
		return;
	}
	for (key_walk_start(&walk, old, new); key_walk_next(&walk);)
	{
		appendStringInfoChar(&leaves->path, '.');
		append_escaped(&leaves->path, walk.key, ".");
		collect(leaves, walk.old, walk.new, in_array);
		leaves->path.len = length;
	}
}

static JsonbValue *
leaf_value(const Leaf *leaf, int side)
{
	JsonbParseState *state = NULL;
	ListCell *cell;

	if (!leaf->in_array[side])
		return leaf->values[side] ? linitial(leaf->values[side]) : NULL;
	pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
	foreach(cell, leaf->values[side])
		pushJsonbValue(&state, WJB_ELEM, lfirst(cell));
	return json_of(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)));
}

typedef struct Net
{
	SpanMap *by_name;
	List *in_order;
} Net;

static void
apply_change(Net *net, Property change)
{
	void **slot = spanmap_slot(net->by_name, change.name);
	Property *property = *slot;

	if (property == NULL)
	{
		*slot = property = palloc(sizeof(Property));
		net->in_order = lappend(net->in_order, property);
	}
	else
	{
		change.old = property->old;
		change.hidden |= property->hidden;
	}
	*property = change;
}

static void
apply_field(Net *net, const Entry *entry, const Field *field)
{
	JsonbValue *old = field_json(field, field->old);
	JsonbValue *new = field_json(field, field->new);
	Leaves leaves = {0};
	ListCell *cell;

	if (field->tag.kind != KIND_JSON || field_is_hidden(field))
	{
		if (!is_absent(old) || !is_absent(new))
			apply_change(net,
						 (Property){field->name, is_absent(old) ? NULL : old,
									is_absent(new) ? NULL : new, field_is_hidden(field), entry});
		return;
	}

	leaves.by_path = spanmap_new(0);
	initStringInfo(&leaves.path);
	appendBinaryStringInfo(&leaves.path, field->name.data, field->name.len);
	collect(&leaves, old, new, false);
	foreach(cell, leaves.in_order)
	{
		Leaf *leaf = lfirst(cell);
		Property change = {leaf->path, leaf_value(leaf, 0), leaf_value(leaf, 1), false, entry};

		if (!json_equal(change.old, change.new))
			apply_change(net, change);
	}
}

/* Takes one row's entries in order.  Returns a list of Property. */
List *
changed_properties(List *entries)
{
	Net net = {spanmap_new(16)};
	List *changed = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		Entry *entry = lfirst(cell);
		Fields fields = entry_fields(entry);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < fields.count; i++)
			if (field_changed(&fields.items[i]))
				apply_field(&net, entry, &fields.items[i]);
	}
	foreach(cell, net.in_order)
	{
		Property *property = lfirst(cell);

		if (!json_equal(property->old, property->new) ||
			(property->hidden && property->old != NULL))
			changed = lappend(changed, property);
	}
	return changed;
}
