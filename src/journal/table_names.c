/*
 * table_names.c
 *		Which table had a name at a time.
 *
 * An entry's OID lasts only until its table is dropped and the database restored.  Its names
 * and its time last for ever, and the journal's renames lead from those to the table.
 */
#include "postgres.h"

#include "utils/syscache.h"

#include "journal/table_names.h"
#include "util/span_map.h"

struct TableNames
{
	MemoryContext context;
	SpanMap *tables;  /* from an id to its KnownTable */
	SpanMap *namings; /* from a table's name, in any schema, to a list of Naming */
};

/* One stretch of time in which a table had a name. */
typedef struct Naming
{
	KnownTable *table;
	const char *schema_name;
	TimestampTz from;
	TimestampTz until; /* DT_NOEND if the journal has no end to it */
} Naming;

TableNames *
table_names_new(void)
{
	TableNames *names = palloc(sizeof(TableNames));

	*names = (TableNames){CurrentMemoryContext, spanmap_new(0), spanmap_new(0)};
	return names;
}

bool
table_exists(Oid rel)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(rel));
}

/* NULL if the journal has no such table. */
KnownTable *
known_table(TableNames *names, int64 id)
{
	KnownTable *table = spanmap_get(names->tables, SPAN_OF_VARIABLE(id));
	MemoryContext caller = MemoryContextSwitchTo(names->context);
	List *journal = table ? NIL : journal_read_table(id);

	if (journal != NIL)
	{
		JournalRow *last = llast(journal);

		table = palloc(sizeof(KnownTable));
		*table = (KnownTable){id, last->rel,
							  last->event != JOURNAL_DROPPED && table_exists(last->rel), journal};
		*spanmap_slot(names->tables, SPAN_OF_VARIABLE(table->id)) = table;
	}
	MemoryContextSwitchTo(caller);
	return table;
}

static TimestampTz
end_of_naming(const KnownTable *table, const JournalRow *start)
{
	ListCell *cell;

	foreach(cell, table->journal)
	{
		JournalRow *row = lfirst(cell);

		if (row->seq > start->seq && (row->event == JOURNAL_NAME || row->event == JOURNAL_DROPPED))
			return row->at;
	}
	return DT_NOEND;
}

/* Oldest first. */
static List *
namings_of(TableNames *names, Span table_name)
{
	List **namings;
	MemoryContext caller;
	ListCell *cell;

	if (table_name.data == NULL)
		return NIL;
	if ((namings = spanmap_get(names->namings, table_name)) != NULL)
		return *namings;

	caller = MemoryContextSwitchTo(names->context);
	namings = palloc0(sizeof(List *));
	foreach(cell, journal_read_event(JOURNAL_NAME, span_to_cstring(table_name)))
	{
		JournalRow *row = lfirst(cell);
		KnownTable *table = known_table(names, row->table_id);
		Naming *naming = palloc(sizeof(Naming));

		CHECK_FOR_INTERRUPTS();
		*naming = (Naming){table, row->schema_name, row->at, end_of_naming(table, row)};
		*namings = lappend(*namings, naming);
	}
	*spanmap_slot(names->namings, span_copy(table_name)) = namings;
	MemoryContextSwitchTo(caller);
	return *namings;
}

/* A list of KnownTable, in the order in which they first took the name. */
List *
tables_ever_named(TableNames *names, Span schema_name, Span table_name)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, namings_of(names, table_name))
		if (span_equal(span_of(((Naming *) lfirst(cell))->schema_name), schema_name))
			tables = list_append_unique_ptr(tables, ((Naming *) lfirst(cell))->table);
	return tables;
}

/*
 * The table that had the entry's names at its time; NULL if the journal knows of none.
 * A time between two tables goes to the later one, since the journal learns late of a table
 * that was restored without it.  But it does not learn when a dump leaves a table out, so
 * such a one keeps its name until another takes it.
 */
KnownTable *
table_named_in_entry(TableNames *names, const EntrySource *entry)
{
	const Naming *found = NULL;
	ListCell *cell;

	foreach(cell, namings_of(names, entry->table_name))
	{
		const Naming *next = lfirst(cell);

		if (span_equal(span_of(next->schema_name), entry->schema_name) &&
			(found == NULL || Min(found->until, next->from) < entry->changed_at))
			found = next;
	}
	return found ? found->table : NULL;
}
