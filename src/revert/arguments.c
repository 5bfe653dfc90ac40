/*
 * arguments.c
 *		Read and check the arguments of rowlog.revert().
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "revert/revert.h"

enum
{
	PARAM_ENTRY,
	PARAM_TRANSACTION,
	PARAM_REVISION,
	PARAM_LOG,
	PARAM_ON_CONFLICT,
	PARAM_DRY_RUN,
	PARAM_STAMP,
	PARAM_ENTRIES,
	PARAM_COLUMNS,
	PARAM_IGNORE,
	PARAM_FILL
};

/* The function that 1.0 declares stops at the stamp. */
#define IS_GIVEN(param) (PG_NARGS() > (param) && !PG_ARGISNULL(param))

static bool
wants_skipping(FunctionCallInfo fcinfo)
{
	char *mode =
		PG_ARGISNULL(PARAM_ON_CONFLICT)
			? "NULL"
			: TextDatumGetCString(DirectFunctionCall1(btrim1, PG_GETARG_DATUM(PARAM_ON_CONFLICT)));

	if (pg_strcasecmp(mode, "skip") != 0 && pg_strcasecmp(mode, "error") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("on_conflict must be 'error' or 'skip', not \"%s\"", mode));
	return pg_strcasecmp(mode, "skip") == 0;
}

static ArrayType *
array_without_nulls(Datum datum, const char *argument)
{
	ArrayType *array = DatumGetArrayTypeP(datum);

	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not contain NULL", argument));
	return array;
}

static List *
column_names(FunctionCallInfo fcinfo, int param, const char *argument)
{
	if (!IS_GIVEN(param))
		return NIL;
	return text_array_to_list(
		PointerGetDatum(array_without_nulls(PG_GETARG_DATUM(param), argument)));
}

static void
read_scope(RevertRequest *request, FunctionCallInfo fcinfo)
{
	static const int params[] = {[SCOPE_ENTRY] = PARAM_ENTRY,
								 [SCOPE_TRANSACTION] = PARAM_TRANSACTION,
								 [SCOPE_REVISION] = PARAM_REVISION,
								 [SCOPE_ENTRIES] = PARAM_ENTRIES};
	int given = 0;

	for (Scope scope = SCOPE_ENTRY; scope <= SCOPE_ENTRIES; scope++)
		if (IS_GIVEN(params[scope]))
		{
			request->scope = scope;
			request->chosen = PG_GETARG_DATUM(params[scope]);
			given++;
		}
	if (given != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("rowlog.revert() needs exactly one of entry, transaction_id, revision_id "
					   "and entries"),
				given == 0 ? errhint("NULL counts as not given, so check that the query that "
									 "supplies the value finds a row.")
						   : 0);
	if (request->scope == SCOPE_ENTRIES)
		request->chosen = PointerGetDatum(array_without_nulls(request->chosen, "entries"));
}

RevertRequest
read_revert_arguments(FunctionCallInfo fcinfo)
{
	RevertRequest request = {.skips_conflicts = wants_skipping(fcinfo),
							 .stamp = fcinfo->args[PARAM_STAMP],
							 .columns = column_names(fcinfo, PARAM_COLUMNS, "columns"),
							 .ignore = column_names(fcinfo, PARAM_IGNORE, "ignore"),
							 .fill = IS_GIVEN(PARAM_FILL) ? PG_GETARG_JSONB_P(PARAM_FILL) : NULL};

	read_scope(&request, fcinfo);
	if (PG_ARGISNULL(PARAM_DRY_RUN))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("dry_run must not be NULL"));
	request.dry_run = PG_GETARG_BOOL(PARAM_DRY_RUN);
	if (PG_ARGISNULL(PARAM_LOG))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no log named rowlog on search_path"),
				errhint("Name the log with log => 'schema.table'."));
	request.log = PG_GETARG_OID(PARAM_LOG);
	if (IS_GIVEN(PARAM_COLUMNS) && request.columns == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("columns must not be empty"), errhint("Leave it out to undo every column."));
	if (request.fill != NULL && !JB_ROOT_IS_OBJECT(request.fill))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("fill must be a JSON object"),
				errhint("Write it as fill => '{\"column\": \"value\"}'."));
	return request;
}
