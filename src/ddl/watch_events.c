/*
 * watch_events.c
 *		Follow the commands that bring a table into a watched schema, or change the schema.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/deparse_utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "capture/truncate.h"
#include "compat.h"
#include "config/restore.h"
#include "ddl/ddl.h"
#include "ddl/succession.h"
#include "ddl/watch.h"
#include "journal/coverage.h"
#include "util/owner.h"
#include "util/sql.h"
#include "util/subtransaction.h"

/* The tables that the running CREATE TABLE is LIKE, which its parse tree forgets on the way. */
static List *like_tables;

/* This connection has restored a schema's settings, and so is about to restore its tables. */
static bool is_restoring_watch;

static Watch *
watch_over(Oid relid)
{
	return is_table(relid) ? watch_find(get_rel_namespace(relid)) : NULL;
}

/* The arguments of a table's row trigger, with its log named so that they suit any other table. */
static List *
portable_arguments(Oid relid, Oid other)
{
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
	{
		TriggerRow *trigger = lfirst(cell);
		List *args = args_parse(trigger->arguments);
		RangeVar *log = log_named_by(args, schema_of(relid));

		if (!TRIGGER_FOR_ROW(trigger->type))
			continue;
		if (get_rel_namespace(relid) == get_rel_namespace(other))
			return args;
		args = list_delete_ptr(args, args_find(args, ARG_ROWLOG, NULL));
		return lappend(args, arg_copy((Arg){ARG_ROWLOG, .value = quote_qualified_identifier(
															log->schemaname, log->relname)}));
	}
	return NIL;
}

static void
note_like_tables(const CreateStmt *statement)
{
	ListCell *cell;

	list_free(like_tables);
	like_tables = NIL;
	foreach(cell, statement->tableElts)
		if (IsA(lfirst(cell), TableLikeClause))
		{
			Oid relid =
				RangeVarGetRelid(((TableLikeClause *) lfirst(cell))->relation, NoLock, true);
			MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

			like_tables = lappend_oid(like_tables, relid);
			MemoryContextSwitchTo(caller);
		}
}

/* A partition's arguments are its ancestors'. */
static List *
arguments_in_force(Oid relid)
{
	List *args = NIL;
	ListCell *cell;

	foreach(cell, is_table(relid) ? with_ancestors(relid) : NIL)
		args = list_concat(args, all_arguments_of(lfirst_oid(cell)));
	return args;
}

/* For each column of a CREATE TABLE AS that is a hidden column of a table, an Arg that hides it. */
static List *
hidden_in_query(const Node *query, Oid relid)
{
	List *hidden = NIL;
	ListCell *cell;

	foreach(cell, IsA(query, Query) ? ((const Query *) query)->targetList : NIL)
	{
		TargetEntry *target = lfirst(cell);
		List *args = target->resjunk ? NIL : arguments_in_force(target->resorigtbl);
		char *source = args ? get_attname(target->resorigtbl, target->resorigcol, true) : NULL;

		if (source != NULL && arguments_hide(args, source))
			hidden = lappend(
				hidden, arg_copy((Arg){args_find(args, ARG_MASK, source) ? ARG_MASK : ARG_EXCLUDE,
									   get_attname(relid, target->resno, false)}));
	}
	return hidden;
}

/* A copy of a table is filled before it takes that table's name, so it must hide as much by then.
 */
static List *
hidden_in_models(const Node *statement, Oid relid)
{
	List *hidden = NIL;
	ListCell *cell;

	if (IsA(statement, CreateTableAsStmt))
		return hidden_in_query(((const CreateTableAsStmt *) statement)->query, relid);
	foreach(cell, like_tables)
		hidden = list_concat(hidden, arguments_in_force(lfirst_oid(cell)));
	return hidden;
}

static TriggerRow *
row_trigger_of(Oid relid)
{
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
		if (strcmp(((TriggerRow *) lfirst(cell))->name, ROW_TRIGGER) == 0)
			return lfirst(cell);
	return NULL;
}

/* The rows of a CREATE TABLE AS came before the trigger.  If they cannot be logged, it fails. */
static void
log_first_rows(Oid relid)
{
	Relation rel = table_open(relid, RowExclusiveLock); /* for is_new_and_unwritten() */

	capture_all_rows(rel, row_trigger_of(relid)->oid, OP_INSERT);
	table_close(rel, NoLock);
}

/*
 * A table that took a logged table's name is logged as that one was.  Another owner's table may
 * have no right to the same log, so it only hides the same columns.
 */
static List *
arguments_for(const Watch *watch, Oid relid)
{
	Oid former_owner;
	List *former;

	if (former_holder_of_name(relid, &former, &former_owner) &&
		former_owner == relation_owner(relid))
		return with_hidden_columns(former, args_parse(watch->args));
	return with_hidden_columns(args_parse(watch->args), former);
}

/* It is logged as its parent is, which may be older than the watch and hide less. */
static void
child_created(const Watch *watch, Oid relid)
{
	List *own = portable_arguments(relid, relid);
	List *args = with_hidden_columns(own, args_parse(watch->args));

	if (list_length(args) > list_length(own))
		watch_enable(relid, args);
}

static void
table_created(const Node *statement, Oid relid)
{
	Watch *watch = watch_over(relid);

	if (watch == NULL || !is_watchable(relid))
		return;
	if (has_logging_trigger(relid))
	{
		child_created(watch, relid);
		return;
	}
	if (watch_excepts(watch, get_rel_name(relid)))
		return;

	/* A dump creates the table's triggers itself, with their own arguments, after its rows. */
	if (has_dump_settings())
	{
		if (!is_restoring_watch)
			ereport(
				WARNING,
				errmsg("%s is not logged yet, because the connection has a dump's settings",
					   qualified_name(relid)),
				errhint("Unless the script creates its triggers, call rowlog.enable() for it."));
	}
	else if (watch_enable(relid, with_hidden_columns(arguments_for(watch, relid),
													 hidden_in_models(statement, relid))) &&
			 IsA(statement, CreateTableAsStmt))
		log_first_rows(relid);
}

/* Does the table have any argument that the watch would not have given it, hiding aside? */
static bool
has_own_arguments(const Watch *watch, List *args)
{
	List *given = args_print(args_parse(watch->args));
	ListCell *cell;
	ListCell *other;

	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);
		bool is_given = arg->key == ARG_MASK || arg->key == ARG_EXCLUDE || arg->key == ARG_OPTIONAL;

		foreach(other, given)
			is_given |= pg_strcasecmp(lfirst(other), linitial(args_print(list_make1(arg)))) == 0;
		if (!is_given)
			return true;
	}
	return false;
}

/* The watch logged the copy when it was made, not knowing whose place it would take. */
static void
logged_table_took_name(const Watch *watch, Oid relid, List *former)
{
	TriggerRow *trigger = row_trigger_of(relid);
	List *own = trigger ? args_parse(trigger->arguments) : NIL;

	if (trigger == NULL)
		return;
	if (watch_enable(relid, has_own_arguments(watch, own) ? with_hidden_columns(own, former)
														  : arguments_for(watch, relid)) &&
		trigger->enabled == TRIGGER_DISABLED)
	{
		Sql *sql = sql_new();

		sql_append(sql, "ALTER TABLE %s DISABLE TRIGGER " ROW_TRIGGER, qualified_name(relid));
		sql_run(sql, false);
	}
}

/* "old_name" is NULL if the table came from another schema. */
static void
table_arrived(Oid relid, const char *old_name)
{
	Watch *watch = watch_over(relid);
	bool was_outside;
	bool took_name;
	Oid former_owner;
	List *former;

	if (watch == NULL || !is_watchable(relid) || was_disabled(relid))
		return;
	was_outside = old_name == NULL || watch_excepts(watch, old_name);
	took_name = former_holder_of_name(relid, &former, &former_owner);
	if (!has_logging_trigger(relid))
	{
		if (took_name || (was_outside && !watch_excepts(watch, get_rel_name(relid))))
			watch_enable(relid, arguments_for(watch, relid));
	}
	else if (took_name)
		logged_table_took_name(watch, relid, former);
	else if (!was_outside && watch_excepts(watch, get_rel_name(relid)))
		ereport(NOTICE,
				errmsg("%s stays logged, though its new name is excepted", qualified_name(relid)),
				errhint("To end that, SELECT rowlog.disable(%s);",
						quote_literal_cstr(qualified_name(relid))));
}

/*
 * Is it a table of this transaction's that has never held a row?  TRUNCATE leaves no trace in such
 * a table, but whatever wrote the rows still has its lock.
 */
static bool
is_new_and_unwritten(Oid relid)
{
	Relation rel = table_open(relid, AccessShareLock);
	bool unwritten = rel->rd_createSubid != InvalidSubTransactionId &&
					 rel->rd_rel->relkind == RELKIND_RELATION &&
					 RelationGetNumberOfBlocks(rel) == 0 &&
					 !CheckRelationLockedByMe(rel, RowExclusiveLock, false);

	table_close(rel, NoLock);
	return unwritten;
}

/* A swap of names links two tables' journals, and a seal hashes the journal of its log's tables. */
static bool
may_be_referred_to(List *journal)
{
	int names = 0;
	ListCell *cell;

	foreach(cell, journal)
	{
		JournalRow *row = lfirst(cell);
		LOCKTAG turn; /* that log_take_turn() holds until the transaction ends */

		SET_LOCKTAG_OBJECT(turn, MyDatabaseId, RelationRelationId, row->other, 0);
		if (row->event == JOURNAL_CONTINUES || (row->event == JOURNAL_NAME && ++names > 1) ||
			(row->event == JOURNAL_LOG && lock_held_by_me(&turn, ExclusiveLock)))
			return true;
	}
	return false;
}

/* A new table that nothing refers to was never a table to anyone else, and so has had no gap. */
static void
forget_if_unused(Oid relid)
{
	JournalRow *last = journal_last_row(relid);
	OwnerScope scope;
	Sql *sql = sql_new();

	if (last == NULL || !is_new_and_unwritten(relid) ||
		may_be_referred_to(journal_read_table(last->table_id)))
		return;
	scope = owner_begin(BOOTSTRAP_SUPERUSERID, 0);
	sql_parameter(sql, INT8OID, Int64GetDatum(last->table_id));
	sql_append(sql, "DELETE FROM rowlog.journal WHERE table_id = $1");
	sql_run(sql, false);
	owner_end(scope);
}

/*
 * Tools make a partition as a table, which the watch logs, and then attach it.  From then on it
 * goes with its parent, whose triggers have the same names.  If it hides more than the parent does,
 * its triggers stay, and the server refuses the command.
 */
static void
before_attach(AlterTableStmt *statement)
{
	Oid partition = partition_named_by(statement);
	Oid parent = RangeVarGetRelid(statement->relation, NoLock, true);
	List *inherited;
	Sql *sql = sql_new();

	if (watch_over(partition) == NULL || !is_table(parent) || row_trigger_of(partition) == NULL ||
		!owns_relation(partition, GetUserId()))
		return;
	inherited = arguments_in_force(parent);
	if (has_logging_trigger(parent)
			? list_length(with_hidden_columns(inherited, all_arguments_of(partition))) >
				  list_length(inherited)
			: watch_over(root_of(parent)) == NULL ||
				  has_own_arguments(watch_over(partition), all_arguments_of(partition)))
		return;

	/* The command's own checks and locks, in its order. */
	AlterTableLookupRelation(statement, AlterTableGetLockLevel(statement->cmds));
	if (!has_logging_trigger(parent))
		ereport(NOTICE, errmsg("%s is no longer logged, because %s is not",
							   qualified_name(partition), qualified_name(parent)));
	sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(partition));
	sql_append(sql, "SELECT rowlog_internal.drop_triggers($1, '{}')");
	sql_run(sql, false);
	forget_if_unused(partition);
}

/* It lost its copies of the parent's triggers, and goes on as a table of its own. */
static void
after_detach(const AlterTableStmt *statement)
{
	Oid partition = partition_named_by(statement);
	Oid parent = RangeVarGetRelid(statement->relation, NoLock, true);
	Watch *watch = watch_over(partition);
	ListCell *cell;

	if (watch == NULL || !is_watchable(partition) || has_logging_trigger(partition) ||
		watch_excepts(watch, get_rel_name(partition)))
		return;
	foreach(cell, with_ancestors(parent))
		if (logging_triggers(lfirst_oid(cell)) != NIL)
		{
			watch_enable(partition, portable_arguments(lfirst_oid(cell), partition));
			return;
		}
}

/* The settings alone must not make DROP SCHEMA ask for CASCADE. */
static void
before_schema_drop(const DropStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->objects)
	{
		Oid schema = get_namespace_oid(strVal(lfirst(cell)), true);

		if (watch_find(schema) != NULL && owns_schema(schema, GetUserId()))
			watch_remove(schema);
	}
}

/* If the server then refuses the new owner, this is rolled back with the command. */
static void
before_schema_changes_owner(const AlterOwnerStmt *statement)
{
	Watch *watch = watch_find(get_namespace_oid(strVal(statement->object), true));

	if (watch == NULL || !owns_schema(watch->schema, GetUserId()))
		return;
	watch->owner = get_rolespec_oid(statement->newowner, false);
	watch_store(watch);
}

/* A log's change of name.  Both tables are NULL if a whole schema has a new name. */
typedef struct LogMove
{
	RangeVar from;
	RangeVar to;
	Watch *watch;
} LogMove;

static bool
point_watch_at_log(void *arg)
{
	LogMove *move = arg;
	List *args = args_parse(move->watch->args);
	RangeVar *log = log_named_by(args, get_namespace_name(move->watch->schema));

	if (strcmp(log->schemaname, move->from.schemaname) != 0 ||
		(move->from.relname != NULL && strcmp(log->relname, move->from.relname) != 0))
		return false;
	args = list_delete_ptr(args, args_find(args, ARG_ROWLOG, NULL));
	args = lappend(
		args, arg_copy((Arg){ARG_ROWLOG, .value = quote_qualified_identifier(
											 move->to.schemaname,
											 move->to.relname ? move->to.relname : log->relname)}));
	move->watch->args = args_print(args);
	watch_store(move->watch);
	return true;
}

/* As triggers do, the watches follow their log.  One that was spoilt by hand stops no one's DDL. */
void
watch_follow_log(const char *old_schema, const char *old_name, const char *schema, const char *name)
{
	LogMove move = {
		{.schemaname = unconstify(char *, old_schema), .relname = unconstify(char *, old_name)},
		{.schemaname = unconstify(char *, schema), .relname = unconstify(char *, name)}};
	ListCell *cell;

	foreach(cell, all_watches())
	{
		move.watch = lfirst(cell);
		in_subtransaction(point_watch_at_log, &move);
	}
}

static void
watch_command_starts(Node *statement)
{
	if (IsA(statement, CreateStmt))
		note_like_tables((CreateStmt *) statement);
	else if (IsA(statement, AlterTableStmt) &&
			 has_subcommand((AlterTableStmt *) statement, AT_AttachPartition))
		before_attach((AlterTableStmt *) statement);
	else if (IsA(statement, DropStmt) && ((DropStmt *) statement)->removeType == OBJECT_SCHEMA)
		before_schema_drop((DropStmt *) statement);
	else if (IsA(statement, AlterOwnerStmt) &&
			 ((AlterOwnerStmt *) statement)->objectType == OBJECT_SCHEMA)
		before_schema_changes_owner((AlterOwnerStmt *) statement);
}

/* The table that the ending command made, renamed or moved; none after IF [NOT] EXISTS. */
static Oid
table_of_command(NodeTag kind, Oid *old_schema)
{
	TupleDesc desc;
	ListCell *cell;

	foreach(cell, event_trigger_rows(F_PG_EVENT_TRIGGER_DDL_COMMANDS, &desc))
	{
		CollectedCommand *command = (CollectedCommand *) DatumGetPointer(
			event_trigger_field(lfirst(cell), desc, "command"));

		if (command->type == SCT_Simple && nodeTag(command->parsetree) == kind &&
			command->d.simple.address.classId == RelationRelationId)
		{
			*old_schema = command->d.simple.secondaryObject.objectId;
			return command->d.simple.address.objectId;
		}
	}
	return InvalidOid;
}

static void
watch_command_ended(Node *statement)
{
	Oid old_schema;
	Oid relid;

	/* Listing the command's objects costs more than a look-up, but a query may set search_path. */
	if (IsA(statement, CreateTableAsStmt) ||
		(IsA(statement, CreateStmt) &&
		 watch_find(RangeVarGetCreationNamespace(((CreateStmt *) statement)->relation)) != NULL))
		table_created(statement, table_of_command(nodeTag(statement), &old_schema));
	else if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->relation != NULL &&
			 ((RenameStmt *) statement)->subname == NULL)
		table_arrived(table_of_command(T_RenameStmt, &old_schema),
					  ((RenameStmt *) statement)->relation->relname);
	else if (IsA(statement, AlterObjectSchemaStmt))
	{
		relid = table_of_command(T_AlterObjectSchemaStmt, &old_schema);
		if (OidIsValid(relid) && old_schema != get_rel_namespace(relid))
			table_arrived(relid, NULL);
	}
	else if (IsA(statement, AlterTableStmt) &&
			 (has_subcommand((AlterTableStmt *) statement, AT_DetachPartition) ||
			  has_subcommand((AlterTableStmt *) statement, AT_DetachPartitionFinalize)))
		after_detach((AlterTableStmt *) statement);
	else if (IsA(statement, CreateFunctionStmt) && has_dump_settings() &&
			 !InSecurityRestrictedOperation() /* as watch_store() is */ &&
			 strcmp(strVal(llast(((CreateFunctionStmt *) statement)->funcname)), WATCH_FUNCTION) ==
				 0)
		is_restoring_watch = true;
}

/* Call this after the other event code, which has by then logged a new inheritance child. */
void
watch_follow(const EventTriggerData *event)
{
	if (creating_extension)
		return;
	if (strcmp(event->event, "ddl_command_start") == 0)
		watch_command_starts(event->parsetree);
	else if (strcmp(event->event, "ddl_command_end") == 0)
		watch_command_ended(event->parsetree);
}
