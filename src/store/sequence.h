#ifndef ROWLOG_SEQUENCE_H
#define ROWLOG_SEQUENCE_H

#include "commands/sequence.h"

#include "store/cache.h"

/* A sequence that is advanced without a trace in the connection's currval() and lastval(). */
typedef struct QuietSequence
{
	Oid relid;
	Cache *cache;	  /* that it lives in */
	uint64 locked_in; /* a lock_epoch */

	int64 least; /* it jumps to this value if it is below */

	/* These hold until the cache is stale. */
	int64 increment;
	int64 maximum;
	bool needs_wal;
	bool caches_values; /* nextval() would take several at a time */
	xl_seq_rec record;	/* names its file */
	Buffer buffer;		/* where its page was last seen, not pinned */
} QuietSequence;

extern QuietSequence *sequence_for_default(Cache *cache, Node *expression);
extern int64 sequence_next(QuietSequence *sequence);
extern int64 sequence_next_run(Oid relid, int count);

#endif
