#ifndef ROWLOG_REMOVALS_H
#define ROWLOG_REMOVALS_H

#include "evidence/receipts.h"

/* Entries that are about to leave the log. */
typedef struct Removal
{
	Evidence *evidence;
	EntryChoice entries;
	bool may_return;	/* so their salts must stay */
	bool trusts_blocks; /* a block that is old enough is taken to have all its entries, unread */

	/* Results. */
	int64 sealed_entries;
	int64 expected_entries; /* how many prune must then remove; -1 if no block was marked */
} Removal;

extern void mark_removed(Removal *removal);
extern void leave_removal_receipt(Receipt *receipt, const Removal *removal, EntrySummary removed,
								  TimestampTz before);
extern void record_partition_leaving(Oid partition, bool is_dropped);

#endif
