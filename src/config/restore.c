/*
 * restore.c
 *		Recognise a restore, whose rows already have their entries in the dump.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/rls.h"

#include "compat.h"
#include "config/restore.h"
#include "util/catalog.h"

/* Every dump turns off both; a hand-written migration at most the first. */
bool
restoring(void)
{
	return !check_function_bodies && !row_security;
}

/*
 * pg_restore -j may create a partitioned table's triggers before it loads the partitions,
 * whose rows have their entries in the dump.  It truncates such a partition first, hence
 * the lock.  Only an owner passes, who could as well disable the trigger.
 */
bool
partition_is_being_restored(Relation rel)
{
	return rel->rd_rel->relispartition && restoring() &&
		   strcmp(application_name, "pg_restore") == 0 &&
		   CheckRelationLockedByMe(rel, AccessExclusiveLock, false) &&
		   owns_relation(RelationGetRelid(rel), GetUserId()) &&
		   owns_relation(root_of(RelationGetRelid(rel)), GetUserId());
}
