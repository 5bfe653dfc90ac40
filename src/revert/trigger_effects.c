/*
 * trigger_effects.c
 *		See that triggers did not change again what a revert put back.
 *
 * A trigger that keeps a total, say, counts a restored row a second time.  The entries that were
 * written during the revert tell: none of another command may leave a restored value different.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "reader/key_scan.h"
#include "revert/revert.h"
#include "util/transaction.h"

/* A value that the revert wrote, at one key. */
typedef struct RestoredValue
{
	Span column;
	Span text;
	bool replaced; /* by a different one, in the last entry so far */
} RestoredValue;

typedef struct RestoredValues
{
	MemoryContext context;
	List *all;
	SpanMap *by_column;
} RestoredValues;

static bool
is_own_entry(const Entry *entry, void *commands)
{
	int64 undone_id;

	return revert_commands_find(commands, entry->command, &undone_id);
}

static bool
has_key(const Entry *entry, void *arg)
{
	return entry->pk.data != NULL;
}

static void
refuse_change(const Step *step, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
		errmsg("cannot revert: a trigger or foreign key %s row %s of %s after it was put back",
			   what, span_to_cstring(step_key(step)), qualified_name(step->entry->rel)),
		errhint("Disable that trigger in the transaction that reverts, or revert entry by entry."));
}

/* Keeps one copy for each column, however many versions there are. */
static void
remember_value(RestoredValues *values, const Field *field)
{
	MemoryContext caller = MemoryContextSwitchTo(values->context);
	RestoredValue *value = spanmap_get(values->by_column, field->name);

	if (value == NULL)
	{
		value = palloc0(sizeof(RestoredValue));
		value->column = span_copy(field->name);
		*spanmap_slot(values->by_column, value->column) = value;
		values->all = lappend(values->all, value);
	}
	if (value->text.data != NULL)
		pfree(unconstify(char *, value->text.data));
	value->text = span_copy(field->new);
	value->replaced = false;
	MemoryContextSwitchTo(caller);
}

static void
apply_entry(RestoredValues *values, const Entry *entry, bool own)
{
	Fields fields = entry_fields(entry);

	for (const Field *field = fields.items; field < fields.items + fields.count; field++)
	{
		RestoredValue *value;

		if (field->tag.with || !field->has_new || (field->has_old && !field_changed(field)))
			continue;
		if (own)
			remember_value(values, field);
		else if ((value = spanmap_get(values->by_column, field->name)) != NULL)
			value->replaced = !span_equal(value->text, field->new);
	}
}

static void
check_key(Step *steps, int count, void *commands)
{
	RestoredValues values = {CurrentMemoryContext, NIL, spanmap_new(0)};
	MemoryContext per_entry;
	Step *last_own = NULL;
	ListCell *cell;

	if (count == 1)
		return;
	per_entry = AllocSetContextCreate(values.context, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(per_entry);
	for (int i = 0; i < count; i++)
	{
		if (is_own_entry(steps[i].entry, commands))
			last_own = &steps[i];
		apply_entry(&values, steps[i].entry, last_own == &steps[i]);
		MemoryContextReset(per_entry);
	}
	MemoryContextSwitchTo(values.context);
	MemoryContextDelete(per_entry);

	if (last_own == NULL)
		return;
	if ((last_own->move == MOVE_LEAVE) != (steps[count - 1].move == MOVE_LEAVE))
		refuse_change(last_own, last_own->move == MOVE_LEAVE ? "inserted" : "removed");
	foreach(cell, last_own->move == MOVE_LEAVE ? NIL : values.all)
	{
		RestoredValue *value = lfirst(cell);

		if (value->replaced)
			refuse_change(last_own,
						  psprintf("changed column \"%s\" in", span_to_cstring(value->column)));
	}
}

/* Reads under the active snapshot, with a safe search_path. */
void
check_trigger_effects(const Selection *selection, const Attempt *attempt)
{
	EntryFilter filter = {.log = selection->log->relid,
						  .id = BOUNDS_FROM(selection->last_id_before + 1),
						  .transaction_id = BOUNDS_EXACTLY(top_transaction_id()),
						  .accept = has_key};

	/* Mostly every entry is the revert's own, and then no value needs to be read. */
	if (entries_scan(&filter, is_own_entry, attempt->commands))
		return;
	filter.columns = VALUE_COLUMNS;
	each_key(&filter, check_key, attempt->commands);
}
