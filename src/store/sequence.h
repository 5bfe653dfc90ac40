#ifndef ROWLOG_SEQUENCE_H
#define ROWLOG_SEQUENCE_H

#include "commands/sequence.h"

typedef struct QuietSequence
{
	Oid relid;
	uint64 locked_in; /* the lock_epoch in which the rest was read */
	int64 increment;
	int64 maximum;
	bool needs_wal;
	xl_seq_rec record; /* names its file */
	Buffer buffer;	   /* where its page was last seen, not pinned */
} QuietSequence;

typedef struct SavedLastval
{
	bool defined;
	int64 value;
} SavedLastval;

extern bool sequence_ascends(Oid relid);
extern int64 sequence_next(QuietSequence *sequence);
extern SavedLastval lastval_save(void);
extern void lastval_restore(SavedLastval saved, bool even_if_equal);

#endif
