#ifndef ROWLOG_LOG_TABLE_H
#define ROWLOG_LOG_TABLE_H

#include "nodes/primnodes.h"

#include "format/log_columns.h"

#define DEFAULT_LOG_NAME "rowlog"

/* A table that has been found to be a usable log. */
typedef struct LogTable
{
	Oid relid;
	Oid owner;
	Oid shard_of;					   /* the distributed log, if this is one of its shards */
	char *name;						   /* qualified and quoted */
	AttrNumber attnum[NUM_LOG_FIELDS]; /* 0 where the log lacks the field */
	Oid pk_type;
	bool is_full; /* has every field, with text keys */
} LogTable;

extern RangeVar *log_name(const char *argument, const char *table_schema);
extern Oid log_lookup(const RangeVar *name);
extern bool looks_like_log(Oid relid);
extern LogTable *log_describe(Oid relid);
extern bool was_unpacked_since(Oid log, Snapshot snapshot);
extern LogTable *open_full_log(Oid relid);
extern void log_authorize(const LogTable *log, Oid table);

#endif
