/*
 * lineage.c
 *		Which entries are a table's, given that it may continue the history of others.
 *
 * A JOURNAL_CONTINUES row names one earlier table.  adopt() also writes one that names none,
 * and so claims the entries under the table's name that the journal knows no table for.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "config/extension.h"
#include "config/log_table.h"
#include "journal/lineage.h"
#include "journal/table_state.h"
#include "util/catalog.h"

/* For a JOURNAL_CONTINUES row; 0 if it names no table. */
int64
predecessor_id(const JournalRow *row)
{
	return row->subject ? strtoi64(row->subject, NULL, 10) : 0;
}

static const Predecessor *
find_predecessor(const Lineage *lineage, const KnownTable *table)
{
	ListCell *cell;

	foreach(cell, lineage->predecessors)
		if (((Predecessor *) lfirst(cell))->table == table)
			return lfirst(cell);
	return NULL;
}

/* Goes from the newest row back, so that a table which was swapped in twice counts to the last. */
static void
add_journal(Lineage *lineage, List *journal, TimestampTz until)
{
	check_stack_depth();
	for (int i = list_length(journal) - 1; i >= 0; i--)
	{
		JournalRow *row = list_nth(journal, i);
		KnownTable *earlier;
		Predecessor *predecessor;

		if (row->event == JOURNAL_NAME)
			lineage->namings = lappend(lineage->namings, row);
		if (row->event != JOURNAL_CONTINUES || row->at > until)
			continue;
		if (predecessor_id(row) == 0)
		{
			lineage->adoptions = lappend(lineage->adoptions, row);
			continue;
		}
		earlier = known_table(lineage->known, predecessor_id(row));
		if (earlier == NULL || (earlier->exists && earlier->rel == lineage->rel) ||
			find_predecessor(lineage, earlier) != NULL)
			continue;
		predecessor = palloc(sizeof(Predecessor));
		*predecessor = (Predecessor){earlier, row->at};
		lineage->predecessors = lcons(predecessor, lineage->predecessors);
		add_journal(lineage, earlier->journal, row->at);
	}
}

/* Takes the results of journal_read_since_reuse(). */
Lineage *
lineage_of(Oid rel, List *journal, TimestampTz oid_reused_at)
{
	Lineage *lineage = palloc0(sizeof(Lineage));
	JournalRow *today = palloc0(sizeof(JournalRow));

	/* The journal may not know the table, if it was restored without it. */
	today->schema_name = schema_of(rel);
	today->table_name = get_rel_name(rel);
	*lineage = (Lineage){rel, oid_reused_at, table_names_new(), .namings = list_make1(today)};
	if (extension_is_current())
		add_journal(lineage, journal, DT_NOEND);
	return lineage;
}

/* The values of table_name that lineage_kinship() can take for kin, whatever their rel. */
List *
lineage_table_names(const Lineage *lineage)
{
	List *names = NIL;
	ListCell *cell;
	ListCell *known;

	foreach(cell, lineage->namings)
	{
		const char *name = ((JournalRow *) lfirst(cell))->table_name;

		foreach(known, names)
			if (strcmp(lfirst(known), name) == 0)
				break;
		if (known == NULL)
			names = lappend(names, unconstify(char *, name));
	}
	return names;
}

/* The tables that are gone, once had one of this one's names, and are not its predecessors. */
List *
lineage_namesakes(const Lineage *lineage)
{
	List *namesakes = NIL;
	ListCell *naming;
	ListCell *cell;

	foreach(naming, extension_is_current() ? lineage->namings : NIL)
	{
		JournalRow *row = lfirst(naming);

		foreach(cell, tables_ever_named(lineage->known, span_of(row->schema_name),
										span_of(row->table_name)))
			if (!((KnownTable *) lfirst(cell))->exists &&
				find_predecessor(lineage, lfirst(cell)) == NULL)
				namesakes = list_append_unique_ptr(namesakes, lfirst(cell));
	}
	return namesakes;
}

/* What rel can be in entries that are kin, besides the table's own OID.  A restore makes it 0. */
List *
lineage_other_oids(const Lineage *lineage)
{
	List *oids = list_make1_oid(InvalidOid);
	ListCell *cell;

	foreach(cell, lineage->predecessors)
		oids = list_append_unique_oid(oids, ((Predecessor *) lfirst(cell))->table->rel);
	foreach(cell, lineage_namesakes(lineage))
		oids = lappend_oid(oids, ((KnownTable *) lfirst(cell))->rel);
	return oids;
}

/* A table that is gone does not learn that its log was dropped too, so the log is asked. */
static List *
remaining_logs(const KnownTable *table)
{
	List *logs = NIL;
	ListCell *cell;

	foreach(cell, state_replay(table->journal)->logs)
		if (looks_like_log(lfirst_oid(cell)))
			logs = lappend_oid(logs, lfirst_oid(cell));
	return logs;
}

/* The logs that the predecessors wrote to, the oldest first. */
List *
lineage_earlier_logs(const Lineage *lineage)
{
	List *logs = NIL;
	ListCell *cell;

	foreach(cell, lineage->predecessors)
		logs = list_concat_unique_oid(logs, remaining_logs(((Predecessor *) lfirst(cell))->table));
	return logs;
}

bool
lineage_namesakes_have_other_logs(const Lineage *lineage, List *logs)
{
	ListCell *cell;

	foreach(cell, lineage_namesakes(lineage))
		if (list_difference_oid(remaining_logs(lfirst(cell)), logs) != NIL)
			return true;
	return false;
}

/* The first of the rows whose table had the entry's names then, or NULL. */
static const JournalRow *
row_with_names(List *rows, const EntrySource *entry)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		JournalRow *row = lfirst(cell);

		if (span_equal(span_of(row->table_name), entry->table_name) &&
			span_equal(span_of(row->schema_name), entry->schema_name))
			return row;
	}
	return NULL;
}

/* The table that is gone and that the entry belongs to, if the journal knows it. */
static KnownTable *
dropped_table_of(const Lineage *lineage, const EntrySource *entry)
{
	KnownTable *table = extension_is_current() ? table_named_in_entry(lineage->known, entry) : NULL;

	return table != NULL && !table->exists ? table : NULL;
}

Kinship
lineage_kinship(const Lineage *lineage, const EntrySource *entry)
{
	const Predecessor *predecessor = NULL;
	const JournalRow *adoption;
	KnownTable *dropped;
	ListCell *cell;

	if (entry->rel == lineage->rel && entry->changed_at > lineage->oid_reused_at)
		return KIN_OWN;

	/*
	 * The names come first, since the OID of a dropped table may be another's by now.  They are all
	 * that there is if the entry was read from another server.
	 */
	if ((dropped = dropped_table_of(lineage, entry)) != NULL && OidIsValid(entry->rel) &&
		dropped->rel != entry->rel)
		dropped = NULL;
	if (dropped != NULL)
		predecessor = find_predecessor(lineage, dropped);
	foreach(cell, dropped == NULL && OidIsValid(entry->rel) ? lineage->predecessors : NIL)
		if (((Predecessor *) lfirst(cell))->table->rel == entry->rel)
			predecessor = lfirst(cell);
	if (predecessor != NULL)
		return entry->changed_at <= predecessor->until ? KIN_OWN : KIN_LEFTOVER;

	if (dropped == NULL && table_exists(entry->rel))
		return KIN_NONE;
	adoption = dropped ? NULL : row_with_names(lineage->adoptions, entry);
	if (adoption != NULL && entry->changed_at <= adoption->at)
		return KIN_OWN;
	return row_with_names(lineage->namings, entry) ? KIN_NAMESAKE : KIN_NONE;
}
