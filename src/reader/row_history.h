#ifndef ROWLOG_ROW_HISTORY_H
#define ROWLOG_ROW_HISTORY_H

#include "reader/row_chain.h"
#include "reader/row_keys.h"

/* One row's entries in one log. */
typedef struct History
{
	Oid log;
	TupleDesc desc; /* of the entries' tuples */
	List *entries;
} History;

extern List *histories_of_call(FunctionCallInfo fcinfo, Timeline **table, int elevel);

#endif
