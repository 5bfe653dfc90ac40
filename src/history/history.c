/*
 * history.c
 *		rowlog.history(): one row's entries, with their values as JSON.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "history/history.h"
#include "json/field_json.h"
#include "reader/row_history.h"

PG_FUNCTION_INFO_V1(rowlog_history);

/* The result's columns, but for old_values and new_values, which follow. */
static const LogField shown[] = {LOG_ID,	  LOG_CHANGED_AT, LOG_OPERATION,   LOG_AUTHOR,
								 LOG_OP_TYPE, LOG_OP_NOTE,	  LOG_REVISION_ID, LOG_TRANSACTION_ID};

/* What to read of each entry for history_row(). */
LogColumnSet
history_columns(void)
{
	LogColumnSet columns = VALUE_COLUMNS;

	for (size_t i = 0; i < lengthof(shown); i++)
		columns |= LOG_COLUMN(shown[i]);
	return columns;
}

/* Fills in NUM_HISTORY_COLUMNS values. */
void
history_row(const Entry *entry, Datum *values, bool *isnull)
{
	const int count = lengthof(shown);
	Fields fields;

	StaticAssertStmt(lengthof(shown) + 2 == NUM_HISTORY_COLUMNS, "history's columns");
	entry = entry_load(entry);
	for (int i = 0; i < count; i++)
	{
		NullableDatum column = shown[i] == LOG_CHANGED_AT
								   ? (NullableDatum){TimestampTzGetDatum(entry->changed_at)}
								   : entry_column(entry, shown[i]);

		values[i] = column.value;
		isnull[i] = column.isnull;
	}
	fields = entry_fields(entry);
	values[count] = fields_to_jsonb(&fields, false);
	isnull[count] = entry->operation == OP_INSERT;
	values[count + 1] = fields_to_jsonb(&fields, true);
	isnull[count + 1] = entry_removes_row(entry);
}

Datum
rowlog_history(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Timeline *table;
	Span key;
	MemoryContext per_entry;
	ListCell *history;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	per_entry = AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	key = row_to_read(fcinfo, &table);
	foreach(history, row_histories(table, key, history_columns(), HISTORY_TO_READ))
		foreach(cell, ((History *) lfirst(history))->entries)
		{
			Datum values[NUM_HISTORY_COLUMNS];
			bool isnull[NUM_HISTORY_COLUMNS];

			CHECK_FOR_INTERRUPTS();
			MemoryContextSwitchTo(per_entry);
			history_row(lfirst(cell), values, isnull);
			tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
			MemoryContextReset(per_entry);
		}
	timeline_close(table);
	PopActiveSnapshot();
	SPI_finish();
	return (Datum) 0;
}
