/*
 * properties.c
 *		The net effect of a row's entries, property by property.
 */
#include "postgres.h"

#include "format/key.h"
#include "util/span_map.h"
#include "views/properties.h"

/* What two values have at one path.  Under an array, a path can have many values. */
typedef struct Leaf
{
	Span path;
	List *values[2];
	List *items[2]; /* the array item that each value is in, counted from 1; or 0 */
} Leaf;

/* The comparison of one column's two values. */
typedef struct Walk
{
	StringInfoData path;
	List *changes; /* of Property */

	/* Below the point where the values are no longer both objects: */
	SpanMap *by_path;
	List *leaves;
	int items;
} Walk;

static bool
is_absent(const JsonbValue *value)
{
	return value == NULL || value->type == jbvNull ||
		   (value->type == jbvString && value->val.string.len == 0) ||
		   (value->type == jbvBinary && JsonContainerSize(value->val.binary.data) == 0);
}

/* A copy, since a KeyWalk reuses its values; NULL if absent. */
static JsonbValue *
if_present(const JsonbValue *value)
{
	return is_absent(value) ? NULL : memcpy(palloc(sizeof(JsonbValue)), value, sizeof(JsonbValue));
}

/* Whether it is an object, or has one inside. */
static bool
has_paths(const JsonbValue *value)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue part;

	if (!json_is_array(value))
		return json_is_object(value);
	iterator = JsonbIteratorInit(value->val.binary.data);
	do
		token = JsonbIteratorNext(&iterator, &part, false);
	while (token != WJB_DONE && token != WJB_BEGIN_OBJECT);
	return token == WJB_BEGIN_OBJECT;
}

static Span
current_path(const Walk *walk)
{
	return (Span){walk->path.data, walk->path.len};
}

static void
descend(Walk *walk, int parent_length, Span key)
{
	walk->path.len = parent_length;
	appendStringInfoChar(&walk->path, '.');
	append_escaped(&walk->path, key, ".");
}

static void
add_change(Walk *walk, Span path, const JsonbValue *old, const JsonbValue *new, bool hidden)
{
	Property change = {.old = if_present(old), .new = if_present(new)};

	/* The two sides of a hidden change look alike. */
	if (json_equal(change.old, change.new) && !(hidden && change.old != NULL))
		return;
	change.name = span_copy(path);
	walk->changes = lappend(walk->changes, memcpy(palloc(sizeof(change)), &change, sizeof(change)));
}

static void
add_to_leaf(Walk *walk, int side, const JsonbValue *value, int item)
{
	Leaf *leaf = spanmap_get(walk->by_path, current_path(walk));

	if (leaf == NULL)
	{
		leaf = palloc0(sizeof(Leaf));
		leaf->path = span_copy(current_path(walk));
		*spanmap_slot(walk->by_path, leaf->path) = leaf;
		walk->leaves = lappend(walk->leaves, leaf);
	}
	leaf->values[side] = lappend(leaf->values[side], if_present(value));
	leaf->items[side] = lappend_int(leaf->items[side], item);
}

/* Collects one side's values under the current path. */
static void
gather(Walk *walk, int side, const JsonbValue *value, int item)
{
	int length = walk->path.len;
	KeyWalk keys;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (json_is_object(value))
		for (key_walk_start(&keys, NULL, value); key_walk_next(&keys);)
		{
			descend(walk, length, keys.key);
			gather(walk, side, keys.new, item);
		}
	else if (has_paths(value))
		for (int i = 0; i < json_length(value); i++)
			gather(walk, side, getIthJsonbValueFromContainer(value->val.binary.data, i),
				   ++walk->items);
	else if (!is_absent(value))
		add_to_leaf(walk, side, value, item);
	walk->path.len = length;
}

static JsonbValue *
leaf_value(const Leaf *leaf, int side)
{
	JsonBuilder list = NEW_ARRAY;
	ListCell *cell;

	if (leaf->values[side] == NIL)
		return NULL;
	if (linitial_int(leaf->items[side]) == 0)
		return linitial(leaf->values[side]);
	foreach(cell, leaf->values[side])
		json_append(&list, lfirst(cell));
	return json_of(JsonbValueToJsonb(json_finish(&list)));
}

static void
compare_leaves(Walk *walk, const JsonbValue *old, const JsonbValue *new)
{
	int changes_before = list_length(walk->changes);
	bool moved = false;
	ListCell *cell;

	walk->by_path = spanmap_new(0);
	walk->leaves = NIL;
	for (int side = 0; side < 2; side++)
	{
		walk->items = 0;
		gather(walk, side, side == 0 ? old : new, 0);
	}
	foreach(cell, walk->leaves)
	{
		Leaf *leaf = lfirst(cell);

		add_change(walk, leaf->path, leaf_value(leaf, 0), leaf_value(leaf, 1), false);
		moved = moved || !equal(leaf->items[0], leaf->items[1]);
	}

	/* A path has no positions, so only the whole list shows that a value went to another item. */
	if (moved && list_length(walk->changes) == changes_before)
		add_change(walk, current_path(walk), old, new, false);
}

static void
compare(Walk *walk, const JsonbValue *old, const JsonbValue *new)
{
	int length = walk->path.len;
	KeyWalk keys;

	check_stack_depth();
	if ((old == NULL || json_is_object(old)) && (new == NULL || json_is_object(new)))
		for (key_walk_start(&keys, old, new); key_walk_next(&keys);)
		{
			descend(walk, length, keys.key);
			compare(walk, keys.old, keys.new);
		}
	else if (!has_paths(old) && !has_paths(new))
		add_change(walk, current_path(walk), old, new, false);
	else if (!json_equal(old, new))
		compare_leaves(walk, old, new);
}

/* One entry's change to one column. */
typedef struct Edit
{
	const Entry *entry;
	const Field *field;
} Edit;

/* The properties that differ from before the first edit to after the last. */
static List *
changes_across(Walk *walk, const Edit *first, const Edit *last)
{
	JsonbValue *old = field_json(first->field, first->field->old);
	JsonbValue *new = field_json(last->field, last->field->new);

	/* Escaped like a key, or the column "a.b" could be taken for a path in "a". */
	resetStringInfo(&walk->path);
	append_escaped(&walk->path, last->field->name, ".");
	walk->changes = NIL;
	if (field_is_hidden(first->field) || field_is_hidden(last->field))
		add_change(walk, current_path(walk), old, new, true);
	else
		compare(walk, old, new);
	return walk->changes;
}

/* Gives each of the column's properties to the last edit that changed it. */
static void
attribute(Walk *walk, List *properties, List *edits)
{
	int open = list_length(edits) > 1 ? list_length(properties) : 0;
	SpanMap *by_name = open > 0 ? spanmap_new(open) : NULL;
	ListCell *cell;

	foreach(cell, properties)
	{
		Property *property = lfirst(cell);

		property->last_entry = ((Edit *) llast(edits))->entry;
		if (open > 0)
			*spanmap_slot(by_name, property->name) = property;
	}
	for (int i = list_length(edits) - 1; open > 0 && i >= 0; i--)
	{
		Edit *edit = list_nth(edits, i);
		List *changes = changes_across(walk, edit, edit);

		foreach(cell, changes)
		{
			void **slot = spanmap_slot(by_name, ((Property *) lfirst(cell))->name);

			if (*slot == NULL)
				continue;
			((Property *) *slot)->last_entry = edit->entry;
			*slot = NULL;
			open--;
		}
	}
}

/* For each column that changed, a list of Edit. */
static List *
edits_by_column(List *entries)
{
	SpanMap *by_name = spanmap_new(16);
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		Fields fields = entry_fields((Entry *) lfirst(cell));

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < fields.count; i++)
		{
			void **edits;
			Edit *edit;

			if (!field_changed(&fields.items[i]))
				continue;
			edit = palloc(sizeof(Edit));
			*edit = (Edit){lfirst(cell), &fields.items[i]};
			edits = spanmap_slot(by_name, edit->field->name);
			*edits = lappend(*edits, edit);
			if (list_length(*edits) == 1)
				columns = lappend(columns, *edits);
		}
	}
	return columns;
}

/* Takes one row's entries in order.  Returns a list of Property. */
List *
changed_properties(List *entries)
{
	List *columns = edits_by_column(entries);
	List *changed = NIL;
	Walk walk = {0};
	ListCell *cell;

	initStringInfo(&walk.path);
	foreach(cell, columns)
	{
		List *edits = lfirst(cell);
		List *properties = changes_across(&walk, linitial(edits), llast(edits));

		attribute(&walk, properties, edits);
		changed = list_concat(changed, properties);
	}
	return changed;
}
