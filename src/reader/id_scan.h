/*
 * id_scan.h
 *		Go through a log's ids, reading no more of each entry than its transaction.
 *
 * These read under the active snapshot and with the caller's rights.  The caller has connected
 * to SPI, and has pinned search_path.
 */
#ifndef ROWLOG_ID_SCAN_H
#define ROWLOG_ID_SCAN_H

#include "datatype/timestamp.h"

/* The transaction's id is 0 for an entry that is older than the full log.  False ends the scan. */
typedef bool (*IdVisitor)(int64 id, int64 transaction_id, TimestampTz stamp, void *arg);

extern void each_id_from(Oid log, int64 first_id, IdVisitor visit, void *arg);
extern int64 highest_id(Oid log);
extern int64 count_ids_after(Oid log, int64 after, int64 last_id);

#endif
