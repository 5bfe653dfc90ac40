/*
 * node_table_ref.c
 *		The type of rel in a distributed log.
 *
 * It is stored and read like rowlog.table_ref, but a table has another OID on each node.  So it
 * always travels as a qualified name, and has no casts or operators: Citus would send
 * "rel = 'orders'::regclass" to the workers with the coordinator's OID, and find nothing.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "libpq/pqformat.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "citus/citus.h"
#include "util/catalog.h"

PG_FUNCTION_INFO_V1(rowlog_node_table_ref_out);
PG_FUNCTION_INFO_V1(rowlog_node_table_ref_send);

bool
is_node_table_ref(Oid type)
{
	return OidIsValid(type) &&
		   type == GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("node_table_ref"),
								   ObjectIdGetDatum(get_namespace_oid("rowlog", true)));
}

/* Is it a distributed log, a shard of one, or one that has been undistributed? */
bool
has_node_table_refs(Oid log)
{
	return is_node_table_ref(get_atttype(log, get_attnum(log, log_columns[LOG_REL].name)));
}

static char *
name_of_table(Oid relid)
{
	return get_rel_name(relid) != NULL ? qualified_name(relid) : pstrdup("-");
}

Datum
rowlog_node_table_ref_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(name_of_table(PG_GETARG_OID(0)));
}

Datum
rowlog_node_table_ref_send(PG_FUNCTION_ARGS)
{
	char *name = name_of_table(PG_GETARG_OID(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendtext(&message, name, (int) strlen(name));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}
