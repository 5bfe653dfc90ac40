#ifndef ROWLOG_CATALOG_H
#define ROWLOG_CATALOG_H

#include "catalog/pg_trigger.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* The extension's trigger functions. */
#define LOGGING_FUNCTION "t_rowlog_aiud"
#define LEAF_TRUNCATE_FUNCTION "t_rowlog_leaf_truncate"
#define REMOVAL_FUNCTION "t_rowlog_removal"

/* One row of pg_trigger. */
typedef struct TriggerRow
{
	Oid oid;
	Oid relid;
	Oid parent; /* the trigger that this one is a partition's copy of */
	char *name;
	int16 type;
	char enabled;
	bool conditional; /* has WHEN or UPDATE OF */
	List *arguments;  /* of char * */
} TriggerRow;

extern Oid extension_schema(void);
extern Oid extension_function(const char *name);
extern char *schema_of(Oid relid);
extern char *qualified_name(Oid relid);
extern Oid relation_owner(Oid relid);
extern List *primary_key_names(Oid relid);
extern List *leaves_of(Oid relid, LOCKMODE lockmode);
extern List *ancestors_of(Oid relid);
extern Oid root_of(Oid relid);
extern bool restoring(void);
extern bool partition_is_being_restored(Relation rel);

extern List *triggers_on(Oid relid, Oid function);
extern List *logging_triggers(Oid relid);
extern TriggerRow *trigger_by_oid(Oid oid);
extern const TriggerRow *original_trigger(const TriggerRow *trigger);
extern void refuse_partition_copy(const TriggerRow *trigger);
extern bool trigger_fires(const TriggerRow *trigger, int replication_role);
extern void trigger_set_arguments(const TriggerRow *trigger, List *arguments);

#endif
