/*
 * details.c
 *		The rows of the view transaction_details.
 *
 * The view calls this for each entry, and gets the properties which that entry was the
 * last in its transaction to change.  So the columns that a query filters or sorts by
 * are plain columns of the log, and its indexes work.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/typcache.h"

#include "views/properties.h"
#include "views/siblings.h"

PG_FUNCTION_INFO_V1(rowlog_entry_details);

enum
{
	PARAM_LOG,
	PARAM_ENTRY,
	PARAM_SCHEMA_NAME = 4 /* then table_name and rel */
};

/* What the view passes: the fields of the record, and then three arguments. */
static const LogField passed[] = {
	LOG_ID,		  LOG_TRANSACTION_ID, LOG_STAMP,	   LOG_CHANGED_AT,		 LOG_OPERATION,
	LOG_PK,		  LOG_OLD_PK,		  LOG_COMMAND_ID,  LOG_PRIOR_COMMAND_ID, LOG_DATA_OLD,
	LOG_DATA_NEW, LOG_LAYOUT,		  LOG_SCHEMA_NAME, LOG_TABLE_NAME,		 LOG_REL};

#define NUM_PASSED ((int) lengthof(passed))
#define NUM_IN_RECORD (NUM_PASSED - 3)

/* Lasts for one query. */
typedef struct DetailsCall
{
	Oid log;
	TupleDesc record_desc;
	EntryShape shape;
	Siblings *siblings;
} DetailsCall;

static DetailsCall *
prepare_call(FunctionCallInfo fcinfo, HeapTupleHeader record)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	DetailsCall *call = palloc(sizeof(DetailsCall));
	TupleDesc all = CreateTemplateTupleDesc(NUM_PASSED);

	call->log = PG_GETARG_OID(PARAM_LOG);
	call->record_desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(record),
													HeapTupleHeaderGetTypMod(record));
	for (int i = 0; i < NUM_PASSED; i++)
	{
		Oid type = VOIDOID; /* which entry_shape() refuses */

		if (i >= NUM_IN_RECORD)
			type = get_fn_expr_argtype(fcinfo->flinfo, PARAM_SCHEMA_NAME + i - NUM_IN_RECORD);
		else if (call->record_desc->natts == NUM_IN_RECORD &&
				 !TupleDescAttr(call->record_desc, i)->attisdropped)
			type = TupleDescAttr(call->record_desc, i)->atttypid;
		TupleDescInitEntry(all, (AttrNumber) (i + 1), NULL, type, -1, 0);
	}
	call->shape = entry_shape(all, passed, NUM_PASSED, VALUE_COLUMNS | TABLE_COLUMNS);
	call->siblings = siblings_new(call->log);
	MemoryContextSwitchTo(caller);
	return call;
}

static Entry *
entry_of_call(const DetailsCall *call, FunctionCallInfo fcinfo, HeapTupleHeader record)
{
	HeapTupleData tuple = {HeapTupleHeaderGetDatumLength(record), .t_data = record};
	Datum values[NUM_PASSED];
	bool isnull[NUM_PASSED];

	heap_deform_tuple(&tuple, call->record_desc, values, isnull);
	for (int i = NUM_IN_RECORD; i < NUM_PASSED; i++)
	{
		values[i] = PG_GETARG_DATUM(PARAM_SCHEMA_NAME + i - NUM_IN_RECORD);
		isnull[i] = PG_ARGISNULL(PARAM_SCHEMA_NAME + i - NUM_IN_RECORD);
	}
	return entry_from_row(&call->shape, values, isnull);
}

static void
return_property(ReturnSetInfo *result, const Property *property)
{
	const char *action = property->old == NULL ? "create" : "update";
	Datum values[] = {span_to_text(property->name),
					  CStringGetTextDatum(property->new ? action : "delete"),
					  property->old ? JsonbPGetDatum(JsonbValueToJsonb(property->old)) : 0,
					  property->new ? JsonbPGetDatum(JsonbValueToJsonb(property->new)) : 0};
	bool isnull[] = {false, false, property->old == NULL, property->new == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

Datum
rowlog_entry_details(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	DetailsCall *call = fcinfo->flinfo->fn_extra;
	HeapTupleHeader record;
	List *properties;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(PARAM_LOG) || PG_ARGISNULL(PARAM_ENTRY))
		return (Datum) 0;
	record = PG_GETARG_HEAPTUPLEHEADER(PARAM_ENTRY);
	if (call == NULL || call->log != PG_GETARG_OID(PARAM_LOG) ||
		call->record_desc->tdtypeid != HeapTupleHeaderGetTypeId(record) ||
		call->record_desc->tdtypmod != HeapTupleHeaderGetTypMod(record))
		fcinfo->flinfo->fn_extra = call = prepare_call(fcinfo, record);

	properties = net_properties(call->siblings, entry_of_call(call, fcinfo, record));
	foreach(cell, properties)
		return_property(result, lfirst(cell));
	return (Datum) 0;
}
