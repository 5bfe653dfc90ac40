#ifndef ROWLOG_SPILL_H
#define ROWLOG_SPILL_H

#include "util/span.h"

/* Byte strings that are put aside, in memory up to work_mem and then in a temporary file. */
typedef struct Spill Spill;

/* Where one of them lies. */
typedef struct SpillPlace
{
	int64 offset;
	int length;
} SpillPlace;

extern Spill *spill_new(void);
extern SpillPlace spill_put(Spill *spill, Span bytes);
extern Span spill_get(Spill *spill, SpillPlace place);

#endif
