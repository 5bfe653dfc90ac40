#ifndef ROWLOG_HISTORY_H
#define ROWLOG_HISTORY_H

#include "read/rows.h"
#include "read/trail.h"

/* One row's entries in one log. */
typedef struct History
{
	Oid log;
	TupleDesc desc; /* of the entries' tuples */
	List *entries;
} History;

extern List *histories_of_call(FunctionCallInfo fcinfo, Timeline **table, int elevel);

#endif
