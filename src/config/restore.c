/*
 * restore.c
 *		Recognise a restore, whose rows already have their entries in the dump.
 *
 * A dump loads a table's rows before it creates its triggers.  But pg_restore -j orders only the
 * two for the same table, so it may create a partitioned table's triggers while other workers have
 * yet to load the partitions.  Those rows must not be logged a second time, whereas rows that
 * pg_restore --data-only adds to a logged table must be.  To tell them apart, the worker that
 * creates the trigger holds an advisory lock on the table for as long as it is connected, which is
 * until all workers are done.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "config/restore.h"
#include "util/catalog.h"
#include "config/extension.h"

/* The last field of the lock's tag.  SQL's advisory locks have 1 or 2 there. */
#define RESTORE_LOCK_CLASS 0x726C

/* Every dump turns off both; a hand-written migration at most the first. */
bool
has_dump_settings(void)
{
	return !check_function_bodies && !row_security;
}

static bool
is_pg_restore(void)
{
	return has_dump_settings() && strcmp(application_name, "pg_restore") == 0;
}

static LOCKTAG
restore_lock(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table, 0, RESTORE_LOCK_CLASS);
	return tag;
}

/* Call this from an event trigger, so that the lock is held before the new trigger is visible. */
void
restore_note_command(Node *statement)
{
	Oid table;
	LOCKTAG tag;

	if (!IsA(statement, CreateTrigStmt) || !is_pg_restore() ||
		strcmp(strVal(llast(((CreateTrigStmt *) statement)->funcname)), LOGGING_FUNCTION) != 0)
		return;
	table = RangeVarGetRelid(((CreateTrigStmt *) statement)->relation, NoLock, true);
	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE || !owns_relation(table, GetUserId()))
		return;
	tag = restore_lock(table);
	LockAcquire(&tag, RowExclusiveLock, true, false);
}

/* Probes with a mode that conflicts with the holder's, but not with other workers' probes. */
static bool
trigger_is_from_running_restore(Oid table)
{
	LOCKTAG tag = restore_lock(table);

	if (lock_held_by_me(&tag, RowExclusiveLock) ||
		LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

/*
 * Where event triggers are off there is no advisory lock, but pg_restore truncates a partition that
 * it has created before it loads it directly.  Only an owner passes, who could as well disable the
 * trigger.
 */
bool
partition_is_being_restored(Relation rel)
{
	Oid relid = RelationGetRelid(rel);
	ListCell *cell;

	if (!rel->rd_rel->relispartition || !is_pg_restore() || !owns_relation(relid, GetUserId()) ||
		!owns_relation(root_of(relid), GetUserId()))
		return false;
	if (CheckRelationLockedByMe(rel, AccessExclusiveLock, false))
		return true;
	foreach(cell, ancestors_of(relid))
		if (trigger_is_from_running_restore(lfirst_oid(cell)))
			return true;
	return false;
}
