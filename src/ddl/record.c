/*
 * record.c
 *		Bring a table's journal up to date after DDL.
 *
 * Most rows come from comparing the catalog with the journal, which holds for
 * whatever command caused the difference.  Only what leaves no trace in the catalog
 * is taken from the command.
 *
 * A table's "members" are its partitions that hold rows, or its inheritance children.  The journal
 * lists them, so that it notices when one goes, and its rows with it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "executor/tuptable.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "ddl/ddl.h"
#include "ddl/succession.h"
#include "journal/backfill.h"
#include "journal/coverage.h"
#include "util/transaction.h"

static bool
has_rows(Oid partition)
{
	Relation rel = relation_open(partition, AccessShareLock);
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
	relation_close(rel, AccessShareLock);
	return found;
}

static void
record_gap(Oid relid, const char *why)
{
	journal_append((JournalRow){.rel = relid, .event = JOURNAL_GAP, .detail = why});
}

void
record_name(Oid relid)
{
	journal_append(
		(JournalRow){.rel = relid, .event = JOURNAL_NAME, .subject = get_rel_name(relid)});
}

static void
record_all(Oid relid, List *changes)
{
	ListCell *cell;

	foreach(cell, changes)
	{
		((JournalRow *) lfirst(cell))->rel = relid;
		journal_append(*(JournalRow *) lfirst(cell));
	}
}

static TableState *
state_of(Oid relid)
{
	return state_replay(journal_read(relid, NULL));
}

static bool
is_partitioned(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
}

/* The partitions with rows that a partition stands for. */
static List *
leaves_under(Oid partition)
{
	return is_partitioned(partition) ? leaves_of(partition, NoLock) : list_make1_oid(partition);
}

/* Nothing tells when a temporary table goes, so its rows would stay for ever. */
static bool
can_have_journal(Oid relid)
{
	/* get_rel_persistence() would fail for a table that another command has just dropped. */
	return is_table(relid) && !isAnyTempNamespace(get_rel_namespace(relid));
}

/* A log that records the loss of its entries. */
static bool
is_watched_log(Oid relid)
{
	return !get_rel_relispartition(relid) &&
		   triggers_on(relid, extension_function(REMOVAL_FUNCTION)) != NIL;
}

/* The journal's row that lists the member under this table, or NULL. */
JournalRow *
membership_row(Oid relid, Oid member)
{
	ListCell *cell;

	foreach(cell, journal_read_about(member))
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_PARTITION &&
			((JournalRow *) lfirst(cell))->rel == relid)
			return lfirst(cell);
	return NULL;
}

static void
record_new_member(Oid relid, Oid member, const TableState *state)
{
	if (!can_have_journal(member))
		return;
	journal_append((JournalRow){.rel = relid,
								.event = JOURNAL_PARTITION,
								.subject = qualified_name(member),
								.other = member});
	if (OidIsValid(state->covering_log) && is_partitioned(relid) && has_rows(member))
		record_gap(relid, psprintf("partition %s was attached with rows", qualified_name(member)));
	if (is_partitioned(relid) && !looks_like_log(relid))
		continue_partition_history(relid, member);
}

/* Takes the row that lists it. */
void
record_lost_member(const JournalRow *row)
{
	Assert(row->event == JOURNAL_PARTITION);
	journal_forget(row->rel, row->other);
	if (!looks_like_log(row->rel))
		record_gap(row->rel, psprintf("%s %s was detached or dropped",
									  is_partitioned(row->rel) ? "partition" : "inheritance child",
									  row->subject));
	else if (get_rel_relkind(row->other) == RELKIND_RELATION)
		record_entries_of(row->rel, row->other);
	else /* it went before removal.c could read it */
		journal_append((JournalRow){.rel = row->rel, .event = JOURNAL_REMOVE});
}

static void
record_members(Oid relid, const TableState *state)
{
	List *members = is_partitioned(relid) || looks_like_log(relid) ? leaves_of(relid, NoLock)
																   : inheritance_children_of(relid);
	List *present = without_repeats(list_copy(members));
	List *known = NIL;
	ListCell *cell;

	foreach(cell, state->partitions)
	{
		JournalRow *row = lfirst(cell);

		known = lappend_oid(known, row->other);
		if (!sorted_list_has(present, row->other))
			record_lost_member(row);
	}
	known = without_repeats(known);
	foreach(cell, members)
	{
		CHECK_FOR_INTERRUPTS();
		if (!sorted_list_has(known, lfirst_oid(cell)))
			record_new_member(relid, lfirst_oid(cell), state);
	}
}

/* NULL if a trigger of the table is wrong, and the command is to go ahead all the same. */
static Coverage *
checked_coverage(Oid relid, List *partitions, const TableState *state, OnBroken on_broken)
{
	ErrorData *error;
	Coverage *coverage = coverage_unlocked(relid, partitions, &error);

	if (coverage != NULL || !is_table(relid))
		return coverage;
	if (on_broken == REFUSE_COMMAND)
		ReThrowError(error);
	if (OidIsValid(state->covering_log))
		journal_append((JournalRow){
			.rel = relid, .event = JOURNAL_UNCOVERED, .detail = "a trigger of it did not work"});
	return NULL;
}

/*
 * Checks the table's triggers, and records all that changed.  The caller's lock must keep other
 * DDL off the table.  Cheap for a table that was never logged.
 */
void
record_table_as(Oid relid, OnBroken on_broken)
{
	List *journal = journal_read(relid, NULL);
	TableState *state;
	Coverage *coverage;
	List *changes;

	if (journal == NIL && logging_triggers(relid) == NIL && !is_watched_log(relid))
		return;
	state = state_replay(journal);
	coverage = checked_coverage(relid, leaves_of(relid, NoLock), state, on_broken);
	if (coverage == NULL || !can_have_journal(relid))
		return;
	record_members(relid, state);
	changes = looks_like_log(relid) ? NIL : unrecorded_changes(coverage, state);
	record_all(relid, changes);
	record_backfills(relid, state, changes);
}

void
record_table(Oid relid)
{
	record_table_as(relid, REFUSE_COMMAND);
}

/*
 * A schema that was restored without its data has triggers that the journal never saw.  No lock on
 * the table keeps two commands from describing it at once, so they take turns, that one time.
 */
void
record_if_unknown(Oid relid)
{
	if (logging_triggers(relid) == NIL || !can_have_journal(relid) || state_of(relid)->name != NULL)
		return;
	LockDatabaseObject(TriggerRelationId, relid, 1, ExclusiveLock);
	if (state_of(relid)->name == NULL)
		record_table_as(relid, RECORD_GAP);
}

/* The table's partitions at or under "changed"; all of them if that is no partition. */
static List *
partitions_at(Oid relid, Oid changed)
{
	return OidIsValid(changed) && changed != relid ? leaves_under(changed)
												   : leaves_of(relid, NoLock);
}

static List *
coverage_changes(Oid relid, Oid changed, OnBroken on_broken)
{
	TableState *state = state_of(relid);

	/* While all was well, only the partitions that the command touched can have changed that. */
	List *partitions = partitions_at(relid, OidIsValid(state->covering_log) ? changed : relid);
	Coverage *coverage = checked_coverage(relid, partitions, state, on_broken);

	return coverage != NULL && state->name != NULL ? unrecorded_coverage(coverage, state) : NIL;
}

static bool
same_changes(List *first, List *second)
{
	ListCell *a;
	ListCell *b;

	forboth(a, first, b, second)
		if (((JournalRow *) lfirst(a))->event != ((JournalRow *) lfirst(b))->event ||
			!span_equal(span_of(((JournalRow *) lfirst(a))->detail),
						span_of(((JournalRow *) lfirst(b))->detail)))
			return false;
	return list_length(first) == list_length(second);
}

/*
 * For a table that the command has not locked, after DDL on its log or on the partition "changed".
 * Its columns are left to its own DDL, which may be running.  If that commits while the table is
 * being read, a trigger can seem to be missing, so a change counts once two readings agree on it.
 */
void
record_coverage(Oid relid, Oid changed, OnBroken on_broken)
{
	List *confirmed = NIL;
	List *changes;

	if (logging_triggers(relid) == NIL)
		return;
	while ((changes = coverage_changes(relid, changed, on_broken)) != NIL &&
		   !same_changes(changes, confirmed))
	{
		CHECK_FOR_INTERRUPTS();
		confirmed = changes;
	}
	record_all(relid, changes);
}

/*
 * Before a trigger is enabled on the table, on its partition "changed" or on its log.  A concurrent
 * command that did the same elsewhere may have declared the gap closed, too early, and be yet to
 * commit.  So the gap is recorded again even if it is on record.
 */
void
record_missed_gap(Oid relid, Oid changed)
{
	TableState *state = logging_triggers(relid) != NIL ? state_of(relid) : NULL;
	Coverage *coverage;

	if (state == NULL || !state->was_ever_covered)
		return;
	coverage = checked_coverage(relid, partitions_at(relid, changed), state, RECORD_GAP);
	if (coverage != NULL && coverage->why_not_all != NULL &&
		(OidIsValid(state->covering_log) ||
		 (changed != relid && journal_last_row(relid)->transaction_id != top_transaction_id())))
		journal_append((JournalRow){
			.rel = relid, .event = JOURNAL_UNCOVERED, .detail = coverage->why_not_all});
}

/* "child" became a partition somewhere under the table, or its inheritance child. */
void
record_child_joined(Oid relid, Oid child, OnBroken on_broken)
{
	bool is_log = looks_like_log(relid);
	TableState *state;
	ListCell *cell;

	if (!can_have_journal(relid) || (is_log && !is_partitioned(relid)))
		return;
	if (!is_log && on_broken == REFUSE_COMMAND)
		record_if_unknown(relid);
	state = state_of(relid);
	if (is_log ? !is_watched_log(relid) : state->name == NULL)
		return;
	foreach(cell, leaves_under(child))
		if (membership_row(relid, lfirst_oid(cell)) == NULL)
			record_new_member(relid, lfirst_oid(cell), state);
	if (is_partitioned(relid) && OidIsValid(state->covering_log))
		record_coverage(relid, child, on_broken);
}

/* The reverse. */
void
record_child_left(Oid relid, Oid child)
{
	ListCell *cell;

	foreach(cell, leaves_under(child))
	{
		JournalRow *row = membership_row(relid, lfirst_oid(cell));

		if (row != NULL)
			record_lost_member(row);
	}
}

/* Losing members can close a gap, if one of them was its cause, but cannot open one. */
void
record_after_loss(Oid relid, OnBroken on_broken)
{
	if (logging_triggers(relid) != NIL && !OidIsValid(state_of(relid)->covering_log))
		record_coverage(relid, InvalidOid, on_broken);
}

void
record_column_event(Oid relid, JournalEvent event, const char *name, const char *detail)
{
	if (state_column(state_of(relid), name) != NULL)
		journal_append(
			(JournalRow){.rel = relid, .event = event, .subject = name, .detail = detail});
}
