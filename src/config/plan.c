/*
 * plan.c
 *		Work out from a trigger's arguments what it logs, and where.
 *
 * The same code serves the first write and the check at CREATE TRIGGER, so a
 * trigger that passes the one works in the other.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "citus/citus.h"
#include "config/args.h"
#include "config/plan.h"
#include "format/key.h"

#define NAMED_BY(key) (1 << (key))

/* What the arguments say about one column. */
typedef struct Mentions
{
	int keys;
	DiffRule rule;
} Mentions;

static void
contradiction(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message),
			errhint("%s", hint));
}

void
check_trigger_kind(const char *name, int16 type)
{
	if (TRIGGER_FOR_ROW(type) ? !TRIGGER_FOR_AFTER(type)
							  : type != (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_TRUNCATE))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog trigger \"%s\" is fired at the wrong time", name),
				errhint("Use AFTER INSERT OR UPDATE OR DELETE ... FOR EACH ROW, or BEFORE TRUNCATE "
						"... FOR EACH STATEMENT."));
}

RangeVar *
log_named_by(List *args, const char *table_schema)
{
	Arg *arg = args_find(args, ARG_ROWLOG, NULL);

	return log_name(arg ? arg->value : NULL, table_schema);
}

/* The trigger's log, or InvalidOid if there is no table of that name. */
Oid
plan_log(const TriggerRow *trigger, RangeVar **name)
{
	*name =
		log_named_by(args_parse(trigger->arguments), schema_of(original_trigger(trigger)->relid));
	return log_lookup(*name);
}

static LogTable *
open_log(List *args, Oid table, LOCKMODE lockmode)
{
	RangeVar *name = log_named_by(args, schema_of(table));
	Oid relid = InvalidOid;
	LogTable *log;

	/* The name may mean another table once we have the lock. */
	for (Oid found; (found = log_lookup(name)) != relid;)
		if (OidIsValid(relid = found) && lockmode != NoLock)
			LockRelationOid(relid, lockmode);
	if (!OidIsValid(relid))
	{
		char *quoted = quote_qualified_identifier(name->schemaname, name->relname);

		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("log %s of table %s does not exist", quoted, qualified_name(table)),
				errhint("SELECT rowlog.create_log(%s);", quote_literal_cstr(quoted)));
	}
	log = log_describe(relid);
	log_authorize(log, table);
	return log;
}

/*
 * The column that an argument means, or NULL.  Letter case is ignored where that is unambiguous,
 * unless optional=> lists both spellings, which says that they are two columns.
 */
Form_pg_attribute
argument_column(List *args, const Arg *arg, TupleDesc desc)
{
	Form_pg_attribute attr = find_column(desc, arg->column);

	if (attr != NULL && strcmp(NameStr(attr->attname), arg->column) != 0 &&
		args_find(args, ARG_OPTIONAL, arg->column) &&
		args_find(args, ARG_OPTIONAL, NameStr(attr->attname)))
		return NULL;
	return attr;
}

/* Whether mask=> or exclude=> keeps the column's values out of the log. */
bool
arguments_hide(List *args, const char *column)
{
	return args_find(args, ARG_MASK, column) || args_find(args, ARG_EXCLUDE, column);
}

static void
check_absent_column(const LogPlan *plan, const Arg *arg)
{
	if (args_find(plan->args, ARG_OPTIONAL, arg->column) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of %s=> does not exist in %s", arg->column,
					   arg_name(arg->key), qualified_name(plan->rel)),
				strcmp(arg->column, "*") == 0
					? errhint("Only diff=> takes *. Name each column.")
					: errhint("Correct the name, or add %s if the column may be absent.",
							  quote_literal_cstr(arg_literal(ARG_OPTIONAL, arg->column))));
}

static bool
same_rule(DiffRule a, DiffRule b)
{
	return a.type == b.type &&
		   strcmp(join_escaped(a.key_fields, ":"), join_escaped(b.key_fields, ":")) == 0;
}

/* Indexed like the table's columns. */
static Mentions *
collect_mentions(const LogPlan *plan, TupleDesc desc)
{
	Mentions *mentions = palloc0(desc->natts * sizeof(Mentions));
	Form_pg_attribute *columns = palloc(list_length(plan->args) * sizeof(Form_pg_attribute));
	ListCell *cell;

	/* Find them all first: respelling one argument would change how the others are read. */
	foreach(cell, plan->args)
	{
		Arg *arg = lfirst(cell);
		Form_pg_attribute attr = arg->column ? argument_column(plan->args, arg, desc) : NULL;

		if (arg->column != NULL && attr == NULL)
			check_absent_column(plan, arg);
		columns[foreach_current_index(cell)] = attr;
	}
	foreach(cell, plan->args)
	{
		Arg *arg = lfirst(cell);
		Form_pg_attribute attr = columns[foreach_current_index(cell)];
		Mentions *of_column;

		if (attr == NULL)
			continue;
		if (column_is_virtual(attr) && arg->key != ARG_OPTIONAL)
			contradiction(psprintf("virtual column \"%s\" cannot be logged", arg->column),
						  "Name the columns that it is computed from.");
		arg->column = pstrdup(NameStr(attr->attname));
		of_column = &mentions[attr->attnum - 1];
		if (arg->key == ARG_JSON)
		{
			if ((of_column->keys & NAMED_BY(ARG_JSON)) && !same_rule(of_column->rule, arg->rule))
				contradiction(psprintf("column \"%s\" has two json=> arguments", arg->column),
							  "Remove one of the two.");
			of_column->rule = arg->rule;
		}
		of_column->keys |= NAMED_BY(arg->key);
	}
	return mentions;
}

static Column *
make_column(LogPlan *plan, Form_pg_attribute attr)
{
	Column *column = palloc0(sizeof(Column));

	column->name = span_of(pstrdup(NameStr(attr->attname)));
	column->index = attr->attnum - 1;
	text_codec_init(&column->codec, attr->atttypid, attr->atttypmod);
	plan->width = Max(plan->width, attr->attnum);
	return column;
}

static bool
monitors_all(List *args)
{
	ListCell *cell;

	foreach(cell, args)
		if (((Arg *) lfirst(cell))->key == ARG_DIFF && ((Arg *) lfirst(cell))->column == NULL)
			return true;
	return !args_find(args, ARG_DIFF, NULL) && !args_find(args, ARG_ALWAYS, NULL);
}

static int
compare_names(const void *a, const void *b)
{
	return span_compare((*(Column *const *) a)->name, (*(Column *const *) b)->name);
}

static void
choose_stored_columns(LogPlan *plan, TupleDesc desc, const Mentions *mentions)
{
	const int monitoring = NAMED_BY(ARG_DIFF) | NAMED_BY(ARG_ALWAYS) | NAMED_BY(ARG_MASK);
	bool all = monitors_all(plan->args);
	StringInfo tag_text = makeStringInfo();

	plan->stored = palloc(desc->natts * sizeof(Column *));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		int keys = mentions[i].keys;
		bool with = keys & NAMED_BY(ARG_WITH);
		bool named = with || (keys & monitoring);
		Column *column;
		Tag tag;

		if (named && (keys & NAMED_BY(ARG_EXCLUDE)))
			contradiction(
				psprintf("column \"%s\" is both excluded and logged", NameStr(attr->attname)),
				"Remove exclude=>, or the column's diff=>, always=>, with=> and mask=>.");
		if (attr->attisdropped || column_is_virtual(attr) || (keys & NAMED_BY(ARG_EXCLUDE)) ||
			!(named || all))
			continue;

		column = plan->stored[plan->stored_count++] = make_column(plan, attr);
		column->monitored = !with || (keys & monitoring);
		column->in_every_entry = with || (keys & NAMED_BY(ARG_ALWAYS));
		column->masked = keys & NAMED_BY(ARG_MASK);

		tag = tag_of_type(attr->atttypid);
		tag.masked = column->masked;
		tag.no_diff = keys & NAMED_BY(ARG_NODIFF);
		tag.with = with;
		tag.rule = mentions[i].rule;
		resetStringInfo(tag_text);
		tag_print(tag_text, &tag);
		column->tag = span_of(pstrdup(tag_text->data));
	}
	qsort(plan->stored, plan->stored_count, sizeof(Column *), compare_names);
}

static bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == OIDOID;
}

/* Can the log's pk hold such a key?  One that is too large still fails its own write. */
static bool
log_holds_key(const LogTable *log, TupleDesc desc, List *names)
{
	Oid log_type = getBaseType(log->pk_type);
	Oid key_type = getBaseType(column_spelled(desc, linitial(names))->atttypid);

	if (TypeCategory(log_type) == TYPCATEGORY_STRING)
		return true;
	return list_length(names) == 1 &&
		   (key_type == log_type ||
			(is_integer_type(key_type) && (is_integer_type(log_type) || log_type == NUMERICOID)));
}

/* For "id" and pk=>, text and numbers get the benefit of the doubt, as in dklab_rowlog. */
static bool
log_may_hold_key(const LogTable *log, TupleDesc desc, List *names)
{
	char category = TypeCategory(column_spelled(desc, linitial(names))->atttypid);

	return log_holds_key(log, desc, names) ||
		   (list_length(names) == 1 &&
			(category == TYPCATEGORY_STRING ||
			 (category == TYPCATEGORY_NUMERIC && category == TypeCategory(log->pk_type))));
}

/* The columns of pk=>.  False if there are none, or one is absent. */
static bool
named_key(const LogPlan *plan, TupleDesc desc, List **names)
{
	bool keyless = false;
	ListCell *cell;

	foreach(cell, plan->args)
	{
		Arg *arg = lfirst(cell);

		if (arg->key != ARG_PK)
			continue;
		if (arg->column == NULL)
			keyless = true;
		else if (column_spelled(desc, arg->column) == NULL)
			return false;
		else if (args_find(plan->args, ARG_PK, arg->column) == arg)
			*names = lappend(*names, unconstify(char *, arg->column));
	}
	if (keyless && *names != NIL)
		contradiction("pk=>\"\" contradicts the other pk=> argument", "Remove one of the two.");
	return keyless || *names != NIL;
}

/* Without a lock on the table, its key can be newer than "desc". */
static List *
primary_key_columns(const LogPlan *plan, TupleDesc desc)
{
	List *names = primary_key_names(plan->rel);
	ListCell *cell;

	foreach(cell, names)
		if (column_spelled(desc, lfirst(cell)) == NULL)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("%s was altered concurrently", qualified_name(plan->rel)));
	return names;
}

/* The columns of pk=>, or else the primary key's, or else "id". */
static List *
key_names(const LogPlan *plan, TupleDesc desc)
{
	List *names = NIL;
	bool fits = true;

	if (!named_key(plan, desc, &names))
	{
		Form_pg_attribute id = column_spelled(desc, "id");
		bool has_id = id != NULL && !column_is_virtual(id);

		names = primary_key_columns(plan, desc);
		if (names == NIL || !log_holds_key(plan->log, desc, names))
		{
			fits = has_id || names == NIL;
			names = has_id ? list_make1("id") : NIL;
		}
	}
	if (!fits || (names != NIL && !log_may_hold_key(plan->log, desc, names)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the key of %s does not fit column \"pk\" of log %s, which has type %s",
					   qualified_name(plan->rel), plan->log->name,
					   format_type_be(plan->log->pk_type)),
				errhint("Retype it to text with rowlog.create_log(%s), or choose a key with pk=>.",
						quote_literal_cstr(plan->log->name)));
	return names;
}

/* The key and the author are stored outside the hstores, where no mask applies. */
static Column *
unmasked_column(LogPlan *plan, TupleDesc desc, const char *name, const char *role)
{
	if (args_find(plan->args, ARG_MASK, name) != NULL)
		contradiction(psprintf("the %s column \"%s\" cannot be masked", role, name),
					  psprintf("Remove the mask, or choose another %s.", role));
	return make_column(plan, column_spelled(desc, name));
}

/* Each entry of a distributed table holds its row's distribution column, which no mask reaches. */
static void
plan_distribution(LogPlan *plan, TupleDesc desc, const TriggerRow *trigger)
{
	const char *column = citus_distribution_column(plan->rel);
	Form_pg_attribute attr = column_spelled(desc, column);

	if (attr == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("%s was altered concurrently", qualified_name(plan->rel)));
	plan->tenant = attr->attnum;
	if (arguments_hide(plan->args, column))
		citus_refuse(plan->rel, "masking or excluding the distribution column",
					 "The log is distributed by its values.");
	if (plan->stores_query)
		citus_refuse(plan->rel, "query=>on", "A worker does not see the client's statement.");
	if (trigger->enabled == TRIGGER_FIRES_ALWAYS || trigger->enabled == TRIGGER_FIRES_ON_REPLICA)
		citus_refuse(plan->rel, "logging in replica mode",
					 "Moving a shard would log its changes a second time.");
}

/*
 * "desc" has the columns of the trigger's table or of one of its partitions.  Keeps "log_lock",
 * which may be NoLock, on the log.
 */
LogPlan *
plan_build(TupleDesc desc, const TriggerRow *trigger, LOCKMODE log_lock)
{
	LogPlan *plan = palloc0(sizeof(LogPlan));
	List *key;
	Arg *arg;
	ListCell *cell;

	check_trigger_kind(trigger->name, trigger->type);
	plan->rel = original_trigger(trigger)->relid;
	if (looks_like_log(plan->rel))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is a log, and cannot be logged", qualified_name(plan->rel)),
				errhint("Put the trigger on the tables whose changes it should record."));
	plan->args = args_parse(trigger->arguments);
	choose_stored_columns(plan, desc, collect_mentions(plan, desc));
	plan->log = open_log(plan->args, plan->rel, log_lock);

	key = key_names(plan, desc);
	plan->key = palloc(list_length(key) * sizeof(Column *));
	foreach(cell, key)
		plan->key[plan->key_count++] = unmasked_column(plan, desc, lfirst(cell), "key");
	if ((arg = args_find(plan->args, ARG_AUTHOR, NULL)) && !arg_says_none(arg) &&
		column_spelled(desc, arg->column))
		plan->author = unmasked_column(plan, desc, arg->column, "author");

	plan->logs_every_update = args_find(plan->args, ARG_ALWAYS, NULL) != NULL;
	arg = args_find(plan->args, ARG_REQUIRE, NULL);
	plan->requires_author = arg != NULL && !arg_says_none(arg);
	arg = args_find(plan->args, ARG_QUERY, NULL);
	plan->stores_query = arg != NULL && strcmp(arg->value, "on") == 0;
	if (plan->stores_query && arguments_hide(plan->args, NULL))
		contradiction("query=>on cannot be combined with mask=> or exclude=>",
					  "The statement's text would show the hidden values. Remove query=>on.");
	if (citus_check_logging(plan->rel, plan->log->relid))
		plan_distribution(plan, desc, trigger);
	return plan;
}

List *
plan_key_names(const LogPlan *plan)
{
	List *names = NIL;

	for (int i = 0; i < plan->key_count; i++)
		names = lappend(names, unconstify(char *, plan->key[i]->name.data));
	return names;
}

/* NULL if the column is not stored. */
Column *
plan_column(const LogPlan *plan, Span name)
{
	Column wanted = {name};
	Column *key = &wanted;
	Column **found =
		bsearch(&key, plan->stored, plan->stored_count, sizeof(Column *), compare_names);

	return found ? *found : NULL;
}
