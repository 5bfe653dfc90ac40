#ifndef ROWLOG_REACHABILITY_H
#define ROWLOG_REACHABILITY_H

#include "reader/row_keys.h"

/* A time in a table's past, which parts the log's transactions into earlier and later. */
typedef struct PastTime
{
	Timeline *table;
	TimestampTz at;
	SpanMap *straddlers;	 /* transactions that began before it and wrote after it */
	TimestampTz first_stamp; /* no later transaction began before this */

	const struct PastTime *until; /* set by reachable_span(): what is after it does not count */

	/* Set by reachable_time() and reachable_span(): */
	bool *known;	/* for each column: does the log have its every change since? */
	List *computed; /* the indexes of the virtual generated columns that existed then */
} PastTime;

extern Timeline *open_past(Oid relid);
extern void close_past(Timeline *table);
extern PastTime *past_time(Timeline *table, TimestampTz at);
extern PastTime *reachable_time(Timeline *table, TimestampTz at, bool partial);
extern PastTime *reachable_span(Timeline *table, TimestampTz since, const PastTime *until);
extern bool column_existed(const PastTime *time, int column);
extern bool entry_is_after(const PastTime *time, const Entry *entry);
extern EntryFilter entries_after(const PastTime *time);
extern bool storage_is_newer_than_snapshot(Oid relid, Oid log);
extern void check_snapshot(const Timeline *table);

#endif
