/*
 * removed_ids.h
 *		The highest id that each removal took from a log, which is its journal row's detail.
 */
#ifndef ROWLOG_REMOVED_IDS_H
#define ROWLOG_REMOVED_IDS_H

#include "journal/journal.h"

/* For a removal that did not read its entries.  It may have taken any. */
#define UNKNOWN_REMOVED_ID PG_INT64_MAX

extern List *removals_of_log(Oid log, Snapshot snapshot);
extern int64 last_removed_id(const JournalRow *removal);

#endif
