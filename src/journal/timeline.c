/*
 * timeline.c
 *		Relate old entries to a table as it is today.
 *
 * An entry names columns as they were called then.  DDL on a column waits for the
 * table's writers, so the clock tells whether an entry came before it or after.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/timestamp.h"

#include "citus/citus.h"
#include "config/log_policy.h"
#include "journal/timeline.h"

static Timeline *
open_table(Oid relid, LOCKMODE lockmode, bool lock_partitions)
{
	Timeline *table = palloc0(sizeof(Timeline));
	ListCell *cell;

	table->relid = relid;
	table->name = qualified_name(relid);
	table->rel = relation_open(relid, lockmode);
	if (lock_partitions)
		leaves_of(relid, lockmode);
	if (logging_triggers(relid) == NIL)
		foreach(cell, triggers_on(relid, extension_function(LOGGING_FUNCTION)))
			refuse_partition_copy(lfirst(cell));
	table->coverage =
		lock_partitions ? coverage_of(table->rel) : coverage_without_partitions(table->rel);

	table->desc = CreateTupleDescCopyConstr(RelationGetDescr(table->rel));
	table->codecs = palloc(table->desc->natts * sizeof(TextCodec));
	table->columns = spanmap_new(table->desc->natts);
	for (int i = 0; i < table->desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(table->desc, i);

		if (attr->attisdropped)
			continue;
		text_codec_init(&table->codecs[i], attr->atttypid, attr->atttypmod);
		*spanmap_slot(table->columns, span_of(NameStr(attr->attname))) = attr;
	}
	return table;
}

/* Follow with timeline_read_journal(), once the snapshot to read under is active. */
Timeline *
timeline_open(Oid relid, LOCKMODE lockmode)
{
	citus_refuse(relid, "going back in time", NO_COMMON_MOMENT);
	return open_table(relid, lockmode, true);
}

/* The same for a caller that reads entries but no rows, and so need not lock any partition. */
Timeline *
timeline_open_for_entries(Oid relid)
{
	return open_table(relid, AccessShareLock, false);
}

static int
column_named(const Timeline *table, Span name)
{
	Form_pg_attribute attr = spanmap_get(table->columns, name);

	return attr ? attr->attnum - 1 : NO_COLUMN;
}

static int
compare_times(const ListCell *a, const ListCell *b)
{
	return timestamp_cmp_internal(((JournalRow *) lfirst(a))->at, ((JournalRow *) lfirst(b))->at);
}

/*
 * Until when a predecessor's changes to its columns count as the table's.  A partition or an
 * adopted table can have lived beside this one, and what it did then says nothing about this one.
 * Only a table that was swapped out leaves its arguments, and a gap that bounds going back.
 */
static TimestampTz
shared_columns_until(const Timeline *table, const Predecessor *predecessor)
{
	ListCell *cell;

	foreach(cell, table->journal)
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_CONTINUES && row->detail == NULL &&
			predecessor_id(row) == predecessor->table->id)
			return Min(predecessor->until, ((JournalRow *) linitial(table->journal))->at);
	}
	return predecessor->until;
}

/* The table's journal, and those rows of its predecessors' that explain their entries. */
static List *
with_predecessors_columns(const Timeline *table)
{
	List *rows = NIL;
	ListCell *earlier;
	ListCell *cell;

	foreach(earlier, table->lineage->predecessors)
	{
		Predecessor *predecessor = lfirst(earlier);
		TimestampTz until = shared_columns_until(table, predecessor);

		foreach(cell, predecessor->table->journal)
		{
			JournalRow *row = lfirst(cell);

			if (row->at <= until && (row->event == JOURNAL_RENAME || row->event == JOURNAL_DROP ||
									 row->event == JOURNAL_KEY || row->event == JOURNAL_REWRITE))
				rows = lappend(rows, row);
		}
	}
	if (rows == NIL)
		return table->journal;
	rows = list_concat(rows, table->journal);
	list_sort(rows, compare_times);
	return rows;
}

/* The columns are today's whatever the snapshot, so the journal must be today's too. */
void
timeline_read_journal(Timeline *table)
{
	TimestampTz reused_at;
	List *journal;
	List *key;
	ListCell *cell;

	table->journal = journal_read_since_reuse(table->relid, NULL, &reused_at);
	table->state = state_replay(table->journal);
	table->lineage = lineage_of(table->relid, table->journal, reused_at);
	journal = with_predecessors_columns(table);
	foreach(cell, journal)
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_RENAME || row->event == JOURNAL_DROP)
			table->renames = lappend(table->renames, row);
		else if (row->event == JOURNAL_KEY)
			table->keys = lappend(table->keys, row);
		else if (row->event == JOURNAL_UNCOVERED || row->event == JOURNAL_GAP ||
				 row->event == JOURNAL_SKIP)
			table->gaps = lappend(table->gaps, row);
	}

	table->events = palloc0(table->desc->natts * sizeof(List *));
	foreach(cell, journal)
	{
		JournalRow *row = lfirst(cell);
		int column = journal_is_column_event(row->event)
						 ? column_now(table, span_of(row->subject), row->at - 1)
						 : NO_COLUMN;

		if (column != NO_COLUMN)
			table->events[column] = lcons(row, table->events[column]);
	}

	key = table->coverage->plan ? plan_key_names(table->coverage->plan) : table->state->key;
	table->key = palloc(list_length(key) * sizeof(int));
	foreach(cell, key)
		if ((table->key[table->key_count++] = column_named(table, span_of(lfirst(cell)))) ==
			NO_COLUMN)
		{
			table->key_count = 0;
			break;
		}
	table->key_codecs = palloc(table->key_count * sizeof(TextCodec));
	for (int i = 0; i < table->key_count; i++)
		text_codec_init(&table->key_codecs[i], table->codecs[table->key[i]].base_type, -1);
}

void
timeline_close(Timeline *table)
{
	relation_close(table->rel, NoLock);
}

/* The last name of the column that had this name at that time. */
Span
name_after(const Timeline *table, Span name, TimestampTz time, bool *dropped)
{
	ListCell *cell;

	*dropped = false;
	foreach(cell, table->renames)
	{
		JournalRow *row = lfirst(cell);

		if (row->at <= time || !span_equal(span_of(row->subject), name))
			continue;
		if ((*dropped = row->event == JOURNAL_DROP))
			break;
		name = span_of(row->detail);
	}
	return name;
}

/* The index of the column that had this name at that time, or NO_COLUMN. */
int
column_now(const Timeline *table, Span name, TimestampTz time)
{
	bool dropped;

	name = name_after(table, name, time, &dropped);
	return dropped ? NO_COLUMN : column_named(table, name);
}

bool
column_had_event(const Timeline *table, int column, JournalEvent event, TimestampTz since)
{
	ListCell *cell;

	foreach(cell, table->events[column])
		if (((JournalRow *) lfirst(cell))->event == event &&
			((JournalRow *) lfirst(cell))->at > since)
			return true;
	return false;
}

/* Can the column have changed since that time without an entry? */
bool
column_had_gap(const Timeline *table, int column, TimestampTz since)
{
	ListCell *cell;

	foreach(cell, table->gaps)
		if (((JournalRow *) lfirst(cell))->at > since)
			return true;
	return column_had_event(table, column, JOURNAL_UNMONITOR, since);
}

/* Does the pk of an entry of that time mean what it means today? */
bool
had_same_key(const Timeline *table, TimestampTz time)
{
	JournalRow *then = NULL;
	List *names;
	ListCell *cell;

	foreach(cell, table->keys)
		if (then == NULL || ((JournalRow *) lfirst(cell))->at <= time)
			then = lfirst(cell);
	if (then == NULL)
		return true;
	names = key_from_detail(then->detail);
	if (list_length(names) != table->key_count)
		return false;
	for (int i = 0; i < table->key_count; i++)
		if (column_now(table, span_of(list_nth(names, i)), then->at) != table->key[i] ||
			column_had_event(table, table->key[i], JOURNAL_REWRITE, time))
			return false;
	return true;
}

/* The table must be logged as "why_not" demands, and its journal must be current. */
void
require_coverage(const Timeline *table, const char *why_not)
{
	if (why_not != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot go back in %s: %s", table->name, why_not),
			errhint(
				"Give the table a primary key, and call rowlog.enable() with arguments that monitor it."));
	if (unrecorded_changes(table->coverage, table->state) != NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot go back in %s: rowlog.journal does not describe it as it is now",
				   table->name),
			errdetail(
				"It was restored without the journal, or altered while event triggers were off."),
			errhint("Call rowlog.enable() to start afresh."));
	refuse_row_security(table->relid);
	refuse_row_security(table->coverage->plan->log->relid);
}

/* What a policy hides would be missing from the answer without a trace. */
void
refuse_row_security(Oid relid)
{
	if (row_security_hides_rows(relid))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row security on %s applies to the caller", qualified_name(relid)),
				errdetail("This function needs to see every row."));
}
