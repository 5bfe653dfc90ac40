#ifndef ROWLOG_ROW_HISTORY_H
#define ROWLOG_ROW_HISTORY_H

#include "reader/row_chain.h"
#include "reader/row_keys.h"

/* One row's entries in one log. */
typedef struct History
{
	Oid log;
	List *entries; /* in the order of the changes, with their columns put aside */
} History;

typedef enum HistoryUse
{
	HISTORY_TO_READ, /* refused if the order is in doubt; a notice if entries are out of reach */
	HISTORY_TO_ERASE /* any order will do; a warning if entries are out of reach */
} HistoryUse;

extern List *row_histories(Timeline *table, Span key, LogColumnSet columns, HistoryUse use);
extern List *histories_of_call(FunctionCallInfo fcinfo, Timeline **table, LogColumnSet columns,
							   HistoryUse use);

#endif
