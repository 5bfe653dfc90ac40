/*
 * rows.c
 *		Turn whole transactions into the feed's rows, each with the bookmark that follows it.
 *
 * Mostly a transaction's ids are in the order of its commands, and that is the true order.  Then
 * entries go out as they are read or, if the transactions overlap, through a sort.  Where triggers
 * nested one statement in another, the transaction's entries are read again, key by key.  Either
 * way one of any size takes flat memory.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "common/hashfn.h"
#include "utils/timestamp.h"

#include "feed/feed.h"
#include "json/field_json.h"
#include "reader/step_places.h"
#include "util/record_sort.h"

enum
{
	COL_BOOKMARK,
	COL_ID,
	COL_TRANSACTION_ID,
	COL_CHANGED_AT,
	COL_SCHEMA_NAME,
	COL_TABLE_NAME,
	COL_OPERATION,
	COL_PK,
	COL_OLD_PK,
	COL_AUTHOR,
	COL_OLD_VALUES,
	COL_NEW_VALUES,
	NUM_COLUMNS
};

#define FEED_COLUMNS                                                                               \
	(VALUE_COLUMNS | TABLE_COLUMNS | LOG_COLUMN(LOG_OPERATION) | LOG_COLUMN(LOG_PK) |              \
	 LOG_COLUMN(LOG_AUTHOR))

/*
 * A record starts with its transaction's place in the batch, and in the low bits its own number
 * there by id.  In a nested transaction that is 0, and three numbers follow to give the order.
 */
#define NUMBER_BITS 40
#define NESTED_ORDER_SIZE (3 * sizeof(int64))

/* The text columns of an ERASE, and where its receipt has them. */
static const int erasure_texts[][2] = {{COL_SCHEMA_NAME, RECEIPT_SCHEMA_NAME},
									   {COL_TABLE_NAME, RECEIPT_TABLE_NAME},
									   {COL_PK, RECEIPT_PK},
									   {COL_AUTHOR, RECEIPT_AUTHOR}};

/* One transaction of the batch. */
typedef struct Member
{
	Transaction transaction;
	int64 low_id_after; /* the bookmark's, once it is given */
	int64 entries;
	int64 erasures;
	int64 last_command;
	TimestampTz last_time; /* of the row with its last id */
	bool is_nested;
} Member;

typedef struct Batch
{
	Feed *feed;
	Member *members; /* in the order of their last ids */
	int count;
	SpanMap *by_name;
	Member *found;	   /* by the last look-up */
	Bounds nested_ids; /* of the members that need the second reading */
	StringInfo record;
	MemoryContext per_row;

	Tuplesortstate *entries;
	Tuplesortstate *nested_entries; /* NULL if there are none */
	Tuplesortstate *erasures;		/* NULL if there are none */
	StringInfoData next_erasure;
	int64 next_erasure_id;
	int64 erasures_left; /* of the member that is being given */

	Member *giving;
	int64 rows_passed; /* of that member, with those of earlier calls */
	int64 rows_hash;
} Batch;

typedef struct Row
{
	Datum values[NUM_COLUMNS];
	bool isnull[NUM_COLUMNS];
} Row;

static Member *
find_member(Batch *batch, TransactionName name)
{
	if (batch->found == NULL || !same_name(batch->found->transaction.name, name))
		batch->found = spanmap_get(batch->by_name, SPAN_OF_VARIABLE(name));
	return batch->found;
}

static Member *
member_of(Batch *batch, const Entry *entry)
{
	return find_member(batch, transaction_name(entry->id, entry->transaction_id, entry->stamp));
}

static StringInfo
start_record(Batch *batch, const Member *member, int64 number)
{
	record_reset(batch->record);
	pq_sendint64(batch->record, (uint64) (member - batch->members) << NUMBER_BITS | number);
	return batch->record;
}

static void
widen(Bounds *bounds, const Transaction *transaction)
{
	if (!bounds->given)
		*bounds = BOUNDS_EXACTLY(transaction->last_id);
	bounds->first = Min(bounds->first, transaction->first_id);
	bounds->last = Max(bounds->last, transaction->last_id);
}

/* Takes each member's entries in the order of their ids. */
static void
count_entry(Batch *batch, Member *member, const Entry *entry)
{
	if (entry->command != NO_COMMAND)
	{
		if (entry->command < member->last_command)
		{
			member->is_nested = true;
			widen(&batch->nested_ids, &member->transaction);
		}
		member->last_command = entry->command;
	}
	if (entry->id == member->transaction.last_id)
		member->last_time = entry->changed_at;
	member->entries++;
}

static bool
sort_by_id(const Entry *entry, void *arg)
{
	Batch *batch = arg;
	Member *member = member_of(batch, entry);

	if (member == NULL)
		return true;
	count_entry(batch, member, entry);
	if (!member->is_nested)
	{
		record_put_entry(start_record(batch, member, member->entries), entry);
		record_sort_put(batch->entries, batch->record);
	}
	return true;
}

/* A long transaction's early entries are picked out by the query, from among the many others. */
static void
read_entries(Batch *batch, EntryVisitor visit)
{
	EntryFilter filter = {batch->feed->log, FEED_COLUMNS, .order = IN_ID_ORDER, .limit = NO_LIMIT,
						  .walks_index = true};

	filter.id = BOUNDS_BETWEEN(batch->members[0].transaction.last_id,
							   batch->members[batch->count - 1].transaction.last_id);
	for (int i = 0; i < batch->count; i++)
		if (!batch->members[i].transaction.is_long)
			widen(&filter.id, &batch->members[i].transaction);
	for (int i = 0; i < batch->count; i++)
	{
		const Transaction *transaction = &batch->members[i].transaction;
		EntryFilter early;

		if (transaction->first_id >= filter.id.first)
			continue;
		early = filter;
		early.id = BOUNDS_BETWEEN(transaction->first_id, filter.id.first - 1);
		early.transaction_id = BOUNDS_EXACTLY(transaction->name.id);
		if (!entries_scan(&early, visit, batch))
			return;
	}
	entries_scan(&filter, visit, batch);
}

static bool
is_of_nested_member(const Entry *entry, void *batch)
{
	const Member *member = member_of(batch, entry);

	return member != NULL && member->is_nested;
}

static bool
has_deferrable_key(Oid relid)
{
	Oid constraint;

	return get_primary_key_attnos(relid, false, &constraint) == NULL &&
		   get_primary_key_attnos(relid, true, &constraint) != NULL;
}

static void
sort_by_steps(Batch *batch, const StepGroup *group, EarlyMoves *moves)
{
	const Entry *first = group->steps[0].entry;
	const Member *member = member_of(batch, first);
	bool out_of_turn = false;
	bool deferrable_key;
	int64 latest = PG_INT64_MAX;

	/* Only then does the kind of key matter, which takes a look at the catalog. */
	for (int i = 1; i < group->count; i++)
		out_of_turn |= group->steps[i].entry->command < group->steps[i - 1].entry->command;
	deferrable_key = out_of_turn && has_deferrable_key(first->rel);

	for (int i = group->count - 1; i >= 0; i--)
	{
		const Step *step = &group->steps[i];
		int64 place = step_place(moves, group, i, deferrable_key, &latest);
		MemoryContext caller;
		StringInfo record;

		/* A key change comes once more, at the key that it left. */
		if (step->move == MOVE_ENTER && entry_changes_key(step->entry))
			continue;
		caller = MemoryContextSwitchTo(batch->per_row);
		record = start_record(batch, member, 0);
		record_put_sortable(record, place);
		record_put_sortable(record, step->entry->command);
		record_put_sortable(record, step->entry->id);
		record_put_entry(record, step->entry);
		record_sort_put(batch->nested_entries, record);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(batch->per_row);
	}
}

static void
read_nested_entries(Batch *batch)
{
	EntryFilter filter = {batch->feed->log, FEED_COLUMNS, .id = batch->nested_ids,
						  .accept = is_of_nested_member, .accept_arg = batch};
	EarlyMoves moves = {spanmap_new(0)};

	do
	{
		KeyScan *scan = key_scan_begin(&filter, GROUPS_APART);
		StepGroup group;

		if (batch->nested_entries != NULL)
			tuplesort_end(batch->nested_entries);
		batch->nested_entries = record_sort_new(false);
		while (key_scan_next(scan, &group))
			sort_by_steps(batch, &group, &moves);
		key_scan_end(scan);
	} while (places_need_another_pass(&moves));
	tuplesort_performsort(batch->nested_entries);
}

static void
sort_erasure(Batch *batch, Member *member, const Record *receipt)
{
	int64 id = record_number(receipt, RECEIPT_ID);
	StringInfo record = start_record(batch, member, ++member->erasures);

	if (id == member->transaction.last_id)
		member->last_time = record_number(receipt, RECEIPT_AT);
	pq_sendint64(record, id);
	pq_sendint64(record, record_number(receipt, RECEIPT_AT));
	for (size_t i = 0; i < lengthof(erasure_texts); i++)
		record_put_span(record, record_span(receipt, erasure_texts[i][1]));
	if (batch->erasures == NULL)
		batch->erasures = record_sort_new(false);
	record_sort_put(batch->erasures, record);
}

static void
fetch_erasure(Batch *batch)
{
	if (!record_sort_next(batch->erasures, &batch->next_erasure))
		return;
	pq_getmsgint64(&batch->next_erasure);
	batch->next_erasure_id = pq_getmsgint64(&batch->next_erasure);
}

static void
read_erasures(Batch *batch)
{
	Evidence *evidence = batch->feed->evidence;
	Sql *sql = records_select(evidence, &receipt_type);
	Bounds ids = {0};
	RecordCursor *cursor;
	Record *receipt;

	if (sql == NULL)
		return;
	for (int i = 0; i < batch->count; i++)
		widen(&ids, &batch->members[i].transaction);
	sql_bigint(sql, ids.first);
	sql_bigint(sql, ids.last);
	sql_append(sql, " WHERE id BETWEEN $1 AND $2 ORDER BY id");
	cursor = records_open(evidence, sql);
	while ((receipt = records_next(cursor)) != NULL)
	{
		Member *member =
			find_member(batch, transaction_name(record_number(receipt, RECEIPT_ID),
												record_number(receipt, RECEIPT_TRANSACTION_ID),
												record_number(receipt, RECEIPT_STAMP)));

		if (member != NULL)
			sort_erasure(batch, member, receipt);
	}
	if (batch->erasures == NULL)
		return;
	tuplesort_performsort(batch->erasures);
	fetch_erasure(batch);
}

/*
 * Moves the bookmark past the member's next row.  Returns false if an earlier call gave that row.
 * The order could differ from that call's only if the entries, or the table's key, were altered.
 */
static bool
pass_row(Batch *batch, const Member *member, int64 id, TimestampTz time)
{
	const Transaction *transaction = &member->transaction;
	Bookmark *bookmark = &batch->feed->bookmark;
	bool is_last = member->is_nested ? batch->rows_passed + 1 == member->entries + member->erasures
									 : id == transaction->last_id;

	batch->rows_passed++;
	batch->rows_hash = hash_combine((uint32) batch->rows_hash, murmurhash32((uint32) id));
	if (batch->rows_passed <= bookmark->rows_given)
	{
		if (is_last || transaction->last_id != bookmark->position + 1 ||
			(batch->rows_passed == bookmark->rows_given && batch->rows_hash != bookmark->rows_hash))
			refuse_bookmark(batch->feed->log,
							"It lies inside a transaction whose entries have changed since.");
		return false;
	}

	if (is_last)
		bookmark_advance(bookmark, transaction->last_id, member->low_id_after, transaction->count);
	else
	{
		bookmark_advance(bookmark, transaction->last_id - 1,
						 transaction->is_long ? member->low_id_after
											  : Min(member->low_id_after, transaction->first_id),
						 transaction->count - !transaction->ends_with_erasure);
		bookmark->rows_given = batch->rows_passed;
		bookmark->rows_hash = batch->rows_hash;
	}
	bookmark->witness_id = is_last ? transaction->last_id : id;
	bookmark->witness_time = is_last ? member->last_time : time;
	return true;
}

static void
set_column(Row *row, int column, NullableDatum value)
{
	row->values[column] = value.value;
	row->isnull[column] = value.isnull;
}

static void
set_text(Row *row, int column, Span text)
{
	set_column(row, column, (NullableDatum){text.data ? span_to_text(text) : 0, !text.data});
}

/* Adds the columns that every row has. */
static void
put_row(Batch *batch, const Member *member, Row *row, int64 id, TimestampTz changed_at)
{
	Feed *feed = batch->feed;
	int64 transaction_id = member->transaction.name.id;

	row->values[COL_BOOKMARK] = bookmark_to_text(&feed->bookmark);
	row->values[COL_ID] = Int64GetDatum(id);
	row->values[COL_CHANGED_AT] = TimestampTzGetDatum(changed_at);
	set_column(row, COL_TRANSACTION_ID,
			   (NullableDatum){Int64GetDatum(transaction_id), transaction_id == 0});
	tuplestore_putvalues(feed->result->setResult, feed->result->setDesc, row->values, row->isnull);
	feed->rows_wanted--;
}

static void
give_entry(Batch *batch, const Member *member, const Entry *entry)
{
	Row row = {0};
	Fields fields;

	if (!pass_row(batch, member, entry->id, entry->changed_at))
		return;
	set_column(&row, COL_SCHEMA_NAME, entry_column(entry, LOG_SCHEMA_NAME));
	set_column(&row, COL_TABLE_NAME, entry_column(entry, LOG_TABLE_NAME));
	set_column(&row, COL_OPERATION, entry_column(entry, LOG_OPERATION));
	set_column(&row, COL_PK, entry_column(entry, LOG_PK));
	set_text(&row, COL_OLD_PK, entry->old_pk);
	set_column(&row, COL_AUTHOR, entry_column(entry, LOG_AUTHOR));
	fields = entry_fields(entry);
	if (!(row.isnull[COL_OLD_VALUES] = entry->operation == OP_INSERT))
		row.values[COL_OLD_VALUES] = fields_to_jsonb(&fields, false);
	if (!(row.isnull[COL_NEW_VALUES] = entry_removes_row(entry)))
		row.values[COL_NEW_VALUES] = fields_to_jsonb(&fields, true);
	put_row(batch, member, &row, entry->id, entry->changed_at);
}

static void
give_erasures_before(Batch *batch, const Member *member, int64 id)
{
	for (; batch->erasures_left > 0 && batch->next_erasure_id < id; batch->erasures_left--)
	{
		MemoryContext scratch =
			AllocSetContextCreate(CurrentMemoryContext, "rowlog erasure", ALLOCSET_SMALL_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		TimestampTz at = pq_getmsgint64(&batch->next_erasure);
		Row row = {
			.isnull = {[COL_OLD_PK] = true, [COL_OLD_VALUES] = true, [COL_NEW_VALUES] = true}};

		set_text(&row, COL_OPERATION, span_of("ERASE"));
		for (size_t i = 0; i < lengthof(erasure_texts); i++)
			set_text(&row, erasure_texts[i][0], record_get_span(&batch->next_erasure));
		if (pass_row(batch, member, batch->next_erasure_id, at))
			put_row(batch, member, &row, batch->next_erasure_id, at);
		record_free(&batch->next_erasure);
		MemoryContextSwitchTo(MemoryContextGetParent(batch->per_row));
		fetch_erasure(batch);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(scratch);
	}
}

/* Skips what the first reading sorted of earlier members, before it found them nested. */
static const Entry *
next_entry(Batch *batch, const Member *member)
{
	StringInfoData record;

	while (record_sort_next(member->is_nested ? batch->nested_entries : batch->entries, &record))
	{
		if (batch->members + (pq_getmsgint64(&record) >> NUMBER_BITS) == member)
		{
			if (member->is_nested)
				pq_getmsgbytes(&record, NESTED_ORDER_SIZE);
			return record_get_entry(&record);
		}
		record_free(&record);
	}
	elog(ERROR, "the feed lost an entry of transaction " INT64_FORMAT, member->transaction.name.id);
}

static void
begin_member(Batch *batch, Member *member)
{
	batch->giving = member;
	batch->rows_passed = batch->rows_hash = 0;
	batch->erasures_left = member->erasures;
}

static void
give_member(Batch *batch, Member *member)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->per_row);

	begin_member(batch, member);
	for (int64 i = 0; i < member->entries; i++)
	{
		const Entry *entry = next_entry(batch, member);

		give_erasures_before(batch, member, entry->id);
		give_entry(batch, member, entry);
		MemoryContextReset(batch->per_row);
	}
	give_erasures_before(batch, member, NO_LIMIT);
	MemoryContextSwitchTo(caller);
}

static void
give_sorted(Batch *batch)
{
	batch->entries = record_sort_new(false);
	read_entries(batch, sort_by_id);
	if (batch->nested_ids.given)
		read_nested_entries(batch);
	tuplesort_performsort(batch->entries);
	for (int i = 0; i < batch->count && batch->feed->rows_wanted > 0; i++)
		give_member(batch, &batch->members[i]);
	tuplesort_end(batch->entries);
	if (batch->nested_entries != NULL)
		tuplesort_end(batch->nested_entries);
}

static bool
give_as_read(const Entry *entry, void *arg)
{
	Batch *batch = arg;
	Member *member = member_of(batch, entry);

	if (member == NULL)
		return true;
	count_entry(batch, member, entry);
	if (member->is_nested)
		return false;
	if (member != batch->giving)
	{
		if (batch->feed->rows_wanted <= 0)
			return false;
		begin_member(batch, member);
	}
	give_entry(batch, member, entry);
	return true;
}

/* Whether the members' ids are in the feed's order, unless one turns out to be nested. */
static bool
needs_no_sort(const Batch *batch)
{
	for (int i = 1; i < batch->count; i++)
		if (batch->members[i].transaction.first_id < batch->members[i - 1].transaction.last_id)
			return false;
	return !batch->feed->met_nesting && batch->feed->bookmark.rows_given == 0 &&
		   batch->erasures == NULL;
}

/*
 * Takes transactions in the order of their last ids, and gives them until enough rows are out.
 * "low_id" is the bookmark's after all of them.  Returns false if it gave rows out of order, having
 * set met_nesting: the caller must then take back the call's rows and start again.
 */
bool
give_transactions(Feed *feed, const Transaction *transactions, int count, int64 low_id)
{
	Batch batch = {feed, palloc(count * sizeof(Member)), count, spanmap_new(count)};

	batch.record = record_new();
	batch.per_row =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	for (int i = count - 1; i >= 0; i--)
	{
		Member *member = &batch.members[i];

		*member = (Member){transactions[i], low_id};
		*spanmap_slot(batch.by_name, SPAN_OF_VARIABLE(member->transaction.name)) = member;
		if (!transactions[i].is_long)
			low_id = Min(low_id, transactions[i].first_id);
	}

	read_erasures(&batch);
	if (needs_no_sort(&batch))
	{
		read_entries(&batch, give_as_read);
		feed->met_nesting = batch.nested_ids.given;
		return !feed->met_nesting;
	}
	give_sorted(&batch);
	if (batch.erasures != NULL)
		tuplesort_end(batch.erasures);
	return true;
}
