/*
 * succession.c
 *		Notice when a table takes another's place, and so continues its history.
 *
 * Tools that rebuild a table online copy it, and then swap the names in one transaction.  So a
 * table is the successor if it is renamed to a name that a logged table gave up in the same
 * transaction, and has the same owner and key.  Those two may be put right after the rename.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "config/args.h"
#include "ddl/ddl.h"
#include "ddl/succession.h"
#include "format/key.h"
#include "journal/lineage.h"
#include "journal/table_state.h"

PG_FUNCTION_INFO_V1(rowlog_adopt);

#define ARGUMENT_SEPARATOR ";"

/* A table as it was when a command set out to rename, move or drop it. */
typedef struct Departure
{
	const Node *statement;
	Oid relid;
	Oid schema;
	char *name;

	/* Only if the journal knows it: */
	int64 table_id;
	Oid owner;
	char *primary_key; /* both as key_detail() gives them */
	char *logged_key;
	char *arguments;
} Departure;

/* This transaction's, in its memory context.  A command that failed leaves one that fits nothing.
 */
static List *departures;

static void
forget_departures(void *unused)
{
	departures = NIL;
}

static char *
arguments_of(Oid relid)
{
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
		if (TRIGGER_FOR_ROW(((TriggerRow *) lfirst(cell))->type))
			return join_escaped(((TriggerRow *) lfirst(cell))->arguments, ARGUMENT_SEPARATOR);
	return NULL;
}

static char *
until_commit(const char *text)
{
	return text ? MemoryContextStrdup(TopTransactionContext, text) : NULL;
}

static void
note_departure(const Node *statement, const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	List *journal = is_table(relid) ? journal_read(relid, NULL) : NIL;
	Departure *departure;
	MemoryContext caller;

	/* A table without a journal matters only as a successor, which a dropped one is not. */
	if (!is_table(relid) || (journal == NIL && IsA(statement, DropStmt)))
		return;
	departure = MemoryContextAllocZero(TopTransactionContext, sizeof(Departure));
	*departure =
		(Departure){statement, relid, get_rel_namespace(relid), until_commit(get_rel_name(relid))};
	if (journal != NIL && state_replay(journal)->name != NULL)
	{
		departure->table_id = ((JournalRow *) linitial(journal))->table_id;
		departure->owner = relation_owner(relid);
		departure->primary_key = until_commit(key_detail(primary_key_names(relid)));
		departure->logged_key = until_commit(key_detail(state_replay(journal)->key));
		departure->arguments = until_commit(arguments_of(relid));
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (departures == NIL)
	{
		static MemoryContextCallback at_end = {forget_departures};

		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	}
	departures = lappend(departures, departure);
	MemoryContextSwitchTo(caller);
}

void
succession_command_starts(Node *statement)
{
	ListCell *cell;

	if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->renameType == OBJECT_TABLE)
		note_departure(statement, ((RenameStmt *) statement)->relation);
	else if (IsA(statement, AlterObjectSchemaStmt) &&
			 ((AlterObjectSchemaStmt *) statement)->objectType == OBJECT_TABLE)
		note_departure(statement, ((AlterObjectSchemaStmt *) statement)->relation);
	else if (IsA(statement, DropStmt) && ((DropStmt *) statement)->removeType == OBJECT_TABLE)
		foreach(cell, ((DropStmt *) statement)->objects)
			note_departure(statement, makeRangeVarFromNameList(lfirst(cell)));
}

/* A key that pk=> or a column "id" gave is the same if the columns are there. */
static bool
has_same_key(Oid relid, const Departure *earlier)
{
	char *primary_key = key_detail(primary_key_names(relid));
	ListCell *cell;

	foreach(cell, key_from_detail(earlier->logged_key))
		if (get_attnum(relid, lfirst(cell)) == InvalidAttrNumber)
			return false;
	return strcmp(primary_key, earlier->logged_key) == 0 ||
		   strcmp(primary_key, earlier->primary_key) == 0;
}

/* Since the table last got a name, so that one which is swapped back in continues anew. */
static bool
already_continues(Oid relid, int64 table_id)
{
	bool continues = false;
	ListCell *cell;

	foreach(cell, journal_read(relid, NULL))
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_NAME)
			continues = false;
		else if (row->event == JOURNAL_CONTINUES)
			continues |= predecessor_id(row) == table_id;
	}
	return continues;
}

static void
record_continuation(Oid relid, int64 table_id, const char *arguments)
{
	journal_append((JournalRow){.rel = relid,
								.event = JOURNAL_CONTINUES,
								.subject = table_id ? psprintf(INT64_FORMAT, table_id) : NULL,
								.detail = arguments});
}

/*
 * For a new partition of a logged table.  If it, or a partitioned table between the two, was logged
 * by itself, its rows' earlier entries can from now on be asked for only through this table.
 */
void
continue_partition_history(Oid relid, Oid partition)
{
	ListCell *cell;

	foreach(cell, with_ancestors(partition))
	{
		List *journal;
		int64 table_id;

		if (lfirst_oid(cell) == relid)
			break;
		journal = journal_read(lfirst_oid(cell), NULL);
		if (state_replay(journal)->logs == NIL)
			continue;
		table_id = ((JournalRow *) linitial(journal))->table_id;
		if (lfirst_oid(cell) == partition || !already_continues(relid, table_id))
			record_continuation(relid, table_id, NULL);
	}
}

/* The rows were copied unseen, so the joint is a gap. */
static void
record_succession(Oid relid, const Departure *earlier)
{
	/* First the name and columns, which a table that was never logged has not yet on record. */
	journal_append((JournalRow){
		.rel = relid, .event = JOURNAL_GAP, .detail = "it took the place of another table"});
	record_table(relid);
	record_continuation(relid, earlier->table_id, earlier->arguments);
}

static void
check_succession(Oid relid)
{
	const Departure *earlier = NULL;
	bool was_renamed = false;
	Oid schema = get_rel_namespace(relid);
	char *name = get_rel_name(relid);
	ListCell *cell;

	foreach(cell, name ? departures : NIL)
	{
		Departure *departure = lfirst(cell);
		bool had_name = departure->schema == schema && strcmp(departure->name, name) == 0;

		if (departure->relid == relid)
			was_renamed |= !had_name;
		else if (had_name && departure->table_id != 0)
			earlier = departure;
	}
	if (was_renamed && earlier != NULL && earlier->owner == relation_owner(relid) &&
		has_same_key(relid, earlier) && !already_continues(relid, earlier->table_id))
		record_succession(relid, earlier);
}

/* Did another, logged table give up this one's name in this transaction?  "args" is of Arg. */
bool
former_holder_of_name(Oid relid, List **args, Oid *owner)
{
	const Departure *latest = NULL;
	ListCell *cell;

	foreach(cell, departures)
	{
		Departure *departure = lfirst(cell);

		if (departure->relid != relid && departure->arguments != NULL &&
			departure->schema == get_rel_namespace(relid) &&
			strcmp(departure->name, get_rel_name(relid)) == 0)
			latest = departure;
	}
	*args = latest ? args_parse(split_escaped(latest->arguments, ARGUMENT_SEPARATOR)) : NIL;
	*owner = latest ? latest->owner : InvalidOid;
	return latest != NULL;
}

/* Entries bear their table's schema too, so the journal must have each one that it was in. */
static void
record_schema_of(Oid relid)
{
	TableState *state = is_table(relid) ? state_replay(journal_read(relid, NULL)) : NULL;

	if (state != NULL && state->schema_name != NULL &&
		strcmp(state->schema_name, schema_of(relid)) != 0)
		record_name(relid);
}

static bool
moves_many_tables(const Node *statement)
{
	return (IsA(statement, RenameStmt) &&
			((const RenameStmt *) statement)->renameType == OBJECT_SCHEMA) ||
		   (IsA(statement, AlterObjectSchemaStmt) &&
			((const AlterObjectSchemaStmt *) statement)->objectType == OBJECT_EXTENSION);
}

void
succession_command_ended(Node *statement)
{
	ListCell *cell;

	if (moves_many_tables(statement) && extension_is_current())
	{
		foreach(cell, journal_read_event(JOURNAL_NAME, NULL))
		{
			JournalRow *row = lfirst(cell);

			if (is_table(row->rel) && row->schema_name != NULL &&
				strcmp(row->schema_name, schema_of(row->rel)) != 0)
				record_schema_of(row->rel);
		}
	}
	else if (departures != NIL && IsA(statement, AlterTableStmt))
		check_succession(RangeVarGetRelid(((AlterTableStmt *) statement)->relation, NoLock, true));
	else if (departures != NIL && ((Departure *) llast(departures))->statement == statement &&
			 !IsA(statement, DropStmt))
	{
		Oid relid = ((Departure *) llast(departures))->relid;

		record_schema_of(relid);
		check_succession(relid);
	}
}

/*
 * For a table that has not been logged since it took another's place: that one's arguments, as a
 * list of Arg, with the columns under today's names.  Otherwise NIL.
 */
List *
predecessor_arguments(Oid relid)
{
	List *args = NIL;
	ListCell *cell;
	ListCell *arg;

	foreach(cell, journal_read(relid, NULL))
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_CONTINUES && row->detail != NULL)
			args = args_parse(split_escaped(row->detail, ARGUMENT_SEPARATOR));
		else if (row->event == JOURNAL_LOG || row->event == JOURNAL_COVERED)
			args = NIL;
		foreach(arg, row->event == JOURNAL_RENAME ? args : NIL)
			if (span_equal(span_of(((Arg *) lfirst(arg))->column), span_of(row->subject)))
				((Arg *) lfirst(arg))->column = row->detail;
	}
	return args;
}

/* Declares the entries of the table's dropped namesakes its own. */
Datum
rowlog_adopt(PG_FUNCTION_ARGS)
{
	Oid relid = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
	TimestampTz reused_at;
	List *journal;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.adopt()");
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be NULL"));
	if (!is_table(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a table", qualified_name(relid)));
	if (!owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));

	/* Keeps the name as it is, and two calls apart, and blocks no writer. */
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	record_if_unknown(relid);
	journal = journal_read_since_reuse(relid, NULL, &reused_at);
	if (journal == NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s is not logged", qualified_name(relid)),
			errhint("First SELECT rowlog.enable(%s);", quote_literal_cstr(qualified_name(relid))));
	foreach(cell, lineage_namesakes(lineage_of(relid, journal, reused_at)))
		record_continuation(relid, ((KnownTable *) lfirst(cell))->id, NULL);
	record_continuation(relid, 0, NULL);
	PG_RETURN_VOID();
}
