#ifndef ROWLOG_COVERAGE_H
#define ROWLOG_COVERAGE_H

#include "config/plan.h"
#include "journal/table_state.h"

/* How completely a table is logged right now. */
typedef struct Coverage
{
	Oid relid;
	TupleDesc desc;
	List *partitions;			/* those that were looked at */
	LogPlan *plan;				/* of its best enabled row trigger, if it has one */
	List *logs;					/* of Oid, for all its enabled triggers */
	const char *why_not_logged; /* NULL if a row trigger is enabled throughout */
	const char *why_not_rows;	/* NULL if each INSERT, UPDATE and DELETE has one keyed entry */
	const char *why_not_all;	/* NULL if so has TRUNCATE, and the log records removals */
} Coverage;

extern LogPlan *plan_build_checked(TupleDesc desc, const TriggerRow *trigger, LOCKMODE log_lock);
extern List *all_arguments_of(Oid relid);
extern Coverage *coverage_of(Relation rel);
extern Coverage *coverage_without_partitions(Relation rel);
extern Coverage *coverage_unlocked(Oid relid, List *partitions, ErrorData **error);
extern ErrorData *read_unlocked(bool (*work)(void *), void *arg);
extern void require_all_rows_in_reach(const Coverage *coverage);
extern List *unrecorded_coverage(const Coverage *coverage, const TableState *state);
extern List *unrecorded_changes(const Coverage *coverage, const TableState *state);
extern bool was_recorded_here(Oid relid);
extern const char *type_detail(Form_pg_attribute attr);

#endif
