/*
 * partition_log.c
 *		partition_log(): put a partitioned table in a log's place, over the log's own table.
 *
 * The server cannot partition a table in place.  Done by hand, it would be another log: the
 * triggers would follow the old table's new name, the seals would stay with it, and going back
 * would stop at the switch.  So the two tables trade places here, unseen by the event triggers.
 * No entry is touched, and the attachment is in the same call, so this cannot be used to leave
 * entries behind.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "citus/citus.h"
#include "compat.h"
#include "config/log_table.h"
#include "reader/final.h"
#include "util/catalog.h"
#include "util/owner.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_partition_log);

/* No seal covers these two columns, since a restore changes them too. */
static void
hand_over_journal(Oid log, Oid parent)
{
	OwnerScope scope = owner_begin(BOOTSTRAP_SUPERUSERID, 0);
	Sql *sql = sql_new();

	sql_parameter(sql, OIDOID, ObjectIdGetDatum(log));
	sql_parameter(sql, OIDOID, ObjectIdGetDatum(parent));
	sql_append(sql, "UPDATE rowlog.journal SET other = $2 WHERE other = $1;"
					"UPDATE rowlog.journal SET rel = $2 WHERE rel = $1");
	sql_run(sql, false);
	owner_end(scope);
}

static void
rename_unseen(Oid relid, const char *name)
{
	RenameRelationInternal(relid, name, false, false);
	CommandCounterIncrement();
}

/* Writers hold a lock on the log until they commit, and look its name up again after a wait. */
static void
lock_own_log(Oid log)
{
	Sql *sql = sql_new();

	if (!owns_relation(log, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(log));
	citus_refuse(log, "rowlog.partition_log()", "A distributed log cannot have partitions.");
	log_take_turn(log);
	LockRelationOid(log, AccessExclusiveLock);
	open_full_log(log);
	sql_append(sql, "SELECT rowlog_internal.check_partitionable(%s)",
			   sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(log)));
	sql_run(sql, false);
}

Datum
rowlog_partition_log(PG_FUNCTION_ARGS)
{
	Oid log = PG_GETARG_OID(0);
	Oid schema;
	char *name;
	char *old_name;
	char *parent_name;
	Oid parent;
	List *commands;
	Sql *sql = sql_new();
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.partition_log()");
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the log and the time must not be NULL"));
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("rowlog.partition_log() needs the isolation level READ COMMITTED"));
	if (PG_GETARG_TIMESTAMPTZ(1) <= GetCurrentTimestamp() ||
		TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(1)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the first partition must end at a time in the future"),
				errdetail("Until there is another, it takes the new entries too."));
	SPI_connect();
	lock_own_log(log);

	schema = get_rel_namespace(log);
	name = get_rel_name(log);
	old_name = ChooseRelationName(name, NULL, "first", schema, false);
	parent_name = ChooseRelationName(name, NULL, "all", schema, false);
	sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(log));
	sql_parameter(sql, TIMESTAMPTZOID, PG_GETARG_DATUM(1));
	sql_parameter(sql, TEXTOID,
				  CStringGetTextDatum(quote_qualified_identifier(schema_of(log), parent_name)));
	sql_parameter(sql, TEXTOID,
				  CStringGetTextDatum(quote_qualified_identifier(schema_of(log), old_name)));
	sql_append(sql, "SELECT rowlog_internal.prepare_partitioning($1, $2, $3, $4)");
	sql_run(sql, false);
	commands = text_array_to_list(sql_value(0, 0).value);
	parent = get_relname_relid(parent_name, schema);

	hand_over_journal(log, parent);
	rename_unseen(log, old_name);
	rename_unseen(parent, name);
	foreach(cell, commands)
	{
		sql = sql_new();
		sql_append(sql, "%s", (char *) lfirst(cell));
		sql_run(sql, false);
	}
	SPI_finish();
	PG_RETURN_OID(log);
}
