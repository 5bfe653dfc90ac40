/*
 * watch.c
 *		watch_schema(): which tables a watched schema takes, and taking one.
 *
 * A table is taken by calling enable() as whoever ran the command, so the watch lends no one a
 * right.  What that role cannot log stays unlogged, with a warning.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "citus/citus.h"
#include "compat.h"
#include "config/side_tables.h"
#include "ddl/ddl.h"
#include "ddl/watch.h"
#include "journal/coverage.h"
#include "util/sql.h"
#include "util/subtransaction.h"

PG_FUNCTION_INFO_V1(rowlog_watch_schema);
PG_FUNCTION_INFO_V1(rowlog_unwatch_schema);

/* A table, and the arguments to log it with. */
typedef struct Candidate
{
	Oid relid;
	List *args; /* of Arg */
} Candidate;

/* A partition is logged with its parent, or not at all. */
bool
is_watchable(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   !get_rel_relispartition(relid) && !looks_like_log(relid) &&
		   !OidIsValid(side_table_log(relid)) &&
		   !OidIsValid(getExtensionOfObject(RelationRelationId, relid));
}

bool
has_logging_trigger(Oid relid)
{
	return triggers_on(relid, extension_function(LOGGING_FUNCTION)) != NIL;
}

bool
was_disabled(Oid relid)
{
	return !has_logging_trigger(relid) && state_replay(journal_read(relid, NULL))->logs != NIL;
}

/* Adds those of the other arguments that hide a column of which "args" says nothing. */
List *
with_hidden_columns(List *args, List *others)
{
	ListCell *cell;

	args = list_copy(args);
	foreach(cell, others)
	{
		Arg *arg = lfirst(cell);

		if ((arg->key == ARG_MASK || arg->key == ARG_EXCLUDE) &&
			!arguments_hide(args, arg->column) && !args_find(args, ARG_DIFF, arg->column) &&
			!args_find(args, ARG_ALWAYS, arg->column) && !args_find(args, ARG_WITH, arg->column))
			args = lappend(args, arg);
	}
	return args;
}

/* The arguments as enable() takes them, with each column optional that the table lacks. */
static List *
fitted_arguments(const Candidate *candidate)
{
	TupleDesc desc = columns_of(candidate->relid);
	List *args = list_copy(candidate->args);
	ListCell *cell;

	foreach(cell, candidate->args)
	{
		const char *column = ((Arg *) lfirst(cell))->column;

		if (column != NULL && !find_column(desc, column) && !args_find(args, ARG_OPTIONAL, column))
			args = lappend(args, arg_copy((Arg){ARG_OPTIONAL, column}));
	}
	return args_print(args);
}

/* Whether the first table to be logged with these arguments creates the log. */
static bool
log_is_yet_to_come(List *args, Oid schema)
{
	RangeVar *log = log_named_by(args, get_namespace_name(schema));

	return !OidIsValid(log_lookup(log)) && strcmp(log->relname, DEFAULT_LOG_NAME) == 0 &&
		   LookupNamespaceNoError(log->schemaname) == schema;
}

static bool
enable_candidate(void *arg)
{
	Candidate *candidate = arg;
	Oid schema = get_rel_namespace(candidate->relid);
	Sql *sql = sql_new();

	/* Of two transactions that would create the log, the second waits here and then finds it. */
	if (log_is_yet_to_come(candidate->args, schema))
		LockDatabaseObject(NamespaceRelationId, schema, 1, ExclusiveLock);
	sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(candidate->relid));
	sql_parameter(sql, TEXTARRAYOID, text_array(fitted_arguments(candidate)));
	sql_append(sql, "SELECT rowlog_internal.enable_tree($1, $2, $1)");
	sql_run(sql, false);
	return true;
}

/* Takes a list of Arg.  If enable() fails, it warns and returns false. */
bool
watch_enable(Oid relid, List *args)
{
	ErrorData *error = in_subtransaction(enable_candidate, &(Candidate){relid, args});

	if (error != NULL)
		ereport(
			WARNING, errcode(error->sqlerrcode),
			has_logging_trigger(relid)
				? errmsg("%s keeps its present arguments, which may hide less than they should: %s",
						 qualified_name(relid), error->message)
				: errmsg("%s is not logged: %s", qualified_name(relid), error->message),
			errhint("%s%sThen call rowlog.enable() for it.", error->hint ? error->hint : "",
					error->hint ? " " : ""));
	return error == NULL;
}

/* Raises what enable() would, as far as that does not depend on who calls it. */
static bool
try_arguments(void *arg)
{
	Candidate *candidate = arg;
	Oid schema = get_rel_namespace(candidate->relid);
	Watch *watch = watch_find(schema);
	TriggerRow trigger = {.relid = candidate->relid,
						  .name = ROW_TRIGGER,
						  .type = TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT};

	candidate->args = watch ? args_parse(watch->args) : NIL;
	trigger.arguments = fitted_arguments(candidate);
	if (!log_is_yet_to_come(candidate->args, schema))
		plan_build(columns_of(candidate->relid), &trigger, NoLock);
	return false;
}

/* For rowlog.status: what is amiss with a table that has no logging trigger. */
List *
watch_warnings(Oid relid)
{
	Oid schema = get_rel_namespace(relid);
	Watch *watch = watch_find(schema);
	Oid stray_owner = watch_stray_owner(schema);
	char *name = get_rel_name(relid);
	ErrorData *error;

	if ((watch == NULL && !OidIsValid(stray_owner)) || name == NULL || !is_watchable(relid) ||
		was_disabled(relid))
		return NIL;
	if (watch == NULL)
		return list_make1(psprintf("its schema is not watched: function " WATCH_FUNCTION
								   " belongs to %s, who does not own the schema",
								   quote_identifier(GetUserNameFromId(stray_owner, false))));
	if (watch_excepts(watch, name))
		return NIL;
	error = read_unlocked(try_arguments, &(Candidate){relid});
	return list_make1(psprintf("not logged, though its schema is watched%s%s", error ? ": " : "",
							   error ? error->message : ""));
}

/*
 * A transaction that creates a table in the schema, or moves one there, holds a share lock on the
 * schema.  So once we have this lock, each table is either committed or will see the new settings.
 */
static void
lock_own_schema(Oid schema, const char *function)
{
	PreventCommandIfReadOnly(function);
	if (!owns_schema(schema, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_SCHEMA, get_namespace_name(schema));
	LockDatabaseObject(NamespaceRelationId, schema, 0, AccessExclusiveLock);
	if (!SearchSysCacheExists1(NAMESPACEOID, ObjectIdGetDatum(schema)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("the schema was dropped concurrently"));
}

static Oid
schema_owner(Oid schema)
{
	return GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner, ObjectIdGetDatum(schema));
}

static List *
strings_argument(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position) || array_contains_nulls(PG_GETARG_ARRAYTYPE_P(position)))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL, nor hold a NULL", name));
	return text_array_to_list(PG_GETARG_DATUM(position));
}

/* What would keep every table from being logged is an error now, rather than a warning later. */
static void
check_watch(const Watch *watch)
{
	char *schema = get_namespace_name(watch->schema);
	List *args = args_parse(watch->args);
	RangeVar *log = log_named_by(args, schema);
	char *log_text = quote_qualified_identifier(log->schemaname, log->relname);
	ListCell *cell;

	if (IsReservedName(schema) || strcmp(schema, "information_schema") == 0 ||
		strcmp(schema, INTERNAL_SCHEMA) == 0 || watch->schema == extension_schema())
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("schema %s cannot be watched", quote_identifier(schema)),
				errdetail("It is temporary, or belongs to the server or to rowlog."));
	if (citus_manages_schema(watch->schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("schema %s cannot be watched", quote_identifier(schema)),
				errdetail("Citus makes its tables single-shard tables, which cannot be logged."));
	foreach(cell, watch->except_tables)
		if (!is_like_pattern(lfirst(cell)))
			ereport(ERROR, errcode(ERRCODE_INVALID_ESCAPE_SEQUENCE),
					errmsg("pattern \"%s\" of except_tables ends with an escape character",
						   (char *) lfirst(cell)),
					errhint("Write a backslash in a name as two."));
	if (OidIsValid(log_lookup(log)))
		log_describe(log_lookup(log));
	else if (!log_is_yet_to_come(args, watch->schema))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("log %s does not exist", log_text),
				errhint("SELECT rowlog.create_log(%s);", quote_literal_cstr(log_text)));
}

/* By name, but parents first: taking one takes its inheritance children. */
static int
compare_tables(const ListCell *a, const ListCell *b)
{
	int order = (parents_of(lfirst_oid(a)) != NIL) - (parents_of(lfirst_oid(b)) != NIL);

	return order != 0 ? order : strcmp(get_rel_name(lfirst_oid(a)), get_rel_name(lfirst_oid(b)));
}

/* Reads the latest catalog, whatever the transaction's snapshot, and keeps the tables in place. */
static List *
lock_tables_in(Oid schema)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	ListCell *cell;

	ScanKeyInit(&key, Anum_pg_class_relnamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Oid relid = ((Form_pg_class) GETSTRUCT(tuple))->oid;

		if (is_table(relid) && !get_rel_relispartition(relid) && !looks_like_log(relid) &&
			!OidIsValid(side_table_log(relid)))
			tables = lappend_oid(tables, relid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	foreach(cell, tables)
	{
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		if (get_rel_namespace(lfirst_oid(cell)) != schema)
			tables = foreach_delete_current(tables, cell);
	}
	list_sort(tables, compare_tables);
	return tables;
}

/* NULL if it is to be taken. */
static const char *
why_left(const Watch *watch, Oid relid)
{
	if (has_logging_trigger(relid))
		return "already logged";
	if (!is_watchable(relid))
		return get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE ? "foreign" : "an extension's";
	if (watch_excepts(watch, get_rel_name(relid)))
		return "excepted";
	return was_disabled(relid) ? "disabled" : NULL;
}

static void
take_present_tables(const Watch *watch)
{
	List *tables = lock_tables_in(watch->schema);
	List *reasons = NIL;
	List *left = NIL;
	Sql *sql = sql_new();
	ListCell *cell;

	foreach(cell, tables)
		reasons = lappend(reasons, unconstify(char *, why_left(watch, lfirst_oid(cell))));
	foreach(cell, tables)
	{
		CHECK_FOR_INTERRUPTS();
		if (list_nth(reasons, foreach_current_index(cell)) == NULL &&
			!has_logging_trigger(lfirst_oid(cell)))
			watch_enable(lfirst_oid(cell), args_parse(watch->args));
	}

	/* An excepted child that its parent brought along was taken all the same. */
	foreach(cell, tables)
	{
		const char *reason = list_nth(reasons, foreach_current_index(cell));

		if (!has_logging_trigger(lfirst_oid(cell)) ||
			(reason != NULL && strcmp(reason, "already logged") == 0))
			left =
				lappend(left, psprintf("%s (%s)", quote_identifier(get_rel_name(lfirst_oid(cell))),
									   reason ? reason : "cannot be logged"));
	}
	sql_parameter(sql, REGNAMESPACEOID, ObjectIdGetDatum(watch->schema));
	sql_parameter(sql, INT4OID, Int32GetDatum(list_length(tables) - list_length(left)));
	sql_parameter(sql, TEXTARRAYOID, text_array(left));
	sql_append(sql, "SELECT rowlog_internal.report_schema($1, $2, $3)");
	sql_run(sql, false);
}

/* The name as the catalog spells it, or else as SQL reads it. */
static Oid
schema_argument(FunctionCallInfo fcinfo)
{
	Oid output;
	bool is_varlena;
	char *name;
	Oid schema;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the schema must not be NULL"));
	getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, 0), &output, &is_varlena);
	name = OidOutputFunctionCall(output, PG_GETARG_DATUM(0));
	schema = get_namespace_oid(name, true);
	if (!OidIsValid(schema))
		schema = DatumGetObjectId(DirectFunctionCall1(regnamespacein, CStringGetDatum(name)));
	if (get_namespace_name(schema) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("schema \"%s\" does not exist", name));
	return schema;
}

Datum
rowlog_watch_schema(PG_FUNCTION_ARGS)
{
	Watch watch = {schema_argument(fcinfo)};

	watch.except_tables = strings_argument(fcinfo, 1, "except_tables");
	watch.args = strings_argument(fcinfo, 2, "args");
	lock_own_schema(watch.schema, "rowlog.watch_schema()");
	SPI_connect();
	check_watch(&watch);
	watch.owner = schema_owner(watch.schema);
	watch_store(&watch);
	take_present_tables(&watch);
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
rowlog_unwatch_schema(PG_FUNCTION_ARGS)
{
	Oid schema = schema_argument(fcinfo);

	lock_own_schema(schema, "rowlog.unwatch_schema()");
	if (watch_find(schema) == NULL)
		ereport(NOTICE,
				errmsg("schema %s is not watched", quote_identifier(get_namespace_name(schema))));
	watch_remove(schema);
	PG_RETURN_VOID();
}
