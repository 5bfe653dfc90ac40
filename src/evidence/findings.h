#ifndef ROWLOG_FINDINGS_H
#define ROWLOG_FINDINGS_H

#include "nodes/execnodes.h"

/* The rows that verify() returns. */
typedef struct Findings
{
	ReturnSetInfo *result;
	int64 problems; /* rows whose ok is false */
} Findings;

typedef struct IdRange
{
	int64 first;
	int64 last;
} IdRange;

/* For a finding that is about no entry. */
#define NO_IDS ((IdRange){PG_INT64_MAX, PG_INT64_MIN})

static inline void
range_extend(IdRange *range, int64 id)
{
	*range = (IdRange){Min(range->first, id), Max(range->last, id)};
}

extern void add_note(Findings *findings, IdRange ids, const char *text);
extern void add_problem(Findings *findings, IdRange ids, const char *text);
extern char *count_of_entries(int64 count);

#endif
