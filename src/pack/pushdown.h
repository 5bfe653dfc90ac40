#ifndef ROWLOG_PACK_PUSHDOWN_H
#define ROWLOG_PACK_PUSHDOWN_H

#include "access/stratnum.h"
#include "nodes/pathnodes.h"

#include "pack/filter.h"

/* A clause of a query that a scan of packs can test itself. */
typedef struct PushedClause
{
	LogField field;
	StrategyNumber strategy; /* InvalidStrategy if it only needs the column not to be NULL */
	bool is_array;			 /* = ANY */
	bool or_old_pk;
	Expr *value;
} PushedClause;

extern bool push_down(PlannerInfo *root, RelOptInfo *rel, Expr *clause, PushedClause *pushed);
extern List *pushed_clause_to_list(const PushedClause *pushed);
extern PushedClause pushed_clause_from_list(List *list, Expr *value);
extern PackCondition *pushed_condition(const PushedClause *pushed, Datum value, bool isnull);

#endif
