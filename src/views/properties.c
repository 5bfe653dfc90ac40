/*
 * properties.c
 *		The net effect of a row's entries, property by property.
 */
#include "postgres.h"

#include "utils/memutils.h"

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

/* The properties that differ from the old side of one field to the new side of another. */
static List *
changes_across(const Field *first, const Field *last)
{
	JsonbValue *old = field_json(first, first->old);
	JsonbValue *new = field_json(last, last->new);
	Walk walk = {0};

	/* Escaped like a key, or the column "a.b" could be taken for a path in "a". */
	initStringInfo(&walk.path);
	append_escaped(&walk.path, last->name, ".");
	if (field_is_hidden(first) || field_is_hidden(last))
		add_change(&walk, current_path(&walk), old, new, true);
	else
		compare(&walk, old, new);
	pfree(walk.path.data);
	return walk.changes;
}

/* For an entry that is its row's only one in its transaction.  Returns a list of Property. */
List *
properties_of_entry(const Entry *entry)
{
	Fields fields = entry_fields(entry);
	List *properties = NIL;

	for (int i = 0; i < fields.count; i++)
		if (field_changed(&fields.items[i]))
			properties =
				list_concat(properties, changes_across(&fields.items[i], &fields.items[i]));
	return properties;
}

/* What a row's entries did to one column. */
typedef struct ColumnChange
{
	Field first; /* only its old side is kept */
	Field last;	 /* and its new side */
	int last_entry;
	int edit_count;
	SpanMap *open; /* by name, the properties that have yet to be given to an entry */
	int open_count;
} ColumnChange;

/* The changes of a row's columns, while its entries are read one at a time. */
typedef struct RowChange
{
	MemoryContext context;
	SpanMap *by_name;
	List *columns; /* of ColumnChange */
	int open_count;
} RowChange;

/* A copy with one side only, which outlasts the entry's decoded values. */
static Field
copy_side(const Field *field, Span name, bool new_side)
{
	Field copy = *field;

	copy.name = name;
	copy.old = new_side ? NULL_SPAN : span_copy(field->old);
	copy.new = new_side ? span_copy(field->new) : NULL_SPAN;
	copy.tag.rule = (DiffRule){DIFF_UNDECLARED}; /* not needed here, and it points elsewhere */
	return copy;
}

static void
add_edit(RowChange *row, const Field *field, int entry)
{
	MemoryContext caller = MemoryContextSwitchTo(row->context);
	ColumnChange *column = spanmap_get(row->by_name, field->name);

	if (column == NULL)
	{
		column = palloc0(sizeof(ColumnChange));
		column->first = copy_side(field, span_copy(field->name), false);
		*spanmap_slot(row->by_name, column->first.name) = column;
		row->columns = lappend(row->columns, column);
	}
	if (column->last.new.data != NULL)
		pfree(unconstify(char *, column->last.new.data));
	column->last = copy_side(field, column->first.name, true);
	column->last_entry = entry;
	column->edit_count++;
	MemoryContextSwitchTo(caller);
}

/* The column's net changes, given to its last entry unless claim_properties() finds better. */
static List *
open_properties(RowChange *row, ColumnChange *column)
{
	List *properties = changes_across(&column->first, &column->last);
	ListCell *cell;

	column->open_count = column->edit_count > 1 ? list_length(properties) : 0;
	column->open = column->open_count > 0 ? spanmap_new(column->open_count) : NULL;
	row->open_count += column->open_count;
	foreach(cell, properties)
	{
		Property *property = lfirst(cell);

		property->entry = column->last_entry;
		if (column->open != NULL)
			*spanmap_slot(column->open, property->name) = property;
	}
	return properties;
}

/* Called for the entries from last to first: gives one the open properties that it changed. */
static void
claim_properties(RowChange *row, const Field *field, int entry)
{
	ColumnChange *column = spanmap_get(row->by_name, field->name);
	List *changes = column->open_count > 0 ? changes_across(field, field) : NIL;
	ListCell *cell;

	foreach(cell, changes)
	{
		Property *property = spanmap_get(column->open, ((Property *) lfirst(cell))->name);

		if (property == NULL)
			continue;
		property->entry = entry;
		*spanmap_slot(column->open, property->name) = NULL;
		column->open_count--;
		row->open_count--;
	}
}

/* Shows "visit" the fields that one of the entries changed, and frees them again. */
static void
each_changed_field(RowChange *row, List *entries, int index, MemoryContext per_entry,
				   void (*visit)(RowChange *row, const Field *field, int entry))
{
	Fields fields;

	CHECK_FOR_INTERRUPTS();
	MemoryContextSwitchTo(per_entry);
	fields = entry_fields(list_nth(entries, index));
	for (int i = 0; i < fields.count; i++)
		if (field_changed(&fields.items[i]))
			visit(row, &fields.items[i], index);
	MemoryContextSwitchTo(row->context);
	MemoryContextReset(per_entry);
}

/*
 * Takes one row's entries in order, and returns a list of Property.  Memory holds two values
 * of each column, however many entries there are.
 */
List *
properties_of_entries(List *entries)
{
	RowChange row = {CurrentMemoryContext, spanmap_new(16)};
	MemoryContext per_entry =
		AllocSetContextCreate(row.context, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	List *properties = NIL;
	ListCell *cell;

	for (int i = 0; i < list_length(entries); i++)
		each_changed_field(&row, entries, i, per_entry, add_edit);
	foreach(cell, row.columns)
		properties = list_concat(properties, open_properties(&row, lfirst(cell)));
	for (int i = list_length(entries) - 1; row.open_count > 0 && i >= 0; i--)
		each_changed_field(&row, entries, i, per_entry, claim_properties);
	MemoryContextDelete(per_entry);
	return properties;
}
