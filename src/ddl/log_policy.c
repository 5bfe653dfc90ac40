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
#include "ddl/ddl.h"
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

/* The command can have changed search_path, and with it what the name means. */
static Oid
own_table_named(RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	return is_table(relid) && owns_relation(relid, GetUserId()) ? relid : InvalidOid;
}

static bool
was_protected(List *journal, Oid log)
{
	ListCell *cell;

	foreach(cell, journal)
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_PROTECTED &&
			((JournalRow *) lfirst(cell))->other == log)
			return true;
	return false;
}

/*
 * Protects each log that the table has ever written to, if the table has row security.  The journal
 * lists only logs that the table had the right to use.  It also notes that this was done, which
 * tells a restore, whose dump brings the log's policies, from a migration with a dump's settings.
 */
void
protect_logs_of(Oid relid)
{
	List *journal;
	ListCell *cell;

	if (!has_row_security(relid) || !extension_is_current())
		return;
	journal = journal_read(relid, NULL);
	foreach(cell, state_replay(journal)->logs)
	{
		Oid log = lfirst_oid(cell);

		if (!looks_like_log(log) || was_protected(journal, log))
			continue;
		call_on_log("protect_log", log);
		journal_append((JournalRow){.rel = relid, .event = JOURNAL_PROTECTED, .other = log});
	}
}

/*
 * A dump brings the policies that the partition had.  It attaches partitions before it enables row
 * security, so a command that finds the log with some is no restore.
 */
static void
protect_new_partition(RangeVar *parent_name, RangeVar *name)
{
	Oid parent = RangeVarGetRelid(parent_name, NoLock, true);

	if (has_row_security(parent) && looks_like_log(parent) &&
		list_member_oid(ancestors_of(own_table_named(name)), parent))
		call_on_log("protect_log", own_table_named(name));
}

/* rowlog's would let everyone past the user's. */
static void
make_way_for_user(RangeVar *name)
{
	Oid relid = own_table_named(name);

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

		/* A dump enables row security on a log that has rowlog's policies too. */
		if (command->subtype == AT_EnableRowSecurity && !has_dump_settings())
			make_way_for_user(statement->relation);
		else if (command->subtype == AT_AttachPartition)
			protect_new_partition(statement->relation, ((PartitionCmd *) command->def)->name);
	}
	if (blocks_writers(statement))
		protect_logs_of(RangeVarGetRelid(statement->relation, NoLock, true));
}

/* Call this once the command is in the journal. */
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
			make_way_for_user(policy->table);
	}
	else if (IsA(statement, AlterTableStmt))
		table_altered((AlterTableStmt *) statement);
	else if (IsA(statement, CreateTrigStmt))
		protect_logs_of(RangeVarGetRelid(((CreateTrigStmt *) statement)->relation, NoLock, true));
	else if (IsA(statement, CreateStmt) && ((CreateStmt *) statement)->partbound != NULL)
		protect_new_partition(linitial(((CreateStmt *) statement)->inhRelations),
							  ((CreateStmt *) statement)->relation);
}
