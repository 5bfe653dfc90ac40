#ifndef ROWLOG_SEQUENCE_H
#define ROWLOG_SEQUENCE_H

typedef struct QuietSequence
{
	Oid relid;
	uint64 locked_in; /* the lock_epoch in which the next two were read */
	int64 increment;
	int64 maximum;
} QuietSequence;

typedef struct SavedLastval
{
	bool defined;
	int64 value;
} SavedLastval;

extern bool sequence_ascends(Oid relid);
extern int64 sequence_next(QuietSequence *sequence);
extern SavedLastval lastval_save(void);
extern void lastval_restore(SavedLastval saved);

#endif
