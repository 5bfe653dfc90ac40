/*
 * columns.c
 *		Work out what "columns", "ignore" and "fill" mean for each table.
 *
 * A name counts in every table that has the column, unless it is written as table.column.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "rewrite/rewriteHandler.h"
#include "utils/jsonb.h"

#include "config/args.h"
#include "journal/backfill.h"
#include "revert/undo.h"

/* Without the spaces and the double quotes around it. */
static char *
bare_name(const char *typed)
{
	return TextDatumGetCString(
		DirectFunctionCall2(btrim, CStringGetTextDatum(typed), CStringGetTextDatum(" \t\r\n\"")));
}

/* The column that has this name, in any case, or else the one that last had it. */
static int
column_called(const Timeline *table, const char *name)
{
	Form_pg_attribute attr = find_column(table->desc, name);
	int column = NO_COLUMN;
	ListCell *cell;

	if (attr != NULL)
		return attr->attnum - 1;
	foreach(cell, table->renames)
	{
		JournalRow *row = lfirst(cell);

		if (pg_strcasecmp(row->subject, name) == 0)
			column = column_now(table, span_of(row->subject), row->at - 1);
	}
	return column;
}

static int
column_typed_as(const Timeline *table, const char *typed)
{
	const char *dot = strrchr(typed, '.');
	int column = column_called(table, typed);

	if (column == NO_COLUMN)
		column = column_called(table, bare_name(typed));
	if (column == NO_COLUMN && dot != NULL)
	{
		char *prefix = bare_name(pnstrdup(typed, dot - typed));

		if (pg_strcasecmp(prefix, RelationGetRelationName(table->rel)) == 0 ||
			pg_strcasecmp(prefix, bare_name(table->name)) == 0)
			column = column_called(table, bare_name(dot + 1));
	}
	return column;
}

/* The rules of the columns that the name stands for. */
static List *
rules_named(List *undoers, const char *argument, const char *typed)
{
	List *rules = NIL;
	ListCell *cell;

	foreach(cell, undoers)
	{
		Undoer *undoer = lfirst(cell);
		int column = column_typed_as(undoer->table, typed);

		if (column == NO_COLUMN)
			continue;
		if (column_is_writable(undoer->table, column) || strcmp(argument, "ignore") == 0)
			rules = lappend(rules, &undoer->columns[column]);
		else
			ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
					errmsg("%s names \"%s\", which is a generated column of %s", argument, typed,
						   undoer->table->name),
					errhint("Name the columns that it is computed from."));
	}
	if (rules != NIL)
		return rules;
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("%s names \"%s\", which is not a column of %s", argument, typed,
				   list_length(undoers) == 1 ? ((Undoer *) linitial(undoers))->table->name
											 : "any table that the entries belong to"),
			strchr(typed, ',') ? errhint("Give each name as an element of its own: '{a, b}'.") : 0);
}

static void
explain_fill(void *arg)
{
	ColumnRule *rule = arg;

	errcontext("value in fill for column \"%s\" of %s", column_name(rule->table, rule->column),
			   rule->table->name);
}

/* The server converts it, so that a JSON array suits an array column and an object a jsonb one. */
static void
set_fill(ColumnRule *rule, JsonbValue *json)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorContextCallback context = {error_context_stack, explain_fill, rule};
	Form_pg_attribute attr = column_attribute(rule->table, rule->column);
	Sql *sql = sql_new();

	sql_append(sql, "SELECT v FROM jsonb_to_record(jsonb_build_object('v', %s)) AS (v %s)",
			   sql_parameter(sql, JSONBOID, JsonbPGetDatum(JsonbValueToJsonb(json))),
			   format_type_with_typemod(attr->atttypid, attr->atttypmod));
	error_context_stack = &context;
	sql_run(sql, true);
	MemoryContextSwitchTo(caller);
	rule->fill = span_copy(cell_text(rule->table, rule->column, sql_value(0, 0)));
	rule->has_fill = true;
	error_context_stack = context.previous;
}

static void
apply_fill(List *undoers, Jsonb *fill)
{
	JsonbIterator *iterator = JsonbIteratorInit(&fill->root);
	JsonbIteratorToken token;
	JsonbValue value;
	List *rules = NIL;
	ListCell *cell;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
		if (token == WJB_KEY)
			rules =
				rules_named(undoers, "fill", pnstrdup(value.val.string.val, value.val.string.len));
		else if (token == WJB_VALUE)
			foreach(cell, rules)
				set_fill(lfirst(cell), &value);
}

static void
start_rules(Undoer *undoer, const RevertRequest *request)
{
	Timeline *table = undoer->table;

	undoer->undoes_some_columns = request->columns != NIL || request->ignore != NIL;
	undoer->columns = palloc0(table->desc->natts * sizeof(ColumnRule));
	for (int i = 0; i < table->desc->natts; i++)
	{
		ColumnRule *rule = &undoer->columns[i];

		*rule = (ColumnRule){table, i, .undone = request->columns == NIL};
		if (!column_is_writable(table, i))
			continue;
		rule->has_default = column_attribute(table, i)->attidentity ||
							build_column_default(table->rel, i + 1) != NULL;
	}
}

/* Looks it up when first needed, since that can open each partition. */
const char *
column_backfill(Undoer *undoer, int column)
{
	ColumnRule *rule = &undoer->columns[column];

	if (!rule->backfill_known)
	{
		MemoryContext caller = MemoryContextSwitchTo(undoer->context);

		rule->backfill = backfill_of(undoer->table, column);
		rule->backfill_known = true;
		MemoryContextSwitchTo(caller);
	}
	return rule->backfill;
}

/* Call this with a safe search_path. */
void
set_column_rules(List *undoers, const RevertRequest *request)
{
	ListCell *name;
	ListCell *cell;

	foreach(cell, undoers)
		start_rules(lfirst(cell), request);
	foreach(name, request->columns)
		foreach(cell, rules_named(undoers, "columns", lfirst(name)))
			((ColumnRule *) lfirst(cell))->undone = true;
	foreach(name, request->ignore)
		foreach(cell, rules_named(undoers, "ignore", lfirst(name)))
		{
			ColumnRule *rule = lfirst(cell);

			if (rule->undone && request->columns != NIL)
				ereport(
					ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("column \"%s\" is in both columns and ignore", (char *) lfirst(name)));
			rule->undone = false;
			rule->ignored = true;
		}
	if (request->fill != NULL)
		apply_fill(undoers, request->fill);

	foreach(cell, undoers)
	{
		Undoer *undoer = lfirst(cell);

		undoer->undoes_whole_key = true;
		for (int i = 0; i < undoer->table->key_count; i++)
			undoer->undoes_whole_key &= undoer->columns[undoer->table->key[i]].undone;
	}
}
