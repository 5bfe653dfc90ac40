/*
 * tables.c
 *		Open a table whose entries are to be undone, or refuse to.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_constraint.h"
#include "utils/lsyscache.h"

#include "revert/references.h"

static bool
has_before_triggers(Oid relid)
{
	Relation rel = relation_open(relid, RowExclusiveLock);
	TriggerDesc *triggers = rel->trigdesc;
	bool found =
		triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_update_before_row);

	relation_close(rel, NoLock);
	return found;
}

static Undoer *
undoer_new(Timeline *table)
{
	Undoer *undoer = palloc0(sizeof(Undoer));
	List *partitions = leaves_of(table->relid, NoLock);
	Oid constraint;
	ListCell *cell;

	undoer->table = table;
	undoer->context = CurrentMemoryContext;
	undoer->root = root_of(table->relid);
	undoer->partition_count = list_length(partitions);
	undoer->deferrable_key = get_primary_key_attnos(table->relid, false, &constraint) == NULL;
	foreach(cell, lcons_oid(table->relid, partitions))
		undoer->has_before_triggers |= has_before_triggers(lfirst_oid(cell));
	undoer->plans = spanmap_new(0);
	undoer->references = references_to(table);
	return undoer;
}

static void
refuse_dropped_table(void)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("cannot revert: an entry's table was dropped"));
}

/* "oldest" is the time of its first chosen entry.  The lock keeps its triggers as they are. */
Undoer *
open_undoer(const LogTable *log, Oid relid, TimestampTz oldest)
{
	Timeline *table;

	if (get_rel_name(relid) == NULL)
		refuse_dropped_table();
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));
	table = timeline_open(relid, RowExclusiveLock);
	timeline_read_journal(table);

	/* The entry is then a dropped table's, which had the same OID. */
	if (oldest <= table->lineage->oid_reused_at)
		refuse_dropped_table();
	require_coverage(table, table->coverage->why_not_rows);
	if (table->coverage->plan->log->relid != log->relid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot revert: %s is no longer logged to %s", table->name, log->name));
	return undoer_new(table);
}
