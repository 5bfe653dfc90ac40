/*
 * row_history.c
 *		Find one row's entries in all its table's logs, in the order of the changes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "reader/row_history.h"

typedef struct Ranked
{
	Entry *entry;
	int64 rank; /* the highest id so far on its row's chain */
	int position;
} Ranked;

static int
compare_ranks(const ListCell *left, const ListCell *right)
{
	const Ranked *a = lfirst(left);
	const Ranked *b = lfirst(right);

	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return a->position - b->position;
}

/* What has been found in one of the table's logs. */
typedef struct Finder
{
	LogSource *source;
	SpanMap *seen; /* entries, by id */
	List *ranked;
	List *uncertain; /* of Step */
} Finder;

static void add_row(const Timeline *table, List *finders, Finder *finder, Place place);

/* Where a row's chain ends in one log, the nearest step at its key may be in another. */
static void
cross_logs(const Timeline *table, List *finders, const Entry *end, int direction)
{
	Span key = direction < 0 && entry_changes_key(end) ? end->old_pk : end->pk;
	int64 least = PG_INT64_MAX;
	Finder *owner = NULL;
	Place nearest = {0};
	ListCell *cell;

	foreach(cell, finders)
		for (Place place = {row_chain_steps(((Finder *) lfirst(cell))->source->chain, key)};
			 place.index < place.at->count; place.index++)
		{
			int64 distance = (place_step(place)->entry->changed_at - end->changed_at) * direction;

			if (distance > 0 && distance < least)
			{
				least = distance;
				nearest = place;
				owner = lfirst(cell);
			}
		}

	/* A row that moved out before, or in afterwards, is another. */
	if (owner != NULL && !(entry_changes_key(place_step(nearest)->entry) &&
						   place_step(nearest)->move == (direction < 0 ? MOVE_LEAVE : MOVE_ENTER)))
		add_row(table, finders, owner, nearest);
}

/* Adds the row that took this step, with what it did under other keys. */
static void
add_row(const Timeline *table, List *finders, Finder *finder, Place place)
{
	int64 rank = PG_INT64_MIN;
	List *entries;
	ListCell *cell;

	check_stack_depth();
	if (spanmap_get(finder->seen, SPAN_OF_VARIABLE(place_step(place)->entry->id)))
		return;
	entries = row_chain_entries(finder->source->chain, place, &finder->uncertain);
	foreach(cell, entries)
	{
		Entry *entry = lfirst(cell);
		Ranked *item = palloc(sizeof(Ranked));

		rank = Max(rank, entry->id);
		*item = (Ranked){entry, rank, list_length(finder->ranked)};
		*spanmap_slot(finder->seen, SPAN_OF_VARIABLE(entry->id)) = item;
		if (had_same_key(table, entry->changed_at))
			finder->ranked = lappend(finder->ranked, item);
	}
	if (list_length(finders) > 1)
	{
		cross_logs(table, finders, linitial(entries), -1);
		cross_logs(table, finders, llast(entries), 1);
	}
}

/* Adds every row that ever had the key. */
static void
add_rows(const Timeline *table, List *finders, Finder *finder, Span key)
{
	for (Place place = {row_chain_steps(finder->source->chain, key)}; place.index < place.at->count;
		 place.index++)
		add_row(table, finders, finder, place);
}

/* Says so if some entries cannot be found by today's keys. */
void
report_key_change(const Timeline *table, int elevel)
{
	ListCell *cell;

	foreach(cell, table->keys)
	{
		JournalRow *row = lfirst(cell);

		if (*row->detail != '\0' && !had_same_key(table, row->at))
		{
			ereport(
				elevel,
				errmsg("entries of %s from before its key was redefined are left out", table->name),
				errdetail(
					"Their pk holds the key of that time, which cannot be matched to today's."));
			return;
		}
	}
}

static void
search_log(Timeline *table, List *finders, Finder *finder, Span key)
{
	ListCell *cell;

	add_rows(table, finders, finder, key);
	foreach(cell, other_spellings(table, key, &finder->source->filter))
		add_rows(table, finders, finder, span_of(lfirst(cell)));
}

/* Rows that shared the very key are all in its history, so only another key leaves a doubt. */
static void
require_certain_steps(const Timeline *table, const Finder *finder, Span key)
{
	ListCell *cell;

	foreach(cell, finder->uncertain)
		if (!span_equal(step_key(lfirst(cell)), key))
			refuse_shared_key(table->name, step_key(lfirst(cell)));
}

static History *
history_of(Finder *finder)
{
	History *history = palloc(sizeof(History));
	ListCell *cell;

	*history = (History){finder->source->filter.log};
	list_sort(finder->ranked, compare_ranks);
	foreach(cell, finder->ranked)
		history->entries = lappend(history->entries, ((Ranked *) lfirst(cell))->entry);
	return history;
}

/*
 * A History for each log that the table or its predecessors have written to, of every row that ever
 * had the key. They last as long as the current memory context.
 */
List *
row_histories(Timeline *table, Span key, LogColumnSet columns, HistoryUse use)
{
	List *sources = log_sources(table, columns, use);
	List *finders = NIL;
	List *histories = NIL;
	ListCell *cell;

	require_log_sources(table, sources);
	foreach(cell, sources)
	{
		Finder *finder = palloc(sizeof(Finder));

		*finder = (Finder){lfirst(cell), spanmap_new(0)};
		finders = lappend(finders, finder);
	}
	foreach(cell, finders)
		search_log(table, finders, lfirst(cell), key);
	foreach(cell, finders)
	{
		require_certain_steps(table, lfirst(cell), key);
		histories = lappend(histories, history_of(lfirst(cell)));
	}
	report_key_change(table, use == HISTORY_TO_ERASE ? WARNING : NOTICE);
	report_left_out(table, sources);
	return histories;
}

/* The table and the key that are a call's first arguments.  End with timeline_close(). */
Span
row_of_call(FunctionCallInfo fcinfo, Timeline **table)
{
	Span key;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be NULL"));
	*table = timeline_open_for_entries(PG_GETARG_OID(0));
	timeline_read_journal(*table);
	if ((key = key_of_argument(*table, fcinfo, 1)).data == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key must not be empty"));
	return key;
}

/*
 * row_of_call() for a caller that only reads.  End with PopActiveSnapshot() too.
 *
 * In READ COMMITTED, a query that waits for a table's lock, as behind VACUUM FULL, takes its
 * snapshot afterwards.  The calling query did not name the logs, so that is made up for here.
 */
Span
row_to_read(FunctionCallInfo fcinfo, Timeline **table)
{
	Snapshot callers = GetActiveSnapshot();
	Span key = row_of_call(fcinfo, table);

	if (IsolationUsesXactSnapshot() || !logs_moved_since_snapshot(*table))
	{
		PushActiveSnapshot(callers);
		return key;
	}
	timeline_close(*table);
	PushCopiedSnapshot(GetTransactionSnapshot());
	GetActiveSnapshot()->curcid = callers->curcid;
	return row_of_call(fcinfo, table);
}
