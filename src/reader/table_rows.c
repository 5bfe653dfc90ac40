/*
 * table_rows.c
 *		Split the entries at a key into the rows that had it, one after another.
 *
 * Unlike a history, a row here ends with its DELETE: the next one with that key may have
 * another parent.  Everything lasts as long as the memory context that is current in each call.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "format/key.h"
#include "reader/table_rows.h"

typedef struct KeyRows
{
	List *rows;		  /* that were found so far */
	Moment last_step; /* of any of them, at this key */
	bool occupied;	  /* one of them still has the key */
	bool complete;	  /* the key itself was searched */
} KeyRows;

TableRows *
table_rows_open(Timeline *table, LogColumnSet columns, HistoryUse use)
{
	TableRows *rows = palloc(sizeof(TableRows));

	*rows = (TableRows){table, log_sources(table, columns | VALUE_COLUMNS, use), spanmap_new(0),
						spanmap_new(0), spill_new()};
	return rows;
}

/* Does the entry's pk name a row, in the way that today's entries do? */
bool
entry_has_key(const Timeline *table, const Entry *entry)
{
	return entry->pk.data != NULL && table->key_count > 0 && had_same_key(table, entry->changed_at);
}

/* Ids can repeat in a partitioned log, but not together with the stamp. */
#define ENTRY_NAME(moment)                                                                         \
	((Span){(const char *) (int64[]){(moment).log, (moment).entry->id, (moment).entry->stamp},     \
			3 * sizeof(int64)})

static LoggedRow *
owner_of(const TableRows *rows, Moment moment)
{
	return spanmap_get(rows->by_entry, ENTRY_NAME(moment));
}

static void
own_entries(TableRows *rows, LoggedRow *row, const Moment *entries, int count)
{
	for (int i = 0; i < count; i++)
		*spanmap_slot(rows->by_entry, span_copy(ENTRY_NAME(entries[i]))) = row;
}

static LoggedRow *
row_of_entries(TableRows *rows, Moment *entries, int count)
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
	own_entries(rows, row, entries, count);
	return row;
}

/* The same entry gives the same row each time. */
LoggedRow *
row_of_keyless_entry(TableRows *rows, Moment moment)
{
	LoggedRow *row = owner_of(rows, moment);

	if (row != NULL)
		return row;
	moment.entry = entry_put_aside(moment.entry, rows->spill);
	row = row_of_entries(rows, memcpy(palloc(sizeof(Moment)), &moment, sizeof(Moment)), 1);
	row->live_key = NULL_SPAN;
	row->keyless = true;
	return row;
}

static bool
is_unread(const TableRows *rows, Moment moment)
{
	return entry_has_key(rows->table, moment.entry) && owner_of(rows, moment) == NULL;
}

/* Appends the rows of the chain through this step.  A second INSERT ends a row too. */
static List *
split_chain(List *found, TableRows *rows, LogSource *source, Place place)
{
	List *uncertain = NIL;
	List *chain = row_chain_entries(source->chain, place, &uncertain);
	Moment *entries = palloc(list_length(chain) * sizeof(Moment));
	int count = 0;
	ListCell *cell;

	foreach(cell, chain)
	{
		entries[count] = (Moment){lfirst(cell), source->filter.log};
		count += is_unread(rows, entries[count]);
	}
	list_free(chain);

	for (int first = 0, i = 0; i < count; i++)
	{
		bool more = i + 1 < count;
		LoggedRow *row;

		if (more && !entry_removes_row(entries[i].entry) &&
			entries[i + 1].entry->operation != OP_INSERT)
			continue;
		row = row_of_entries(rows, entries + first, i + 1 - first);
		if (more && !entry_removes_row(entries[i].entry))
		{
			row->life.end = entries[i + 1];
			row->live_key = NULL_SPAN;
		}
		found = lappend(found, row);
		first = i + 1;
	}
	foreach(cell, uncertain)
	{
		const Step *step = lfirst(cell);
		LoggedRow *row = owner_of(rows, (Moment){step->entry, source->filter.log});

		if (row != NULL)
			row->shared_key = step_key(step);
	}
	return found;
}

static List *
read_new_rows(List *found, TableRows *rows, Span key)
{
	ListCell *cell;

	foreach(cell, rows->sources)
	{
		LogSource *source = lfirst(cell);

		for (Place place = {row_chain_steps(source->chain, key)}; place.index < place.at->count;
			 place.index++)
			if (is_unread(rows, (Moment){place_step(place)->entry, source->filter.log}))
				found = split_chain(found, rows, source, place);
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
								   row->live_key,
								   row->shared_key.data ? row->shared_key : earlier->shared_key};
			own_entries(rows, earlier, row->entries, row->count);
			row = earlier;
		}
		else
			joined = lappend(joined, row);
		if (row->live_key.data != NULL)
			*spanmap_slot(open, row->live_key) = row;
	}
	return joined;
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
file_step(TableRows *rows, LoggedRow *row, Span key, Moment moment)
{
	KeyRows *at = key_rows(rows, key);

	if (at->rows == NIL || moment_compare(moment, at->last_step) > 0)
		at->last_step = moment;
	if (at->rows == NIL || llast(at->rows) != row)
		at->rows = lappend(at->rows, row);
	at->occupied |= span_equal(row->live_key, key);
}

static void
file_row(TableRows *rows, LoggedRow *row)
{
	for (int i = 0; i < row->count; i++)
	{
		file_step(rows, row, row->entries[i].entry->pk, row->entries[i]);
		if (entry_changes_key(row->entries[i].entry))
			file_step(rows, row, row->entries[i].entry->old_pk, row->entries[i]);
	}
}

/* The table may have a row at the key that is older than the log, or that came in a gap. */
static void
add_row_without_entries(const Timeline *table, KeyRows *at, Span key)
{
	Period life = {at->rows ? at->last_step : FIRST_MOMENT, LAST_MOMENT};
	LoggedRow *row;

	if (at->occupied || is_token(key) ||
		(at->rows != NIL && !may_have_changed_unseen(table, moment_time(life.start))))
		return;
	row = palloc(sizeof(LoggedRow));
	*row = (LoggedRow){.life = life, .live_key = span_copy(key)};
	at->rows = lappend(at->rows, row);
}

/* Every row that ever had this very text as its key.  One without entries may not exist. */
List *
rows_at_key(TableRows *rows, Span key)
{
	KeyRows *at = key_rows(rows, key);
	List *found;
	ListCell *cell;

	if (at->complete)
		return at->rows;
	found = read_new_rows(NIL, rows, key);
	if (list_length(rows->sources) > 1)
		found = join_across_logs(rows, found);
	foreach(cell, found)
		file_row(rows, lfirst(cell));
	list_free(found);
	add_row_without_entries(rows->table, at, key);
	at->complete = true;
	return at->rows;
}

/* Raises an error if some of the row's entries may be another row's, or the other way round. */
void
require_distinct_row(const Timeline *table, const LoggedRow *row)
{
	if (row->shared_key.data != NULL)
		refuse_shared_key(table->name, row->shared_key);
}

/* The row that a keyed entry belongs to, or NULL. */
LoggedRow *
row_of_entry(TableRows *rows, Moment moment)
{
	if (is_unread(rows, moment))
		rows_at_key(rows, moment.entry->pk);
	return owner_of(rows, moment);
}
