#ifndef ROWLOG_CONTEXT_H
#define ROWLOG_CONTEXT_H

#include "format/log_columns.h"
#include "store/cache.h"

/* Changes whenever one of the context's settings does. */
extern uint64 context_version;

extern void context_init(void);
extern void context_of_client(NewEntry *entry);
extern void context_fill(NewEntry *entry, Cache *cache, Oid active_role, bool with_query);

#endif
