/*
 * details.c
 *		The rows of the view transaction_details.
 *
 * The view calls this for each entry, and gets the properties which that entry was the
 * last in its transaction to change.  So the columns that a query filters or sorts by
 * are plain columns of the log, and its indexes work.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "common/catalog.h"
#include "read/properties.h"
#include "read/trail.h"

PG_FUNCTION_INFO_V1(rowlog_entry_details);

/* After the log and the entry come the values that the entry shares with its siblings. */
#define FIRST_SHARED_ARGUMENT 2

static const char *const shared_columns[] = {"transaction_id", "stamp", "schema_name", "table_name",
											 "rel"};

/* Lasts for one query. */
typedef struct Reader
{
	Oid log;
	Trail *trail;
	TupleDesc entry_desc;

	/* A row changed n times in one transaction would otherwise be worked out n times. */
	MemoryContext memo_context;
	SpanMap *memo; /* from an entry's name to a Rows */
} Reader;

typedef struct Rows
{
	List *tuples;
} Rows;

static Reader *
make_reader(FunctionCallInfo fcinfo, HeapTupleHeader entry)
{
	MemoryContext owner = fcinfo->flinfo->fn_mcxt;
	MemoryContext caller = MemoryContextSwitchTo(owner);
	Reader *reader = palloc0(sizeof(Reader));
	Sql *condition = trail_condition();

	reader->log = PG_GETARG_OID(0);
	reader->entry_desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(entry),
													 HeapTupleHeaderGetTypMod(entry));
	check_entry_columns(reader->entry_desc);
	reader->memo_context = AllocSetContextCreate(owner, "rowlog details", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < (int) lengthof(shared_columns); i++)
		sql_append(condition, " AND %s = %s", shared_columns[i],
				   sql_parameter(condition,
								 get_fn_expr_argtype(fcinfo->flinfo, FIRST_SHARED_ARGUMENT + i),
								 0));
	reader->trail = trail_prepare(qualified_name(reader->log), condition);
	sql_keep(reader->trail->plan, owner);
	MemoryContextSwitchTo(caller);
	return reader;
}

/* The entries of this entry's row and transaction.  One without a key stands alone. */
static List *
siblings(Reader *reader, Entry *entry, FunctionCallInfo fcinfo)
{
	Place place;

	for (int i = 0; i < (int) lengthof(shared_columns); i++)
	{
		if (PG_ARGISNULL(FIRST_SHARED_ARGUMENT + i))
			return list_make1(entry);
		reader->trail->query->values[i + 1] = PG_GETARG_DATUM(FIRST_SHARED_ARGUMENT + i);
	}
	trail_reset(reader->trail);
	if (entry->pk.data == NULL || !trail_find(reader->trail, entry, &place))
		return list_make1(entry);
	return trail_through(reader->trail, place);
}

static HeapTuple
property_tuple(const Property *property, TupleDesc desc)
{
	const char *action = property->old == NULL ? "create" : "update";
	Datum values[] = {span_to_text(property->name),
					  CStringGetTextDatum(property->new ? action : "delete"),
					  property->old ? JsonbPGetDatum(JsonbValueToJsonb(property->old)) : 0,
					  property->new ? JsonbPGetDatum(JsonbValueToJsonb(property->new)) : 0};
	bool isnull[] = {false, false, property->old == NULL, property->new == NULL};

	return heap_form_tuple(desc, values, isnull);
}

/* A central log can have one id from two servers. */
static Span
memo_name(const Entry *entry)
{
	int64 name[] = {entry->id, entry->transaction_id, entry->stamp};

	return span_copy(SPAN_OF_VARIABLE(name));
}

static void
memorize(Reader *reader, List *entries, List *properties, TupleDesc desc)
{
	MemoryContext caller;
	ListCell *cell;

	if (MemoryContextMemAllocated(reader->memo_context, false) > work_mem * (Size) 1024)
	{
		MemoryContextReset(reader->memo_context);
		reader->memo = NULL;
	}
	caller = MemoryContextSwitchTo(reader->memo_context);
	if (reader->memo == NULL)
		reader->memo = spanmap_new(list_length(entries));
	foreach(cell, entries)
		*spanmap_slot(reader->memo, memo_name(lfirst(cell))) = palloc0(sizeof(Rows));
	foreach(cell, properties)
	{
		Rows *rows = spanmap_get(reader->memo, memo_name(((Property *) lfirst(cell))->last_entry));

		rows->tuples = lappend(rows->tuples, property_tuple(lfirst(cell), desc));
	}
	MemoryContextSwitchTo(caller);
}

static List *
tuples_of(Reader *reader, Entry *entry, FunctionCallInfo fcinfo)
{
	TupleDesc desc = ((ReturnSetInfo *) fcinfo->resultinfo)->setDesc;
	Rows *rows = reader->memo ? spanmap_get(reader->memo, memo_name(entry)) : NULL;
	List *entries;
	List *tuples = NIL;
	ListCell *cell;

	if (rows != NULL)
		return rows->tuples;
	entries = siblings(reader, entry, fcinfo);
	if (list_length(entries) > 1)
	{
		memorize(reader, entries, changed_properties(entries), desc);
		rows = spanmap_get(reader->memo, memo_name(entry));
		return rows ? rows->tuples : NIL;
	}
	foreach(cell, changed_properties(entries))
		tuples = lappend(tuples, property_tuple(lfirst(cell), desc));
	return tuples;
}

Datum
rowlog_entry_details(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Reader *reader = fcinfo->flinfo->fn_extra;
	HeapTupleData row = {0};
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return (Datum) 0;
	row.t_data = PG_GETARG_HEAPTUPLEHEADER(1);
	row.t_len = HeapTupleHeaderGetDatumLength(row.t_data);

	SPI_connect();
	if (reader == NULL || reader->log != PG_GETARG_OID(0) ||
		reader->entry_desc->tdtypeid != HeapTupleHeaderGetTypeId(row.t_data) ||
		reader->entry_desc->tdtypmod != HeapTupleHeaderGetTypMod(row.t_data))
		fcinfo->flinfo->fn_extra = reader = make_reader(fcinfo, row.t_data);
	foreach(cell, tuples_of(reader, entry_read(&row, reader->entry_desc), fcinfo))
		tuplestore_puttuple(result->setResult, lfirst(cell));
	SPI_finish();
	return (Datum) 0;
}
