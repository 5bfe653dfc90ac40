/*
 * follow.c
 *		Rewrite triggers' arguments, so that after DDL they mean what they meant.
 *
 * The arguments stay the only place where options live.  A dump therefore carries
 * them, and psql's \d shows them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "config/args.h"
#include "config/plan.h"
#include "ddl/ddl.h"
#include "ddl/watch.h"
#include "journal/coverage.h"

static void
store_args(const TriggerRow *trigger, List *args)
{
	List *literals = args_print(args);
	Oid function = extension_function(LOGGING_FUNCTION);
	ListCell *table;
	ListCell *cell;

	foreach(table, with_partitions(trigger->relid))
		foreach(cell, triggers_on(lfirst_oid(table), function))
			if (original_trigger(lfirst(cell))->oid == trigger->oid)
				trigger_set_arguments(lfirst(cell), literals);
	CommandCounterIncrement();
}

static List *
append_arg(List *args, Arg arg)
{
	return lappend(args, arg_copy(arg));
}

static void
respell(const TriggerRow *trigger)
{
	TupleDesc desc = columns_of(trigger->relid);
	List *as_written = args_parse(trigger->arguments);
	List *args = args_parse(trigger->arguments);
	bool changed = false;
	ListCell *cell;

	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);
		const char **name = arg->key == ARG_ROWLOG ? &arg->value : &arg->column;
		const char *spelling = *name;
		Form_pg_attribute attr;

		if (arg->key == ARG_ROWLOG)
		{
			RangeVar *log = log_name(arg->value, schema_of(trigger->relid));

			spelling = quote_qualified_identifier(strchr(arg->value, '.') ? log->schemaname : NULL,
												  log->relname);
		}
		else if (arg->column != NULL && (attr = argument_column(as_written, arg, desc)))
			spelling = pstrdup(NameStr(attr->attname));
		changed |= !span_equal(span_of(*name), span_of(spelling));
		*name = spelling;
	}
	if (changed)
		store_args(trigger, args);
}

/*
 * Stores names as the catalog spells them, so that no later object can capture one, and
 * a rename finds them.  An optional column may get its spelling long after the trigger.
 */
void
follow_spelling(Oid relid)
{
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
		respell(lfirst(cell));
}

static List *
make_optional(List *args, const char *column)
{
	return args_find(args, ARG_OPTIONAL, column) ? args
												 : append_arg(args, (Arg){ARG_OPTIONAL, column});
}

/* Also keeps its arguments from a column that differs only in case; see argument_column(). */
static List *
mark_absent(List *args, Oid relid, const char *column)
{
	TupleDesc desc = columns_of(relid);
	ListCell *cell;

	args = make_optional(args, column);

	/* The same command may have added a column, which is then its return. */
	foreach(cell, state_replay(journal_read(relid, NULL))->columns)
	{
		const char *other = ((ColumnState *) lfirst(cell))->name;

		if (strcmp(other, column) != 0 && column_spelled(desc, other) &&
			same_but_for_case(other, column))
			args = make_optional(args, other);
	}
	return args;
}

/* Calls it "new_name" from now on or, given none, makes it optional. */
static void
follow_column(Oid relid, const char *old_name, const char *new_name)
{
	ListCell *trigger;
	ListCell *cell;

	foreach(trigger, logging_triggers(relid))
	{
		List *args = args_parse(((TriggerRow *) lfirst(trigger))->arguments);
		bool named = false;

		foreach(cell, args)
		{
			Arg *arg = lfirst(cell);

			if (arg->column == NULL || strcmp(arg->column, old_name) != 0)
				continue;
			named = true;
			if (new_name != NULL)
				arg->column = new_name;
		}
		if (named && new_name == NULL)
			args = mark_absent(args, relid, old_name);
		if (named)
			store_args(lfirst(trigger), args);
	}
}

void
follow_column_rename(Oid relid, const char *old_name, const char *new_name)
{
	bool was_hidden = arguments_hide(all_arguments_of(relid), old_name);
	ColumnState *known;

	follow_column(relid, old_name, new_name);
	follow_spelling(relid);
	record_column_event(relid, JOURNAL_RENAME, old_name, new_name);

	/* It can have taken the name of a hidden column that was dropped. */
	if (was_hidden || !arguments_hide(all_arguments_of(relid), new_name))
		return;
	if ((known = state_column(state_replay(journal_read(relid, NULL)), new_name)) != NULL)
		check_exposure(relid, new_name, known->monitored);
}

void
follow_column_drop(Oid relid, const char *name)
{
	follow_column(relid, name, NULL);
	record_column_event(relid, JOURNAL_DROP, name, NULL);
}

static void
point_at_log(const TriggerRow *trigger, const char *schema, const char *name)
{
	List *args = args_parse(trigger->arguments);
	RangeVar *now = log_named_by(args, schema_of(trigger->relid));
	ListCell *cell;

	if (strcmp(now->schemaname, schema) == 0 && strcmp(now->relname, name) == 0)
		return;
	foreach(cell, args)
		if (((Arg *) lfirst(cell))->key == ARG_ROWLOG)
			args = foreach_delete_current(args, cell);
	store_args(trigger, append_arg(args, (Arg){ARG_ROWLOG,
											   .value = quote_qualified_identifier(schema, name)}));
}

/* A logged table or a log was renamed, or moved to another schema. */
void
follow_move(Oid relid, const char *old_schema, const char *old_name)
{
	bool is_log = looks_like_log(relid);
	ListCell *cell;

	foreach(cell, logging_triggers(is_log ? InvalidOid : relid))
	{
		TriggerRow *trigger = lfirst(cell);
		RangeVar *log = log_named_by(args_parse(trigger->arguments),
									 is_log ? schema_of(trigger->relid) : old_schema);

		if (!is_log)
			point_at_log(trigger, log->schemaname, log->relname);
		else if (strcmp(log->schemaname, old_schema) == 0 && strcmp(log->relname, old_name) == 0)
			point_at_log(trigger, schema_of(relid), get_rel_name(relid));
	}
	if (is_log)
		watch_follow_log(old_schema, old_name, schema_of(relid), get_rel_name(relid));
}

/* The server tells only of the extension, but moves all the tables that belong to it. */
void
follow_extension_move(Oid extension, const char *old_schema, Oid new_schema)
{
	ListCell *cell;

	foreach(cell, logging_triggers(InvalidOid))
	{
		TriggerRow *trigger = lfirst(cell);
		bool moved = getExtensionOfObject(RelationRelationId, trigger->relid) == extension;
		RangeVar *log = log_named_by(args_parse(trigger->arguments),
									 moved ? old_schema : schema_of(trigger->relid));
		Oid moved_log = get_relname_relid(log->relname, new_schema);

		if (strcmp(log->schemaname, old_schema) == 0 && OidIsValid(moved_log) &&
			getExtensionOfObject(RelationRelationId, moved_log) == extension)
			point_at_log(trigger, schema_of(moved_log), log->relname);
		else if (moved)
			point_at_log(trigger, log->schemaname, log->relname);
	}
}

void
follow_schema_rename(const char *old_name, const char *new_name)
{
	ListCell *cell;

	foreach(cell, logging_triggers(InvalidOid))
	{
		TriggerRow *trigger = lfirst(cell);
		RangeVar *log = log_named_by(args_parse(trigger->arguments), schema_of(trigger->relid));

		if (strcmp(log->schemaname, old_name) == 0)
			point_at_log(trigger, new_name, log->relname);
	}
	watch_follow_log(old_name, NULL, new_name, NULL);
}
