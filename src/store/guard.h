#ifndef ROWLOG_GUARD_H
#define ROWLOG_GUARD_H

#include "utils/relcache.h"

#include "store/lastval.h"
#include "util/owner.h"

/* What the code on a log can do to the writer's session.  Each includes the one before. */
typedef enum CodeRisk
{
	RISK_NONE,
	RISK_SETTINGS, /* it may depend on search_path, or SET something */
	RISK_SEQUENCES /* it may call nextval() or currval() */
} CodeRisk;

/* Keeps the writer's session and the code on a log apart, while one entry is written. */
typedef struct Guard
{
	OwnerScope scope;
	bool has_lastval;
	SavedLastval lastval;
} Guard;

static inline void
guard_begin(Guard *guard, Oid log_owner)
{
	guard->scope = owner_switch_user(log_owner, 0);
	guard->has_lastval = false;
}

/* Call this before any code of that risk runs.  The guard stays up until guard_end(). */
static inline void
guard_against(Guard *guard, CodeRisk risk)
{
	if (unlikely(risk >= RISK_SETTINGS))
		owner_isolate_settings(&guard->scope);
	if (unlikely(risk >= RISK_SEQUENCES) && !guard->has_lastval)
	{
		guard->lastval = lastval_save();
		guard->has_lastval = true;
	}
}

static inline void
add_risk(CodeRisk *total, CodeRisk risk)
{
	*total = Max(*total, risk);
}

extern void guard_end(Guard *guard);
extern void guard_end_after_error(Guard *guard, int sqlerrcode);
extern CodeRisk expression_risk(Node *expression);
extern CodeRisk table_risk(Relation rel);
extern CodeRisk index_risk(Relation index);
extern CodeRisk executor_risk(Relation rel);

#endif
