/*
 * child_search.c
 *		Find the rows that may have referred to some values.
 *
 * A row that refers to a value today is in the table.  Any other has left it, by an entry that
 * holds the value, though of a composite key perhaps only the columns that changed.  So those
 * two places give all the candidates, and some more; row_tree.c decides.
 *
 * Without an index on the value, that takes a scan of the table's entries.  It serves all the
 * values of one level of a tree.  In a deep tree one scan notes every row's values instead, so
 * that the time does not grow with the depth times the log.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_operator.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "format/key.h"
#include "reader/child_search.h"
#include "reader/value_index.h"

#define MAX_SCANS 8

/* How much earlier than its parent a child's entry may seem, if the clock was set back. */
#define CLOCK_MARGIN USECS_PER_DAY

/* What a candidate is known by, until the scan that found it has ended. */
typedef struct Candidate
{
	Span key;
	LoggedRow *keyless;
} Candidate;

struct ChildSearch
{
	ForeignKey *key;
	TableRows *rows;
	ColumnGroup *columns;
	MemoryContext context;
	bool missed_updates;

	List *indexes; /* a ValueIndex for each source, or NIL if any lacks one */
	int scans;
	SpanMap *noted; /* after MAX_SCANS: from a column's hash to a List of Candidates */

	/* For one run: */
	MemoryContext run_context;
	Period period;
	SpanMap *hashes; /* of the wanted values, column by column */
	SpanMap *seen_keys;
	List *candidates;
	LogSource *source;
};

ChildSearch *
child_search_new(ForeignKey *key, TableRows *rows, ColumnGroup *columns)
{
	ChildSearch *search = palloc(sizeof(ChildSearch));
	ListCell *cell;

	*search = (ChildSearch){key, rows, columns, CurrentMemoryContext};
	if (rows->table->key_count > 0)
		require_all_live_rows(rows->table);
	search->run_context =
		AllocSetContextCreate(search->context, "rowlog child search", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, rows->sources)
	{
		ValueIndex *index = value_index_open(key, columns, &((LogSource *) lfirst(cell))->filter);

		if (index == NULL)
		{
			search->indexes = NIL;
			break;
		}
		search->indexes = lappend(search->indexes, index);
	}
	return search;
}

/* Were there UPDATEs that have neither a key nor the foreign key, and so belong to no known row? */
bool
child_search_missed_updates(const ChildSearch *search)
{
	return search->missed_updates;
}

/* Tells a column's hashes from the other columns'. */
static uint64
hash_in_column(ChildSearch *search, int index, KeySide side, Datum value)
{
	return column_hash(&search->key->pairs[index], side, value) * (uint64) INDEX_MAX_KEYS + index;
}

static uint64
hash_of_text(ChildSearch *search, int index, Span text)
{
	return hash_in_column(search, index, CHILD_SIDE,
						  value_from_text(&search->key->pairs[index].codecs[CHILD_SIDE], text));
}

/* Does one side of an entry, or a live row, have only wanted values, and at least one? */
static bool
may_refer(ChildSearch *search, const StoredValue *values)
{
	bool any = false;

	for (int i = 0; i < search->key->count; i++)
	{
		uint64 hash;

		if (values[i].knowledge != VALUE_KNOWN)
			continue;
		if (values[i].text.data == NULL)
			return false;
		hash = hash_of_text(search, i, values[i].text);
		if (spanmap_get(search->hashes, SPAN_OF_VARIABLE(hash)) == NULL)
			return false;
		any = true;
	}
	return any;
}

/* The candidate must last until the run ends. */
static void
add_candidate(ChildSearch *search, Candidate *candidate)
{
	Span name = candidate->keyless ? SPAN_OF_VARIABLE(candidate->keyless) : candidate->key;
	MemoryContext caller = MemoryContextSwitchTo(search->run_context);
	void **seen = spanmap_slot(search->seen_keys, name);

	if (*seen == NULL)
		search->candidates = lappend(search->candidates, *seen = candidate);
	MemoryContextSwitchTo(caller);
}

/* For a key, or else for the keyless entry. */
static Candidate *
candidate_new(ChildSearch *search, Span key, const Entry *entry, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Candidate *candidate = palloc(sizeof(Candidate));

	*candidate = (Candidate){span_copy(key)};
	MemoryContextSwitchTo(search->context);
	if (key.data == NULL)
		candidate->keyless =
			row_of_keyless_entry(search->rows, (Moment){entry, search->source->filter.log});
	MemoryContextSwitchTo(caller);
	return candidate;
}

/* Reads an entry's values, and returns its key.  That is NULL if it has none that counts. */
static Span
read_entry(ChildSearch *search, const Entry *entry, StoredValue *old, StoredValue *new)
{
	bool has_key = entry_has_key(search->rows->table, entry);
	Moment moment = {entry, search->source->filter.log};
	uint32 changed = stored_values(search->columns, entry, old, new);

	for (int i = 0; i < search->key->count; i++)
	{
		bool masked = old[i].knowledge == VALUE_MASKED || new[i].knowledge == VALUE_MASKED;

		/* A row left a parent that may be ours.  An erasure need not hear of earlier ones. */
		if (old[i].knowledge == VALUE_ERASED && (changed & ((uint32) 1 << i)) &&
			search->source->use == HISTORY_TO_READ &&
			period_contains(search->period, (Period){moment, moment}))
			search->columns->met_erased = true;
		if ((masked || (!has_key && new[i].knowledge == VALUE_NOT_STORED)) &&
			period_contains(search->period, (Period){moment, moment}))
		{
			if (masked)
				refuse_unknown_column(search->columns, i, "was masked");
			search->missed_updates = true;
		}
	}
	return has_key ? entry->pk : NULL_SPAN;
}

static bool
test_entry(const Entry *entry, void *arg)
{
	ChildSearch *search = arg;
	StoredValue old[INDEX_MAX_KEYS];
	StoredValue new[INDEX_MAX_KEYS];
	Span key = read_entry(search, entry, old, new);

	if (may_refer(search, old) || may_refer(search, new))
		add_candidate(search, candidate_new(search, key, entry, search->run_context));
	return true;
}

static bool
until_erasure_is_met(const Entry *entry, void *arg)
{
	ChildSearch *search = arg;
	StoredValue old[INDEX_MAX_KEYS];
	StoredValue new[INDEX_MAX_KEYS];

	read_entry(search, entry, old, new);
	return !search->columns->met_erased;
}

/* Files a candidate under the last of the values, since the first is often a tenant's. */
static void
note_values(ChildSearch *search, const StoredValue *values, Span key, const Entry *entry)
{
	int index = -1;
	uint64 hash;
	List *noted;
	MemoryContext caller;

	for (int i = 0; i < search->key->count; i++)
		if (values[i].text.data != NULL)
			index = i;
	if (index < 0)
		return;
	hash = hash_of_text(search, index, values[index].text);
	noted = spanmap_get(search->noted, SPAN_OF_VARIABLE(hash));
	if (noted != NIL && key.data != NULL && span_equal(((Candidate *) llast(noted))->key, key))
		return;
	caller = MemoryContextSwitchTo(search->context);
	*spanmap_slot(search->noted,
				  noted ? SPAN_OF_VARIABLE(hash) : span_copy(SPAN_OF_VARIABLE(hash))) =
		lappend(noted, candidate_new(search, key, entry, search->context));
	MemoryContextSwitchTo(caller);
}

static bool
note_entry(const Entry *entry, void *arg)
{
	ChildSearch *search = arg;
	StoredValue old[INDEX_MAX_KEYS];
	StoredValue new[INDEX_MAX_KEYS];
	Span key = read_entry(search, entry, old, new);

	note_values(search, old, key, entry);
	note_values(search, new, key, entry);
	return true;
}

static void
scan_entries(ChildSearch *search, EntryVisitor visit, TimestampTz since)
{
	ListCell *cell;

	foreach(cell, search->rows->sources)
	{
		EntryFilter filter;

		search->source = lfirst(cell);
		filter = search->source->filter;
		if (since != DT_NOBEGIN)
			filter.changed_at = BOUNDS_FROM(since - CLOCK_MARGIN);
		entries_scan(&filter, visit, search);
	}
}

/* The row has the foreign key's columns, and then the table's key. */
static bool
test_live_row(TupleTableSlot *row, void *arg)
{
	ChildSearch *search = arg;
	Timeline *table = search->rows->table;
	int count = search->key->count;
	StoredValue values[INDEX_MAX_KEYS];
	Span *texts = palloc((count + table->key_count) * sizeof(Span));
	Span key;

	for (int i = 0; i < count + table->key_count; i++)
		texts[i] = cell_text(table, i < count ? search->columns->columns[i] : table->key[i - count],
							 (NullableDatum){row->tts_values[i], row->tts_isnull[i]});
	for (int i = 0; i < count; i++)
		values[i] = (StoredValue){VALUE_KNOWN, texts[i]};
	if ((key = key_join(texts + count, table->key_count)).data == NULL)
		return true;
	if (search->noted != NULL)
		note_values(search, values, key, NULL);
	else if (may_refer(search, values))
		add_candidate(search, candidate_new(search, key, NULL, search->run_context));
	return true;
}

/* Leaves the column untested if SQL cannot say it.  test_live_row() tests again in any case. */
static void
append_any_of(Sql *sql, ChildSearch *search, int index, List *wanted)
{
	const Timeline *table = search->rows->table;
	ColumnPair *pair = &search->key->pairs[index];
	Oid type = pair->codecs[PARENT_SIDE].type;
	HeapTuple commuted =
		SearchSysCacheCopy1(OPEROID, ObjectIdGetDatum(get_commutator(pair->operator)));
	ArrayBuildState *array;
	ListCell *cell;

	if (!HeapTupleIsValid(commuted) || !OidIsValid(get_array_type(type)))
		return;
	array = initArrayResult(type, CurrentMemoryContext, false);
	foreach(cell, wanted)
		accumArrayResult(array, ((KeyValue *) lfirst(cell))->datums[index], false, type,
						 CurrentMemoryContext);
	sql_append(sql, " AND %s::%s",
			   quote_identifier(column_name(table, search->columns->columns[index])),
			   format_type_extended(pair->codecs[CHILD_SIDE].type, -1,
									FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));

	/* Naming a collation keeps an index from being used, and all the usual ones agree. */
	if (OidIsValid(pair->collation) && !get_collation_isdeterministic(pair->collation))
		sql_append(sql, " COLLATE %s", generate_collation_name(pair->collation));
	sql_append(
		sql, " OPERATOR(%s.%s) ANY (%s)",
		quote_identifier(
			get_namespace_name(((Form_pg_operator) GETSTRUCT(commuted))->oprnamespace)),
		NameStr(((Form_pg_operator) GETSTRUCT(commuted))->oprname),
		sql_parameter(sql, get_array_type(type), makeArrayResult(array, CurrentMemoryContext)));
}

/* With NIL it reads all rows. */
static void
scan_live_rows(ChildSearch *search, List *wanted)
{
	const Timeline *table = search->rows->table;
	Sql *sql = sql_new();

	if (table->key_count == 0)
		return;
	for (int i = 0; i < search->key->count; i++)
		sql_append(sql, i > 0 ? ", %s" : "SELECT %s",
				   quote_identifier(column_name(table, search->columns->columns[i])));
	for (int i = 0; i < table->key_count; i++)
		sql_append(sql, ", %s", quote_identifier(column_name(table, table->key[i])));
	sql_append(sql, " FROM %s WHERE true", table_reference(table->relid));
	for (int i = 0; wanted != NIL && i < search->key->count; i++)
		append_any_of(sql, search, i, wanted);
	sql_each_slot(sql, test_live_row, search);
}

static void
note_everything(ChildSearch *search)
{
	MemoryContext caller = MemoryContextSwitchTo(search->context);

	search->noted = spanmap_new(0);
	MemoryContextSwitchTo(caller);
	search->period = ALL_TIME;
	scan_live_rows(search, NIL);
	scan_entries(search, note_entry, DT_NOBEGIN);
}

/* Also takes the noted candidates for each value, if there are such. */
static void
hash_wanted_values(ChildSearch *search, List *wanted)
{
	ListCell *cell;
	ListCell *noted;

	foreach(cell, wanted)
		for (int i = 0; i < search->key->count; i++)
		{
			uint64 hash =
				hash_in_column(search, i, PARENT_SIDE, ((KeyValue *) lfirst(cell))->datums[i]);

			if (spanmap_get(search->hashes, SPAN_OF_VARIABLE(hash)) != NULL)
				continue;
			*spanmap_slot(search->hashes, span_copy(SPAN_OF_VARIABLE(hash))) = search;
			foreach(noted, search->noted ? spanmap_get(search->noted, SPAN_OF_VARIABLE(hash)) : NIL)
				add_candidate(search, lfirst(noted));
		}
}

static void
find_candidates(ChildSearch *search, List *wanted, Period period)
{
	TimestampTz since = period.start.entry && period.start.entry->transaction_id != 0
							? period.start.entry->stamp
							: DT_NOBEGIN;

	/* A row that left in a gap has no entry for that, but may have an INSERT. */
	bool by_index =
		search->indexes != NIL && !had_gap_between(search->rows->table, since, DT_NOEND);
	ListCell *source;
	ListCell *index;

	if (!by_index && ++search->scans == MAX_SCANS)
		note_everything(search);
	search->period = period;
	hash_wanted_values(search, wanted);
	if (search->noted != NULL)
		return;
	scan_live_rows(search, wanted);
	if (!by_index)
	{
		scan_entries(search, test_entry, since);
		return;
	}
	forboth(source, search->rows->sources, index, search->indexes)
	{
		search->source = lfirst(source);
		value_index_search(lfirst(index), wanted, test_entry, search);
		if (search->source->use == HISTORY_TO_READ)
			value_index_search_erased(lfirst(index), until_erasure_is_met, search);
	}
}

/*
 * The LoggedRows that may have referred to one of the parent's KeyValues in that period.  A row may
 * be there twice.  The list is in the current memory context.
 */
List *
child_search_run(ChildSearch *search, List *wanted, Period period)
{
	MemoryContext caller = MemoryContextSwitchTo(search->run_context);
	List *rows = NIL;
	ListCell *cell;

	search->hashes = spanmap_new(0);
	search->seen_keys = spanmap_new(0);
	search->candidates = NIL;
	find_candidates(search, wanted, period);
	foreach(cell, search->candidates)
	{
		Candidate *candidate = lfirst(cell);
		List *found;

		MemoryContextSwitchTo(search->context);
		found = candidate->keyless ? NIL : rows_at_key(search->rows, candidate->key);
		MemoryContextSwitchTo(caller);
		rows = candidate->keyless ? lappend(rows, candidate->keyless) : list_concat(rows, found);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->run_context);
	return rows;
}
