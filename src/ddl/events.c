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
#include "ddl/watch.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_ddl);

/* Listing a command's objects costs more than telling that none of them can matter. */
static bool
may_matter(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			return ((CreateStmt *) statement)->inhRelations != NIL;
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

static void
follow_event(const char *event, Node *statement)
{
	/* A restore must not fail because it has got only half way. */
	bool may_be_restore = has_dump_settings() && occurs_in_dumps(statement);
	OnBroken on_broken = may_be_restore ? RECORD_GAP : REFUSE_COMMAND;

	if (strcmp(event, "ddl_command_start") == 0)
	{
		tolerate_helper_command(statement);
		if (may_be_restore && !IsA(statement, DropStmt))
			return;
		command_starts(statement);
		succession_command_starts(statement);
	}
	else if (strcmp(event, "sql_drop") == 0)
		objects_dropped(statement, on_broken);
	else if (IsA(statement, DropOwnedStmt))
		drop_owned_ended();
	else if (may_be_restore && is_part_of_restore(statement))
		restore_step_ended(statement);
	else if (may_matter(statement))
	{
		commands_ended(on_broken);
		succession_command_ended(statement);
	}
}

Datum
rowlog_ddl(PG_FUNCTION_ARGS)
{
	EventTriggerData *data = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog_internal.t_rowlog_ddl must be called as an event trigger"));
	packed_logs_guard(data);
	side_tables_follow(data);
	release_logs_before(data);
	restore_note_command(data->parsetree);

	/* DETACH CONCURRENTLY ends without a snapshot. */
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	SPI_connect();
	follow_event(data->event, data->parsetree);
	watch_follow(data);
	log_policies_follow(data);
	SPI_finish();
	PopActiveSnapshot();
	PG_RETURN_VOID();
}
