/*
 * watch_settings.c
 *		Keep a watched schema's settings, in the schema itself.
 *
 * They are the default arguments of a function there, which is never run.  Unlike a row in a table
 * of the extension, that is in every dump of the schema, also one without data, follows its rename,
 * and restores without a superuser.  An unwatched schema costs one probe of the catalog cache.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "utils/array.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "citus/citus.h"
#include "compat.h"
#include "ddl/watch.h"
#include "util/oid_list.h"
#include "util/owner.h"
#include "util/sql.h"

static HeapTuple
function_copy(Oid schema)
{
	Oid types[] = {TEXTARRAYOID, TEXTARRAYOID};

	return SearchSysCacheCopy3(PROCNAMEARGSNSP, CStringGetDatum(WATCH_FUNCTION),
							   PointerGetDatum(buildoidvector(types, lengthof(types))),
							   ObjectIdGetDatum(schema));
}

static Oid
function_owner(HeapTuple function)
{
	return ((Form_pg_proc) GETSTRUCT(function))->proowner;
}

/* Only a constant counts, so reading the settings evaluates nothing. */
static bool
read_strings(const Node *expression, List **strings)
{
	const Const *constant = (const Const *) expression;

	if (!IsA(expression, Const) || constant->consttype != TEXTARRAYOID || constant->constisnull ||
		array_contains_nulls(DatumGetArrayTypeP(constant->constvalue)))
		return false;
	*strings = text_array_to_list(constant->constvalue);
	return true;
}

/* NULL unless the schema is watched.  Others may create functions there, but not speak for it. */
Watch *
watch_find(Oid schema)
{
	HeapTuple function = function_copy(schema);
	Watch *watch;
	List *defaults;
	bool isnull;

	if (function == NULL || !owns_schema(schema, function_owner(function)) ||
		((Form_pg_proc) GETSTRUCT(function))->pronargdefaults != 2)
		return NULL;
	defaults = stringToNode(TextDatumGetCString(
		SysCacheGetAttr(PROCNAMEARGSNSP, function, Anum_pg_proc_proargdefaults, &isnull)));
	watch = palloc0(sizeof(Watch));
	watch->schema = schema;
	watch->owner = function_owner(function);
	return read_strings(linitial(defaults), &watch->except_tables) &&
				   read_strings(lsecond(defaults), &watch->args)
			   ? watch
			   : NULL;
}

List *
all_watches(void)
{
	CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(WATCH_FUNCTION));
	List *schemas = NIL;
	List *watches = NIL;
	ListCell *cell;

	for (int i = 0; i < functions->n_members; i++)
		schemas = lappend_oid(
			schemas, ((Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple))->pronamespace);
	ReleaseSysCacheList(functions);
	foreach(cell, without_repeats(schemas))
	{
		Watch *watch = watch_find(lfirst_oid(cell));

		if (watch != NULL)
			watches = lappend(watches, watch);
	}
	return watches;
}

/* The owner of settings that do not count because the schema is another's, or InvalidOid. */
Oid
watch_stray_owner(Oid schema)
{
	HeapTuple function = function_copy(schema);

	return function != NULL && !owns_schema(schema, function_owner(function))
			   ? function_owner(function)
			   : InvalidOid;
}

/* LIKE would raise its error only when a name matches up to that point, in someone else's query. */
bool
is_like_pattern(const char *pattern)
{
	for (const char *c = pattern; *c != '\0'; c++)
		if (*c == '\\' && *++c == '\0')
			return false;
	return true;
}

bool
watch_excepts(const Watch *watch, const char *table_name)
{
	ListCell *cell;

	foreach(cell, watch->except_tables)
		if (is_like_pattern(lfirst(cell)) &&
			DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID,
												 CStringGetTextDatum(table_name),
												 CStringGetTextDatum(lfirst(cell)))))
			return true;
	return false;
}

/* Checks no right, and neither does watch_store(). */
void
watch_remove(Oid schema)
{
	HeapTuple function = function_copy(schema);

	if (function == NULL)
		return;
	performDeletion(
		&(ObjectAddress){ProcedureRelationId, ((Form_pg_proc) GETSTRUCT(function))->oid},
		DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

static char *
array_literal(List *strings)
{
	return quote_literal_cstr(OidOutputFunctionCall(F_ARRAY_OUT, text_array(strings)));
}

/* The function is always made anew: handing over one that its owner has edited would be unsafe. */
void
watch_store(const Watch *watch)
{
	OwnerScope scope = owner_begin(BOOTSTRAP_SUPERUSERID, 0);
	char *name = quote_qualified_identifier(get_namespace_name(watch->schema), WATCH_FUNCTION);
	Sql *sql = sql_new();

	citus_keep_ddl_local(); /* new tables are made on the coordinator */
	watch_remove(watch->schema);
	sql_append(
		sql,
		"CREATE FUNCTION %1$s(except_tables text[] DEFAULT %2$s, args text[] DEFAULT %3$s)"
		" RETURNS void LANGUAGE sql AS '';"
		"COMMENT ON FUNCTION %1$s(text[], text[]) IS 'the settings of rowlog.watch_schema()';"
		"ALTER FUNCTION %1$s(text[], text[]) DEPENDS ON EXTENSION rowlog;"
		"ALTER FUNCTION %1$s(text[], text[]) OWNER TO %4$s",
		name, array_literal(watch->except_tables), array_literal(watch->args),
		quote_identifier(GetUserNameFromId(watch->owner, false)));
	sql_run(sql, false);
	owner_end(scope);
}
