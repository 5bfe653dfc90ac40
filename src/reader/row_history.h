#ifndef ROWLOG_ROW_HISTORY_H
#define ROWLOG_ROW_HISTORY_H

#include "reader/log_sources.h"
#include "reader/row_keys.h"

/* One row's entries in one log. */
typedef struct History
{
	Oid log;
	List *entries; /* in the order of the changes, with their columns put aside */
} History;

extern void report_key_change(const Timeline *table, int elevel);
extern Span row_of_call(FunctionCallInfo fcinfo, Timeline **table);
extern Span row_to_read(FunctionCallInfo fcinfo, Timeline **table);
extern List *row_histories(Timeline *table, Span key, LogColumnSet columns, HistoryUse use);

#endif
