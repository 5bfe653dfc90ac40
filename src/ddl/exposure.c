/*
 * exposure.c
 *		Notice when a column becomes masked or excluded that older entries hold in clear.
 *
 * It happens when enable() adds the argument late, and when a migration fills a new column from a
 * masked one and then gives it that one's name.  The journal keeps the finding until
 *erase_column().
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "ddl/ddl.h"
#include "format/key.h"
#include "journal/coverage.h"
#include "reader/entry_scan.h"
#include "util/owner.h"
#include "util/subtransaction.h"

/* DDL holds the table locked meanwhile, so it reads only this many of the latest entries. */
#define PROBED_ENTRIES 1000

/* A search of one log for one column's values. */
typedef struct Probe
{
	Oid relid;
	Oid log;
	const char *column;
	List *renames; /* the journal's renames and drops, newest first */
	int entries_read;
	bool found;
} Probe;

/* What the table's triggers said before the CREATE TRIGGER that is running. */
static struct
{
	Oid relid;
	bool was_logged;
	char *hidden; /* as key_detail() joins names; in TopMemoryContext */
} before_trigger;

/* What the column was called at that time, or NULL if its name was still another's. */
static const char *
name_at(const Probe *probe, TimestampTz time)
{
	const char *name = probe->column;
	ListCell *cell;

	foreach(cell, probe->renames)
	{
		JournalRow *row = lfirst(cell);

		if (row->at <= time)
			break;
		if (row->event == JOURNAL_RENAME && strcmp(row->detail, name) == 0)
			name = row->subject;
		else if (strcmp(row->subject, name) == 0)
			return NULL;
	}
	return name;
}

static bool
probe_entry(const Entry *entry, void *arg)
{
	Probe *probe = arg;
	Span name = span_of(name_at(probe, entry->changed_at));
	Fields fields = entry_fields(entry);

	probe->entries_read++;
	for (int i = 0; i < fields.count; i++)
	{
		const Field *field = &fields.items[i];

		probe->found |= span_equal(field->name, name) && !field_is_hidden(field) &&
						(field->old.data != NULL || field->new.data != NULL);
	}
	return !probe->found;
}

/* Runs in a subtransaction that is rolled back, which gives the log's lock back. */
static bool
probe_log(void *arg)
{
	Probe *probe = arg;
	OwnerScope scope;

	probe->entries_read = PROBED_ENTRIES;
	if (!ConditionalLockRelationOid(probe->log, AccessShareLock) ||
		!log_describe(probe->log)->is_full)
		return false;
	probe->entries_read = 0;
	scope = owner_begin(relation_owner(probe->log), SECURITY_NOFORCE_RLS);
	PushCopiedSnapshot(GetLatestSnapshot());
	entries_scan(&(EntryFilter){probe->log, VALUE_COLUMNS, probe->relid,
								.table_name = get_rel_name(probe->relid),
								.order = IN_REVERSE_ID_ORDER, .limit = PROBED_ENTRIES},
				 probe_entry, probe);
	PopActiveSnapshot();
	owner_end(scope);
	return false;
}

/* Where the latest entries do not settle it, a column that was logged until now is presumed to. */
static bool
entries_hold_in_clear(Oid relid, const char *column, bool was_logged)
{
	List *journal = journal_read(relid, NULL);
	TableState *state = state_replay(journal);
	Probe probe = {.relid = relid, .column = column};
	bool saw_all = true;
	ListCell *cell;

	foreach(cell, journal)
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_RENAME || row->event == JOURNAL_DROP)
			probe.renames = lcons(row, probe.renames);
		else if (row->event == JOURNAL_NAME)
			saw_all &= strcmp(row->subject, state->name) == 0;
	}
	foreach(cell, state->logs)
	{
		probe.log = lfirst_oid(cell);
		saw_all &=
			in_subtransaction(probe_log, &probe) == NULL && probe.entries_read < PROBED_ENTRIES;
	}
	return probe.found || (was_logged && !saw_all);
}

static bool
has_name(List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

/* Is it the row that erase_column() leaves? */
static bool
erases_column(const JournalRow *row, const char *column)
{
	return row->event == JOURNAL_ERASE &&
		   span_equal(span_of(row->subject), span_of("all entries")) &&
		   has_name(key_from_detail(row->detail), column);
}

/* The columns that the journal has found in clear and not seen erased, under today's names. */
List *
exposed_columns(Oid relid)
{
	List *columns = NIL;
	ListCell *cell;
	ListCell *name;

	foreach(cell, journal_read(relid, NULL))
	{
		JournalRow *row = lfirst(cell);

		foreach(name, columns)
			if (row->event == JOURNAL_RENAME && strcmp(lfirst(name), row->subject) == 0)
				lfirst(name) = pstrdup(row->detail);
			else if (row->event == JOURNAL_EXPOSED ? strcmp(lfirst(name), row->subject) == 0
												   : erases_column(row, lfirst(name)))
				columns = foreach_delete_current(columns, name);
		if (row->event == JOURNAL_EXPOSED)
			columns = lappend(columns, pstrdup(row->subject));
	}
	return columns;
}

/* For a column that is hidden from now on.  "was_logged" says that it was in clear until now. */
void
check_exposure(Oid relid, const char *column, bool was_logged)
{
	if (!extension_is_current() || !entries_hold_in_clear(relid, column, was_logged))
		return;
	journal_append((JournalRow){.rel = relid, .event = JOURNAL_EXPOSED, .subject = column});
	ereport(
		WARNING,
		errmsg("older entries hold column \"%s\" of %s in clear", column, qualified_name(relid)),
		errhint("SELECT rowlog.erase_column(%s, %s);", quote_literal_cstr(qualified_name(relid)),
				quote_literal_cstr(column)));
}

static List *
hidden_columns(List *args)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, args)
		if (((Arg *) lfirst(cell))->key == ARG_MASK || ((Arg *) lfirst(cell))->key == ARG_EXCLUDE)
			names = lappend(names, unconstify(char *, ((Arg *) lfirst(cell))->column));
	return names;
}

static bool
note_hidden_columns(void *unused)
{
	char *hidden = MemoryContextStrdup(
		TopMemoryContext, key_detail(hidden_columns(all_arguments_of(before_trigger.relid))));

	if (before_trigger.hidden != NULL)
		pfree(before_trigger.hidden);
	before_trigger.hidden = hidden;
	return true;
}

/* OR REPLACE leaves no trace of the earlier arguments. */
void
exposure_before_trigger(const CreateTrigStmt *statement)
{
	before_trigger.relid = RangeVarGetRelid(statement->relation, NoLock, true);
	before_trigger.was_logged = OidIsValid(before_trigger.relid) &&
								logging_triggers(before_trigger.relid) != NIL &&
								in_subtransaction(note_hidden_columns, NULL) == NULL;
}

/* Call this before the journal learns what the new trigger monitors. */
void
exposure_after_trigger(const TriggerRow *trigger)
{
	bool was_logged = before_trigger.was_logged && before_trigger.relid == trigger->relid;
	List *hidden_before = was_logged ? key_from_detail(before_trigger.hidden) : NIL;
	TableState *state = state_replay(journal_read(trigger->relid, NULL));
	ListCell *cell;

	foreach(cell, hidden_columns(args_parse(trigger->arguments)))
	{
		ColumnState *known = state_column(state, lfirst(cell));

		if (known != NULL && !has_name(hidden_before, lfirst(cell)))
			check_exposure(trigger->relid, lfirst(cell), was_logged && known->monitored);
	}
}
