#ifndef ROWLOG_MOMENT_H
#define ROWLOG_MOMENT_H

#include "reader/entry.h"

/* A point in the order of the changes, across rows, tables and logs. */
typedef struct Moment
{
	const Entry *entry; /* NULL for the two ends of time */
	Oid log;
	int shift; /* -1 or 1: the start or the end of the entry's transaction, or of time */
} Moment;

#define FIRST_MOMENT ((Moment){.shift = -1})
#define LAST_MOMENT ((Moment){.shift = 1})

/* With both ends. */
typedef struct Period
{
	Moment start;
	Moment end;
} Period;

#define ALL_TIME ((Period){FIRST_MOMENT, LAST_MOMENT})

extern int moment_compare(Moment a, Moment b);
extern TimestampTz moment_time(Moment moment);
extern bool moments_share_transaction(Moment a, Moment b);
extern bool period_overlap(Period a, Period b, Period *common);
extern bool period_contains(Period outer, Period inner);

#endif
