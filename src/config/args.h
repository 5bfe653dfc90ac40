#ifndef ROWLOG_ARGS_H
#define ROWLOG_ARGS_H

#include "access/tupdesc.h"

#include "format/layout.h"

typedef enum ArgKey
{
	ARG_DIFF,
	ARG_ALWAYS,
	ARG_AUTHOR,
	ARG_PK,
	ARG_ROWLOG,
	ARG_WITH,
	ARG_EXCLUDE,
	ARG_MASK,
	ARG_OPTIONAL,
	ARG_NODIFF,
	ARG_JSON,
	ARG_REQUIRE,
	ARG_QUERY,
	NUM_ARG_KEYS
} ArgKey;

/* One key=>value pair. */
typedef struct Arg
{
	ArgKey key;
	const char *column; /* the column that it names, if any */
	const char *value;	/* otherwise */
	DiffRule rule;		/* of json=> */
} Arg;

extern List *args_parse(List *literals);
extern List *args_print(List *args);
extern Arg *args_find(List *args, ArgKey key, const char *column);
extern const char *arg_name(ArgKey key);
extern char *arg_literal(ArgKey key, const char *value);
extern Arg *arg_copy(Arg arg);
extern bool arg_says_none(const Arg *arg);
extern bool same_but_for_case(const char *a, const char *b);
extern Form_pg_attribute find_column(TupleDesc desc, const char *name);

#endif
