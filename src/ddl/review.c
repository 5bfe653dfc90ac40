/*
 * review.c
 *		Check and record every table that a command on one table can affect.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/lsyscache.h"

#include "config/log_table.h"
#include "ddl/ddl.h"

bool
is_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
		   kind == RELKIND_FOREIGN_TABLE;
}

/* The table, its ancestors, and the tables that have it as their log. */
List *
affected_by(Oid relid)
{
	List *tables = lcons_oid(relid, ancestors_of(relid));
	ListCell *cell;

	foreach(cell, journal_read_about(relid))
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_LOG && is_table(row->rel))
			tables = lappend_oid(tables, row->rel);
	}
	return tables;
}

/* A log's partitions have triggers of their own, which the check of the log does not see. */
static void
check_log_partitions(Oid relid)
{
	Oid root = root_of(relid);
	ListCell *cell;

	if (!looks_like_log(relid) || list_length(affected_by(root)) == 1)
		return;
	foreach(cell, lcons_oid(relid, leaves_of(relid, AccessShareLock)))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
		{
			Relation leaf = relation_open(lfirst_oid(cell), AccessShareLock);

			log_describe(leaf);
			relation_close(leaf, AccessShareLock);
		}
}

/* Refuses the command if it would make writes fail, and records what it changed. */
void
review(Oid relid)
{
	ListCell *cell;

	if (!is_table(relid))
		return;
	fit_leaf_triggers(relid);
	check_log_partitions(relid);
	foreach(cell, affected_by(relid))
		record_table(lfirst_oid(cell));
}

/* As review(), but for the one partition that was attached or detached, which is quicker. */
void
review_partition(Oid parent, Oid partition)
{
	ListCell *cell;

	fit_leaf_triggers(partition);
	check_log_partitions(partition);
	foreach(cell, lcons_oid(parent, ancestors_of(parent)))
		record_table(lfirst_oid(cell));
}
