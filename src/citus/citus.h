/*
 * citus.h
 *		All that the rest of rowlog asks about Citus.
 *
 * Citus leaves an empty "shell" under a table's name on every node, and keeps the rows in shards,
 * which are ordinary tables.  It copies a shell's triggers to its shards.  A copy of rowlog's
 * trigger logs under the shell's name, into the shard of the log that holds the same tenants.
 *
 * Nothing here includes or links to Citus: it reads Citus's catalogs and sets its settings.
 */
#ifndef ROWLOG_CITUS_H
#define ROWLOG_CITUS_H

#include "format/log_columns.h"

/* The column by which a log is distributed.  It repeats the changed row's distribution column. */
#define TENANT_COLUMN "tenant"

/* Why a feature that needs one view of a whole table or log is refused. */
#define NO_COMMON_MOMENT                                                                           \
	"Its shards commit on their own, so no snapshot or id marks one moment in all of them."

/* catalog.c */
extern bool citus_manages(Oid relid);
extern bool citus_manages_schema(Oid schema);
extern bool citus_is_repeating_command(void);
extern bool citus_is_shard_trigger(Oid relid, const char *trigger_name);

/* arrangement.c */
extern bool citus_check_logging(Oid table, Oid log);
extern const char *citus_distribution_column(Oid table);
extern void citus_refuse(Oid relid, const char *what, const char *why);
extern bool citus_handles_truncate(Oid relid, const char *trigger_name);
extern void citus_require_coordinator(Oid log);
extern void citus_keep_ddl_local(void);
extern void citus_create_log(Oid table, const char *schema, const char *name);

/* shards.c */
extern Oid citus_shell_trigger(Oid shard, const char *trigger_name);
extern Oid citus_log_shard(Oid shard, Oid log);

/* ids.c */
typedef struct ShardIds
{
	int64 node;		 /* Citus's group id */
	int64 last_used; /* the highest counter in the shard when this connection first wrote to it */
} ShardIds;

extern Node *citus_id_default(Oid log);
extern ShardIds *citus_shard_ids(Oid log_shard);
extern int64 citus_least_sequence_value(const ShardIds *ids);
extern int64 citus_entry_id(const ShardIds *ids, int64 sequence_value);

/* node_table_ref.c */
extern bool is_node_table_ref(Oid type);
extern bool has_node_table_refs(Oid log);

/* client_context.c */
typedef void (*ContextReader)(NewEntry *entry);

extern void citus_use_client_context(NewEntry *entry);

/* hooks.c */
extern void citus_init(ContextReader read_context);

#endif
