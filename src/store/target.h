#ifndef ROWLOG_TARGET_H
#define ROWLOG_TARGET_H

#include "nodes/execnodes.h"

#include "store/cache.h"
#include "store/guard.h"

/* The tables that hold one log's rows: the log itself, or its leaves. */
typedef struct Targets
{
	Cache *cache;
	Oid log;
	bool partitioned;
	EState *estate;
	List *known; /* of Target, the last used first */
} Targets;

extern CodeRisk targets_insert(Targets *targets, TupleTableSlot *row, Guard *guard);
extern bool partitions_need_executor(Cache *cache, Oid log);

#endif
