#ifndef ROWLOG_COVERAGE_H
#define ROWLOG_COVERAGE_H

#include "config/plan.h"
#include "journal/table_state.h"

/* How completely a table is logged right now. */
typedef struct Coverage
{
	LogPlan *plan;			  /* of its best enabled row trigger, if it has one */
	List *logs;				  /* of Oid, for all its enabled triggers */
	const char *why_not_rows; /* NULL if each INSERT, UPDATE and DELETE has one keyed entry */
	const char *why_not_all;  /* NULL if so has TRUNCATE, and the log records removals */
} Coverage;

extern LogPlan *plan_build_checked(Relation rel, const TriggerRow *trigger, LOCKMODE log_lock);
extern Coverage *coverage_of(Relation rel);
extern List *unrecorded_changes(Relation rel, const Coverage *coverage, const TableState *state);
extern const char *type_detail(Form_pg_attribute attr);

#endif
