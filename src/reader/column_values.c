/*
 * column_values.c
 *		Which values did a row have in some columns, and when?
 *
 * An UPDATE's entry lacks the columns that it left alone.  Their values are those of the nearest
 * entry that has them, or of the live row.  So a row gets one slot before and one after each
 * entry, and a last one for today, and the empty slots are filled from their neighbours.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "format/key.h"
#include "reader/column_values.h"

#define SLOT_BEFORE(entry) (2 * (entry))
#define SLOT_AFTER(entry) (2 * (entry) + 1)

StaticAssertDecl(INDEX_MAX_KEYS <= 32, "stored_values() needs a bit for each column");

void
refuse_unknown_column(const ColumnGroup *group, int index, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot follow a foreign key: column \"%s\" of %s %s",
				   column_name(group->table, group->columns[index]), group->table->name, why),
			errdetail("The log does not show which rows belonged together."));
}

static bool
in_one_transaction(const JournalRow *a, const JournalRow *b)
{
	return a->transaction_id == b->transaction_id && a->stamp == b->stamp;
}

static void
note_column_events(ColumnGroup *group, int index)
{
	const Timeline *table = group->table;
	JournalRow *monitor = NULL;
	ListCell *cell;

	foreach(cell, table->events[group->columns[index]])
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_REWRITE)
			group->rewritten_at = Max(group->rewritten_at, row->at);
		else if (row->event == JOURNAL_MONITOR && monitor == NULL)
			monitor = row;
		else if (row->event == JOURNAL_ADD)
		{
			/* The first enable "adds" the columns that were there all along. */
			if (!in_one_transaction(row, linitial(table->journal)))
				group->added_at = Max(group->added_at, row->at);
			if (monitor != NULL && !in_one_transaction(row, monitor) &&
				group->key_part[index] == NO_COLUMN && monitor->at > group->monitored_at)
			{
				group->monitored_at = monitor->at;
				group->monitored_last = index;
			}
		}
	}
}

/* A column of the key is in every entry's pk.  Any other must be stored whenever it changes. */
static void
check_column(const ColumnGroup *group, int index)
{
	if (group->key_part[index] != NO_COLUMN)
		return;
	if (column_is_masked(group->table, group->columns[index]))
		refuse_unknown_column(group, index, "is masked");
	if (!column_is_monitored(group->table, group->columns[index]))
		refuse_unknown_column(group, index, "is not monitored");
}

/* Raises an error if the log cannot show these columns' values. */
ColumnGroup *
column_group_new(Timeline *table, List *names)
{
	ColumnGroup *group = palloc(sizeof(ColumnGroup));

	*group = (ColumnGroup){table,
						   list_length(names),
						   .added_at = DT_NOBEGIN,
						   .rewritten_at = DT_NOBEGIN,
						   .monitored_at = DT_NOBEGIN,
						   .context = CurrentMemoryContext};
	for (int i = 0; i < group->count; i++)
	{
		group->columns[i] = column_now(table, span_of(list_nth(names, i)), DT_NOEND);
		Assert(group->columns[i] != NO_COLUMN);
		group->key_part[i] = NO_COLUMN;
		for (int part = 0; part < table->key_count; part++)
			if (table->key[part] == group->columns[i])
				group->key_part[i] = part;
		check_column(group, i);
		note_column_events(group, i);
	}
	return group;
}

/* Entries from before this time count as if the columns had been NULL. */
TimestampTz
column_group_since(const ColumnGroup *group)
{
	return Max(group->added_at, Max(group->rewritten_at, group->monitored_at));
}

/* The opposite of column_now(). */
const char *
column_name_at(const Timeline *table, int column, TimestampTz time)
{
	const char *name = column_name(table, column);
	ListCell *cell;

	foreach(cell, table->events[column])
	{
		JournalRow *row = lfirst(cell);

		if (row->at <= time)
			break;
		if (row->event == JOURNAL_RENAME)
			name = row->subject;
	}
	return name;
}

static StoredValue
key_part_value(const Timeline *table, Span key, int part)
{
	List *parts;

	if (is_token(key))
		return (StoredValue){VALUE_ERASED};
	if (table->key_count == 1)
		return (StoredValue){VALUE_KNOWN, key};
	parts = key_split(span_to_cstring(key), table->key_count);
	if (list_length(parts) != table->key_count)
		return (StoredValue){VALUE_NOT_STORED};
	return (StoredValue){VALUE_KNOWN, span_of(list_nth(parts, part))};
}

/* NULL if the entry lacks it. */
const Field *
field_named(const Fields *fields, Span name)
{
	for (int i = 0; i < fields->count; i++)
		if (span_equal(fields->items[i].name, name))
			return &fields->items[i];
	return NULL;
}

StoredValue
field_value(const Field *field, bool new_side)
{
	Span text = new_side ? field->new : field->old;

	if (!(new_side ? field->has_new : field->has_old))
		return (StoredValue){VALUE_NOT_STORED};
	if (text.data == NULL || !field_is_hidden(field))
		return (StoredValue){VALUE_KNOWN, text};
	return (StoredValue){field->tag.erased ? VALUE_ERASED : VALUE_MASKED};
}

/*
 * Fills in each column's value before and after the entry.  Where there was no row, that is
 * NULL.  Returns a bit for each column that the entry changed.
 */
uint32
stored_values(const ColumnGroup *group, const Entry *entry, StoredValue *old, StoredValue *new)
{
	const Timeline *table = group->table;
	const StoredValue null = {VALUE_KNOWN, NULL_SPAN};
	bool too_old = entry->changed_at < column_group_since(group);
	Fields fields = {0};
	uint32 changed = 0;

	for (int i = 0; i < group->count; i++)
	{
		bool differs = entry->operation != OP_UPDATE;

		old[i] = new[i] = too_old ? null : (StoredValue){VALUE_NOT_STORED};
		if (too_old)
			continue;
		if (group->key_part[i] != NO_COLUMN && entry_has_key(table, entry))
		{
			old[i] = new[i] = key_part_value(table, entry->pk, group->key_part[i]);
			if (entry_changes_key(entry))
				old[i] = key_part_value(table, entry->old_pk, group->key_part[i]);
			differs |= entry_changes_key(entry);
		}
		else
		{
			Span name = span_of(column_name_at(table, group->columns[i], entry->changed_at));
			const Field *field;

			if (fields.items == NULL)
				fields = entry_fields(entry);
			if ((field = field_named(&fields, name)) != NULL)
			{
				old[i] = field_value(field, false);
				new[i] = field_value(field, true);
				differs |= field_changed(field);
			}
		}
		if (entry->operation == OP_INSERT)
			old[i] = null;
		if (entry_removes_row(entry))
			new[i] = null;
		changed |= (uint32) differs << i;
	}
	return changed;
}

/* One row's slots. */
typedef struct Slots
{
	ColumnGroup *group;
	const LoggedRow *row;
	int today;			 /* the last slot */
	StoredValue *values; /* for each slot, one for each column */
	uint32 *changed;	 /* for each entry, from stored_values() */
	MemoryContext context;
} Slots;

#define slot_values(slots, slot) (&(slots)->values[(Size) (slot) * (slots)->group->count])

static void
keep_texts(const Slots *slots, int slot)
{
	MemoryContext caller = MemoryContextSwitchTo(slots->context);

	for (int i = 0; i < slots->group->count; i++)
		slot_values(slots, slot)[i].text = span_copy(slot_values(slots, slot)[i].text);
	MemoryContextSwitchTo(caller);
}

static void
read_live_row(Slots *slots)
{
	ColumnGroup *group = slots->group;
	Span texts[INDEX_MAX_KEYS];

	if (group->live == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(group->context);

		group->live = live_texts_prepare(group->table, group->columns, group->count);
		MemoryContextSwitchTo(caller);
	}
	if (!live_texts_read(group->live, slots->row->live_key, texts))
		return;
	for (int i = 0; i < group->count; i++)
		slot_values(slots, slots->today)[i] = (StoredValue){VALUE_KNOWN, texts[i]};
	keep_texts(slots, slots->today);
}

/* Do the entries prove each column's value of today, so that the table need not be read? */
static bool
entries_show_today(const Slots *slots)
{
	const LoggedRow *row = slots->row;

	for (int i = 0; i < slots->group->count; i++)
	{
		int entry = row->count - 1;
		TimestampTz time;

		while (entry >= 0 && slot_values(slots, SLOT_AFTER(entry))[i].knowledge == VALUE_NOT_STORED)
			entry--;
		if (entry < 0 || slot_values(slots, SLOT_AFTER(entry))[i].knowledge != VALUE_KNOWN)
			return false;
		time = moment_time(row->entries[entry]);
		if (time < column_group_since(slots->group) ||
			(slots->group->key_part[i] == NO_COLUMN &&
			 may_have_changed_unseen(slots->group->table, time)))
			return false;
	}
	return true;
}

/* Entries' values can be large, so only the group's are kept. */
static void
read_slots(Slots *slots)
{
	const LoggedRow *row = slots->row;
	ColumnGroup *group = slots->group;
	MemoryContext per_entry =
		AllocSetContextCreate(slots->context, "rowlog entry", ALLOCSET_DEFAULT_SIZES);

	MemoryContextSwitchTo(per_entry);
	for (int i = 0; i < row->count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		slots->changed[i] =
			stored_values(group, row->entries[i].entry, slot_values(slots, SLOT_BEFORE(i)),
						  slot_values(slots, SLOT_AFTER(i)));
		keep_texts(slots, SLOT_BEFORE(i));
		keep_texts(slots, SLOT_AFTER(i));
		MemoryContextReset(per_entry);
	}

	if (row->live_key.data != NULL && !entries_show_today(slots))
		read_live_row(slots);
	MemoryContextSwitchTo(slots->context);
	MemoryContextDelete(per_entry);
}

/*
 * Two known slots disagree, so the column changed without an entry.  Returns the first slot after
 * that change, which must be the only one that follows a gap.
 */
static int
slot_after_gap(const Slots *slots, int index, int left, int right)
{
	const LoggedRow *row = slots->row;
	int found = -1;

	/* If no entry lies between them, it does not matter when. */
	if (right == left + 1)
		return right;
	for (int entry = left / 2; SLOT_BEFORE(entry + 1) <= right; entry++)
	{
		TimestampTz from = moment_time(row->entries[entry]);
		TimestampTz to = entry + 1 < row->count ? moment_time(row->entries[entry + 1]) : DT_NOEND;

		if (from < column_group_since(slots->group))
			return SLOT_BEFORE(entry + 1);
		if (had_gap_between(slots->group->table, from, to))
			found = found == -1 ? SLOT_BEFORE(entry + 1) : 0;
	}
	if (found <= 0)
		refuse_unknown_column(slots->group, index,
							  psprintf("was changed without an entry in row %s",
									   span_to_cstring(row->entries[row->count - 1].entry->pk)));
	return found;
}

static void
fill_slots(const Slots *slots, int index, int from, int to, StoredValue value)
{
	for (int slot = from; slot < to; slot++)
		slot_values(slots, slot)[index] = value;
}

/* Fills one column's slots from "first" up to "end", between which no entry changed it. */
static void
fill_stretch(const Slots *slots, int index, int first, int end)
{
	Knowledge hidden = VALUE_NOT_STORED;
	int known = -1;

	for (int slot = first; slot < end; slot++)
	{
		StoredValue value = slot_values(slots, slot)[index];
		int change;

		if (value.knowledge != VALUE_KNOWN)
		{
			hidden = Max(hidden, value.knowledge);
			continue;
		}
		if (known == -1)
			change = first;
		else if (span_equal(slot_values(slots, known)[index].text, value.text))
			change = known + 1;
		else
		{
			change = slot_after_gap(slots, index, known, slot);
			fill_slots(slots, index, known + 1, change, slot_values(slots, known)[index]);
		}
		fill_slots(slots, index, change, slot, value);
		known = slot;
	}
	if (known != -1)
		fill_slots(slots, index, known + 1, end, slot_values(slots, known)[index]);
	else if (hidden == VALUE_MASKED)
		refuse_unknown_column(slots->group, index, "was masked");
	else if (hidden == VALUE_ERASED)
		slots->group->met_erased = true;
}

static void
fill_column(const Slots *slots, int index)
{
	int first = 0;

	for (int entry = 0; entry < slots->row->count; entry++)
		if (slots->changed[entry] & ((uint32) 1 << index))
		{
			fill_stretch(slots, index, first, SLOT_AFTER(entry));
			first = SLOT_AFTER(entry);
		}
	fill_stretch(slots, index, first, slots->today + 1);
}

static bool
same_values(const Slots *slots, int a, int b)
{
	for (int i = 0; i < slots->group->count; i++)
		if (!span_equal(slot_values(slots, a)[i].text, slot_values(slots, b)[i].text))
			return false;
	return true;
}

/*
 * NULL if a value is NULL or unknown.  Where a change has no entry, the run reaches to the entry
 * beyond it, since it may have happened at any time up to there.
 */
static ValueRun *
run_of_slots(const Slots *slots, int first, int last)
{
	const LoggedRow *row = slots->row;
	int began_by = (first + 1) / 2 - 1;
	int ended_by = (last + 1) / 2;
	ValueRun *run = palloc(sizeof(ValueRun));

	*run = (ValueRun){palloc(slots->group->count * sizeof(Span)),
					  {began_by >= 0 ? row->entries[began_by] : row->life.start,
					   ended_by < row->count ? row->entries[ended_by] : row->life.end},
					  first / 2,
					  Min(last / 2, row->count - 1)};
	for (int i = 0; i < slots->group->count; i++)
		if ((run->texts[i] = slot_values(slots, first)[i].text).data == NULL)
			return NULL;
	return run;
}

/* The row's ValueRuns, in order.  They and some scratch are in the current memory context. */
List *
value_runs(ColumnGroup *group, const LoggedRow *row)
{
	Size size = (SLOT_BEFORE((Size) row->count) + 1) * group->count * sizeof(StoredValue);
	Slots slots = {group,
				   row,
				   SLOT_BEFORE(row->count),
				   palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO),
				   palloc(row->count * sizeof(uint32)),
				   CurrentMemoryContext};
	List *runs = NIL;

	read_slots(&slots);
	for (int i = 0; i < group->count; i++)
		fill_column(&slots, i);
	for (int first = 0, slot = 0; slot <= slots.today; slot++)
		if (slot == slots.today || !same_values(&slots, first, slot + 1))
		{
			ValueRun *run = run_of_slots(&slots, first, slot);

			if (run != NULL)
				runs = lappend(runs, run);
			first = slot + 1;
		}
	return runs;
}
