#ifndef ROWLOG_PLAN_H
#define ROWLOG_PLAN_H

#include "config/args.h"
#include "config/log_table.h"
#include "config/triggers.h"
#include "format/layout.h"
#include "format/value_text.h"

typedef struct Column
{
	Span name;
	int index;			 /* into the row's values */
	bool monitored;		 /* a change causes an entry */
	bool in_every_entry; /* always=> or with=> */
	bool masked;
	Span tag; /* for the entry's layout */
	TextCodec codec;
} Column;

/* What one trigger logs from one table or leaf. */
typedef struct LogPlan
{
	Oid rel;	/* the table that the trigger was created on */
	List *args; /* of Arg, with columns spelled as the table spells them */
	LogTable *log;

	Column **stored; /* in hstore's key order */
	int stored_count;
	Column **key;
	int key_count;
	Column *author;
	AttrNumber tenant; /* the distribution column, if Citus distributes the table */
	int width;		   /* how many of the row's columns these reach */

	bool logs_every_update;
	bool requires_author;
	bool stores_query;
} LogPlan;

extern void check_trigger_kind(const char *name, int16 type);
extern RangeVar *log_named_by(List *args, const char *table_schema);
extern Oid plan_log(const TriggerRow *trigger, RangeVar **name);
extern Form_pg_attribute argument_column(List *args, const Arg *arg, TupleDesc desc);
extern bool arguments_hide(List *args, const char *column);
extern LogPlan *plan_build(TupleDesc desc, const TriggerRow *trigger, LOCKMODE log_lock);
extern List *plan_key_names(const LogPlan *plan);
extern Column *plan_column(const LogPlan *plan, Span name);

#endif
