#ifndef ROWLOG_CACHE_H
#define ROWLOG_CACHE_H

#include "utils/hsearch.h"

/* All that the write path keeps between calls. */
typedef struct Cache
{
	MemoryContext context;
	HTAB *objects;
	uint64 generation;
	int pins;
	bool stale;
	bool watches_code; /* holds compiled expressions, which functions and types outdate */
} Cache;

typedef enum CacheKind
{
	CACHED_WATCH,
	CACHED_PLAN,
	CACHED_LOG,
	CACHED_ROLE_NAME
} CacheKind;

/* The generation of the cache if it is up to date, else 0. */
extern uint64 cache_generation;

/* Changes whenever locks may have been released.  Until then a lock need not be taken again. */
extern uint64 lock_epoch;

extern void cache_init(void);
extern Cache *cache_pin(void);
extern void cache_unpin(Cache *cache);
extern void cache_discard(Cache *cache);
extern void **cache_slot(Cache *cache, CacheKind kind, Oid first, Oid second);
extern void cache_watch(Cache *cache, Oid relid);

#endif
