/*
 * cache.c
 *		The write path's cache and its invalidation.
 *
 * There is one rule: a change to anything that any cached object depends on
 * outdates the whole cache.  Such changes are rare and rebuilding is cheap, so
 * finer tracking would only add ways to be wrong.  Callbacks just set a flag; the
 * memory goes when no call uses it any more.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "store/cache.h"

typedef struct CacheKey
{
	CacheKind kind;
	Oid first;
	Oid second;
} CacheKey;

typedef struct CacheEntry
{
	CacheKey key;
	void *object;
} CacheEntry;

uint64 cache_generation;
uint64 lock_epoch = 1;

static Cache *current;

/* The next cache_pin() starts afresh.  Whoever has this one pinned may go on using its memory. */
void
cache_discard(Cache *cache)
{
	cache->stale = true;
	if (cache == current)
		cache_generation = 0;
}

static Cache *
create_cache(void)
{
	static uint64 generations;
	MemoryContext context =
		AllocSetContextCreate(CacheMemoryContext, "rowlog cache", ALLOCSET_DEFAULT_SIZES);
	HASHCTL control = {
		.keysize = sizeof(CacheKey), .entrysize = sizeof(CacheEntry), .hcxt = context};
	Cache *cache = MemoryContextAllocZero(context, sizeof(Cache));

	cache->context = context;
	cache->objects =
		hash_create("rowlog objects", 32, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	cache->generation = ++generations;
	return cache;
}

/* An up-to-date cache, whose memory stays until cache_unpin(), even if it goes stale. */
Cache *
cache_pin(void)
{
	if (unlikely(cache_generation == 0))
	{
		Cache *outdated = current;

		current = create_cache();
		cache_generation = current->generation;
		if (outdated != NULL && outdated->pins == 0)
			MemoryContextDelete(outdated->context);
	}
	Assert(!current->stale);
	current->pins++;
	return current;
}

void
cache_unpin(Cache *cache)
{
	Assert(cache->pins > 0);
	if (--cache->pins == 0 && cache != current)
		MemoryContextDelete(cache->context);
}

/* Where the object is kept.  It holds NULL until the caller has finished building one. */
void **
cache_slot(Cache *cache, CacheKind kind, Oid first, Oid second)
{
	CacheKey key = {kind, first, second};
	bool found;
	CacheEntry *entry = hash_search(cache->objects, &key, HASH_ENTER, &found);

	if (!found)
		entry->object = NULL;
	return &entry->object;
}

/* Call this before reading the relation's definition, or while a lock keeps it fixed. */
void
cache_watch(Cache *cache, Oid relid)
{
	cache_slot(cache, CACHED_WATCH, relid, InvalidOid);
}

static void
relation_changed(Datum arg, Oid relid)
{
	CacheKey key = {CACHED_WATCH, relid, InvalidOid};

	if (cache_generation != 0 &&
		(!OidIsValid(relid) || hash_search(current->objects, &key, HASH_FIND, NULL)))
		cache_discard(current);
}

/* "only_code" is set for the catalogs that matter only to compiled expressions. */
static void
catalog_changed(Datum only_code, int cache_id, uint32 hash)
{
	if (cache_generation != 0 && (!DatumGetBool(only_code) || current->watches_code))
		cache_discard(current);
}

static void
transaction_ended(XactEvent event, void *arg)
{
	lock_epoch++;
}

/* Rolling back to a savepoint releases the locks that were taken since. */
static void
subtransaction_ended(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					 void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		lock_epoch++;
}

void
cache_init(void)
{
	CacheRegisterRelcacheCallback(relation_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, catalog_changed, BoolGetDatum(false));
	CacheRegisterSyscacheCallback(AUTHOID, catalog_changed, BoolGetDatum(false));
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, catalog_changed, BoolGetDatum(false));
	CacheRegisterSyscacheCallback(PROCOID, catalog_changed, BoolGetDatum(true));
	CacheRegisterSyscacheCallback(TYPEOID, catalog_changed, BoolGetDatum(true));
	CacheRegisterSyscacheCallback(CONSTROID, catalog_changed, BoolGetDatum(true));
	RegisterXactCallback(transaction_ended, NULL);
	RegisterSubXactCallback(subtransaction_ended, NULL);
}
