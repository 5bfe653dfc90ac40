/*
 * arrangement.c
 *		Which tables can be logged to which logs on Citus.
 *
 * Two arrangements work: a plain table with a plain log, and a distributed table with a log that
 * is colocated with it.  In any other an entry would land in a shell, where no query looks, or be
 * written once for each copy of a shard.  Citus converts tables without DDL that an event trigger
 * sees, so every write checks this too, when it builds its plan.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "citus/internal.h"
#include "util/catalog.h"
#include "util/sql.h"

/* For what cannot be right on a table or log that Citus manages. */
void
citus_refuse(Oid relid, const char *what, const char *why)
{
	if (citus_manages(relid))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s is not supported on %s, which Citus manages", what, qualified_name(relid)),
			errdetail_internal("%s", why));
}

/* Only the coordinator has the whole journal, and the receipts. */
void
citus_require_coordinator(Oid log)
{
	if (citus_manages(log) && citus_node() != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a worker cannot do this with distributed log %s", qualified_name(log)),
				errhint("Connect to the coordinator."));
}

/*
 * Citus gives a TRUNCATE trigger only to the shards that have moved, and never takes it away.  So
 * those copies do nothing, and the shell's refuses.  False for a trigger on a plain table.
 */
bool
citus_handles_truncate(Oid relid, const char *trigger_name)
{
	if (!citus_manages(relid))
		return citus_is_shard_trigger(relid, trigger_name);

	/* When it is off, only the rows that were left in the shell go. */
	if (strcmp(GetConfigOption("citus.enable_ddl_propagation", false, false), "on") == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot log a TRUNCATE of distributed table %s", qualified_name(relid)),
				errdetail("Citus does not fire TRUNCATE triggers on shards."),
				errhint("Use DELETE, or call rowlog.disable() first."));
	return true;
}

const char *
citus_distribution_column(Oid table)
{
	return citus_table(table)->column;
}

static bool
row_security_is_on(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool on = HeapTupleIsValid(tuple) && ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	return on;
}

static void
check_table(Oid relid, const CitusTable *table)
{
	if (!table->is_hashed)
		citus_refuse(relid, "logging",
					 "Only a table that is distributed by a column can be logged, and no reference "
					 "table, single-shard table or Citus-managed local table.");
	if (table->is_replicated)
		citus_refuse(relid, "logging",
					 "Its shards are replicated by statement, so each copy would log the change.");
	if (get_rel_relkind(relid) != RELKIND_RELATION || get_rel_relispartition(relid))
		citus_refuse(relid, "logging",
					 "Citus does not give the shards of partitions the triggers that they need.");
}

static Oid
column_type(Oid relid, const char *name)
{
	return get_atttype(relid, get_attnum(relid, name));
}

static bool
is_colocated_log(Oid log, Oid relid, const CitusTable *table)
{
	const CitusTable *of_log = citus_table(log);

	return of_log != NULL && of_log->is_hashed && of_log->colocation == table->colocation &&
		   strcmp(of_log->column, TENANT_COLUMN) == 0 && has_node_table_refs(log) &&
		   get_rel_relkind(log) == RELKIND_RELATION &&
		   column_type(log, TENANT_COLUMN) == column_type(relid, table->column);
}

/* Raises an error unless the table can be logged to the log.  True if they are distributed. */
bool
citus_check_logging(Oid relid, Oid log)
{
	const CitusTable *table = citus_table(relid);

	if (table == NULL && is_shard(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is a shard, which is logged under its distributed table",
					   qualified_name(relid)));
	if (table == NULL && (citus_manages(log) || has_node_table_refs(log)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s is not distributed, and cannot be logged to Citus log %s",
					   qualified_name(relid), qualified_name(log)),
				errdetail("To convert a logged table, call rowlog.disable() first."),
				errhint("Make a plain log with rowlog.create_log('local_log'), and pass "
						"'rowlog=>local_log' to rowlog.enable()."));
	if (table == NULL)
		return false;
	check_table(relid, table);
	if (!is_colocated_log(log, relid, table))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("log %s is not distributed together with %s", qualified_name(log),
					   qualified_name(relid)),
				errdetail("To convert a logged table or its log, call rowlog.disable() first."),
				errhint("Pass rowlog.enable() a new name, such as 'rowlog=>tenant_log', and it "
						"makes a log that is."));

	/* rowlog's own policy for pg_read_all_data has a subquery, which Citus refuses. */
	if (row_security_is_on(relid) && !row_security_is_on(log))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s has row security, and its distributed log has none", qualified_name(relid)),
			errhint("ALTER TABLE %s ENABLE ROW LEVEL SECURITY;", qualified_name(log)));
	return true;
}

/* Until the caller's GUC nest level ends, Citus repeats no command on the workers. */
void
citus_keep_ddl_local(void)
{
	if (citus_is_loaded())
		set_config_option("citus.enable_ddl_propagation", "off", PGC_SUSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
}

/* The caller has connected to SPI. */
void
citus_create_log(Oid table, const char *schema, const char *name)
{
	Sql *sql = sql_new();

	check_table(table, citus_table(table));
	sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(table));
	sql_parameter(sql, TEXTOID, CStringGetTextDatum(citus_distribution_column(table)));
	sql_parameter(sql, TEXTOID, CStringGetTextDatum(schema));
	sql_parameter(sql, TEXTOID, CStringGetTextDatum(name));
	sql_append(sql, "SELECT rowlog_internal.build_distributed_log($1, $2, $3, $4)");
	sql_run(sql, false);
	ereport(NOTICE, errmsg("created distributed log %s", quote_qualified_identifier(schema, name)));
}
