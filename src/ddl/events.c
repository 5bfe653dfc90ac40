/*
 * events.c
 *		The event triggers' entry point.
 *
 * They run for all DDL in the database, so a table that was never logged must cost
 * no more than a few index probes.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "config/restore.h"
#include "ddl/ddl.h"
#include "ddl/logs.h"
#include "ddl/succession.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_ddl);

/* A migration that begins with a dump's settings is still followed where it is no dump. */
static bool
occurs_in_dumps(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) statement;

		return !changes_columns(alter) &&
			   linitial_node(AlterTableCmd, alter->cmds)->subtype != AT_DetachPartition;
	}
	return !IsA(statement, RenameStmt) && !IsA(statement, AlterObjectSchemaStmt) &&
		   !IsA(statement, AlterEnumStmt);
}

/* Listing a command's objects costs more than telling that none of them can matter. */
static bool
may_matter(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			return ((CreateStmt *) statement)->partbound != NULL;
		case T_AlterEnumStmt:
			return ((AlterEnumStmt *) statement)->oldVal != NULL;
		case T_GrantStmt:
			return !((GrantStmt *) statement)->is_grant;
		case T_AlterObjectSchemaStmt:
		case T_AlterTableStmt:
		case T_CreateSchemaStmt:
		case T_CreateTrigStmt:
		case T_RenameStmt:
			return true;
		default:
			return false;
	}
}

Datum
rowlog_ddl(PG_FUNCTION_ARGS)
{
	EventTriggerData *data = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog_internal.t_rowlog_ddl must be called as an event trigger"));
	side_tables_follow(data);
	log_policies_follow(data);
	release_logs_before(data);
	restore_note_command(data->parsetree);
	if (has_dump_settings() && occurs_in_dumps(data->parsetree))
		PG_RETURN_VOID();

	/* DETACH CONCURRENTLY ends without a snapshot. */
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	SPI_connect();
	if (strcmp(data->event, "ddl_command_start") == 0)
	{
		command_starts(data->parsetree);
		succession_command_starts(data->parsetree);
	}
	else if (strcmp(data->event, "sql_drop") == 0)
		objects_dropped(data->parsetree);
	else if (may_matter(data->parsetree))
	{
		commands_ended();
		succession_command_ended(data->parsetree);
	}
	SPI_finish();
	PopActiveSnapshot();
	PG_RETURN_VOID();
}
