/*
 * dropped.c
 *		Follow the tables, columns and triggers that a command dropped.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "config/plan.h"
#include "ddl/ddl.h"
#include "util/sql.h"

static void
refuse_dropping_log(Oid table)
{
	RangeVar *name;
	ListCell *cell;

	foreach(cell, logging_triggers(table))
		if (!OidIsValid(plan_log(lfirst(cell), &name)))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot drop log %s, because %s is logged to it",
						   quote_qualified_identifier(name->schemaname, name->relname),
						   qualified_name(table)),
					errhint("First SELECT rowlog.disable(%s);",
							quote_literal_cstr(qualified_name(table))));
}

/*
 * For one of the rows that name a dropped relation as a table's log or member.  Returns whether
 * that table is still there.
 */
static bool
follow_loss(const JournalRow *row, OnBroken on_broken)
{
	if (!is_table(row->rel))
		return false;
	if (row->event == JOURNAL_PARTITION)
		record_lost_member(row);
	else if (row->event == JOURNAL_LOG)
	{
		if (on_broken == REFUSE_COMMAND)
			refuse_dropping_log(row->rel);
		journal_append(
			(JournalRow){.rel = row->rel, .event = JOURNAL_LOG_DROPPED, .other = row->other});
		record_coverage(row->rel, InvalidOid, RECORD_GAP);
	}
	return true;
}

/* No entry is touched: they keep the OID, and the journal keeps the names that lead to them. */
static void
table_dropped(Oid relid, List **survivors, OnBroken on_broken)
{
	JournalRow *last = journal_last_row(relid);
	ListCell *cell;

	foreach(cell, journal_read_about(relid))
		if (follow_loss(lfirst(cell), on_broken))
			*survivors = lappend_oid(*survivors, ((JournalRow *) lfirst(cell))->rel);
	journal_forget(InvalidOid, relid);
	if (last == NULL || last->event == JOURNAL_DROPPED)
		return;
	require_current_extension();
	journal_flush_pending(relid);
	journal_append((JournalRow){.rel = relid, .event = JOURNAL_DROPPED});
}

/* Leaves out partitions whose ancestor is there too, since a check of that covers them. */
static List *
topmost(List *tables)
{
	List *found = NIL;
	ListCell *cell;
	ListCell *ancestor;

	tables = without_repeats(tables);
	foreach(cell, tables)
	{
		bool is_top = is_table(lfirst_oid(cell));

		foreach(ancestor, is_top ? ancestors_of(lfirst_oid(cell)) : NIL)
			is_top &= !sorted_list_has(tables, lfirst_oid(ancestor));
		if (is_top)
			found = lappend_oid(found, lfirst_oid(cell));
	}
	return found;
}

void
objects_dropped(Node *statement, OnBroken on_broken)
{
	TupleDesc desc;
	List *gone = NIL;
	List *survivors = NIL;
	List *lost_column = NIL;
	List *lost_trigger = NIL;
	ListCell *cell;

	foreach(cell, event_trigger_rows(F_PG_EVENT_TRIGGER_DROPPED_OBJECTS, &desc))
	{
		HeapTuple row = lfirst(cell);
		Oid class = DatumGetObjectId(event_trigger_field(row, desc, "classid"));
		Oid relid = DatumGetObjectId(event_trigger_field(row, desc, "objid"));
		List *names;

		if (class != RelationRelationId && class != TriggerRelationId)
			continue;
		if (class == RelationRelationId &&
			DatumGetInt32(event_trigger_field(row, desc, "objsubid")) == 0)
		{
			gone = lappend_oid(gone, relid);
			continue;
		}

		/* A column or a trigger: its schema, its table and its own name. */
		names = text_array_to_list(event_trigger_field(row, desc, "address_names"));
		if (list_length(names) != 3)
			continue;
		if (class == RelationRelationId)
		{
			follow_column_drop(relid, lthird(names));
			lost_column = lappend_oid(lost_column, relid);
		}
		else
			lost_trigger = lappend_oid(
				lost_trigger, log_lookup(makeRangeVar(linitial(names), lsecond(names), -1)));
	}

	foreach(cell, gone)
		table_dropped(lfirst_oid(cell), &survivors, on_broken);
	foreach(cell, without_repeats(survivors))
		recheck_after_loss(lfirst_oid(cell), RECORD_GAP);

	/* Dropping a trigger makes no write fail, so it is never refused. */
	foreach(cell, topmost(lost_trigger))
		recheck_logging(lfirst_oid(cell), RECORD_GAP);

	/* ALTER TABLE is checked at its end, when all that it did is known. */
	foreach(cell, IsA(statement, AlterTableStmt) ? NIL : without_repeats(lost_column))
		recheck_table(lfirst_oid(cell), on_broken);
}
