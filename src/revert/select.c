/*
 * select.c
 *		Find the entries to undo, and put them in the reverse order of the changes.
 *
 * If two transactions changed one row, the earlier one had committed before the later one wrote
 * its entry.  So transactions go in the order of their last ids, and within one, commands do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "lib/qunique.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "journal/removed_revisions.h"
#include "revert/revert.h"

/* Four numbers give an entry's place in the order. */
#define SORT_KEY_SIZE (4 * sizeof(int64))

typedef struct Bounds
{
	bool given;
	int64 first;
	int64 last;
} Bounds;

typedef struct EntryFilter
{
	Sql *condition;
	const int64 *ids;
	int id_count;
	const char *revision_id;
} EntryFilter;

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
	Selection *selection;
	Span last_key; /* with its table */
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
	static const char *const tests[] = {"id = $1", "transaction_id = $1", "revision_id = $1",
										"id = ANY ($1)"};
	static const Oid types[] = {INT8OID, INT8OID, TEXTOID, INT8ARRAYOID};
	EntryFilter filter = {sql_new()};

	sql_parameter(filter.condition, types[request->scope], request->chosen);
	sql_append(filter.condition, "%s", tests[request->scope]);
	if (request->scope == SCOPE_REVISION)
		filter.revision_id = TextDatumGetCString(request->chosen);
	else if (request->scope == SCOPE_ENTRIES)
	{
		ArrayType *array = DatumGetArrayTypePCopy(request->chosen);
		int64 *ids = (int64 *) ARR_DATA_PTR(array);
		int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

		qsort(ids, count, sizeof(int64), compare_ids);
		filter.ids = ids;
		filter.id_count = (int) qunique(ids, count, sizeof(int64), compare_ids);
	}
	if (!request->stamp.isnull)
		sql_append(filter.condition, " AND stamp = %s",
				   sql_parameter(filter.condition, TIMESTAMPTZOID, request->stamp.value));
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
	*bounds = bounds->given ? (Bounds){true, Min(bounds->first, value), Max(bounds->last, value)}
							: (Bounds){true, value, value};
}

static void
note_table(Survey *survey, Oid rel, const Entry *entry)
{
	TableSpan *table;
	ListCell *cell;

	foreach(cell, survey->tables)
		if ((table = lfirst(cell))->relid == rel)
		{
			table->oldest = Min(table->oldest, entry->changed_at);
			return;
		}
	table = palloc(sizeof(TableSpan));
	*table = (TableSpan){rel, entry->changed_at};
	survey->tables = lappend(survey->tables, table);
}

static void
survey_entry(HeapTuple row, TupleDesc desc, void *arg)
{
	const Entry *entry = (check_entry_columns(desc), entry_read(row, desc));
	bool isnull;
	Oid rel = DatumGetObjectId(SPI_getbinval(row, desc, desc->natts, &isnull));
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
	note_table(survey, rel, entry);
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
		 revision_may_have_lost_entries(log->relid, survey->filter->revision_id)))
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
put_descending(StringInfo record, int64 value)
{
	pq_sendint64(record, ~((uint64) value ^ (UINT64CONST(1) << 63)));
}

/*
 * Commands give the order, except where a BEFORE trigger freed a key for the command that
 * fired it.  The steps at that key show it, and those entries go ahead of the command.
 */
static void
sort_steps(Oid rel, Step *steps, int count, TupleDesc desc, void *arg)
{
	Survey *survey = arg;
	Selection *selection = survey->selection;
	const Entry *first = steps[0].entry;
	TransactionName name = {first->transaction_id, first->stamp};
	const int64 *last_id = spanmap_get(survey->last_ids, SPAN_OF_VARIABLE(name));
	bool deferrable_key = undoer_of(selection, rel)->deferrable_key;
	Span key = row_name(undoer_of(selection, rel), step_key(&steps[0]));
	bool starts_key = !span_equal(key, survey->last_key);
	MemoryContext caller = MemoryContextSwitchTo(survey->context);
	int64 latest = PG_INT64_MAX;

	if (selection->desc == NULL)
		selection->desc = CreateTupleDescCopy(desc);
	if (survey->last_key.data != NULL)
		pfree(unconstify(char *, survey->last_key.data));
	survey->last_key = span_copy(key);
	MemoryContextSwitchTo(caller);

	Assert(last_id != NULL);
	for (int i = count - 1; i >= 0; i--)
	{
		const Step *step = &steps[i];
		const Entry *entry = step->entry;
		StringInfo record;

		latest = deferrable_key ? entry->command : Min(latest, entry->command);

		/* A key change comes once more, at the key that it left. */
		if (step->move == MOVE_ENTER && entry_changes_key(entry))
			continue;

		record = record_new();
		put_descending(record, *last_id);
		put_descending(record, (latest * 2 - (latest < entry->command)));
		put_descending(record, entry->command);
		put_descending(record, entry->id);
		pq_sendbyte(record, step->uncertain);
		pq_sendbyte(record, starts_key && i == 0);
		pq_sendint32(record, rel);
		record_put_span(record, (Span){(char *) entry->tuple->t_data, (int) entry->tuple->t_len});
		spool_put(selection->entries, record);
		selection->count++;
		pfree(record->data);
	}
}

static void
sort_entries(Selection *selection, Survey *survey)
{
	Sql *condition = survey->filter->condition;

	sql_append(condition, " AND id >= %s",
			   sql_parameter(condition, INT8OID, Int64GetDatum(survey->id.first)));
	sql_append(condition, " AND id <= %s",
			   sql_parameter(condition, INT8OID, Int64GetDatum(survey->id.last)));
	each_key(selection->log->name, condition, sort_steps, survey);
	tuplesort_performsort(selection->entries);
}

/* Reads under the active snapshot, with a safe search_path. */
Selection *
select_entries(const RevertRequest *request)
{
	Selection *selection = palloc0(sizeof(Selection));
	EntryFilter filter = filter_for(request);
	Survey survey = {request,
					 &filter,
					 CurrentMemoryContext,
					 spanmap_new(0),
					 .found = palloc0(filter.id_count * sizeof(bool)),
					 .selection = selection};
	Sql query;
	ListCell *cell;

	selection->log = open_full_log(request->log);
	selection->entries = spool_new(true);
	refuse_row_security(request->log);
	if (request->scope == SCOPE_ENTRIES && filter.id_count == 0)
		return selection;

	query = *filter.condition;
	initStringInfo(&query.text);
	sql_append(&query, "SELECT " ENTRY_COLUMNS ", rel::oid FROM %s WHERE %s", selection->log->name,
			   filter.condition->text.data);
	sql_each_row(&query, survey_entry, &survey);
	require_whole_choice(&survey, selection->log);
	foreach(cell, survey.tables)
	{
		TableSpan *table = lfirst(cell);

		selection->undoers =
			lappend(selection->undoers, open_undoer(selection->log, table->relid, table->oldest));
	}
	sort_entries(selection, &survey);
	query = *sql_new();
	sql_append(&query, "SELECT max(id) FROM %s", selection->log->name);
	sql_run(&query, true);
	selection->last_id_before = DatumGetInt64(sql_value(0, 0).value);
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
	Span bytes;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_copy_step(sort, forward, &value, &isnull))
		return false;
	bytes = span_of_text(value);
	*record = (StringInfoData){unconstify(char *, bytes.data), bytes.len};
	return true;
}

/* Moves one entry on, or back.  The entry is in the current memory context. */
bool
next_selected(Selection *selection, Selected *selected, bool newest_first)
{
	StringInfoData record;
	HeapTuple tuple;
	Span bytes;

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
	selected->undoer = undoer_of(selection, pq_getmsgint(&record, sizeof(Oid)));
	bytes = span_copy(record_get_span(&record)); /* to align it */
	tuple = palloc0(sizeof(HeapTupleData));
	tuple->t_data = (HeapTupleHeader) unconstify(char *, bytes.data);
	tuple->t_len = bytes.len;
	selected->entry = entry_read(tuple, selection->desc);
	return true;
}
