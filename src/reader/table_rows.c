/*
 * table_rows.c
 *		Split the entries at a key into the rows that had it, one after another.
 *
 * Unlike a history, a row here ends with its DELETE: the next one with that key may have
 * another parent.  Everything lasts as long as the memory context that is current in each call.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "format/key.h"
#include "reader/table_rows.h"

typedef struct KeyRows
{
	List *rows;	   /* that were found so far */
	bool complete; /* the key itself was searched */
} KeyRows;

TableRows *
table_rows_open(Timeline *table, LogColumnSet columns, HistoryUse use)
{
	TableRows *rows = palloc(sizeof(TableRows));
	bool by_id = use == HISTORY_TO_READ && table->coverage->why_not_rows == NULL;
	ListCell *cell;

	*rows = (TableRows){table, NIL, spanmap_new(0)};
	foreach(cell, list_union_oid(table->state->logs, table->coverage->logs))
	{
		RowSource *source = palloc(sizeof(RowSource));

		source->filter = (EntryFilter){open_full_log(lfirst_oid(cell))->relid,
									   columns | VALUE_COLUMNS, table->relid};
		source->chain = row_chain_open(&source->filter, by_id ? CHAIN_BY_ID : CHAIN_BY_ID_OR_CLOCK);
		source->taken = spanmap_new(0);
		rows->sources = lappend(rows->sources, source);
	}
	return rows;
}

/* Does the entry's pk name a row, in the way that today's entries do? */
bool
entry_has_key(const Timeline *table, const Entry *entry)
{
	return entry->pk.data != NULL && table->key_count > 0 && had_same_key(table, entry->changed_at);
}

/* Reserves the entry for a row that rows_at_key() is making.  False if one has it already. */
static bool
take_entry(RowSource *source, const Entry *entry)
{
	void **slot = spanmap_slot(source->taken, SPAN_OF_VARIABLE(entry->id));
	bool is_new = *slot == NULL;

	if (is_new)
		*slot = source;
	return is_new;
}

static LoggedRow *
row_of_entries(Moment *entries, int count)
{
	LoggedRow *row = palloc(sizeof(LoggedRow));
	const Entry *last = entries[count - 1].entry;

	*row = (LoggedRow){entries, count, ALL_TIME};
	if (entries[0].entry->operation == OP_INSERT)
		row->life.start = entries[0];
	if (entry_removes_row(last))
		row->life.end = entries[count - 1];
	else if (!is_token(last->pk))
		row->live_key = last->pk;
	return row;
}

/* The same entry gives the same row each time. */
LoggedRow *
row_of_keyless_entry(RowSource *source, const Entry *entry, Spill *spill)
{
	LoggedRow *row = spanmap_get(source->taken, SPAN_OF_VARIABLE(entry->id));
	Moment *moment;

	if (row != NULL)
		return row;
	moment = palloc(sizeof(Moment));
	*moment = (Moment){entry_put_aside(entry, spill), source->filter.log};
	row = row_of_entries(moment, 1);
	row->live_key = NULL_SPAN;
	row->keyless = true;
	*spanmap_slot(source->taken, SPAN_OF_VARIABLE(moment->entry->id)) = row;
	return row;
}

/* Appends the rows of the chain through this step.  A second INSERT ends a row too. */
static List *
split_chain(List *found, const Timeline *table, RowSource *source, Place place)
{
	List *chain = row_chain_entries(source->chain, place);
	Moment *entries = palloc(list_length(chain) * sizeof(Moment));
	int count = 0;
	ListCell *cell;

	foreach(cell, chain)
		if (entry_has_key(table, lfirst(cell)) && take_entry(source, lfirst(cell)))
			entries[count++] = (Moment){lfirst(cell), source->filter.log};
	list_free(chain);

	for (int first = 0, i = 0; i < count; i++)
	{
		bool more = i + 1 < count;
		LoggedRow *row;

		if (more && !entry_removes_row(entries[i].entry) &&
			entries[i + 1].entry->operation != OP_INSERT)
			continue;
		row = row_of_entries(entries + first, i + 1 - first);
		if (more && !entry_removes_row(entries[i].entry))
		{
			row->life.end = entries[i + 1];
			row->live_key = NULL_SPAN;
		}
		found = lappend(found, row);
		first = i + 1;
	}
	return found;
}

static List *
read_new_rows(List *found, TableRows *rows, Span key)
{
	ListCell *cell;

	foreach(cell, rows->sources)
	{
		RowSource *source = lfirst(cell);

		for (Place place = {row_chain_steps(source->chain, key)}; place.index < place.at->count;
			 place.index++)
		{
			const Entry *entry = place_step(place)->entry;

			if (entry_has_key(rows->table, entry) &&
				spanmap_get(source->taken, SPAN_OF_VARIABLE(entry->id)) == NULL)
				found = split_chain(found, rows->table, source, place);
		}
	}
	return found;
}

static Span
first_key(const LoggedRow *row)
{
	const Entry *entry = row->entries[0].entry;

	return entry_changes_key(entry) ? entry->old_pk : entry->pk;
}

static int
compare_starts(const ListCell *a, const ListCell *b)
{
	return timestamptz_cmp_internal(((LoggedRow *) lfirst(a))->entries[0].entry->changed_at,
									((LoggedRow *) lfirst(b))->entries[0].entry->changed_at);
}

/* A row that lived while its table moved to another log has a part in each. */
static List *
join_across_logs(TableRows *rows, List *parts)
{
	SpanMap *open = spanmap_new(0); /* the latest row that was left at each key */
	List *joined = NIL;
	ListCell *cell;

	for (int i = 0; i < list_length(parts); i++)
	{
		LoggedRow *part = list_nth(parts, i);

		parts = read_new_rows(parts, rows, first_key(part));
		if (part->live_key.data != NULL)
			parts = read_new_rows(parts, rows, part->live_key);
	}
	list_sort(parts, compare_starts);
	foreach(cell, parts)
	{
		LoggedRow *row = lfirst(cell);
		LoggedRow *earlier = spanmap_get(open, first_key(row));

		if (earlier != NULL && row->life.start.entry == NULL &&
			span_equal(earlier->live_key, first_key(row)) &&
			moment_compare(earlier->entries[earlier->count - 1], row->entries[0]) < 0)
		{
			Moment *both = palloc((earlier->count + row->count) * sizeof(Moment));

			memcpy(both, earlier->entries, earlier->count * sizeof(Moment));
			memcpy(both + earlier->count, row->entries, row->count * sizeof(Moment));
			*earlier = (LoggedRow){both,
								   earlier->count + row->count,
								   {earlier->life.start, row->life.end},
								   row->live_key};
			row = earlier;
		}
		else
			joined = lappend(joined, row);
		if (row->live_key.data != NULL)
			*spanmap_slot(open, row->live_key) = row;
	}
	return joined;
}

static RowSource *
source_of_log(const TableRows *rows, Oid log)
{
	ListCell *cell;

	foreach(cell, rows->sources)
		if (((RowSource *) lfirst(cell))->filter.log == log)
			return lfirst(cell);
	return NULL;
}

static KeyRows *
key_rows(TableRows *rows, Span key)
{
	KeyRows *at = spanmap_get(rows->by_key, key);

	if (at == NULL)
		*spanmap_slot(rows->by_key, span_copy(key)) = at = palloc0(sizeof(KeyRows));
	return at;
}

static void
file_under_key(TableRows *rows, LoggedRow *row, Span key)
{
	KeyRows *at = key_rows(rows, key);

	if (at->rows == NIL || llast(at->rows) != row)
		at->rows = lappend(at->rows, row);
}

/* If no logged row is at the key today, one without entries may be, since the last one left. */
static LoggedRow *
row_without_entries(const KeyRows *at, Span key)
{
	Period life = ALL_TIME;
	LoggedRow *row;
	ListCell *cell;

	foreach(cell, at->rows)
	{
		LoggedRow *other = lfirst(cell);

		if (span_equal(other->live_key, key))
			return NULL;
		for (int i = 0; i < other->count; i++)
			if ((span_equal(other->entries[i].entry->pk, key) ||
				 span_equal(other->entries[i].entry->old_pk, key)) &&
				moment_compare(other->entries[i], life.start) > 0)
				life.start = other->entries[i];
	}
	row = palloc(sizeof(LoggedRow));
	*row = (LoggedRow){.life = life, .live_key = span_copy(key)};
	return row;
}

/* Every row that ever had this very text as its key.  One without entries may not exist. */
List *
rows_at_key(TableRows *rows, Span key)
{
	KeyRows *at = key_rows(rows, key);
	LoggedRow *unchanged;
	List *found;
	ListCell *cell;

	if (at->complete)
		return at->rows;
	found = read_new_rows(NIL, rows, key);
	if (list_length(rows->sources) > 1)
		found = join_across_logs(rows, found);
	foreach(cell, found)
	{
		LoggedRow *row = lfirst(cell);

		file_under_key(rows, row, first_key(row));
		for (int i = 0; i < row->count; i++)
		{
			const Entry *entry = row->entries[i].entry;

			*spanmap_slot(source_of_log(rows, row->entries[i].log)->taken,
						  SPAN_OF_VARIABLE(entry->id)) = row;
			if (entry_changes_key(entry))
				file_under_key(rows, row, entry->pk);
		}
	}
	list_free(found);
	if (!is_token(key) && (unchanged = row_without_entries(at, key)) != NULL)
		at->rows = lappend(at->rows, unchanged);
	at->complete = true;
	return at->rows;
}

/* The row that a keyed entry belongs to, or NULL. */
LoggedRow *
row_of_entry(TableRows *rows, Moment moment)
{
	RowSource *source = source_of_log(rows, moment.log);

	if (source == NULL || !entry_has_key(rows->table, moment.entry))
		return NULL;
	rows_at_key(rows, moment.entry->pk);
	return spanmap_get(source->taken, SPAN_OF_VARIABLE(moment.entry->id));
}
