#ifndef ROWLOG_SQL_H
#define ROWLOG_SQL_H

#include "executor/spi.h"

#include "util/span.h"

/* A statement and its parameters.  Values are never spliced into the text. */
typedef struct Sql
{
	StringInfoData text;
	int count;
	Oid *types;
	Datum *values;
	char *nulls;
	SPIPlanPtr look_up; /* set by sql_prepare_look_up() */
} Sql;

/* Gets a row whose values are all extracted.  Returns false to end the query. */
typedef bool (*SlotVisitor)(TupleTableSlot *row, void *arg);

extern Sql *sql_new(void);
extern char *sql_parameter(Sql *sql, Oid type, Datum value);
extern void sql_append(Sql *sql, const char *format, ...) pg_attribute_printf(2, 3);
extern SPIPlanPtr sql_prepare(const Sql *sql, int cursor_options);
extern void sql_keep(SPIPlanPtr plan, MemoryContext owner);
extern void sql_prepare_look_up(Sql *sql);
extern bool sql_each_slot(Sql *sql, SlotVisitor visit, void *arg);
extern uint64 sql_run(Sql *sql, bool read_only);
extern NullableDatum sql_value(uint64 row, int column);
extern Datum text_array(List *strings);
extern Datum oid_array(List *oids);
extern List *text_array_to_list(Datum array);

#endif
