#ifndef ROWLOG_PROGRESS_H
#define ROWLOG_PROGRESS_H

#include "datatype/timestamp.h"

/* Counts the entries of a long job, and says how far it is every ten seconds. */
typedef struct Progress
{
	const char *verb; /* such as "sealed" */
	int64 done;
	int64 next_look; /* the count at which to read the clock again */
	TimestampTz last_report;
} Progress;

extern Progress progress_begin(const char *verb);
extern void progress_add(Progress *progress, int64 entries);

#endif
