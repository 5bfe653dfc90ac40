#ifndef ROWLOG_LOG_SOURCES_H
#define ROWLOG_LOG_SOURCES_H

#include "journal/timeline.h"
#include "reader/row_chain.h"

typedef enum HistoryUse
{
	HISTORY_TO_READ, /* refused if the order is in doubt; a notice if entries are out of reach */
	HISTORY_TO_ERASE /* any order will do; a warning if entries are out of reach */
} HistoryUse;

/* The entries that a table and its predecessors have in one log. */
typedef struct LogSource
{
	EntryFilter filter;
	RowChain *chain;

	const Lineage *lineage;
	HistoryUse use;
	bool met_namesake;
} LogSource;

extern bool logs_moved_since_snapshot(const Timeline *table);
extern List *log_sources(const Timeline *table, LogColumnSet columns, HistoryUse use);
extern void require_log_sources(const Timeline *table, List *sources);
extern void require_all_entries(const Timeline *table, List *sources);
extern void report_left_out(const Timeline *table, List *sources);

#endif
