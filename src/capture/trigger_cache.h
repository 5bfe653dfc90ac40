#ifndef ROWLOG_TRIGGER_CACHE_H
#define ROWLOG_TRIGGER_CACHE_H

#include "config/plan.h"
#include "format/pairs.h"
#include "store/writer.h"

/* A plan, with all that its entries share. */
typedef struct TriggerPlan
{
	LogPlan *plan;
	Writer *writer;
	TupleDesc desc;		/* of the rows that it is for */
	NewEntry constants; /* the table, and the layout and empty side of an INSERT or DELETE */
	Datum operations[NUM_OPERATIONS];
	bool *monitored;	 /* by column index */
	int unchanged_width; /* how many columns reach those that are read even if they did not change
						  */

	/* Room for one row, which is done with before any other code can run. */
	bool *differs; /* see compare_rows() */
	int *differing;
	Pairs *old_pairs;
	Pairs *new_pairs;
	char *scratch; /* TEXT_SCRATCH_SIZE for each side of each of the row's columns */
	int layout_size;
} TriggerPlan;

extern TriggerPlan *trigger_plan(Cache *cache, Relation rel, Oid trigger);

#endif
