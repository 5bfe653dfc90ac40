/*
 * survey.c
 *		Find the first and last id of each transaction in a stretch of the log.
 *
 * Neighbouring ids of one transaction make a run.  The runs are sorted by transaction, in an array
 * or else on disk, so a stretch of any length takes flat memory.
 */
#include "postgres.h"

#include "feed/feed.h"
#include "reader/id_scan.h"
#include "util/record_sort.h"

/* Enough for the window of a step.  The server's sort costs several times as much. */
#define MAX_HELD_RUNS 16384

typedef struct Surveyor
{
	Feed *feed;
	Survey *survey;
	int64 rows_in_window;
	int64 count; /* the bookmark's, at the last id that was read */
	Transaction run;
	Transaction *held;
	int held_count;
	int held_taken;
	Tuplesortstate *overflow; /* if there is one, all runs end up in it */
	MemoryContext context;

	bool has_erasure; /* the next receipt, which waits for its turn among the entries */
	int64 erasure_id;
	TransactionName erasure_name;
} Surveyor;

static void
find_erasure_from(Surveyor *surveyor, int64 id)
{
	Evidence *evidence = surveyor->feed->evidence;
	Sql *sql = records_select(evidence, &receipt_type);
	Record *receipt = NULL;

	if (sql != NULL)
	{
		sql_append(sql, " WHERE id >= %s ORDER BY id LIMIT 1", sql_bigint(sql, id));
		receipt = record_find(evidence, sql);
	}
	surveyor->has_erasure = receipt != NULL;
	if (receipt == NULL)
		return;
	surveyor->erasure_id = record_number(receipt, RECEIPT_ID);
	surveyor->erasure_name =
		transaction_name(surveyor->erasure_id, record_number(receipt, RECEIPT_TRANSACTION_ID),
						 record_number(receipt, RECEIPT_STAMP));
}

static void
move_to_overflow(Surveyor *surveyor)
{
	MemoryContext caller = MemoryContextSwitchTo(surveyor->context);
	StringInfo record;

	if (surveyor->overflow == NULL)
		surveyor->overflow = record_sort_new(false);
	MemoryContextSwitchTo(caller);
	record = record_new();
	for (int i = 0; i < surveyor->held_count; i++)
	{
		const Transaction *run = &surveyor->held[i];

		/* A transaction's runs need only come together, and its name is their first field. */
		record_reset(record);
		pq_sendint64(record, run->name.id != 0 ? run->name.id : run->first_id);
		pq_sendbytes(record, (const char *) run, sizeof(Transaction));
		record_sort_put(surveyor->overflow, record);
	}
	surveyor->held_count = 0;
}

static void
end_run(Surveyor *surveyor)
{
	if (surveyor->run.rows == 0)
		return;
	if (surveyor->held_count == MAX_HELD_RUNS)
		move_to_overflow(surveyor);
	surveyor->held[surveyor->held_count++] = surveyor->run;
}

/* Returns false past the end of the survey. */
static bool
note_row(Surveyor *surveyor, int64 id, TransactionName name, bool is_erasure)
{
	Survey *survey = surveyor->survey;
	Transaction *run = &surveyor->run;
	int64 position = surveyor->feed->bookmark.position;

	if (id > survey->window_end &&
		(survey->last_found == position || id - survey->window_end > survey->reach))
		return false;
	surveyor->count += id > position && !is_erasure;
	if (id > position && id <= survey->window_end)
	{
		survey->last_found = id;
		survey->count = surveyor->count;
		if (++surveyor->rows_in_window == survey->window_rows)
			survey->window_end = id;
	}
	if (run->rows == 0 || !same_name(run->name, name))
	{
		end_run(surveyor);
		run->name = name;
		run->first_id = id;
		run->rows = 0;
	}
	run->last_id = id;
	run->rows++;
	run->count = surveyor->count;
	run->ends_with_erasure = is_erasure;
	return true;
}

static bool
note_erasures_before(Surveyor *surveyor, int64 id)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_receipt;
	bool goes_on = true;

	if (!surveyor->has_erasure || surveyor->erasure_id >= id)
		return true;
	per_receipt = AllocSetContextCreate(caller, "rowlog receipt", ALLOCSET_DEFAULT_SIZES);
	while (surveyor->has_erasure && surveyor->erasure_id < id &&
		   (goes_on = note_row(surveyor, surveyor->erasure_id, surveyor->erasure_name, true)))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(per_receipt);
		find_erasure_from(surveyor, surveyor->erasure_id + 1);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_receipt);
	}
	MemoryContextDelete(per_receipt);
	return goes_on;
}

static bool
note_entry(int64 id, int64 transaction_id, TimestampTz stamp, void *surveyor)
{
	return note_erasures_before(surveyor, id) &&
		   note_row(surveyor, id, transaction_name(id, transaction_id, stamp), false);
}

static int
compare_names(const void *left, const void *right)
{
	TransactionName a = ((const Transaction *) left)->name;
	TransactionName b = ((const Transaction *) right)->name;

	if (a.id != b.id)
		return a.id < b.id ? -1 : 1;
	return (a.stamp_or_entry > b.stamp_or_entry) - (a.stamp_or_entry < b.stamp_or_entry);
}

static void
sort_runs(Surveyor *surveyor)
{
	if (surveyor->overflow == NULL)
		qsort(surveyor->held, surveyor->held_count, sizeof(Transaction), compare_names);
	else
	{
		move_to_overflow(surveyor);
		tuplesort_performsort(surveyor->overflow);
	}
}

static bool
next_run(Surveyor *surveyor, Transaction *run)
{
	StringInfoData record;

	if (surveyor->held_taken < surveyor->held_count)
	{
		*run = surveyor->held[surveyor->held_taken++];
		return true;
	}
	if (surveyor->overflow == NULL || !record_sort_next(surveyor->overflow, &record))
		return false;
	memcpy(run, record.data + sizeof(int64), sizeof(Transaction));
	record_free(&record);
	return true;
}

static void
add_run(Transaction *transaction, const Transaction *run)
{
	int64 first_id = Min(transaction->first_id, run->first_id);
	int64 rows = transaction->rows + run->rows;

	if (run->last_id > transaction->last_id)
		*transaction = *run;
	transaction->first_id = first_id;
	transaction->rows = rows;
}

/* A transaction id repeats after a restore, but not between the ids of one transaction. */
static void
widen_if_long(Transaction *transaction, const Outlook *outlook)
{
	for (int i = 0; i < MAX_LONG_TRANSACTIONS && transaction->name.id != 0; i++)
	{
		const LongTransaction *known = &outlook->long_ones[i];

		if (known->transaction_id == transaction->name.id &&
			known->first_id <= transaction->first_id && known->last_id >= transaction->last_id)
		{
			transaction->first_id = known->first_id;
			transaction->last_id = known->last_id;
			transaction->is_long = true;
		}
	}
}

/* Visits, in no order, each transaction that is owed and has an id up to the window's end. */
void
survey_transactions(Feed *feed, Survey *survey, TransactionVisitor visit, void *arg)
{
	const Bookmark *bookmark = &feed->bookmark;
	Surveyor surveyor = {feed, survey, .count = bookmark->count,
						 .held = palloc(MAX_HELD_RUNS * sizeof(Transaction)),
						 .context = CurrentMemoryContext};
	Transaction run;

	survey->last_found = bookmark->position;
	survey->count = bookmark->count;
	find_erasure_from(&surveyor, bookmark->low_id);
	each_id_from(feed->log, bookmark->low_id, note_entry, &surveyor);
	note_erasures_before(&surveyor, NO_LIMIT);
	end_run(&surveyor);

	sort_runs(&surveyor);
	for (bool more = next_run(&surveyor, &run); more;)
	{
		Transaction transaction = run;

		while ((more = next_run(&surveyor, &run)) && same_name(run.name, transaction.name))
			add_run(&transaction, &run);
		widen_if_long(&transaction, &bookmark->outlook);
		if (transaction.last_id > bookmark->position && transaction.first_id <= survey->window_end)
			visit(&transaction, arg);
	}
	if (surveyor.overflow != NULL)
		tuplesort_end(surveyor.overflow);
}
