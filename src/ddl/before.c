/*
 * before.c
 *		At the start of a command: note what could not be known after it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "config/log_table.h"
#include "ddl/ddl.h"
#include "evidence/removals.h"

/* Afterwards it is too late to learn how recent the partition's entries were. */
static void
before_partition_leaves(Oid partition, bool is_dropped)
{
	List *ancestors = OidIsValid(partition) ? ancestors_of(partition) : NIL;
	LOCKTAG log;
	ListCell *cell;

	if (ancestors == NIL || !looks_like_log(partition) ||
		!(owns_relation(partition, GetUserId()) ||
		  owns_relation(linitial_oid(ancestors), GetUserId())))
		return;

	/* The command will wait for these writers too, and then take their entries away. */
	SET_LOCKTAG_RELATION(log, MyDatabaseId, llast_oid(ancestors));
	WaitForLockers(log, ShareLock, false);
	foreach(cell, lcons_oid(partition, leaves_of(partition, NoLock)))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION &&
			journal_read_about(lfirst_oid(cell)) != NIL)
		{
			record_entries_of(lfirst_oid(cell));
			journal_forget(llast_oid(ancestors), lfirst_oid(cell));
		}
	record_partition_leaving(partition, is_dropped);
}

/* A rename or a drop can be followed only from a journal that knew the table before it. */
static void
before_change(Oid relid)
{
	ListCell *cell;

	if (!OidIsValid(relid) || !is_table(relid) || !owns_relation(relid, GetUserId()))
		return;
	if (!looks_like_log(relid))
		foreach(cell, find_all_inheritors(relid, NoLock, NULL))
			record_if_unknown(lfirst_oid(cell));
	else if (!get_rel_relispartition(relid))
		foreach(cell, logging_triggers(InvalidOid))
			record_if_unknown(((TriggerRow *) lfirst(cell))->relid);
}

static void
before_schema_drop(Oid schema)
{
	ListCell *cell;

	foreach(cell, logging_triggers(InvalidOid))
		if (get_rel_namespace(((TriggerRow *) lfirst(cell))->relid) == schema)
			before_change(((TriggerRow *) lfirst(cell))->relid);
}

static void
before_drop(const DropStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->objects)
		if (statement->removeType == OBJECT_SCHEMA && statement->behavior == DROP_CASCADE)
			before_schema_drop(get_namespace_oid(strVal(lfirst(cell)), true));
		else if (statement->removeType == OBJECT_TABLE)
		{
			Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);

			before_change(relid);
			before_partition_leaves(relid, true);
		}
}

void
command_starts(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) statement;

		if (OidIsValid(partition_named_by(alter)))
			before_partition_leaves(partition_named_by(alter), false);
		else
			before_change(RangeVarGetRelid(alter->relation, NoLock, true));
	}
	else if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->relation != NULL)
		before_change(RangeVarGetRelid(((RenameStmt *) statement)->relation, NoLock, true));
	else if (IsA(statement, DropStmt))
		before_drop((DropStmt *) statement);
}
