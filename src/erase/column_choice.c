/*
 * column_choice.c
 *		Match the columns that a user wants erased to the names that entries have for them.
 *
 * Both sides are turned into the column's last name: today's, or the one that it was dropped under.
 */
#include "postgres.h"

#include "config/args.h"
#include "erase/column_choice.h"

bool
list_has_name(List *names, Span name)
{
	ListCell *cell;

	foreach(cell, names)
		if (span_equal(span_of(lfirst(cell)), name))
			return true;
	return false;
}

/* Follows a column through one table's renames, from the name that it had at a time. */
Span
last_name_in_journal(List *journal, Span name, TimestampTz time)
{
	ListCell *cell;

	foreach(cell, journal)
	{
		const JournalRow *row = lfirst(cell);

		if ((row->event != JOURNAL_RENAME && row->event != JOURNAL_DROP) || row->at <= time ||
			!span_equal(span_of(row->subject), name))
			continue;
		if (row->event == JOURNAL_DROP)
			break;
		name = span_of(row->detail);
	}
	return name;
}

/* The same from one of the table's predecessors on.  Columns pass each joint by their names. */
static Span
last_name_from(const Timeline *table, int first, Span name, TimestampTz time)
{
	ListCell *cell;
	bool dropped;

	for_each_from(cell, table->lineage->predecessors, first)
	{
		const Predecessor *predecessor = lfirst(cell);

		name = last_name_in_journal(predecessor->table->journal, name, time);
		time = Max(time, predecessor->until);
	}
	return name_after(table, name, time, &dropped);
}

/* For a column of an entry that is the table's own or a predecessor's. */
Span
last_name_in_lineage(const Timeline *table, const EntrySource *entry, Span name)
{
	List *predecessors = table->lineage->predecessors;
	int first = list_length(predecessors);

	/* After a restore every dropped table's rel is 0, and only the time tells them apart. */
	for (int i = first - 1; entry->rel != table->relid && i >= 0; i--)
	{
		const Predecessor *predecessor = list_nth(predecessors, i);

		if (predecessor->table->rel == entry->rel &&
			(first == list_length(predecessors) || entry->changed_at <= predecessor->until))
			first = i;
	}
	return last_name_from(table, first, name, entry->changed_at);
}

/* The last names of the columns that were once called so, in the table or in a predecessor. */
static List *
columns_once_named(const Timeline *table, const char *name)
{
	List *predecessors = table->lineage->predecessors;
	List *names = NIL;
	ListCell *cell;

	for (int i = 0; i <= list_length(predecessors); i++)
		foreach(cell, i < list_length(predecessors)
						  ? ((Predecessor *) list_nth(predecessors, i))->table->journal
						  : table->renames)
		{
			const JournalRow *row = lfirst(cell);
			bool ends_name = row->event == JOURNAL_RENAME || row->event == JOURNAL_DROP;

			if ((ends_name || row->event == JOURNAL_ADD) && pg_strcasecmp(row->subject, name) == 0)
				names = lappend(names, span_to_cstring(last_name_from(
										   table, i, span_of(row->subject), row->at - ends_name)));
		}
	return names;
}

/* A column can be named as it is now or, failing that, as it once was. */
List *
last_column_names(const Timeline *table, List *given)
{
	List *names = NIL;
	ListCell *cell;
	ListCell *found;

	foreach(cell, given)
	{
		const char *name = lfirst(cell);
		Form_pg_attribute attr = find_column(table->desc, name);
		List *matches =
			attr ? list_make1(pstrdup(NameStr(attr->attname))) : columns_once_named(table, name);

		if (matches == NIL)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("%s has no column \"%s\", and never had one", table->name, name));
		foreach(found, matches)
			if (!list_has_name(names, span_of(lfirst(found))))
				names = lappend(names, lfirst(found));
	}
	return names;
}
