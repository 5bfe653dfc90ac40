/*
 * listing.c
 *		Read what the server tells an event trigger.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "executor/executor.h"

#include "ddl/ddl.h"
#include "util/sql.h"

/* The rows of one of the server's functions for event triggers, without a query's cost. */
List *
rows_of(Oid function, TupleDesc *desc)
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
field_of(HeapTuple row, TupleDesc desc, const char *name)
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
