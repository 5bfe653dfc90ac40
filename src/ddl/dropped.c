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

/* For one of the rows that name a dropped relation as a table's log or partition. */
static void
follow_loss(const JournalRow *row)
{
	if (!is_table(row->rel))
		return;
	if (row->event == JOURNAL_LOG)
	{
		refuse_dropping_log(row->rel);
		journal_append(
			(JournalRow){.rel = row->rel, .event = JOURNAL_LOG_DROPPED, .other = row->other});
	}
	record_table(row->rel);
}

/* No entry is touched: they keep the OID, and the journal keeps the names that lead to them. */
static void
table_dropped(Oid relid)
{
	JournalRow *last = journal_last_row(relid);
	ListCell *cell;

	foreach(cell, journal_read_about(relid))
		follow_loss(lfirst(cell));
	journal_forget(InvalidOid, relid);
	if (last == NULL || last->event == JOURNAL_DROPPED)
		return;
	require_current_extension();
	journal_flush_pending(relid);
	journal_append((JournalRow){.rel = relid, .event = JOURNAL_DROPPED});
}

/* Dropping a trigger makes no write fail, so nothing here is refused for that. */
static void
trigger_dropped_from(Oid relid)
{
	ListCell *cell;

	if (!is_table(relid))
		return;
	fit_leaf_triggers(relid);
	foreach(cell, affected_by(relid))
		record_table_leniently(lfirst_oid(cell));
}

void
objects_dropped(Node *statement)
{
	TupleDesc desc;
	List *gone = NIL;
	List *lost_column = NIL;
	List *lost_trigger = NIL;
	ListCell *cell;

	foreach(cell, rows_of(F_PG_EVENT_TRIGGER_DROPPED_OBJECTS, &desc))
	{
		HeapTuple row = lfirst(cell);
		Oid class = DatumGetObjectId(field_of(row, desc, "classid"));
		Oid relid = DatumGetObjectId(field_of(row, desc, "objid"));
		List *names;

		if (class != RelationRelationId && class != TriggerRelationId)
			continue;
		if (class == RelationRelationId && DatumGetInt32(field_of(row, desc, "objsubid")) == 0)
		{
			gone = lappend_oid(gone, relid);
			continue;
		}

		/* A column or a trigger: its schema, its table and its own name. */
		names = text_array_to_list(field_of(row, desc, "address_names"));
		if (list_length(names) != 3)
			continue;
		if (class == RelationRelationId)
		{
			follow_column_drop(relid, lthird(names));
			lost_column = list_append_unique_oid(lost_column, relid);
		}
		else
			lost_trigger = list_append_unique_oid(
				lost_trigger, log_lookup(makeRangeVar(linitial(names), lsecond(names), -1)));
	}

	foreach(cell, gone)
		table_dropped(lfirst_oid(cell));
	foreach(cell, lost_trigger)
		trigger_dropped_from(lfirst_oid(cell));

	/* ALTER TABLE is reviewed at its end, when all that it did is known. */
	foreach(cell, IsA(statement, AlterTableStmt) ? NIL : lost_column)
		review(lfirst_oid(cell));
}
