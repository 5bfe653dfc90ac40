/*
 * before.c
 *		At the start of a command: note what could not be known after it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "config/log_table.h"
#include "config/side_tables.h"
#include "ddl/ddl.h"
#include "evidence/removals.h"

/* The tables that DROP OWNED must leave working.  Each such command sets it anew. */
static List *working_before_drop_owned;

static List *
watched_partitions(Oid log, Oid partition)
{
	List *tables = storage_tables_of(partition);
	ListCell *cell;

	foreach(cell, tables)
		if (membership_row(log, lfirst_oid(cell)) == NULL)
			tables = foreach_delete_current(tables, cell);
	return tables;
}

/*
 * After DROP TABLE or DETACH PARTITION it is too late to learn how recent the entries were.  The
 * partition is read while writers go on.  Then the command's own locks are taken, in its order, and
 * what came meanwhile is read: the snapshot held since the start keeps VACUUM from marking those
 * pages all-visible.  DETACH CONCURRENTLY locks no writer out, so it is read again at its end.
 */
static void
before_log_partition_leaves(Oid partition, bool is_dropped, bool concurrently)
{
	List *ancestors = OidIsValid(partition) ? ancestors_of(partition) : NIL;
	Oid log;
	Snapshot since_start;
	ListCell *cell;

	if (ancestors == NIL || !looks_like_log(partition) ||
		!(owns_relation(partition, GetUserId()) ||
		  owns_relation(linitial_oid(ancestors), GetUserId())))
		return;
	log = llast_oid(ancestors);
	since_start = RegisterSnapshot(GetLatestSnapshot());
	foreach(cell, watched_partitions(log, partition))
		record_entries_of(log, lfirst_oid(cell));
	record_partition_leaving(partition, is_dropped);
	if (!concurrently)
	{
		LockRelationOid(linitial_oid(ancestors), AccessExclusiveLock);
		LockRelationOid(partition, AccessExclusiveLock);
		leaves_of(partition, AccessExclusiveLock);
		foreach(cell, watched_partitions(log, partition))
		{
			record_recent_entries_of(log, lfirst_oid(cell));
			journal_forget(log, lfirst_oid(cell));
		}
	}
	UnregisterSnapshot(since_start);
}

/* A rename or a drop can be followed only from a journal that knew the table before it. */
static void
before_change(Oid relid)
{
	ListCell *cell;

	if (!is_table(relid) || !owns_relation(relid, GetUserId()))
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
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, statement->objects)
		if (statement->removeType == OBJECT_SCHEMA && statement->behavior == DROP_CASCADE)
			before_schema_drop(get_namespace_oid(strVal(lfirst(cell)), true));
		else if (statement->removeType == OBJECT_TABLE)
			tables = list_append_unique_oid(
				tables, RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true));
	foreach(cell, tables)
	{
		Oid relid = lfirst_oid(cell);

		before_change(relid);

		/* A log that goes too needs no record, and would leave a new table of receipts behind. */
		if (OidIsValid(relid) && !list_member_oid(tables, root_of(relid)))
			before_log_partition_leaves(relid, true, false);
	}
}

/*
 * Commands on two partitions, or on a table and its log, do not wait for each other, so the journal
 * may have missed that a trigger was off.  That must be on record before the trigger is on again.
 * The lock is the one that the command is about to take, with the same checks.
 */
static void
before_trigger_is_enabled(AlterTableStmt *statement)
{
	Oid relid = AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds));
	ListCell *cell;

	if (!is_table(relid))
		return;
	foreach(cell, with_ancestors(relid))
		record_missed_gap(lfirst_oid(cell), relid);
	foreach(cell, tables_logged_to(root_of(relid)))
		record_missed_gap(lfirst_oid(cell), InvalidOid);
}

/* Its seals would stay with the partition, where nothing checks them or keeps them true. */
static void
refuse_sealed_partition(Oid partition)
{
	if (OidIsValid(partition) && OidIsValid(side_table_find(partition, link_type.kind)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot attach sealed log %s as a partition", qualified_name(partition)),
				errdetail("Its digests could no longer be verified."),
				errhint("rowlog.partition_log() partitions a log, and keeps its seals."));
}

static void
before_alter(AlterTableStmt *statement)
{
	Oid partition = partition_named_by(statement);

	if (has_subcommand(statement, AT_DetachPartition))
		before_log_partition_leaves(
			partition, false,
			((PartitionCmd *) linitial_node(AlterTableCmd, statement->cmds)->def)->concurrent);
	else if (has_subcommand(statement, AT_AttachPartition))
		refuse_sealed_partition(partition);
	else if (!OidIsValid(partition) && blocks_writers(statement))
	{
		before_change(RangeVarGetRelid(statement->relation, NoLock, true));
		if (enables_trigger(statement))
			before_trigger_is_enabled(statement);
	}
}

static void
before_drop_owned(void)
{
	List *tables = working_logged_tables();
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	list_free(working_before_drop_owned);
	working_before_drop_owned = NIL;
	working_before_drop_owned = list_copy(tables);
	MemoryContextSwitchTo(caller);
}

/* It revokes whatever the roles were granted, and does not tell on which tables. */
void
drop_owned_ended(void)
{
	refuse_if_writes_fail(working_before_drop_owned);
}

void
command_starts(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
		before_alter((AlterTableStmt *) statement);
	else if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->relation != NULL)
		before_change(RangeVarGetRelid(((RenameStmt *) statement)->relation, NoLock, true));
	else if (IsA(statement, DropStmt))
		before_drop((DropStmt *) statement);
	else if (IsA(statement, DropOwnedStmt))
		before_drop_owned();
	else if (IsA(statement, CreateTrigStmt))
		exposure_before_trigger((CreateTrigStmt *) statement);
}
