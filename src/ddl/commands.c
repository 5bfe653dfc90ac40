/*
 * commands.c
 *		Read what the server tells an event trigger, and what kind of command it is.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/tablecmds.h"
#include "executor/executor.h"

#include "ddl/ddl.h"
#include "util/sql.h"

/* The rows of one of the server's functions for event triggers, without a query's cost. */
List *
event_trigger_rows(Oid function, TupleDesc *desc)
{
	ReturnSetInfo result = {T_ReturnSetInfo, CreateStandaloneExprContext(), NULL, SFRM_Materialize};
	LOCAL_FCINFO(call, 0);
	FmgrInfo info;
	TupleTableSlot *slot;
	List *rows = NIL;

	fmgr_info(function, &info);
	InitFunctionCallInfoData(*call, &info, 0, InvalidOid, NULL, (Node *) &result);
	FunctionCallInvoke(call);
	*desc = result.setDesc;
	slot = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(result.setResult, true, false, slot))
		rows = lappend(rows, ExecCopySlotHeapTuple(slot));
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(result.setResult);
	return rows;
}

Datum
event_trigger_field(HeapTuple row, TupleDesc desc, const char *name)
{
	bool isnull;

	return SPI_getbinval(row, desc, SPI_fnumber(desc, name), &isnull);
}

/* The partition that the command attaches or detaches, if it does. */
Oid
partition_named_by(const AlterTableStmt *statement)
{
	AlterTableCmd *first = statement->cmds ? linitial(statement->cmds) : NULL;

	if (first == NULL || first->def == NULL || !IsA(first->def, PartitionCmd))
		return InvalidOid;
	return RangeVarGetRelid(((PartitionCmd *) first->def)->name, NoLock, true);
}

bool
changes_columns(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AddColumn || command->subtype == AT_DropColumn ||
			command->subtype == AT_AlterColumnType || rewrites_generated_column(command))
			return true;
	}
	return false;
}

bool
has_subcommand(const AlterTableStmt *statement, AlterTableType type)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == type)
			return true;
	return false;
}

bool
enables_trigger(const AlterTableStmt *statement)
{
	return has_subcommand(statement, AT_EnableTrig) ||
		   has_subcommand(statement, AT_EnableAlwaysTrig) ||
		   has_subcommand(statement, AT_EnableTrigAll) ||
		   has_subcommand(statement, AT_EnableTrigUser);
}

/* Only by these can a partition change how completely its parent is logged. */
bool
changes_triggers_or_persistence(const AlterTableStmt *statement)
{
	return enables_trigger(statement) || has_subcommand(statement, AT_EnableReplicaTrig) ||
		   has_subcommand(statement, AT_DisableTrig) ||
		   has_subcommand(statement, AT_DisableTrigAll) ||
		   has_subcommand(statement, AT_DisableTrigUser) ||
		   has_subcommand(statement, AT_SetLogged) || has_subcommand(statement, AT_SetUnLogged);
}

/* A command that does not, such as SET STATISTICS, cannot change what a write does. */
bool
blocks_writers(const AlterTableStmt *statement)
{
	return AlterTableGetLockLevel(statement->cmds) >= ShareRowExclusiveLock;
}
