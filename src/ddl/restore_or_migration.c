/*
 * restore_or_migration.c
 *		In a connection that has a dump's settings, tell a restore from a migration.
 *
 * A restore builds a table's logging step by step, beside a journal that already describes the
 * result, so none of its steps may be recorded.  But migrations are often made from dumps and keep
 * their settings, and what those do must be.  A command is therefore followed if the table's
 * journal was written in this database, or if it lets rows change unlogged as no dump would.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "ddl/ddl.h"
#include "journal/coverage.h"

/* Whether pg_dump ever writes such a command, --clean included. */
bool
occurs_in_dumps(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) statement;

		return !changes_columns(alter) && !has_subcommand(alter, AT_DetachPartition);
	}
	return !IsA(statement, RenameStmt) && !IsA(statement, AlterObjectSchemaStmt) &&
		   !IsA(statement, AlterEnumStmt) && !IsA(statement, DropOwnedStmt);
}

/* Nothing was ever stored in it, so a load without triggers can be its restore. */
static bool
is_unused(Oid relid)
{
	bool unused = true;
	ListCell *cell;

	foreach(cell, storage_tables_of(relid))
	{
		Relation rel = relation_open(lfirst_oid(cell), AccessShareLock);

		unused &= has_first_storage(rel) && RelationGetNumberOfBlocks(rel) == 0;
		relation_close(rel, AccessShareLock);
	}
	return unused;
}

/* A dump has such a command for a user's trigger, or for a table that its journal calls uncovered.
 */
static bool
stops_covering_trigger(Oid relid, const char *name)
{
	ListCell *cell;

	foreach(cell, triggers_on(relid, InvalidOid))
	{
		TriggerRow *trigger = lfirst(cell);

		if (strcmp(trigger->name, name) != 0)
			continue;
		if (trigger->function == extension_function(LOGGING_FUNCTION))
			return OidIsValid(
				state_replay(journal_read(original_trigger(trigger)->relid, NULL))->covering_log);
		return trigger->function == extension_function(LEAF_TRUNCATE_FUNCTION) ||
			   trigger->function == extension_function(REMOVAL_FUNCTION);
	}
	return false;
}

/* Can rows now change without entries, in a way that a restore has no need of? */
static bool
opens_gap(const AlterTableStmt *statement, Oid relid)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		switch (command->subtype)
		{
			case AT_DisableTrigAll:
			case AT_DisableTrigUser:
				if (!is_unused(relid))
					return true;
				break;
			case AT_DisableTrig:
			case AT_EnableReplicaTrig:
				if (stops_covering_trigger(relid, command->name))
					return true;
				break;

			/* A dump attaches its partitions before it loads the journal. */
			case AT_AttachPartition:
			case AT_AddInherit:
			case AT_DropInherit:
			case AT_DropConstraint:
			case AT_SetUnLogged:
				return true;
			default:
				break;
		}
	}
	return false;
}

/* A dump never writes OR REPLACE. */
static bool
replaces_logging_trigger(const CreateTrigStmt *statement)
{
	return statement->replace &&
		   (strcmp(statement->trigname, ROW_TRIGGER) == 0 ||
			strcmp(statement->trigname, TRUNCATE_TRIGGER) == 0 ||
			strcmp(strVal(llast(statement->funcname)), LOGGING_FUNCTION) == 0);
}

/* The tables whose journal the command can add to. */
static List *
tables_concerned(Node *statement, Oid *relid)
{
	RangeVar *name = NULL;

	if (IsA(statement, AlterTableStmt))
		name = ((AlterTableStmt *) statement)->relation;
	else if (IsA(statement, CreateTrigStmt))
		name = ((CreateTrigStmt *) statement)->relation;
	*relid = name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	return is_table(*relid) ? list_concat(with_ancestors(*relid), tables_logged_to(root_of(*relid)))
							: NIL;
}

/* Call this at the end of a command that occurs in dumps. */
bool
is_part_of_restore(Node *statement)
{
	Oid relid;
	bool is_known = false;
	ListCell *cell;

	/* Its parents alone are recorded, which a restore has not yet in the journal. */
	if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		return false;
	foreach(cell, tables_concerned(statement, &relid))
	{
		if (was_recorded_here(lfirst_oid(cell)))
			return false;
		is_known |= journal_last_row(lfirst_oid(cell)) != NULL;
	}
	if (IsA(statement, CreateTrigStmt))
		return !is_known || !replaces_logging_trigger((CreateTrigStmt *) statement);
	if (!IsA(statement, AlterTableStmt))
		return true;
	if (has_subcommand((AlterTableStmt *) statement, AT_AddInherit))
		return false;
	return !is_known || !opens_gap((AlterTableStmt *) statement, relid);
}

/* pg_restore --disable-triggers ends each table's load with ENABLE TRIGGER ALL. */
void
restore_step_ended(Node *statement)
{
	Oid relid;

	if (IsA(statement, AlterTableStmt) && enables_trigger((AlterTableStmt *) statement) &&
		tables_concerned(statement, &relid) != NIL)
		restore_firing_modes(relid);
}
