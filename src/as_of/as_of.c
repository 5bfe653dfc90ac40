/*
 * as_of.c
 *		rowlog.as_of(): its arguments, its locks and its snapshot.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "as_of/as_of.h"

PG_FUNCTION_INFO_V1(rowlog_as_of);

Datum
rowlog_as_of(PG_FUNCTION_ARGS)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);
	Past past = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	Span key;

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a table", format_type_be(type)),
				errhint("Name the table as in as_of(NULL::users, ...)."));
	if (PG_ARGISNULL(1) || PG_ARGISNULL(3))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the time and partial must not be NULL"));

	SPI_connect();
	past.table = open_past(relid);
	past.partial = PG_GETARG_BOOL(3);
	InitMaterializedSRF(fcinfo, 0);
	past.time = reachable_time(past.table, PG_GETARG_TIMESTAMPTZ(1), past.partial);
	prepare_past_rows(&past);
	key = key_of_argument(past.table, fcinfo, 2);
	if (key.data == NULL)
		return_past_table(&past);
	else
		return_one_row(&past, key);
	close_past(past.table);
	SPI_finish();
	return (Datum) 0;
}
