/*
 * history.c
 *		rowlog.history(): one row's entries, with their values as JSON.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "reader/row_history.h"

PG_FUNCTION_INFO_V1(rowlog_history);

static void
return_entry(ReturnSetInfo *result, const Entry *entry, TupleDesc desc)
{
	Fields fields = entry_fields(entry);
	Datum *values = palloc(result->setDesc->natts * sizeof(Datum));
	bool *isnull = palloc0(result->setDesc->natts * sizeof(bool));
	int last = result->setDesc->natts - 1;

	/* All but the last two columns are the log's own. */
	for (int i = 0; i < last - 1; i++)
	{
		int column = SPI_fnumber(desc, NameStr(TupleDescAttr(result->setDesc, i)->attname));

		values[i] = SPI_getbinval(entry->tuple, desc, column, &isnull[i]);
	}
	values[1] = TimestampTzGetDatum(entry->changed_at);
	isnull[1] = false;
	values[last - 1] = fields_to_jsonb(&fields, false);
	isnull[last - 1] = entry->operation == OP_INSERT;
	values[last] = fields_to_jsonb(&fields, true);
	isnull[last] = entry_removes_row(entry);
	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

Datum
rowlog_history(PG_FUNCTION_ARGS)
{
	Timeline *table;
	MemoryContext per_entry;
	ListCell *history;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	per_entry = AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	foreach(history, histories_of_call(fcinfo, &table, NOTICE))
		foreach(cell, ((History *) lfirst(history))->entries)
		{
			CHECK_FOR_INTERRUPTS();
			MemoryContextSwitchTo(per_entry);
			return_entry((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell),
						 ((History *) lfirst(history))->desc);
			MemoryContextReset(per_entry);
		}
	SPI_finish();
	return (Datum) 0;
}
