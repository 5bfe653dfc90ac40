/*
 * siblings.c
 *		Find an entry's siblings, the other entries of its row in its transaction, and its
 *		share of their net effect.
 *
 * There are two ways.  A look-up reads all the entries of the entry's key, which is cheapest
 * for a few entries of ordinary rows.  A window reads all the entries of a range of
 * transactions, which is cheapest for a long scan, and for a row with a long past.  Neither
 * cost is known beforehand.  So it starts with look-ups, tries a window when they have cost as
 * much as one might, and breaks off either once it costs far more than the work so far.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "common/int.h"
#include "utils/memutils.h"

#include "reader/key_scan.h"
#include "reader/row_chain.h"
#include "util/record_sort.h"
#include "views/properties.h"
#include "views/siblings.h"

/* Work is counted in entries read.  A window costs at least a few ranges of the BRIN index. */
#define WORK_PER_ANSWER 2
#define WORK_PER_LOOK_UP 30
#define WORK_PER_WINDOW 16000

#define FIRST_KEY_LIMIT 256
#define FIRST_REACH 256
#define MAX_REACH (1024 * 1024)

/* A range of transactions in which every entry that may have siblings is known. */
typedef struct Window
{
	Bounds transactions;
	uint64 *shared; /* the sorted key_hash() of each key that a transaction touched twice */
	int64 shared_count;
} Window;

typedef enum Outcome
{
	OUTCOME_ALONE,		/* the entry has no siblings */
	OUTCOME_NOTHING,	/* it has, and they leave it no property */
	OUTCOME_PROPERTIES, /* it has, and its properties lie in the spill */
	OUTCOME_UNKNOWN
} Outcome;

/* In a central log, entries of different tables can agree in both id and stamp. */
typedef struct EntryName
{
	int64 id;
	TimestampTz stamp;
	uint64 table_hash;
} EntryName;

/* What is known of one entry. */
typedef struct Note
{
	EntryName name;
	Outcome outcome;
	SpillPlace properties;
} Note;

struct Siblings
{
	Oid log;
	MemoryContext context;
	SpanMap *chains; /* from an entry's table_hash to its RowChain */

	int64 work;
	int64 next_window; /* the work at which to try one */
	int64 reach;	   /* how many transactions it takes on each side */
	int64 key_limit;   /* the entries at which a look-up is broken off */

	/* Dropped when it has outgrown work_mem, and does not help with the entry at hand: */
	MemoryContext knowledge;
	List *windows;
	SpanMap *notes;
	Spill *spill;
};

static void
forget_all(Siblings *siblings)
{
	MemoryContext caller = MemoryContextSwitchTo(siblings->knowledge);

	MemoryContextReset(siblings->knowledge);
	siblings->windows = NIL;
	siblings->notes = spanmap_new(0);
	siblings->spill = spill_new();
	MemoryContextSwitchTo(caller);
}

/* It lasts as long as the current memory context. */
Siblings *
siblings_new(Oid log)
{
	Siblings *siblings = palloc(sizeof(Siblings));

	*siblings = (Siblings){log,
						   CurrentMemoryContext,
						   spanmap_new(0),
						   .next_window = WORK_PER_WINDOW,
						   .reach = FIRST_REACH,
						   .key_limit = FIRST_KEY_LIMIT};
	siblings->knowledge =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog siblings", ALLOCSET_DEFAULT_SIZES);
	forget_all(siblings);
	return siblings;
}

static EntryName
name_of(const Entry *entry)
{
	return (EntryName){entry->id, entry->stamp, entry->table_hash};
}

static Note *
find_note(const Siblings *siblings, const Entry *entry)
{
	EntryName name = name_of(entry);

	return spanmap_get(siblings->notes, SPAN_OF_VARIABLE(name));
}

static Note *
put_note(Siblings *siblings, const Entry *entry, Outcome outcome)
{
	Note *note = find_note(siblings, entry);

	if (note == NULL)
	{
		note = MemoryContextAlloc(siblings->knowledge, sizeof(Note));
		*note = (Note){name_of(entry)};
		*spanmap_slot(siblings->notes, SPAN_OF_VARIABLE(note->name)) = note;
	}
	note->outcome = outcome;
	return note;
}

static void
record_put_json(StringInfo record, JsonbValue *value)
{
	Jsonb *jsonb = value ? JsonbValueToJsonb(value) : NULL;

	record_put_span(record, jsonb ? (Span){(char *) jsonb, VARSIZE(jsonb)} : NULL_SPAN);
}

static JsonbValue *
record_get_json(StringInfo record)
{
	Span bytes = span_copy(record_get_span(record)); /* which aligns it */

	return bytes.data ? json_of((Jsonb *) unconstify(char *, bytes.data)) : NULL;
}

static List *
noted_properties(const Siblings *siblings, const Note *note)
{
	StringInfoData record = record_of_bytes(spill_get(siblings->spill, note->properties));
	List *properties = NIL;

	while (record.cursor < record.len)
	{
		Property *property = palloc0(sizeof(Property));

		property->name = record_get_span(&record);
		property->old = record_get_json(&record);
		property->new = record_get_json(&record);
		properties = lappend(properties, property);
	}
	return properties;
}

/*
 * Works out the net effect of one row's entries in one transaction, and notes each entry's
 * share.  In a window, having no note says that an entry has no share.
 */
static void
settle_row(Siblings *siblings, List *entries, bool in_window)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	StringInfo *shares;
	List *properties;
	ListCell *cell;

	if (list_length(entries) == 1)
	{
		put_note(siblings, linitial(entries), OUTCOME_ALONE);
		return;
	}
	scratch = AllocSetContextCreate(caller, "rowlog net effect", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	shares = palloc0(list_length(entries) * sizeof(StringInfo));
	properties = properties_of_entries(entries);
	foreach(cell, properties)
	{
		Property *property = lfirst(cell);

		if (shares[property->entry] == NULL)
			shares[property->entry] = record_new();
		record_put_span(shares[property->entry], property->name);
		record_put_json(shares[property->entry], property->old);
		record_put_json(shares[property->entry], property->new);
	}
	foreach(cell, entries)
	{
		StringInfo share = shares[foreach_current_index(cell)];

		if (share != NULL)
			put_note(siblings, lfirst(cell), OUTCOME_PROPERTIES)->properties =
				spill_put(siblings->spill, record_bytes(share));
		else if (!in_window || find_note(siblings, lfirst(cell)) != NULL)
			put_note(siblings, lfirst(cell), OUTCOME_NOTHING);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* One transaction's steps at one key are one row's entries, unless a key changes. */
static void
settle_steps(Siblings *siblings, const Step *steps, int count, bool in_window)
{
	List *entries = NIL;
	bool key_changes = false;

	for (int i = 0; i < count; i++)
	{
		entries = lappend(entries, steps[i].entry);
		key_changes |= entry_changes_key(steps[i].entry);
	}
	if (!key_changes)
		settle_row(siblings, entries, in_window);
	for (int i = 0; key_changes && in_window && i < count; i++)
		if (find_note(siblings, steps[i].entry) == NULL)
			put_note(siblings, steps[i].entry, OUTCOME_UNKNOWN);
	list_free(entries);
}

/* Windows */

/* Siblings that meet at this key have the same hash. */
static uint64
key_hash(const Entry *entry, Span key)
{
	return hash_bytes_extended((const unsigned char *) key.data, key.len,
							   (uint64) entry->transaction_id << 32 ^ entry->rel);
}

static int
compare_hashes(const void *left, const void *right)
{
	int64 a = *(const int64 *) left;
	int64 b = *(const int64 *) right;

	return (a > b) - (a < b);
}

static bool
is_shared(const Window *window, const Entry *entry, Span key)
{
	uint64 hash;

	if (key.data == NULL || window->shared_count == 0)
		return false;
	hash = key_hash(entry, key);
	return bsearch(&hash, window->shared, window->shared_count, sizeof(uint64), compare_hashes);
}

static bool
may_have_siblings(const Entry *entry, void *window)
{
	return is_shared(window, entry, entry->pk) || is_shared(window, entry, entry->old_pk);
}

static Window *
window_of(const Siblings *siblings, const Entry *entry)
{
	for (int i = list_length(siblings->windows) - 1; i >= 0; i--)
	{
		Window *window = list_nth(siblings->windows, i);

		if (entry->transaction_id >= window->transactions.first &&
			entry->transaction_id <= window->transactions.last)
			return window;
	}
	return NULL;
}

/* The transactions around one that is in no window, up to the nearest windows. */
static Bounds
transactions_around(const Siblings *siblings, int64 id)
{
	Bounds bounds = BOUNDS_EXACTLY(id);
	ListCell *cell;

	if (pg_sub_s64_overflow(id, siblings->reach, &bounds.first) ||
		pg_add_s64_overflow(id, siblings->reach, &bounds.last))
		return BOUNDS_EXACTLY(id);
	foreach(cell, siblings->windows)
	{
		Bounds other = ((Window *) lfirst(cell))->transactions;

		if (other.last < id)
			bounds.first = Max(bounds.first, other.last + 1);
		else
			bounds.last = Min(bounds.last, other.first - 1);
	}
	return bounds;
}

/* The first pass over a window, which reads no values. */
typedef struct Census
{
	Tuplesortstate *hashes;
	Bounds ids;
	int64 count;
	int64 limit;
} Census;

static bool
count_entry(const Entry *entry, void *arg)
{
	Census *census = arg;

	if (entry->pk.data != NULL)
		tuplesort_putdatum(census->hashes, UInt64GetDatum(key_hash(entry, entry->pk)), false);
	if (entry_changes_key(entry))
		tuplesort_putdatum(census->hashes, UInt64GetDatum(key_hash(entry, entry->old_pk)), false);
	census->ids.first = Min(census->ids.first, entry->id);
	census->ids.last = Max(census->ids.last, entry->id);
	return ++census->count < census->limit;
}

/* Adds a window with the hashes that the census met more than once. */
static Window *
add_window(Siblings *siblings, Bounds transactions, Tuplesortstate *hashes)
{
	MemoryContext caller = MemoryContextSwitchTo(siblings->knowledge);
	Window *window = palloc(sizeof(Window));
	int64 capacity = 1;
	int64 repeats = -1;
	uint64 previous = 0;
	Datum hash;
	bool isnull;

	*window = (Window){transactions, palloc(capacity * sizeof(uint64))};
	siblings->windows = lappend(siblings->windows, window);
	MemoryContextSwitchTo(caller);

	tuplesort_performsort(hashes);
	while (tuplesort_copy_next(hashes, &hash, &isnull))
	{
		CHECK_FOR_INTERRUPTS();
		repeats = DatumGetUInt64(hash) == previous ? repeats + 1 : 0;
		previous = DatumGetUInt64(hash);
		if (repeats != 1)
			continue;
		if (window->shared_count == capacity)
			window->shared = repalloc_huge(window->shared, (capacity *= 2) * sizeof(uint64));
		window->shared[window->shared_count++] = previous;
	}
	return window;
}

/* The second pass, over the entries that may have siblings. */
static void
settle_window(Siblings *siblings, Window *window, Bounds ids)
{
	EntryFilter filter = {siblings->log,
						  VALUE_COLUMNS | TABLE_COLUMNS,
						  .id = ids,
						  .transaction_id = window->transactions,
						  .accept = may_have_siblings,
						  .accept_arg = window};
	KeyScan *scan = key_scan_begin(&filter, GROUPS_APART);
	StepGroup group;

	while (key_scan_next(scan, &group))
		settle_steps(siblings, group.steps, group.count, true);
	key_scan_end(scan);
}

/* Reads a window around the entry, unless that turns out too large. */
static void
try_window(Siblings *siblings, const Entry *entry)
{
	EntryFilter filter = {siblings->log,
						  .transaction_id = transactions_around(siblings, entry->transaction_id)};
	Census census = {tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false, work_mem,
										   NULL, TUPLESORT_NONE),
					 BOUNDS_EXACTLY(entry->id), .limit = Max(8 * siblings->work, WORK_PER_WINDOW)};
	Window *window = NULL;

	if (entries_scan(&filter, count_entry, &census))
		window = add_window(siblings, filter.transaction_id, census.hashes);
	tuplesort_end(census.hashes);
	if (window == NULL)
	{
		siblings->reach /= 16;
		siblings->next_window = Max(4 * siblings->work, siblings->next_window);
		return;
	}
	if (window->shared_count > 0)
		settle_window(siblings, window, census.ids);
	siblings->reach = Min(8 * siblings->reach + 1, MAX_REACH);
	siblings->next_window = siblings->work + Max(census.count, WORK_PER_WINDOW) / 8;
}

/* Look-ups */

/* The filter's own conditions cannot tell tables apart by a rel that is text, or 0. */
static bool
is_of_table(const Entry *entry, void *table_hash)
{
	return entry->table_hash == *(uint64 *) table_hash;
}

static RowChain *
chain_of_table(Siblings *siblings, const Entry *entry)
{
	RowChain *chain = spanmap_get(siblings->chains, SPAN_OF_VARIABLE(entry->table_hash));

	if (chain == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(siblings->context);
		uint64 *kept = palloc(sizeof(uint64));
		EntryFilter filter = {siblings->log,
							  VALUE_COLUMNS | TABLE_COLUMNS,
							  entry->rel,
							  span_to_cstring(entry_text(entry, LOG_SCHEMA_NAME)),
							  span_to_cstring(entry_text(entry, LOG_TABLE_NAME)),
							  .accept = is_of_table,
							  .accept_arg = kept};

		*kept = entry->table_hash;
		chain = row_chain_open(&filter, CHAIN_BY_TRANSACTION);
		*spanmap_slot(siblings->chains, SPAN_OF_VARIABLE(*kept)) = chain;
		MemoryContextSwitchTo(caller);
	}
	return chain;
}

/* Settles the entry by its key.  False if the key has more than "limit" entries. */
static bool
try_look_up(Siblings *siblings, const Entry *entry, int64 limit)
{
	RowChain *chain = chain_of_table(siblings, entry);
	KeySteps *at;
	Place place;

	row_chain_trim(chain);
	at = row_chain_few_steps(chain, entry->pk, limit);
	if (at == NULL)
	{
		siblings->work += limit;
		return false;
	}
	siblings->work += WORK_PER_LOOK_UP + (at->visited ? 0 : at->count);
	at->visited = true;

	/* The entry is not in the log if the caller made it up. */
	settle_row(siblings,
			   row_chain_find(chain, entry, &place) ? row_chain_entries(chain, place, NULL)
													: list_make1(unconstify(Entry *, entry)),
			   false);
	return true;
}

static Outcome
known_outcome(const Siblings *siblings, const Entry *entry)
{
	Window *window = window_of(siblings, entry);
	Note *note;

	if (window != NULL && !may_have_siblings(entry, window))
		return OUTCOME_ALONE;
	if ((note = find_note(siblings, entry)) != NULL)
		return note->outcome;
	return window != NULL ? OUTCOME_NOTHING : OUTCOME_UNKNOWN;
}

/* Takes one step towards knowing the entry's outcome. */
static void
investigate(Siblings *siblings, const Entry *entry)
{
	/* A window leaves open the rows whose key changed. */
	if (window_of(siblings, entry) != NULL)
	{
		try_look_up(siblings, entry, PG_INT64_MAX);
		return;
	}
	if (MemoryContextMemAllocated(siblings->knowledge, false) > work_mem * (Size) 1024)
		forget_all(siblings);
	if (siblings->work >= siblings->next_window)
		try_window(siblings, entry);
	else if (!try_look_up(siblings, entry, siblings->key_limit))
	{
		siblings->key_limit *= 4;
		try_window(siblings, entry);
	}
}

/*
 * The properties that this entry was the last of its siblings to change, as a list of Property.
 * The entry has VALUE_COLUMNS and TABLE_COLUMNS.
 */
List *
net_properties(Siblings *siblings, const Entry *entry)
{
	MemoryContext caller = CurrentMemoryContext;
	Outcome outcome;

	if (entry->pk.data == NULL || entry->transaction_id == 0 ||
		(entry->non_null & TABLE_COLUMNS) != TABLE_COLUMNS)
		return properties_of_entry(entry);

	siblings->work += WORK_PER_ANSWER;
	while ((outcome = known_outcome(siblings, entry)) == OUTCOME_UNKNOWN)
	{
		SPI_connect();
		investigate(siblings, entry);
		SPI_finish();
		MemoryContextSwitchTo(caller);
	}
	if (outcome == OUTCOME_PROPERTIES)
		return noted_properties(siblings, find_note(siblings, entry));
	return outcome == OUTCOME_ALONE ? properties_of_entry(entry) : NIL;
}
