/*
 * log_policy.c
 *		Give a log rowlog's policies once a table with row security is logged to it, and take them
 *		away when the log gets row security of its own.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"

#include "config/log_policy.h"
#include "config/plan.h"
#include "config/restore.h"
#include "ddl/logs.h"
#include "journal/table_state.h"
#include "util/owner.h"
#include "util/sql.h"

/*
 * The table's owner need not own the log, nor the log's owner all its partitions.  These functions
 * run no code of either.
 */
static void
call_on_log(const char *function, Oid log)
{
	OwnerScope scope;
	Sql *sql = sql_new();

	/* The upgrade will see to it. */
	if (!extension_is_current())
		return;
	scope = owner_begin(BOOTSTRAP_SUPERUSERID, 0);
	sql_append(sql, "SELECT rowlog_internal.%s(%s)", function,
			   sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(log)));
	SPI_connect();
	sql_run(sql, false);
	SPI_finish();
	owner_end(scope);
}

static Oid
table_named(RangeVar *name)
{
	return RangeVarGetRelid(name, NoLock, true);
}

/* Its earlier logs have its values too. */
static void
protect_logs_of(Oid relid)
{
	List *logs;
	RangeVar *name;
	ListCell *cell;

	if (!has_row_security(relid))
		return;
	logs = state_replay(journal_read(relid, NULL))->logs;
	foreach(cell, logging_triggers(relid))
		logs = list_append_unique_oid(logs, plan_log(lfirst(cell), &name));
	foreach(cell, logs)
		if (looks_like_log(lfirst_oid(cell)))
			call_on_log("protect_log", lfirst_oid(cell));
}

static void
protect_new_partition(RangeVar *parent, RangeVar *partition)
{
	if (has_row_security(table_named(parent)) && looks_like_log(table_named(parent)))
		call_on_log("protect_log", table_named(partition));
}

/* rowlog's would let everyone past the user's. */
static void
make_way_for_user(Oid relid)
{
	if (has_log_policies(relid))
		call_on_log("drop_log_policies", relid);
}

static void
table_altered(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_EnableRowSecurity)
		{
			make_way_for_user(table_named(statement->relation));
			protect_logs_of(table_named(statement->relation));
		}
		else if (command->subtype == AT_AttachPartition)
			protect_new_partition(statement->relation, ((PartitionCmd *) command->def)->name);
	}
}

/* A dump brings the policies that its logs had. */
void
log_policies_follow(const EventTriggerData *event)
{
	Node *statement = event->parsetree;

	if (strcmp(event->event, "ddl_command_end") != 0)
		return;
	if (IsA(statement, CreatePolicyStmt))
	{
		CreatePolicyStmt *policy = (CreatePolicyStmt *) statement;

		if (strcmp(policy->policy_name, GRANTS_POLICY) != 0 &&
			strcmp(policy->policy_name, READ_ALL_POLICY) != 0)
			make_way_for_user(table_named(policy->table));
	}
	else if (has_dump_settings())
		return;
	else if (IsA(statement, AlterTableStmt))
		table_altered((AlterTableStmt *) statement);
	else if (IsA(statement, CreateTrigStmt))
		protect_logs_of(table_named(((CreateTrigStmt *) statement)->relation));
	else if (IsA(statement, CreateStmt) && ((CreateStmt *) statement)->partbound != NULL)
		protect_new_partition(linitial(((CreateStmt *) statement)->inhRelations),
							  ((CreateStmt *) statement)->relation);
}
