/*
 * erase_entries.c
 *		rowlog.erase_entries(): take the values out of entries that are given by their ids.
 *
 * Each row among them gets a receipt of its own, so that the feed can name its table and key.
 */
#include "postgres.h"

#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "erase/column_choice.h"
#include "erase/eraser.h"
#include "evidence/log_argument.h"
#include "util/catalog.h"

PG_FUNCTION_INFO_V1(rowlog_erase_entries);

/* The given entries that have one table and key. */
typedef struct RowEntries
{
	const KnownTable *table; /* or NULL */
	Span schema_name;
	Span table_name;
	Span pk;
	StringInfoData ids; /* of int64 */
} RowEntries;

typedef struct Sorter
{
	MemoryContext context;
	Oid log;
	const int64 *missing; /* the given ids, in order, from the first that was not found yet */
	const int64 *end;
	TableNames *tables;
	SpanMap *by_row;
	List *rows;	 /* of RowEntries */
	List *given; /* the names of the columns to erase */
	List *found; /* those of them, in any case, that an entry has */
} Sorter;

static void
refuse_missing(const Sorter *sorter)
{
	ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
			errmsg("%s has no entry " INT64_FORMAT, qualified_name(sorter->log), *sorter->missing));
}

static RowEntries *
row_of(Sorter *sorter, const WholeEntry *entry, const EntrySource *source)
{
	const KnownTable *table = table_named_in_entry(sorter->tables, source);
	Span parts[] = {SPAN_OF_VARIABLE(table), source->schema_name, source->table_name,
					whole_entry_text(entry, LOG_PK)};
	StringInfo key = makeStringInfo();
	RowEntries *row;

	for (size_t i = 0; i < lengthof(parts); i++)
	{
		appendStringInfo(key, "%d:", parts[i].data ? parts[i].len : -1);
		appendBinaryStringInfo(key, parts[i].data ? parts[i].data : "", parts[i].len);
	}
	if ((row = spanmap_get(sorter->by_row, (Span){key->data, key->len})) == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(sorter->context);

		row = palloc(sizeof(RowEntries));
		*row = (RowEntries){table,
							span_copy(parts[1]),
							span_copy(parts[2]),
							span_copy(parts[3]),
							{palloc(2 * sizeof(int64)), .maxlen = 2 * sizeof(int64)}};
		*spanmap_slot(sorter->by_row, span_copy((Span){key->data, key->len})) = row;
		sorter->rows = lappend(sorter->rows, row);
		MemoryContextSwitchTo(caller);
	}
	return row;
}

static void
note_column(Sorter *sorter, Span name)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	ListCell *cell;

	foreach(cell, sorter->given)
		if (strlen(lfirst(cell)) == (size_t) name.len &&
			pg_strncasecmp(lfirst(cell), name.data, name.len) == 0 &&
			!list_has_name(sorter->found, name))
			sorter->found = lappend(sorter->found, span_to_cstring(name));
	MemoryContextSwitchTo(caller);
}

static void
sort_entry(const WholeEntry *entry, void *arg)
{
	Sorter *sorter = arg;
	int64 id = whole_entry_id(entry);
	EntrySource source = source_of(entry);
	RowEntries *row = row_of(sorter, entry, &source);
	Fields fields = sorter->given ? fields_of(entry) : (Fields){0};

	if (sorter->missing < sorter->end && *sorter->missing < id)
		refuse_missing(sorter);
	while (sorter->missing < sorter->end && *sorter->missing == id)
		sorter->missing++;
	appendBinaryStringInfo(&row->ids, (const char *) &id, sizeof(id));
	for (int i = 0; i < fields.count; i++)
	{
		note_column(sorter, fields.items[i].name);
		if (row->table != NULL)
			note_column(sorter, last_name_in_journal(row->table->journal, fields.items[i].name,
													 source.changed_at));
	}
}

/* As elsewhere, a name that fits exactly is taken before those that differ in case. */
static List *
resolve_columns(const Sorter *sorter)
{
	List *columns = NIL;
	ListCell *given;
	ListCell *found;

	foreach(given, sorter->given)
	{
		bool exact = list_has_name(sorter->found, span_of(lfirst(given)));
		int before = list_length(columns);

		foreach(found, sorter->found)
			if ((exact ? strcmp : pg_strcasecmp)(lfirst(given), lfirst(found)) == 0)
				columns = lappend(columns, lfirst(found));
		if (list_length(columns) == before)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("none of the entries has a column \"%s\"", (char *) lfirst(given)));
	}
	return columns;
}

static int
compare_ids(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

static void
sort_into_rows(Sorter *sorter, ArrayType *ids)
{
	int count = ArrayGetNItems(ARR_NDIM(ids), ARR_DIMS(ids));

	qsort(ARR_DATA_PTR(ids), count, sizeof(int64), compare_ids);
	sorter->missing = (const int64 *) ARR_DATA_PTR(ids);
	sorter->end = sorter->missing + count;
	each_whole_entry(&(EntryChoice){sorter->log, .ids = PointerGetDatum(ids)}, sort_entry, sorter);
	if (sorter->missing < sorter->end)
		refuse_missing(sorter);
}

static int64
erase_row_entries(Eraser eraser, const RowEntries *row)
{
	Record *receipt = eraser_begin(&eraser);

	record_set_span(receipt, RECEIPT_SCHEMA_NAME, row->schema_name);
	record_set_span(receipt, RECEIPT_TABLE_NAME, row->table_name);
	record_set_span(receipt, RECEIPT_PK, row->pk);
	if (row->table != NULL)
	{
		record_set_number(receipt, RECEIPT_TABLE_ID, row->table->id);
		eraser.journal = row->table->journal;
	}
	erase_ids(&eraser, (const int64 *) row->ids.data, row->ids.len / (int) sizeof(int64));
	return eraser_end(&eraser);
}

Datum
rowlog_erase_entries(PG_FUNCTION_ARGS)
{
	Oid log = whole_log_argument(fcinfo, 2);
	Eraser plan = {ACTION_ERASE_ENTRIES, PG_ARGISNULL(1)};
	List *logs = NIL;
	MemoryContext per_row;
	Sorter sorter;
	int64 count = 0;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.erase_entries()");
	if (PG_ARGISNULL(0) || array_contains_nulls(PG_GETARG_ARRAYTYPE_P(0)))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the ids of the entries must not be NULL"));
	SPI_connect();
	PushActiveSnapshot(GetLatestSnapshot());
	plan.log = erased_log(&logs, log);
	sorter = (Sorter){CurrentMemoryContext, log, .tables = table_names_new(), spanmap_new(0),
					  .given = plan.all_columns ? NIL : column_list_argument(fcinfo, 1)};
	sort_into_rows(&sorter, PG_GETARG_ARRAYTYPE_P_COPY(0));
	plan.columns = sorter.rows ? resolve_columns(&sorter) : NIL;

	per_row = AllocSetContextCreate(sorter.context, "rowlog erased row", ALLOCSET_DEFAULT_SIZES);
	foreach(cell, sorter.rows)
	{
		MemoryContextSwitchTo(per_row);
		count += erase_row_entries(plan, lfirst(cell));
		MemoryContextSwitchTo(sorter.context);
		MemoryContextReset(per_row);
	}

	close_erased_logs(logs);
	PopActiveSnapshot();
	SPI_finish();
	PG_RETURN_INT64(count);
}
