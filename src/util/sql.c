/*
 * sql.c
 *		Small conveniences over SPI.  The caller has connected.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "jit/jit.h"
#include "optimizer/cost.h"
#include "tcop/pquery.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "util/sql.h"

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

/*
 * For a query that sql_each_slot() will run many times, each time for a few rows.  It gets
 * one plan, which lasts as long as the current memory context.
 */
void
sql_prepare_look_up(Sql *sql)
{
	sql->look_up = sql_prepare(sql, CURSOR_OPT_GENERIC_PLAN | CURSOR_OPT_NO_SCROLL);
	sql_keep(sql->look_up, CurrentMemoryContext);
}

/*
 * Plans and starts the query.  It is never JIT-compiled: that cannot be cancelled, and its
 * rows go to C code anyway.  A look-up keeps to plain index scans, because statistics from
 * when the table had few keys would have each look-up read all of it.
 *
 * The variables are set directly, as leaving a GUC nest level costs more than a look-up.
 */
static Portal
open_cursor(Sql *sql)
{
	const bool jit = jit_enabled;
	const bool seqscan = enable_seqscan;
	const bool bitmapscan = enable_bitmapscan;
	Portal cursor;

	PG_TRY();
	{
		jit_enabled = false;
		if (sql->look_up != NULL)
		{
			enable_seqscan = enable_bitmapscan = false;
			cursor = SPI_cursor_open(NULL, sql->look_up, sql->values, sql->nulls, true);
		}
		else
			cursor = SPI_cursor_open_with_args(NULL, sql->text.data, sql->count, sql->types,
											   sql->values, sql->nulls, true, CURSOR_OPT_NO_SCROLL);
	}
	PG_FINALLY();
	{
		jit_enabled = jit;
		enable_seqscan = seqscan;
		enable_bitmapscan = bitmapscan;
	}
	PG_END_TRY();
	return cursor;
}

/* Hands a cursor's rows to a visitor as the executor makes them, so none is copied or held. */
typedef struct Receiver
{
	DestReceiver base;
	SlotVisitor visit;
	void *arg;
	MemoryContext per_row;
	ResourceOwner caller;
	bool wants_more;
} Receiver;

static bool
receive_row(TupleTableSlot *row, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext executor = MemoryContextSwitchTo(receiver->per_row);
	ResourceOwner cursor = CurrentResourceOwner;

	/* What the visitor opens, such as a sort's file, must outlast the cursor. */
	CurrentResourceOwner = receiver->caller;
	slot_getallattrs(row);
	receiver->wants_more = receiver->visit(row, receiver->arg);
	CurrentResourceOwner = cursor;
	MemoryContextSwitchTo(executor);
	MemoryContextReset(receiver->per_row);
	return receiver->wants_more;
}

/*
 * Reads under the active snapshot, and returns false if "visit" ended the query.  What
 * "visit" allocates is freed after each row.  It may use SPI itself.
 */
bool
sql_each_slot(Sql *sql, SlotVisitor visit, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	Receiver receiver = {*None_Receiver,
						 visit,
						 arg,
						 AllocSetContextCreate(caller, "rowlog row", ALLOCSET_DEFAULT_SIZES),
						 CurrentResourceOwner,
						 true};
	Portal cursor = open_cursor(sql);

	receiver.base.receiveSlot = receive_row;
	receiver.base.mydest = DestTuplestore; /* a fetch into DestNone would be a MOVE */
	PortalRunFetch(cursor, FETCH_FORWARD, FETCH_ALL, &receiver.base);
	SPI_cursor_close(cursor);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(receiver.per_row);
	return receiver.wants_more;
}

/* Returns the number of rows.  As in open_cursor(), nothing is JIT-compiled. */
uint64
sql_run(Sql *sql, bool read_only)
{
	const bool jit = jit_enabled;
	int result;

	PG_TRY();
	{
		jit_enabled = false;
		result = SPI_execute_with_args(sql->text.data, sql->count, sql->types, sql->values,
									   sql->nulls, read_only, 0);
	}
	PG_FINALLY();
	{
		jit_enabled = jit;
	}
	PG_END_TRY();
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql->text.data, SPI_result_code_string(result));
	return SPI_processed;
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

Datum
oid_array(List *oids)
{
	Datum *elements = palloc(list_length(oids) * sizeof(Datum));
	ListCell *cell;

	foreach(cell, oids)
		elements[foreach_current_index(cell)] = ObjectIdGetDatum(lfirst_oid(cell));
	return PointerGetDatum(
		construct_array(elements, list_length(oids), OIDOID, sizeof(Oid), true, TYPALIGN_INT));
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
