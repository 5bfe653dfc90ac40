#ifndef ROWLOG_STEP_PLACES_H
#define ROWLOG_STEP_PLACES_H

#include "reader/key_scan.h"
#include "util/span_map.h"

/* The key changes that go ahead of their commands.  Start with {spanmap_new(0)}. */
typedef struct EarlyMoves
{
	SpanMap *latest;	 /* from such an entry's id to step_place()'s "latest" after it */
	bool found_more;	 /* in this pass */
	bool enter_used_key; /* some key change has earlier steps at its new key */
} EarlyMoves;

extern int64 step_place(EarlyMoves *moves, const StepGroup *group, int index, bool deferrable_key,
						int64 *latest);
extern bool places_need_another_pass(EarlyMoves *moves);

#endif
