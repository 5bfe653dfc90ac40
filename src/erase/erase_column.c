/*
 * erase_column.c
 *		rowlog.erase_column(): take one column's values out of all a table's entries.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "erase/column_choice.h"
#include "erase/eraser.h"
#include "reader/log_sources.h"
#include "util/progress.h"

PG_FUNCTION_INFO_V1(rowlog_erase_column);

typedef struct ColumnEraser
{
	Eraser eraser;
	Progress progress;
	LogSource *source; /* the log that is being searched */
} ColumnEraser;

static void
erase_if_kin(const WholeEntry *entry, void *arg)
{
	ColumnEraser *self = arg;
	EntrySource source = source_of(entry);
	Kinship kinship = lineage_kinship(self->eraser.table->lineage, &source);

	if (kinship == KIN_OWN || kinship == KIN_LEFTOVER)
		erase_entry(entry, &self->eraser);
	self->source->met_namesake |= kinship == KIN_NAMESAKE;
	progress_add(&self->progress, 1);
}

static int64
erase_in_log(ColumnEraser *self, ErasedLog *log)
{
	const Timeline *table = self->eraser.table;

	self->eraser.log = log;
	describe_table(eraser_begin(&self->eraser), table);
	each_whole_entry(&(EntryChoice){log->evidence->log, .table = table->relid,
									.table_names = text_array(lineage_table_names(table->lineage))},
					 erase_if_kin, self);
	return eraser_end(&self->eraser);
}

static void
warn_of_keys(const ColumnEraser *self)
{
	const Timeline *table = self->eraser.table;

	for (int i = 0; i < table->key_count; i++)
		if (list_has_name(self->eraser.columns, span_of(column_name(table, table->key[i]))))
			ereport(WARNING,
					errmsg("the values of column \"%s\" stay in the entries' pk",
						   column_name(table, table->key[i])),
					errhint("rowlog.erase() with with_key => true replaces a row's key."));
}

Datum
rowlog_erase_column(PG_FUNCTION_ARGS)
{
	ColumnEraser self = {{ACTION_ERASE_COLUMN}, progress_begin("searched")};
	List *logs = NIL;
	List *sources;
	Timeline *table;
	int64 count = 0;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.erase_column()");
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table and the column must not be NULL"));
	SPI_connect();
	take_turns_for_tables(list_make1_oid(PG_GETARG_OID(0)));
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	self.eraser.table = table = timeline_open_for_entries(PG_GETARG_OID(0));
	timeline_read_journal(table);
	self.eraser.columns =
		last_column_names(table, list_make1(text_to_cstring(PG_GETARG_TEXT_PP(1))));

	sources = log_sources(table, 0, HISTORY_TO_ERASE);
	if (sources == NIL && table->journal == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s has never been logged", table->name));
	require_log_sources(table, sources);
	foreach(cell, sources)
	{
		self.source = lfirst(cell);
		count += erase_in_log(&self, erased_log(&logs, self.source->filter.log));
	}
	journal_append((JournalRow){.rel = table->relid,
								.event = JOURNAL_ERASE,
								.subject = "all entries",
								.detail = key_detail(self.eraser.columns)});
	warn_of_keys(&self);
	report_left_out(table, sources);

	timeline_close(table);
	close_erased_logs(logs);
	PopActiveSnapshot();
	SPI_finish();
	PG_RETURN_INT64(count);
}
