#ifndef ROWLOG_TRIGGERS_H
#define ROWLOG_TRIGGERS_H

#include "catalog/pg_trigger.h"

#include "config/extension.h"
#include "util/catalog.h"

/* Of the triggers that record a gap when rows change in replica mode. */
#define REPLICA_FUNCTION "t_rowlog_replica"

/* One row of pg_trigger. */
typedef struct TriggerRow
{
	Oid oid;
	Oid relid;
	Oid parent; /* the trigger that this one is a partition's copy of */
	Oid function;
	char *name;
	int16 type;
	char enabled;
	bool deferrable;
	bool conditional; /* has WHEN or UPDATE OF */
	List *arguments;  /* of char * */
} TriggerRow;

extern List *triggers_on(Oid relid, Oid function);
extern List *logging_triggers(Oid relid);
extern TriggerRow *trigger_by_oid(Oid oid);
extern const TriggerRow *original_trigger(const TriggerRow *trigger);
extern void refuse_partition_copy(const TriggerRow *trigger);
extern bool trigger_fires(const TriggerRow *trigger, int replication_role);
extern void trigger_set_arguments(const TriggerRow *trigger, List *arguments);
extern void trigger_set_mode(const TriggerRow *trigger, char mode);

#endif
