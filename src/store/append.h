/*
 * append.h
 *		Where in a log its next rows go.
 */
#ifndef ROWLOG_APPEND_H
#define ROWLOG_APPEND_H

#include "access/htup_details.h"
#include "access/tableam.h"
#include "storage/freespace.h"

/*
 * Small entries would fit in the gaps of old pages.  That dirties pages all over the log,
 * and takes away the order by time that its BRIN index needs.  So rows are appended, unless
 * deleting old entries has emptied whole pages.
 */
static inline int
append_options(Relation rel)
{
	if (rel->rd_rel->relkind == RELKIND_RELATION &&
		GetPageWithFreeSpace(rel, MaxHeapTupleSize - BLCKSZ / 64) != InvalidBlockNumber)
		return 0;
	return TABLE_INSERT_SKIP_FSM;
}

#endif
