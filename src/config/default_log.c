/*
 * default_log.c
 *		The default of every function's argument "log".
 *
 * In SQL it would be planned anew for each call, which costs more than an idle feed does.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "config/log_table.h"

PG_FUNCTION_INFO_V1(rowlog_default_log);

Datum
rowlog_default_log(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	foreach(cell, fetch_search_path(false))
	{
		Oid relid = get_relname_relid(DEFAULT_LOG_NAME, lfirst_oid(cell));

		if (OidIsValid(relid) && get_rel_persistence(relid) != RELPERSISTENCE_TEMP)
			PG_RETURN_OID(relid);
	}
	PG_RETURN_NULL();
}
