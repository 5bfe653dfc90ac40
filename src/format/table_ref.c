/*
 * table_ref.c
 *		The type rowlog.table_ref: a regclass that restores into any database.
 *
 * A regclass fails a whole COPY where its table is absent, and writes a dropped table as a
 * number, which in another database can be a stranger's.  This type has "-" for both.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "format/table_ref.h"

PG_FUNCTION_INFO_V1(rowlog_table_ref_in);
PG_FUNCTION_INFO_V1(rowlog_table_ref_out);
PG_FUNCTION_INFO_V1(rowlog_table_ref_recv);
PG_FUNCTION_INFO_V1(rowlog_table_ref_send);

#define NO_TABLE "-"

/* InvalidOid until ALTER EXTENSION rowlog UPDATE has run. */
Oid
table_ref_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("table_ref"),
						   ObjectIdGetDatum(get_namespace_oid("rowlog", true)));
}

/* Needs no right on the schema, so that a restore gives the same result for every role. */
static Oid
table_named(char *name)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL ||
		list_length(parts) > 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid table name \"%s\"", name));
	if (strcmp(name, NO_TABLE) == 0)
		return InvalidOid;
	if (list_length(parts) == 1)
		return RelnameGetRelid(linitial(parts));
	return get_relname_relid(lsecond(parts), LookupNamespaceNoError(linitial(parts)));
}

/* A temporary table is gone wherever this text is read, and another may have its name. */
static char *
name_of_table(Oid relid)
{
	if (get_rel_name(relid) == NULL || isOtherTempNamespace(get_rel_namespace(relid)))
		return pstrdup(NO_TABLE);
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relid)));
}

Datum
rowlog_table_ref_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(table_named(PG_GETARG_CSTRING(0)));
}

Datum
rowlog_table_ref_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(name_of_table(PG_GETARG_OID(0)));
}

/* The binary form is the name too, since an OID means nothing to a subscriber. */
Datum
rowlog_table_ref_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length;

	PG_RETURN_OID(table_named(pq_getmsgtext(message, message->len - message->cursor, &length)));
}

Datum
rowlog_table_ref_send(PG_FUNCTION_ARGS)
{
	char *name = name_of_table(PG_GETARG_OID(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendtext(&message, name, (int) strlen(name));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}
