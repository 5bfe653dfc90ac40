/*
 * sql.c
 *		Small conveniences over SPI.  The caller has connected.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "util/sql.h"

#define ROWS_PER_FETCH 100

Sql *
sql_new(void)
{
	Sql *sql = palloc0(sizeof(Sql));

	initStringInfo(&sql->text);
	sql->types = palloc(0);
	sql->values = palloc(0);
	sql->nulls = palloc(0);
	return sql;
}

/* Returns the placeholder. */
char *
sql_parameter(Sql *sql, Oid type, Datum value)
{
	sql->types = repalloc(sql->types, (sql->count + 1) * sizeof(Oid));
	sql->values = repalloc(sql->values, (sql->count + 1) * sizeof(Datum));
	sql->nulls = repalloc(sql->nulls, sql->count + 1);
	sql->types[sql->count] = type;
	sql->values[sql->count] = value;
	sql->nulls[sql->count] = ' ';
	return psprintf("$%d", ++sql->count);
}

void
sql_append(Sql *sql, const char *format, ...)
{
	for (;;)
	{
		va_list arguments;
		int needed;

		va_start(arguments, format);
		needed = appendStringInfoVA(&sql->text, format, arguments);
		va_end(arguments);
		if (needed == 0)
			return;
		enlargeStringInfo(&sql->text, needed);
	}
}

SPIPlanPtr
sql_prepare(const Sql *sql, int cursor_options)
{
	MemoryContext caller = CurrentMemoryContext;
	SPIPlanPtr plan = SPI_prepare_cursor(sql->text.data, sql->count, sql->types, cursor_options);

	MemoryContextSwitchTo(caller); /* SPI leaves its own context current */

	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\": %s", sql->text.data,
			 SPI_result_code_string(SPI_result));
	return plan;
}

static void
free_plan(void *plan)
{
	SPI_freeplan(plan);
}

/* Keeps the plan past SPI_finish(), for as long as the memory context lasts. */
void
sql_keep(SPIPlanPtr plan, MemoryContext owner)
{
	MemoryContextCallback *callback = MemoryContextAlloc(owner, sizeof(MemoryContextCallback));

	*callback = (MemoryContextCallback){free_plan, plan};
	SPI_keepplan(plan);
	MemoryContextRegisterResetCallback(owner, callback);
}

/* Returns the number of rows. */
uint64
sql_run(Sql *sql, bool read_only)
{
	int result = SPI_execute_with_args(sql->text.data, sql->count, sql->types, sql->values,
									   sql->nulls, read_only, 0);

	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql->text.data, SPI_result_code_string(result));
	return SPI_processed;
}

/* Reads under the active snapshot.  What "visit" allocates is freed after each row. */
void
sql_each_row(Sql *sql, void (*visit)(HeapTuple row, TupleDesc desc, void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_row = AllocSetContextCreate(caller, "rowlog row", ALLOCSET_DEFAULT_SIZES);
	Portal cursor = SPI_cursor_open_with_args(NULL, sql->text.data, sql->count, sql->types,
											  sql->values, sql->nulls, true, CURSOR_OPT_NO_SCROLL);
	uint64 count;

	do
	{
		SPITupleTable *rows;

		SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH);
		rows = SPI_tuptable;
		count = SPI_processed;
		for (uint64 i = 0; i < count; i++)
		{
			MemoryContextSwitchTo(per_row);
			visit(rows->vals[i], rows->tupdesc, arg);
			MemoryContextReset(per_row);
		}
		MemoryContextSwitchTo(caller);
		SPI_freetuptable(rows);
	} while (count == ROWS_PER_FETCH);
	SPI_cursor_close(cursor);
	MemoryContextDelete(per_row);
}

/* From the last result.  Both count from 0. */
NullableDatum
sql_value(uint64 row, int column)
{
	NullableDatum result;

	result.value =
		SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column + 1, &result.isnull);
	return result;
}

Datum
text_array(List *strings)
{
	Datum *elements = palloc(list_length(strings) * sizeof(Datum));
	ListCell *cell;

	foreach(cell, strings)
		elements[foreach_current_index(cell)] = CStringGetTextDatum(lfirst(cell));
	return PointerGetDatum(
		construct_array(elements, list_length(strings), TEXTOID, -1, false, TYPALIGN_INT));
}

List *
text_array_to_list(Datum array)
{
	Datum *elements;
	int count;
	List *strings = NIL;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}
