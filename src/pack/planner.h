#ifndef ROWLOG_PACK_PLANNER_H
#define ROWLOG_PACK_PLANNER_H

#include "foreign/fdwapi.h"

/* The items of a ForeignScan's fdw_private.  Its fdw_exprs are the pushed clauses' values. */
typedef enum PackPlanItem
{
	PLAN_LOG,	  /* a list of one OID */
	PLAN_ORDER,	  /* a ScanDirection */
	PLAN_COLUMNS, /* attribute numbers */
	PLAN_FIELDS,  /* a LogField for each of them */
	PLAN_CLAUSES  /* from pushed_clause_to_list() */
} PackPlanItem;

extern void pack_planner_init(FdwRoutine *routine);

#endif
