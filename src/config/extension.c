/*
 * extension.c
 *		Find the extension's own objects.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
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
