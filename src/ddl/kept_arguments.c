/*
 * kept_arguments.c
 *		What enable() keeps of a table's earlier arguments, and passes to inheritance children.
 *
 * Forgetting an argument must not send entries to another log, lose their author or show a hidden
 * column.  So those arguments stay until a call says otherwise, and all others are replaced.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/lsyscache.h"

#include "config/plan.h"
#include "ddl/ddl.h"
#include "ddl/succession.h"
#include "util/sql.h"
#include "util/subtransaction.h"

PG_FUNCTION_INFO_V1(rowlog_enable_arguments);

static bool
parse_in_place(void *list)
{
	*(List **) list = args_parse(*(List **) list);
	return true;
}

/* The arguments of its triggers, enable()'s first.  One that cannot be parsed is being repaired. */
static List *
own_arguments(Oid relid)
{
	List *args = NIL;
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
	{
		TriggerRow *trigger = lfirst(cell);
		List *parsed = trigger->arguments;

		if (in_subtransaction(parse_in_place, &parsed) == NULL)
			args = strcmp(trigger->name, ROW_TRIGGER) == 0 ? list_concat(parsed, args)
														   : list_concat(args, parsed);
	}
	return args;
}

static bool
hides(const Arg *arg)
{
	return arg->key == ARG_MASK || arg->key == ARG_EXCLUDE;
}

static List *
only_hiding(List *args)
{
	ListCell *cell;

	foreach(cell, args)
		if (!hides(lfirst(cell)) && ((Arg *) lfirst(cell))->key != ARG_OPTIONAL)
			args = foreach_delete_current(args, cell);
	return args;
}

/* An unqualified log is in the schema of the table whose arguments name it. */
static Arg *
log_argument_for_child(List *args, Oid parent)
{
	RangeVar *log = log_named_by(args, schema_of(parent));

	return arg_copy(
		(Arg){ARG_ROWLOG, .value = quote_qualified_identifier(log->schemaname, log->relname)});
}

/* What the table had, or else takes over; of two arguments that disagree, the first counts. */
static List *
earlier_arguments(Oid relid)
{
	List *args = own_arguments(relid);
	bool has_own;
	ListCell *cell;

	if (logging_triggers(relid) == NIL)
		args = predecessor_arguments(relid);
	has_own = args != NIL || logging_triggers(relid) != NIL;

	/* Partitions that were logged by themselves come under this table. */
	foreach(cell, get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
					  ? find_all_inheritors(relid, NoLock, NULL)
					  : NIL)
		args = list_concat(args, only_hiding(own_arguments(lfirst_oid(cell))));

	/* A child's rows can be read through its parent, so it hides what that hides. */
	foreach(cell, get_rel_relispartition(relid) ? NIL : parents_of(relid))
	{
		List *inherited = own_arguments(lfirst_oid(cell));

		if (has_own || logging_triggers(lfirst_oid(cell)) == NIL)
			inherited = only_hiding(inherited);
		else if (get_rel_namespace(lfirst_oid(cell)) != get_rel_namespace(relid))
			inherited = lcons(log_argument_for_child(inherited, lfirst_oid(cell)), inherited);
		args = list_concat(args, inherited);
	}
	return args;
}

/* The name of the column that the argument means, or its own spelling if there is none. */
static const char *
column_meant(List *args, const Arg *arg, TupleDesc desc)
{
	Form_pg_attribute attr = argument_column(args, arg, desc);

	return attr ? NameStr(attr->attname) : arg->column;
}

/* Does one of the arguments say how the column is to be stored? */
static bool
decides_column(List *args, const char *column, TupleDesc desc)
{
	ListCell *cell;

	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (arg->column != NULL &&
			(hides(arg) || arg->key == ARG_DIFF || arg->key == ARG_ALWAYS ||
			 arg->key == ARG_WITH) &&
			(strcmp(arg->column, column) == 0 ||
			 (column_spelled(desc, arg->column) == NULL &&
			  strcmp(column_meant(args, arg, desc), column) == 0)))
			return true;
	}
	return false;
}

/* "all" has the call's arguments, and "earlier" the others. */
static List *
arguments_to_keep(List *all, List *earlier, TupleDesc desc)
{
	int given = list_length(all);
	ListCell *cell;

	all = list_copy(all);
	foreach(cell, earlier)
	{
		Arg *arg = lfirst(cell);
		bool is_single =
			arg->key == ARG_ROWLOG || arg->key == ARG_AUTHOR || arg->key == ARG_REQUIRE;
		Form_pg_attribute namesake;

		if (is_single ? args_find(all, arg->key, NULL) != NULL
					  : !hides(arg) || decides_column(all, column_meant(earlier, arg, desc), desc))
			continue;
		all = lappend(all, arg);
		if (arg->column == NULL || argument_column(earlier, arg, desc) != NULL)
			continue;

		/* The column is absent for now; see argument_column() for the second one. */
		if (args_find(all, ARG_OPTIONAL, arg->column) == NULL)
			all = lappend(all, arg_copy((Arg){ARG_OPTIONAL, arg->column}));
		if ((namesake = find_column(desc, arg->column)) != NULL)
			all = lappend(all, arg_copy((Arg){ARG_OPTIONAL, NameStr(namesake->attname)}));
	}
	return list_copy_tail(all, given);
}

/* A child inherits no primary key, but its entries should be found by the parent's. */
static List *
inherited_key(Oid child)
{
	List *parents = parents_of(child);
	List *key = NIL;
	ListCell *cell;

	if (parents == NIL || get_rel_relispartition(child) || primary_key_names(child) != NIL)
		return NIL;
	foreach(cell, own_arguments(linitial_oid(parents)))
	{
		Arg *arg = lfirst(cell);

		if (arg->key == ARG_PK && arg->column != NULL && !args_find(key, ARG_PK, arg->column))
			key = lappend(key, arg);
	}
	foreach(cell, key == NIL ? primary_key_names(linitial_oid(parents)) : NIL)
		key = lappend(key, arg_copy((Arg){ARG_PK, lfirst(cell)}));
	return list_length(key) == 1 && args_find(key, ARG_PK, "id") ? NIL : key;
}

/*
 * For a table, a call's arguments and the table that the call named: the arguments to create the
 * triggers with, and those among them that were kept.
 */
Datum
rowlog_enable_arguments(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	List *literals = text_array_to_list(PG_GETARG_DATUM(1));
	Oid named = PG_GETARG_OID(2);
	List *args = args_parse(literals);
	List *kept = args_print(arguments_to_keep(args, earlier_arguments(relid), columns_of(relid)));
	List *key = args_find(args, ARG_PK, NULL) ? NIL : args_print(inherited_key(relid));
	bool edited = false;
	Datum values[2];
	bool isnull[2] = {0};
	TupleDesc desc;
	ListCell *cell;

	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);

		if (arg->key == ARG_ROWLOG && get_rel_namespace(relid) != get_rel_namespace(named))
			lfirst(cell) = log_argument_for_child(list_make1(arg), named);
		else if (arg_says_none(arg))
			args = foreach_delete_current(args, cell);
		else
			continue;
		edited = true;
	}
	values[0] =
		text_array(list_concat(list_concat(edited ? args_print(args) : literals, kept), key));
	values[1] = text_array(kept);
	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, isnull));
}

/* The row trigger of a table that enable() has set up, or NULL.  One made by hand does not count.
 */
static TriggerRow *
enabled_row_trigger(Oid relid)
{
	TriggerRow *row = NULL;
	bool is_whole = get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE;
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
	{
		TriggerRow *trigger = lfirst(cell);

		if (strcmp(trigger->name, ROW_TRIGGER) == 0)
			row = trigger;
		is_whole |= strcmp(trigger->name, TRUNCATE_TRIGGER) == 0;
	}
	return is_whole ? row : NULL;
}

/* Logs a new inheritance child as its parent is.  One that is logged already keeps its options. */
void
enable_new_child(Oid parent, Oid child)
{
	TriggerRow *model = enabled_row_trigger(parent);
	TriggerRow *own = enabled_row_trigger(child);
	Sql *sql;

	if (model == NULL)
		return;
	require_current_extension();
	if (own != NULL)
		model = own;
	sql = sql_new();
	sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(child));
	sql_parameter(sql, TEXTARRAYOID, text_array(model->arguments));
	sql_parameter(sql, REGCLASSOID, ObjectIdGetDatum(model->relid));
	sql_append(sql, "SELECT rowlog_internal.enable_tree($1, $2, $3)");
	sql_run(sql, false);
}
