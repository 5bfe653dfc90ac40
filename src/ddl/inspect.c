/*
 * inspect.c
 *		Show the SQL functions what the C code makes of a trigger, so that they
 *		parse nothing themselves.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"

#include "config/args.h"
#include "ddl/ddl.h"
#include "journal/coverage.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_inspect_trigger);
PG_FUNCTION_INFO_V1(rowlog_inspect_arguments);
PG_FUNCTION_INFO_V1(rowlog_is_log);

enum
{
	OUT_ARGS,
	OUT_LOG,
	OUT_MASKED,
	OUT_UNMASKED,
	OUT_PROBLEM,
	NUM_OUTPUTS
};

typedef struct Inspection
{
	TriggerRow *trigger;
	Datum values[NUM_OUTPUTS];
	bool isnull[NUM_OUTPUTS];
} Inspection;

static bool
inspect(void *inspection)
{
	const TriggerRow *trigger = ((Inspection *) inspection)->trigger;
	Datum *values = ((Inspection *) inspection)->values;
	bool *isnull = ((Inspection *) inspection)->isnull;
	List *masked = NIL;
	List *unmasked = NIL;
	RangeVar *name;
	LogPlan *plan;
	ListCell *cell;

	values[OUT_LOG] = ObjectIdGetDatum(plan_log(trigger, &name));
	isnull[OUT_LOG] = !OidIsValid(DatumGetObjectId(values[OUT_LOG]));
	plan = plan_build_checked(columns_of(trigger->relid), trigger, NoLock);
	foreach(cell, plan->args)
		if (((Arg *) lfirst(cell))->key == ARG_MASK || ((Arg *) lfirst(cell))->key == ARG_EXCLUDE)
			masked = lappend(masked, unconstify(char *, ((Arg *) lfirst(cell))->column));
	for (int i = 0; i < plan->stored_count; i++)
		if (!plan->stored[i]->masked)
			unmasked = lappend(unmasked, span_to_cstring(plan->stored[i]->name));
	values[OUT_MASKED] = text_array(masked);
	values[OUT_UNMASKED] = text_array(unmasked);
	isnull[OUT_MASKED] = isnull[OUT_UNMASKED] = false;
	return false;
}

/* What would make a write fail is a result here. */
Datum
rowlog_inspect_trigger(PG_FUNCTION_ARGS)
{
	Inspection result = {trigger_by_oid(PG_GETARG_OID(0))};
	ErrorData *error;
	TupleDesc desc;

	memset(result.isnull, true, sizeof(result.isnull));
	result.values[OUT_ARGS] = text_array(result.trigger->arguments);
	result.isnull[OUT_ARGS] = false;
	if ((error = read_unlocked(inspect, &result)) != NULL)
	{
		result.values[OUT_PROBLEM] = CStringGetTextDatum(error->message);
		result.isnull[OUT_PROBLEM] = false;
	}
	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), result.values, result.isnull));
}

/* One row for each column that the arguments require, saying whether the table has it. */
Datum
rowlog_inspect_arguments(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	TupleDesc desc = columns_of(PG_GETARG_OID(0));
	List *args = args_parse(text_array_to_list(PG_GETARG_DATUM(1)));
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);
		Datum values[2];
		bool isnull[2] = {0};

		if (arg->column == NULL || args_find(args, ARG_OPTIONAL, arg->column) != NULL)
			continue;
		values[0] = CStringGetTextDatum(arg->column);
		values[1] = BoolGetDatum(find_column(desc, arg->column) != NULL);
		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	return (Datum) 0;
}

Datum
rowlog_is_log(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(looks_like_log(PG_GETARG_OID(0)));
}
