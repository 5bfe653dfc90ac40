#ifndef ROWLOG_GUARD_H
#define ROWLOG_GUARD_H

#include "utils/relcache.h"

#include "store/sequence.h"

/* Keeps the writer's session and the code on a log apart. */
typedef struct Guard
{
	int settings_level; /* 0 until raised */
	SavedLastval lastval;
	bool may_have_called_nextval;
} Guard;

extern void guard_raise(Guard *guard);
extern void guard_lower(Guard *guard);
extern bool expression_needs_guard(Node *expression);
extern bool table_needs_guard(Relation rel);
extern bool index_needs_guard(Relation index);

#endif
