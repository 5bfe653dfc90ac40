/*
 * extension.c
 *		Find the extension's own objects.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "config/extension.h"

Oid
extension_schema(void)
{
	Oid schema = get_namespace_oid("rowlog", true);

	if (!OidIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the schema of extension rowlog must be named \"rowlog\""));
	return schema;
}

/* False between installing this version's files and ALTER EXTENSION rowlog UPDATE. */
bool
extension_is_current(void)
{
	return get_attnum(get_relname_relid("journal", extension_schema()), "table_id") !=
		   InvalidAttrNumber;
}

void
require_current_extension(void)
{
	if (!extension_is_current())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension rowlog in this database is older than its installed files"),
				errhint("As a superuser, run ALTER EXTENSION rowlog UPDATE;"));
}

static Oid
function_in(Oid schema, const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)), ObjectIdGetDatum(schema));
}

/* The function of that name that takes no arguments, in either of the extension's schemas. */
Oid
extension_function(const char *name)
{
	Oid function = function_in(extension_schema(), name);

	return OidIsValid(function) ? function
								: function_in(get_namespace_oid(INTERNAL_SCHEMA, true), name);
}
