#ifndef ROWLOG_PACK_SCAN_H
#define ROWLOG_PACK_SCAN_H

#include "port/atomics.h"

#include "pack/search.h"

/* What stays the same when a scan is run again with other conditions. */
typedef struct PackScanPlan
{
	PackTables *tables;
	ScanDirection order; /* of the ids; NoMovementScanDirection for any */
	int column_count;
	LogField fields[NUM_LOG_FIELDS];
	int places[NUM_LOG_FIELDS]; /* of those fields in the row */
	pg_atomic_uint64 *claims;	/* the number of packs taken, if workers share the scan */
	int64 packs_read;			/* for EXPLAIN */
} PackScanPlan;

typedef struct PackScan PackScan;

extern PackScan *pack_scan_begin(PackScanPlan *plan, List *filter);
extern bool pack_scan_next(PackScan *scan, TupleTableSlot *row);
extern void pack_scan_end(PackScan *scan);

#endif
