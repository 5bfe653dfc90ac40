/*
 * internal.h
 *		What the files of this folder share.
 */
#ifndef ROWLOG_CITUS_INTERNAL_H
#define ROWLOG_CITUS_INTERNAL_H

#include "citus/citus.h"

/* A row of pg_dist_partition. */
typedef struct CitusTable
{
	bool is_hashed;		/* else a reference, local or single-shard table */
	bool is_replicated; /* each shard is written on several nodes */
	int32 colocation;
	const char *column; /* NULL unless it is hashed */
} CitusTable;

/* catalog.c */
extern bool citus_is_loaded(void);
extern bool citus_opened_connection(void);
extern Oid citus_catalog(const char *name);
extern CitusTable *citus_table(Oid relid);
extern int32 citus_node(void);
extern int64 shard_number(const char *name);
extern bool is_shard(Oid relid);
extern Oid shell_of_shard(int64 shard);
extern int64 colocated_shard(int64 shard, Oid table);

/* client_context.c */
extern void set_until_transaction_end(const char *name, const char *value);
extern void client_context_init(ContextReader read_context);
extern void send_client_context(void);

#endif
