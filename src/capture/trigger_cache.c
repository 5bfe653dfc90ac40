/*
 * trigger_cache.c
 *		Keep each trigger's plan, with the parts that all its entries share.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "capture/trigger_cache.h"
#include "citus/citus.h"
#include "journal/coverage.h"

/* What may_need_entry() asks about the columns. */
static void
index_columns(TriggerPlan *cached)
{
	const LogPlan *plan = cached->plan;
	int last_read = plan->author ? plan->author->index : -1;

	cached->monitored = palloc0(plan->width * sizeof(bool));
	cached->differs = palloc(plan->width * sizeof(bool));
	cached->differing = palloc(plan->width * sizeof(int));
	for (int i = 0; i < plan->stored_count; i++)
	{
		cached->monitored[plan->stored[i]->index] = plan->stored[i]->monitored;
		if (plan->stored[i]->in_every_entry)
			last_read = Max(last_read, plan->stored[i]->index);
	}
	for (int i = 0; i < plan->key_count; i++)
		last_read = Max(last_read, plan->key[i]->index);
	cached->unchanged_width = last_read + 1;
}

static LogPlan *
plan_of_table(Cache *cache, Relation rel, Oid trigger)
{
	LogPlan *plan;
	RangeVar *log_name;
	Oid log;
	ListCell *cell;

	foreach(cell, with_ancestors(RelationGetRelid(rel)))
		cache_watch(cache, lfirst_oid(cell));

	/* Whoever holds the log may be renaming it, which changes the trigger's arguments. */
	if (OidIsValid(log = plan_log(trigger_by_oid(trigger), &log_name)))
	{
		cache_watch(cache, log);
		LockRelationOid(log, RowExclusiveLock);
	}
	plan = plan_build_checked(RelationGetDescr(rel), trigger_by_oid(trigger), RowExclusiveLock);
	if (plan->tenant != InvalidAttrNumber)
		citus_refuse(plan->rel, "a write that bypasses the shards",
					 "No query would find the row or its entry.");
	return plan;
}

/*
 * The plan of the shard's distributed table, but for the log's colocated shard.  It locks neither
 * shell, since the same transaction may hold them through another connection.
 */
static LogPlan *
plan_of_shard(Cache *cache, Relation shard, const char *trigger_name)
{
	TriggerRow *trigger =
		trigger_by_oid(citus_shell_trigger(RelationGetRelid(shard), trigger_name));
	LogPlan *plan;
	Oid log;
	Oid log_shard;

	cache_watch(cache, trigger->relid);
	plan = plan_build_checked(RelationGetDescr(shard), trigger, NoLock);
	log = plan->log->relid;
	log_shard = citus_log_shard(RelationGetRelid(shard), log);
	cache_watch(cache, log);
	cache_watch(cache, log_shard);
	LockRelationOid(log_shard, RowExclusiveLock);
	plan->log = log_describe(log_shard);
	plan->log->shard_of = log;
	return plan;
}

/* Locks the log.  The plan lives in the cache, which any change to what it reads makes stale. */
static TriggerPlan *
build_plan(Cache *cache, Relation rel, Oid trigger)
{
	MemoryContext caller = MemoryContextSwitchTo(cache->context);
	TriggerPlan *cached = palloc0(sizeof(TriggerPlan));
	NewEntry *constants = &cached->constants;
	StringInfoData layout;
	LogPlan *plan;
	const char *name = trigger_by_oid(trigger)->name;

	plan = cached->plan = citus_is_shard_trigger(RelationGetRelid(rel), name)
							  ? plan_of_shard(cache, rel, name)
							  : plan_of_table(cache, rel, trigger);
	cache_watch(cache, plan->log->relid);
	cached->desc = CreateTupleDescCopy(RelationGetDescr(rel));
	cached->writer = writer_get(cache, plan->log);
	index_columns(cached);

	initStringInfo(&layout);
	for (int i = 0; i < plan->stored_count; i++)
		appendBinaryStringInfo(&layout, plan->stored[i]->tag.data, plan->stored[i]->tag.len);
	cached->layout_size = layout.len + plan->stored_count; /* each may be marked unchanged */
	cached->old_pairs = palloc(plan->stored_count * sizeof(Pairs));
	cached->new_pairs = palloc(plan->stored_count * sizeof(Pairs));
	cached->scratch = palloc((Size) plan->width * 2 * TEXT_SCRATCH_SIZE);
	for (Operation operation = 0; operation < NUM_OPERATIONS; operation++)
		cached->operations[operation] = CStringGetTextDatum(operation_name(operation));

	memset(constants->isnull, true, sizeof(constants->isnull));
	entry_set(constants, LOG_REL, ObjectIdGetDatum(plan->rel));
	entry_set_text(constants, LOG_SCHEMA_NAME, span_of(schema_of(plan->rel)));
	entry_set_text(constants, LOG_TABLE_NAME, span_of(get_rel_name(plan->rel)));
	entry_set_text(constants, LOG_LAYOUT, span_of(layout.data));
	entry_set(constants, LOG_DATA_OLD, pairs_to_datum(NULL, 0));
	entry_set(constants, LOG_DATA_NEW, constants->values[LOG_DATA_OLD]);
	MemoryContextSwitchTo(caller);
	return cached;
}

static bool
same_columns(TupleDesc left, TupleDesc right)
{
	for (int i = 0; left->natts == right->natts && i < left->natts; i++)
	{
		Form_pg_attribute a = TupleDescAttr(left, i);
		Form_pg_attribute b = TupleDescAttr(right, i);

		if (a->atttypid != b->atttypid || strcmp(NameStr(a->attname), NameStr(b->attname)) != 0)
			return false;
	}
	return left->natts == right->natts;
}

/* A thousand partitions mostly have one column order, and so need one plan. */
static TriggerPlan *
plan_of_sibling(Cache *cache, Relation rel, Oid trigger)
{
	Oid parent;
	void **slot;

	cache_watch(cache, RelationGetRelid(rel));
	if (!rel->rd_rel->relispartition || !OidIsValid(parent = trigger_by_oid(trigger)->parent))
		return build_plan(cache, rel, trigger);
	slot = cache_slot(cache, CACHED_PLAN, InvalidOid, parent);
	if (*slot == NULL || cache->stale ||
		!same_columns(((TriggerPlan *) *slot)->desc, RelationGetDescr(rel)))
		*slot = build_plan(cache, rel, trigger);
	return *slot;
}

TriggerPlan *
trigger_plan(Cache *cache, Relation rel, Oid trigger)
{
	void **slot = cache_slot(cache, CACHED_PLAN, RelationGetRelid(rel), trigger);

	if (*slot == NULL)
		*slot = plan_of_sibling(cache, rel, trigger);
	return *slot;
}
