/*
 * args.c
 *		Parse and print trigger arguments, from one option table.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "utils/formatting.h"

#include "config/args.h"
#include "format/key.h"
#include "format/pairs.h"

/* pg_trigger counts arguments in 16 bits; a table has at most 1600 columns. */
#define MAX_ARGS 10000

PG_FUNCTION_INFO_V1(rowlog_argument);

static const struct
{
	const char *name;
	bool names_column;
	bool single;		 /* two different values contradict each other */
	const char *special; /* a value that is not a column's name */
} options[NUM_ARG_KEYS] = {
	[ARG_DIFF] = {"diff", .names_column = true, .special = "*"},
	[ARG_ALWAYS] = {"always", .names_column = true},
	[ARG_AUTHOR] = {"author", .names_column = true, .single = true, .special = ""},
	[ARG_PK] = {"pk", .names_column = true, .special = ""},
	[ARG_ROWLOG] = {"rowlog", .single = true},
	[ARG_WITH] = {"with", .names_column = true},
	[ARG_EXCLUDE] = {"exclude", .names_column = true},
	[ARG_MASK] = {"mask", .names_column = true},
	[ARG_OPTIONAL] = {"optional", .names_column = true},
	[ARG_NODIFF] = {"nodiff", .names_column = true},
	[ARG_JSON] = {"json", .names_column = true},
	[ARG_REQUIRE] = {"require", .single = true, .special = ""},
	[ARG_QUERY] = {"query", .single = true},
};

const char *
arg_name(ArgKey key)
{
	return options[key].name;
}

static ArgKey
parse_key(const char *name)
{
	StringInfoData known;

	for (ArgKey key = 0; key < NUM_ARG_KEYS; key++)
		if (pg_strcasecmp(name, options[key].name) == 0)
			return key;

	initStringInfo(&known);
	for (ArgKey key = 0; key < NUM_ARG_KEYS; key++)
		appendStringInfo(&known, key > 0 ? ", %s" : "%s", options[key].name);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown rowlog argument \"%s\"", name),
			errhint("The arguments are: %s.", known.data));
}

static void
refuse_value(ArgKey key, const char *value, const char *example)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value \"%s\" for rowlog argument \"%s\"", value, arg_name(key)),
			errhint("Write %s=>%s.", arg_name(key), example));
}

static Arg *
make_arg(ArgKey key, const char *value)
{
	Arg *arg = palloc0(sizeof(Arg));
	bool is_special = span_equal(span_of(value), span_of(options[key].special));
	List *parts;
	bool on;

	arg->key = key;
	if (value == NULL)
		refuse_value(key, "NULL", "\"null\" for a name that is spelled so");
	else if (key == ARG_JSON)
	{
		parts = split_escaped(value, ":");
		if (list_length(parts) < 2)
			refuse_value(key, value, "column:type, or json=>column:objectArray:key");
		arg->column = linitial(parts);
		arg->rule = diff_rule(lsecond(parts), list_copy_tail(parts, 2));
	}
	else if (key == ARG_REQUIRE && !is_special)
	{
		if (pg_strcasecmp(value, "author") != 0)
			refuse_value(key, value, "author");
		arg->value = "author";
	}
	else if (key == ARG_QUERY)
	{
		if (!parse_bool(value, &on))
			refuse_value(key, value, "on");
		arg->value = on ? "on" : "off";
	}
	else if (*value == '\0' && !is_special)
		refuse_value(key, value, options[key].names_column ? "column" : "table");
	else if (options[key].names_column && !is_special)
		arg->column = value;
	else
		arg->value = value;

	/* SQL cuts a long name, so the column goes by the cut one. */
	if (arg->column != NULL)
		arg->column = pnstrdup(
			arg->column, pg_mbcliplen(arg->column, (int) strlen(arg->column), NAMEDATALEN - 1));
	return arg;
}

static const char *
value_of(const Arg *arg)
{
	if (arg->key == ARG_JSON)
		return join_escaped(
			list_concat(list_make2(unconstify(char *, arg->column),
								   unconstify(char *, diff_type_names[arg->rule.type])),
						arg->rule.key_fields),
			":");
	return arg->column ? arg->column : arg->value;
}

/* The length of the literal's first pair.  hstore's parser alone would drop repeated keys. */
static size_t
first_pair_length(const char *literal)
{
	bool quoted = false;
	bool at_word_start = true;
	bool in_value = false;
	const char *c;

	for (c = literal; *c != '\0' && (quoted || *c != ','); c++)
	{
		if (*c == '\\' && c[1] != '\0')
			c++;
		else if (*c == '"' && (quoted || at_word_start))
			quoted = !quoted;
		else if (scanner_isspace(*c))
			continue;
		at_word_start = !quoted && !in_value && c > literal && c[-1] == '=' && c[0] == '>';
		in_value |= at_word_start;
	}
	return c - literal;
}

static void
explain_literal(void *literal)
{
	errcontext("rowlog argument %s", quote_literal_cstr(literal));
}

static HStore *
parse_pair(const char *pair)
{
	HStore *store = pairs_parse(pair);

	if (store == NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("rowlog argument \"%s\" is not a key=>value pair", pair),
				errhint("Write it as in 'diff=>status', and put double quotes around the whole of "
						"a value that has spaces or commas. Repeat the key for each column."));
	return store;
}

static List *
append_arg(List *args, Arg *arg)
{
	Arg *earlier = options[arg->key].single ? args_find(args, arg->key, NULL) : NULL;

	if (earlier != NULL && strcmp(value_of(earlier), value_of(arg)) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("rowlog argument \"%s\" is both \"%s\" and \"%s\"", arg_name(arg->key),
					   value_of(earlier), value_of(arg)),
				errhint("Remove one of the two."));
	if (list_length(args) == MAX_ARGS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a rowlog trigger takes at most %d arguments", MAX_ARGS));
	return lappend(args, arg);
}

/* From a list of hstore literals to a list of Arg. */
List *
args_parse(List *literals)
{
	List *args = NIL;
	ListCell *cell;

	foreach(cell, literals)
	{
		const char *rest = lfirst(cell);
		ErrorContextCallback context = {error_context_stack, explain_literal, lfirst(cell)};

		error_context_stack = &context;
		while (*rest != '\0')
		{
			size_t length = first_pair_length(rest);
			HStore *store = parse_pair(pnstrdup(rest, length));

			CHECK_FOR_INTERRUPTS();
			for (int i = 0; i < (int) HS_COUNT(store); i++)
				args = append_arg(args, make_arg(parse_key(span_to_cstring(pairs_key(store, i))),
												 span_to_cstring(pairs_value(store, i))));
			rest += length + (rest[length] == ',');
		}
		error_context_stack = context.previous;
	}
	return args;
}

/* Quotes more than hstore needs, which makes it right in any encoding and locale. */
static bool
needs_quotes(const char *value)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:*";

	return *value == '\0' || value[strspn(value, plain)] != '\0' ||
		   pg_strcasecmp(value, "null") == 0;
}

static char *
pair_literal(const char *key, const char *value)
{
	const char *quote = needs_quotes(value) ? "\"" : "";

	return psprintf("%s=>%s%s%s", key, quote,
					join_escaped(list_make1(unconstify(char *, value)), "\""), quote);
}

/* One pair, as it would be typed. */
char *
arg_literal(ArgKey key, const char *value)
{
	return pair_literal(arg_name(key), value);
}

Datum
rowlog_argument(PG_FUNCTION_ARGS)
{
	return CStringGetTextDatum(pair_literal(TextDatumGetCString(PG_GETARG_DATUM(0)),
											TextDatumGetCString(PG_GETARG_DATUM(1))));
}

/* The reverse of args_parse(), one literal for each pair. */
List *
args_print(List *args)
{
	List *literals = NIL;
	ListCell *cell;

	foreach(cell, args)
		literals =
			lappend(literals, arg_literal(((Arg *) lfirst(cell))->key, value_of(lfirst(cell))));
	return literals;
}

/* The first argument with that key, and with that column if one is given. */
Arg *
args_find(List *args, ArgKey key, const char *column)
{
	ListCell *cell;

	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);

		if (arg->key == key &&
			(column == NULL || span_equal(span_of(arg->column), span_of(column))))
			return arg;
	}
	return NULL;
}

Arg *
arg_copy(Arg arg)
{
	return memcpy(palloc(sizeof(Arg)), &arg, sizeof(Arg));
}

/* author=>"" and require=>"" only tell enable() not to keep the earlier value. */
bool
arg_says_none(const Arg *arg)
{
	return (arg->key == ARG_AUTHOR || arg->key == ARG_REQUIRE) && *value_of(arg) == '\0';
}

static char *
fold_case(const char *name)
{
	return str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
}

bool
same_but_for_case(const char *a, const char *b)
{
	return strcmp(fold_case(a), fold_case(b)) == 0;
}

/* The column of that name or, failing that, the only one that differs in letter case. */
Form_pg_attribute
find_column(TupleDesc desc, const char *name)
{
	Form_pg_attribute found = NULL;
	char *folded;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped &&
			strcmp(NameStr(TupleDescAttr(desc, i)->attname), name) == 0)
			return TupleDescAttr(desc, i);

	folded = fold_case(name);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		if (attr->attisdropped || strcmp(fold_case(NameStr(attr->attname)), folded) != 0)
			continue;
		if (found != NULL)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
					errmsg("column name \"%s\" is ambiguous", name),
					errhint("Write \"%s\" or \"%s\".", NameStr(found->attname),
							NameStr(attr->attname)));
		found = attr;
	}
	return found;
}
