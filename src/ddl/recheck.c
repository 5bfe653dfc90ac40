/*
 * recheck.c
 *		After a command on one table, check and record every table whose logging it can affect.
 *
 * Those are the table, the tables that it is a partition of, and the tables that are logged to it.
 * The command has locked only the first, and rowlog locks none of the others: it reads their
 * catalog rows as they are, and records no more than whether their logging is complete.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "config/log_table.h"
#include "ddl/ddl.h"
#include "journal/coverage.h"

/* The tables that have, or had, this one as their log. */
List *
tables_logged_to(Oid log)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, journal_read_about(log))
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_LOG && is_table(row->rel))
			tables = lappend_oid(tables, row->rel);
	}
	return tables;
}

/* A log's partitions have triggers of their own, which the check of the log does not see. */
static void
check_log_partitions(Oid relid, OnBroken on_broken)
{
	ListCell *cell;

	if (on_broken != REFUSE_COMMAND || !looks_like_log(relid) ||
		tables_logged_to(root_of(relid)) == NIL)
		return;
	foreach(cell, storage_tables_of(relid))
		log_describe(lfirst_oid(cell));
}

/* For a command on a table or a log as a whole, which has locked it against writers. */
void
recheck_table(Oid relid, OnBroken on_broken)
{
	ListCell *cell;

	if (!is_table(relid))
		return;
	check_log_partitions(relid, on_broken);
	record_table_as(relid, on_broken);
	foreach(cell, tables_logged_to(relid))
		record_coverage(lfirst_oid(cell), InvalidOid, on_broken);
}

/* For a command that changed the table's triggers or its persistence. */
void
recheck_logging(Oid relid, OnBroken on_broken)
{
	ListCell *cell;

	fit_helper_triggers(relid);
	recheck_table(relid, on_broken);
	foreach(cell, ancestors_of(relid))
		record_coverage(lfirst_oid(cell), relid, on_broken);
	foreach(cell, get_rel_relispartition(relid) ? tables_logged_to(root_of(relid)) : NIL)
		record_coverage(lfirst_oid(cell), InvalidOid, on_broken);
}

/* The table became a partition or an inheritance child of "parent". */
void
recheck_new_child(Oid parent, Oid child, OnBroken on_broken)
{
	ListCell *cell;

	if (get_rel_relispartition(child))
	{
		fit_helper_triggers(child);
		check_log_partitions(child, on_broken);
	}
	foreach(cell, with_ancestors(parent))
		record_child_joined(lfirst_oid(cell), child, on_broken);
}

/* A table or a log has lost partitions. */
void
recheck_after_loss(Oid relid, OnBroken on_broken)
{
	ListCell *cell;

	foreach(cell, lcons_oid(relid, tables_logged_to(relid)))
		record_after_loss(lfirst_oid(cell), on_broken);
}

/* The table ceased to be a partition or an inheritance child of "parent". */
void
recheck_former_child(Oid parent, Oid child, OnBroken on_broken)
{
	ListCell *cell;

	fit_helper_triggers(child);
	foreach(cell, with_ancestors(parent))
	{
		record_child_left(lfirst_oid(cell), child);
		recheck_after_loss(lfirst_oid(cell), on_broken);
	}
}

/* What a write to the table would raise, or NULL. */
static ErrorData *
write_error(Oid relid)
{
	ErrorData *error = NULL;

	if (logging_triggers(relid) != NIL)
		coverage_unlocked(relid, NIL, &error);
	return is_table(relid) ? error : NULL;
}

/* For a command that can only take rights away, and so leaves nothing to record. */
void
refuse_if_writes_fail(List *tables)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		ErrorData *error = write_error(lfirst_oid(cell));

		if (error != NULL)
			ReThrowError(error);
	}
}

/* Every logged table but those whose writes fail already. */
List *
working_logged_tables(void)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, logging_triggers(InvalidOid))
		tables = lappend_oid(tables, ((TriggerRow *) lfirst(cell))->relid);
	tables = without_repeats(tables);
	foreach(cell, tables)
		if (write_error(lfirst_oid(cell)) != NULL)
			tables = foreach_delete_current(tables, cell);
	return tables;
}
