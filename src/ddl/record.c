/*
 * record.c
 *		Bring a table's journal up to date after DDL.
 *
 * Most rows come from comparing the catalog with the journal, which holds for
 * whatever command caused the difference.  Only what leaves no trace in the catalog
 * is taken from the command.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "ddl/ddl.h"
#include "journal/backfill.h"
#include "journal/coverage.h"
#include "util/subtransaction.h"

/* Numeric keeps its scale in the low half of the modifier, and its precision above. */
#define NUMERIC_SCALE_BITS 0xFFFF

static bool
has_rows(Oid leaf)
{
	Relation rel = relation_open(leaf, AccessShareLock);
	bool found = true;

	if (rel->rd_rel->relkind == RELKIND_RELATION)
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
		TupleTableSlot *row = table_slot_create(rel, NULL);

		found = table_scan_getnextslot(scan, ForwardScanDirection, row);
		ExecDropSingleTupleTableSlot(row);
		table_endscan(scan);
		UnregisterSnapshot(snapshot);
	}
	relation_close(rel, NoLock);
	return found;
}

static void
record_gap(Oid relid, const char *why)
{
	journal_append((JournalRow){.rel = relid, .event = JOURNAL_GAP, .detail = why});
}

static void
record_partitions(Oid relid, const TableState *state, bool is_log)
{
	List *leaves = leaves_of(relid, NoLock);
	List *known = NIL;
	ListCell *cell;

	foreach(cell, state->partitions)
	{
		JournalRow *row = lfirst(cell);

		known = lappend_oid(known, row->other);
		if (list_member_oid(leaves, row->other))
			continue;
		journal_forget(relid, row->other);

		/* A log's partition gets here if it went before removal.c could read it. */
		if (is_log)
			journal_append((JournalRow){.rel = relid, .event = JOURNAL_REMOVE});
		else
			record_gap(relid, psprintf("partition %s was detached or dropped", row->subject));
	}
	foreach(cell, list_difference_oid(leaves, known))
	{
		Oid leaf = lfirst_oid(cell);

		journal_append((JournalRow){.rel = relid,
									.event = JOURNAL_PARTITION,
									.subject = qualified_name(leaf),
									.other = leaf});
		if (!is_log && OidIsValid(state->covering_log) && has_rows(leaf))
			record_gap(relid,
					   psprintf("partition %s was attached with rows", qualified_name(leaf)));
	}
}

/* Where no lock on the table keeps two commands from recording the same change. */
static void
take_turn(Oid relid)
{
	LockDatabaseObject(TriggerRelationId, relid, 1, ExclusiveLock);
}

/* Checks the table's triggers, and records what changed.  Cheap for a table never logged. */
void
record_table(Oid relid)
{
	bool is_log = !get_rel_relispartition(relid) &&
				  triggers_on(relid, extension_function(REMOVAL_FUNCTION)) != NIL;
	Relation rel;
	TableState *state;
	Coverage *coverage;
	ListCell *cell;

	if (!is_log && logging_triggers(relid) == NIL && journal_read(relid, NULL) == NIL)
		return;

	/* DDL on two partitions at once must take turns, or each would miss the other's change. */
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		take_turn(relid);
	if ((rel = try_relation_open(relid, AccessShareLock)) == NULL)
		return;
	coverage = coverage_of(rel);
	state = state_replay(journal_read(relid, NULL));

	/* Nothing tells when a temporary table goes, so its rows would stay for ever. */
	if (rel->rd_rel->relpersistence != RELPERSISTENCE_TEMP)
	{
		List *changes = looks_like_log(relid) ? NIL : unrecorded_changes(rel, coverage, state);

		record_partitions(relid, state, looks_like_log(relid));
		foreach(cell, changes)
		{
			((JournalRow *) lfirst(cell))->rel = relid;
			journal_append(*(JournalRow *) lfirst(cell));
		}
		record_backfills(relid, state, changes);
	}
	relation_close(rel, AccessShareLock);
}

static bool
try_recording(void *relid)
{
	record_table(*(Oid *) relid);
	return true;
}

/* For DDL that must work on a table whose triggers are already broken, such as their repair. */
void
record_table_leniently(Oid relid)
{
	if (logging_triggers(relid) == NIL)
		record_table(relid);
	else if (in_subtransaction(try_recording, &relid) != NULL &&
			 OidIsValid(state_replay(journal_read(relid, NULL))->covering_log))
		journal_append((JournalRow){
			.rel = relid, .event = JOURNAL_UNCOVERED, .detail = "a trigger of it did not work"});
}

/* A schema that was restored without its data has triggers that the journal never saw. */
void
record_if_unknown(Oid relid)
{
	if (logging_triggers(relid) == NIL || journal_read(relid, NULL) != NIL)
		return;
	take_turn(relid);
	record_table_leniently(relid);
}

static ColumnState *
journaled_column(Oid relid, const char *name)
{
	return state_column(state_replay(journal_read(relid, NULL)), name);
}

void
record_column_event(Oid relid, JournalEvent event, const char *name, const char *detail)
{
	if (journaled_column(relid, name) != NULL)
		journal_append(
			(JournalRow){.rel = relid, .event = event, .subject = name, .detail = detail});
}

/* Does the cast without USING keep every value's text?  When in doubt, no. */
static bool
cast_keeps_text(const char *old_detail, Form_pg_attribute attr)
{
	char *rest;
	Oid old_type = old_detail ? (Oid) strtoul(old_detail, &rest, 10) : InvalidOid;
	int32 old_typmod = old_detail ? (int32) strtol(rest, NULL, 10) : -1;
	bool was_integer = old_type == INT2OID || old_type == INT4OID || old_type == INT8OID;
	bool was_string = old_type == TEXTOID || old_type == VARCHAROID;
	bool widened = attr->atttypmod < 0 || (old_typmod >= 0 && attr->atttypmod >= old_typmod);

	switch (attr->atttypid)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return was_integer;
		case TEXTOID:
		case VARCHAROID:
			return was_integer || (was_string && widened);
		case NUMERICOID:
			if (attr->atttypmod < 0)
				return was_integer || old_type == NUMERICOID;
			return old_type == NUMERICOID && widened &&
				   (attr->atttypmod & NUMERIC_SCALE_BITS) == (old_typmod & NUMERIC_SCALE_BITS);
		default:
			return old_type == attr->atttypid && old_typmod == attr->atttypmod;
	}
}

/* "computed" says that the new values came from USING or a generation expression. */
void
record_retype(Oid relid, const char *name, bool computed)
{
	ColumnState *known = journaled_column(relid, name);
	HeapTuple tuple = known ? SearchSysCacheCopyAttName(relid, name) : NULL;
	Form_pg_attribute attr;

	if (!HeapTupleIsValid(tuple))
		return;
	attr = (Form_pg_attribute) GETSTRUCT(tuple);
	record_column_event(
		relid, !computed && cast_keeps_text(known->type, attr) ? JOURNAL_RETYPE : JOURNAL_REWRITE,
		name, type_detail(attr));
}

/* The type's values have another text now, and so have the columns that hold any. */
void
record_type_change(Oid type)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			record_type_change(user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
				 OidIsValid(get_rel_type_id(user->objid)))
		{
			record_retype(user->objid, get_attname(user->objid, (AttrNumber) user->objsubid, false),
						  true);
			record_type_change(get_rel_type_id(user->objid));
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}
