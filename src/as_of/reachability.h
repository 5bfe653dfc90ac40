#ifndef ROWLOG_REACHABILITY_H
#define ROWLOG_REACHABILITY_H

#include "reader/row_keys.h"

/* A virtual generated column.  It is never stored, so it is computed from the past row. */
typedef struct Virtual
{
	int column;
	Bitmapset *inputs; /* indexes of columns */
	ExprState *expression;
	ExprContext *context;
} Virtual;

/* A time in a table's past, which the log can be shown to reach. */
typedef struct Cutoff
{
	TimestampTz at;
	List *straddlers; /* transactions that began before it and wrote after it */
	bool *known;	  /* for each column: does the log have its every change since? */
	List *virtuals;
} Cutoff;

extern Cutoff *cutoff_at(Timeline *table, TimestampTz at, bool partial);
extern void check_snapshot(const Timeline *table);
extern void append_undone_condition(Sql *sql, const Cutoff *cutoff);

#endif
