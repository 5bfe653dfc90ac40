/*
 * run_as.c
 *		Let a superuser's script work on a user's objects with that user's rights.
 *
 * Altering or even planning for a table can run its owner's code, in a constraint or an index.
 * SET ROLE would not do, since that code could reset it.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "util/owner.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_run_as);

/*
 * Returns the first value that the last command gives, as text.  Inside an extension's script the
 * server would refuse to replace a user's objects, and would make new ones part of the extension.
 */
Datum
rowlog_run_as(PG_FUNCTION_ARGS)
{
	bool was_creating = creating_extension;
	MemoryContext caller = CurrentMemoryContext;
	Sql *sql = sql_new();
	OwnerScope scope;
	char *result = NULL;

	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to run commands as another role"));
	scope = owner_begin(PG_GETARG_OID(0), SECURITY_NOFORCE_RLS);
	sql_append(sql, "%s", text_to_cstring(PG_GETARG_TEXT_PP(1)));
	SPI_connect();
	creating_extension = false;
	PG_TRY();
	{
		sql_run(sql, false);
	}
	PG_FINALLY();
	{
		creating_extension = was_creating;
	}
	PG_END_TRY();
	if (SPI_tuptable != NULL && SPI_processed > 0)
		result = SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1);
	result = result ? MemoryContextStrdup(caller, result) : NULL;
	SPI_finish();
	owner_end(scope);
	if (result == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(result));
}
