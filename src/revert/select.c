/*
 * select.c
 *		Find the entries to undo, and put them in the reverse order of the changes.
 *
 * If two transactions changed one row, the earlier one had committed before the later one wrote
 * its entry.  So transactions go in the order of their last ids, and within one, commands do.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "journal/removed_revisions.h"
#include "reader/step_places.h"
#include "revert/revert.h"

/* Four numbers give an entry's place in the order. */
#define SORT_KEY_SIZE (4 * sizeof(int64))

/* What a first look at the chosen entries finds. */
typedef struct Survey
{
	const RevertRequest *request;
	const EntryFilter *filter;
	MemoryContext context;
	SpanMap *last_ids; /* from a TransactionName to a pointer to its highest id */
	List *tables;	   /* of TableSpan */
	bool *found;	   /* for each of the filter's ids */
	Bounds id;
	Bounds stamp;
} Survey;

typedef struct TableSpan
{
	Oid relid;
	TimestampTz oldest; /* of its chosen entries */
} TableSpan;

typedef struct TransactionName
{
	int64 id;
	TimestampTz stamp;
} TransactionName;

static int
compare_ids(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

static EntryFilter
filter_for(const RevertRequest *request)
{
	EntryFilter filter = {.log = request->log};

	if (request->scope == SCOPE_ENTRY)
		filter.id = BOUNDS_EXACTLY(DatumGetInt64(request->chosen));
	else if (request->scope == SCOPE_TRANSACTION)
		filter.transaction_id = BOUNDS_EXACTLY(DatumGetInt64(request->chosen));
	else if (request->scope == SCOPE_REVISION)
		filter.revision_id = TextDatumGetCString(request->chosen);
	else
	{
		ArrayType *array = DatumGetArrayTypePCopy(request->chosen);
		int64 *ids = (int64 *) ARR_DATA_PTR(array);
		int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

		qsort(ids, count, sizeof(int64), compare_ids);
		filter.ids = ids;
		filter.id_count = (int) qunique(ids, count, sizeof(int64), compare_ids);
	}
	if (!request->stamp.isnull)
		filter.stamp = BOUNDS_EXACTLY(DatumGetTimestampTz(request->stamp.value));
	return filter;
}

static char *
describe_choice(const RevertRequest *request)
{
	Assert(request->scope != SCOPE_ENTRIES);
	if (request->scope == SCOPE_REVISION)
		return psprintf("revision \"%s\"", TextDatumGetCString(request->chosen));
	return psprintf("%s " INT64_FORMAT, request->scope == SCOPE_ENTRY ? "entry" : "transaction",
					DatumGetInt64(request->chosen));
}

static void
widen(Bounds *bounds, int64 value)
{
	*bounds = bounds->given ? BOUNDS_BETWEEN(Min(bounds->first, value), Max(bounds->last, value))
							: BOUNDS_EXACTLY(value);
}

static void
note_table(Survey *survey, const Entry *entry)
{
	TableSpan *table;
	ListCell *cell;

	foreach(cell, survey->tables)
		if ((table = lfirst(cell))->relid == entry->rel)
		{
			table->oldest = Min(table->oldest, entry->changed_at);
			return;
		}
	table = palloc(sizeof(TableSpan));
	*table = (TableSpan){entry->rel, entry->changed_at};
	survey->tables = lappend(survey->tables, table);
}

static bool
survey_entry(const Entry *entry, void *arg)
{
	Survey *survey = arg;
	const EntryFilter *filter = survey->filter;
	MemoryContext caller = MemoryContextSwitchTo(survey->context);
	TransactionName name = {entry->transaction_id, entry->stamp};
	int64 *last_id = spanmap_get(survey->last_ids, SPAN_OF_VARIABLE(name));

	if (last_id == NULL)
	{
		last_id = palloc(sizeof(int64));
		*last_id = entry->id;
		*spanmap_slot(survey->last_ids, span_copy(SPAN_OF_VARIABLE(name))) = last_id;
	}
	*last_id = Max(*last_id, entry->id);
	note_table(survey, entry);
	widen(&survey->id, entry->id);
	widen(&survey->stamp, entry->stamp);
	if (filter->id_count > 0)
	{
		const int64 *id =
			bsearch(&entry->id, filter->ids, filter->id_count, sizeof(int64), compare_ids);

		Assert(id != NULL);
		if (survey->found[id - filter->ids])
			ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
					errmsg("cannot revert: several entries have the id " INT64_FORMAT, entry->id),
					errhint("Also pass the stamp of the one that you mean."));
		survey->found[id - filter->ids] = true;
	}
	MemoryContextSwitchTo(caller);
	return true;
}

/* Undoing only a part of what the caller named would go unnoticed. */
static void
require_whole_choice(const Survey *survey, const LogTable *log)
{
	const RevertRequest *request = survey->request;

	for (int i = 0; i < survey->filter->id_count; i++)
		if (!survey->found[i])
			ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
					errmsg("log %s has no entry " INT64_FORMAT, log->name, survey->filter->ids[i]));
	if (survey->tables == NIL)
		ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
				errmsg("log %s has no %s", log->name, describe_choice(request)));
	if (request->scope == SCOPE_TRANSACTION && survey->stamp.first != survey->stamp.last)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("cannot revert %s: the id was used by several transactions",
					   describe_choice(request)),
				errdetail("Transaction ids repeat after a restore."),
				errhint("Also pass the stamp of its entries."));
	if (request->scope != SCOPE_TRANSACTION && request->scope != SCOPE_REVISION)
		return;

	/* With a stamp, the caller has named one transaction of the revision. */
	if (survey->stamp.first <= newest_removed_entry(log->relid) ||
		(request->scope == SCOPE_REVISION && request->stamp.isnull &&
		 revision_may_have_lost_entries(log->relid, survey->filter->revision_id,
										survey->stamp.first, survey->stamp.last)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot revert %s: some of its entries may have been removed from the log",
					   describe_choice(request)),
				errhint("To undo those that remain, pass entries => ARRAY(SELECT id FROM %s WHERE "
						"%s = %s).",
						log->name,
						request->scope == SCOPE_REVISION ? "revision_id" : "transaction_id",
						request->scope == SCOPE_REVISION
							? quote_literal_cstr(survey->filter->revision_id)
							: psprintf(INT64_FORMAT, DatumGetInt64(request->chosen))));
}

static Undoer *
undoer_of(const Selection *selection, Oid relid)
{
	ListCell *cell;

	foreach(cell, selection->undoers)
		if (((Undoer *) lfirst(cell))->table->relid == relid)
			return lfirst(cell);
	elog(ERROR, "table %u was not among those of the chosen entries", relid);
}

static void
sort_steps(Selection *selection, const Survey *survey, const StepGroup *group, bool starts_key,
		   EarlyMoves *moves, MemoryContext per_entry)
{
	const Entry *first = group->steps[0].entry;
	TransactionName name = {first->transaction_id, first->stamp};
	const int64 *last_id = spanmap_get(survey->last_ids, SPAN_OF_VARIABLE(name));
	bool deferrable_key = undoer_of(selection, first->rel)->deferrable_key;
	MemoryContext caller = CurrentMemoryContext;
	int64 latest = PG_INT64_MAX;

	Assert(last_id != NULL);
	for (int i = group->count - 1; i >= 0; i--)
	{
		const Step *step = &group->steps[i];
		const Entry *entry = step->entry;
		int64 place = step_place(moves, group, i, deferrable_key, &latest);
		StringInfo record;

		/* A key change comes once more, at the key that it left. */
		if (step->move == MOVE_ENTER && entry_changes_key(entry))
			continue;

		/* The complement of a number sorts the other way. */
		MemoryContextSwitchTo(per_entry);
		record = record_new();
		record_put_sortable(record, ~*last_id);
		record_put_sortable(record, ~place);
		record_put_sortable(record, ~entry->command);
		record_put_sortable(record, ~entry->id);
		pq_sendbyte(record, step->uncertain);
		pq_sendbyte(record, starts_key && i == 0);
		record_put_entry(record, entry);
		record_sort_put(selection->entries, record);
		selection->count++;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_entry);
	}
}

static void
sort_entries(Selection *selection, const Survey *survey)
{
	MemoryContext per_entry =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	EntryFilter filter = *survey->filter;
	EarlyMoves moves = {spanmap_new(0)};

	filter.id = survey->id;
	filter.columns = VALUE_COLUMNS;
	do
	{
		KeyScan *scan = key_scan_begin(&filter, GROUPS_IN_ORDER);
		StepGroup group;

		tuplesort_end(selection->entries);
		selection->entries = record_sort_new(true);
		selection->count = 0;
		for (bool starts_key = true; key_scan_next(scan, &group); starts_key = group.ends_key)
			sort_steps(selection, survey, &group, starts_key, &moves, per_entry);
		key_scan_end(scan);
	} while (places_need_another_pass(&moves));
	MemoryContextDelete(per_entry);
	tuplesort_performsort(selection->entries);
}

/* Reads under the active snapshot, with a safe search_path. */
Selection *
select_entries(const RevertRequest *request)
{
	Selection *selection = palloc0(sizeof(Selection));
	EntryFilter filter = filter_for(request);
	Survey survey = {request, &filter, CurrentMemoryContext, spanmap_new(0),
					 .found = palloc0(filter.id_count * sizeof(bool))};
	ListCell *cell;

	selection->log = open_full_log(request->log);
	selection->entries = record_sort_new(true);
	refuse_row_security(request->log);
	if (request->scope == SCOPE_ENTRIES && filter.id_count == 0)
		return selection;

	entries_scan(&filter, survey_entry, &survey);
	require_whole_choice(&survey, selection->log);
	foreach(cell, survey.tables)
	{
		TableSpan *table = lfirst(cell);

		selection->undoers =
			lappend(selection->undoers, open_undoer(selection->log, table->relid, table->oldest));
	}
	sort_entries(selection, &survey);
	selection->last_id_before = last_entry_id(request->log);
	return selection;
}

void
rewind_selection(Selection *selection)
{
	tuplesort_rescan(selection->entries);
	selection->position = -1;
}

/* Like the sort's own reader, but in either direction. */
static bool
next_record(Tuplesortstate *sort, StringInfo record, bool forward)
{
	Datum value;
	bool isnull;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_copy_step(sort, forward, &value, &isnull))
		return false;
	*record = record_of_bytes(span_of_text(value));
	return true;
}

/* Moves one entry on, or back.  The entry is in the current memory context. */
bool
next_selected(Selection *selection, Selected *selected, bool newest_first)
{
	StringInfoData record;

	if (!next_record(selection->entries, &record, newest_first))
	{
		selection->position = newest_first ? selection->count : -1;
		return false;
	}
	selected->position = selection->position += newest_first ? 1 : -1;
	Assert(selected->position >= 0 && selected->position < selection->count);
	pq_getmsgbytes(&record, SORT_KEY_SIZE);
	selected->uncertain = pq_getmsgbyte(&record);
	selected->earliest = pq_getmsgbyte(&record);
	selected->entry = record_get_entry(&record);
	selected->undoer = undoer_of(selection, selected->entry->rel);
	return true;
}
