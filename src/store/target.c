/*
 * target.c
 *		Insert a finished row through the access methods, as logical
 *		replication's apply worker does, with the executor state kept.
 *
 * No reference to a relation is held between rows: that would make DDL in the same
 * transaction fail.  The pointers stay valid all the same, because the server frees
 * a relcache entry only after an invalidation, which marks the cache stale.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "store/append.h"
#include "store/batch.h"
#include "store/target.h"
#include "util/catalog.h"

/* Trying more leaves in turn than this costs more than routing. */
#define MAX_LEAVES_TRIED 16

/* How often, in blocks, a table that is being appended to is asked for empty pages. */
#define BLOCKS_PER_LOOK 16

/* Most entries miss the log's partial index, so it is locked only for those that do not. */
typedef struct PartialIndex
{
	Oid relid;
	IndexInfo *info;
	ExprState *predicate;
} PartialIndex;

typedef struct Target
{
	Oid relid;
	List *indexes; /* of Oid, those in "info" */
	List *partial_indexes;
	uint64 locked_in; /* a lock_epoch */
	bool needs_executor;
	bool needs_guard;
	ResultRelInfo *info;
	AttrMap *map; /* from the log's column order, if this leaf's differs */
	TupleTableSlot *slot;
	BlockNumber last_block;
	int insert_options;
	bool can_batch;
} Target;

/* Would an INSERT do more than check the row, store it and index it? */
bool
needs_executor(Relation rel)
{
	TriggerDesc *triggers = rel->trigdesc;

	if (triggers != NULL &&
		(triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
		 triggers->trig_insert_before_statement || triggers->trig_insert_after_statement))
		return true;
	for (int i = 0; rel->rd_rules != NULL && i < rel->rd_rules->numLocks; i++)
		if (rel->rd_rules->rules[i]->event == CMD_INSERT)
			return true;
	return rel->rd_rel->relrowsecurity && rel->rd_rel->relforcerowsecurity;
}

/*
 * Routing to a foreign table needs a real query.  And the leaves under a DEFAULT partition are
 * not invalidated when it gains a sibling, so their constraints cannot stand in for routing.
 */
bool
partitions_need_executor(Cache *cache, Oid log)
{
	bool needed = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(log, NoLock, NULL))
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		if (kind == RELKIND_PARTITIONED_TABLE)
		{
			cache_watch(cache, lfirst_oid(cell));
			needed |= get_rel_relkind(get_default_partition_oid(lfirst_oid(cell))) ==
					  RELKIND_PARTITIONED_TABLE;
		}
		needed |= kind == RELKIND_FOREIGN_TABLE;
	}
	return needed;
}

/* Such an error must come with its row, to be redacted.  A key that has the id never repeats. */
static bool
can_refuse_entry(Relation index)
{
	Form_pg_index form = index->rd_index;

	for (int i = 0; form->indisunique && i < form->indnkeyatts; i++)
		if (form->indkey.values[i] == get_attnum(form->indrelid, "id"))
			return false;
	return form->indisunique || form->indisexclusion;
}

static void
add_index(Targets *targets, Target *target, Relation index, IndexInfo *info)
{
	PartialIndex *partial;

	cache_watch(targets->cache, RelationGetRelid(index));
	target->needs_guard |= index_needs_guard(index);
	target->can_batch &= !can_refuse_entry(index);
	if (info->ii_Predicate == NIL)
	{
		target->info->ri_IndexRelationDescs[list_length(target->indexes)] = index;
		target->info->ri_IndexRelationInfo[list_length(target->indexes)] = info;
		target->indexes = lappend_oid(target->indexes, RelationGetRelid(index));
		return;
	}
	partial = palloc(sizeof(PartialIndex));
	*partial = (PartialIndex){RelationGetRelid(index), info,
							  ExecPrepareQual(info->ii_Predicate, targets->estate)};
	target->partial_indexes = lappend(target->partial_indexes, partial);
	index_close(index, NoLock);
}

/* Returns it pinned. */
static Target *
build_target(Targets *targets, Oid relid, TupleDesc log_desc)
{
	MemoryContext caller = MemoryContextSwitchTo(targets->cache->context);
	Relation rel = table_open(relid, RowExclusiveLock);
	Target *target = palloc0(sizeof(Target));
	ResultRelInfo *info = makeNode(ResultRelInfo);

	cache_watch(targets->cache, relid);
	if (rel->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED && relid != targets->log &&
		get_rel_persistence(targets->log) == RELPERSISTENCE_PERMANENT)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("partition %s is unlogged, so it could lose entries", qualified_name(relid)));
	InitResultRelInfo(info, rel, 0, NULL, 0);
	ExecOpenIndices(info, false);
	target->relid = relid;
	target->locked_in = lock_epoch;
	target->info = info;
	target->needs_executor = needs_executor(rel);
	target->needs_guard = table_needs_guard(rel);
	target->insert_options = append_options(rel);
	target->can_batch = true;
	for (int i = 0; i < info->ri_NumIndices; i++)
		add_index(targets, target, info->ri_IndexRelationDescs[i], info->ri_IndexRelationInfo[i]);
	info->ri_NumIndices = list_length(target->indexes);
	target->can_batch &= !target->needs_guard;
	target->map = build_attrmap_if_needed(log_desc, RelationGetDescr(rel));
	if (target->map != NULL)
		target->slot =
			MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	targets->cache->watches_code |= target->needs_guard;
	targets->known = lcons(target, targets->known);
	MemoryContextSwitchTo(caller);
	return target;
}

/* False if the target is out of date. */
static bool
pin_target(Targets *targets, Target *target)
{
	ResultRelInfo *info = target->info;

	if (unlikely(target->locked_in != lock_epoch))
	{
		ListCell *cell;

		if (targets->partitioned) /* else the writer has it */
			LockRelationOid(target->relid, RowExclusiveLock);
		foreach(cell, target->indexes)
			LockRelationOid(lfirst_oid(cell), RowExclusiveLock);
		target->locked_in = lock_epoch;
	}
#ifdef RELCACHE_FORCE_RELEASE
	cache_discard(targets->cache);
#endif
	if (unlikely(targets->cache->stale))
		return false;
	RelationIncrementReferenceCount(info->ri_RelationDesc);
	for (int i = 0; i < info->ri_NumIndices; i++)
		RelationIncrementReferenceCount(info->ri_IndexRelationDescs[i]);
	return true;
}

static void
unpin_target(Target *target)
{
	for (int i = target->info->ri_NumIndices - 1; i >= 0; i--)
		RelationDecrementReferenceCount(target->info->ri_IndexRelationDescs[i]);
	RelationDecrementReferenceCount(target->info->ri_RelationDesc);
}

static TupleTableSlot *
row_for(Target *target, TupleTableSlot *row)
{
	return target->map ? execute_attr_map_slot(target->map, row, target->slot) : row;
}

/* The leaf that an INSERT would choose. */
static Oid
route(Oid log, TupleTableSlot *row)
{
	EState *estate = CreateExecutorState();
	ModifyTableState *state = makeNode(ModifyTableState);
	Relation root = table_open(log, NoLock);
	PartitionTupleRouting *routing;
	Oid leaf;

	state->ps.state = estate;
	state->operation = CMD_INSERT;
	state->resultRelInfo = state->rootResultRelInfo = makeNode(ResultRelInfo);
	InitResultRelInfo(state->resultRelInfo, root, 0, NULL, 0);
	routing = ExecSetupPartitionTupleRouting(estate, root);
	leaf = RelationGetRelid(
		ExecFindPartition(state, state->resultRelInfo, routing, row, estate)->ri_RelationDesc);
	ExecCleanupTupleRouting(state, routing);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	table_close(root, NoLock);
	return leaf;
}

static void
move_to_front(Targets *targets, int position)
{
	Target *target = list_nth(targets->known, position);

	for (; position > 0; position--)
		lfirst(list_nth_cell(targets->known, position)) = list_nth(targets->known, position - 1);
	linitial(targets->known) = target;
}

/* The pinned target for the row.  It is nearly always the one that took the last row. */
static Target *
choose_target(Targets *targets, TupleTableSlot *row, Guard *guard)
{
	Oid relid = targets->log;
	ListCell *cell;

	foreach(cell, targets->known)
	{
		Target *target = lfirst(cell);

		if (foreach_current_index(cell) == MAX_LEAVES_TRIED || !pin_target(targets, target))
			break;
		if (target->needs_guard)
			guard_raise(guard);
		if (!targets->partitioned ||
			ExecPartitionCheck(target->info, row_for(target, row), targets->estate, false))
		{
			move_to_front(targets, foreach_current_index(cell));
			return target;
		}
		unpin_target(target);
	}

	guard_raise(guard);
	if (targets->partitioned)
		relid = route(targets->log, row);
	foreach(cell, targets->known)
	{
		Target *target = lfirst(cell);

		if (target->relid == relid && pin_target(targets, target))
		{
			move_to_front(targets, foreach_current_index(cell));
			return target;
		}
	}
	return build_target(targets, relid, row->tts_tupleDescriptor);
}

static void
store_row(Target *target, TupleTableSlot *row)
{
	Relation rel = target->info->ri_RelationDesc;
	BlockNumber block;

	table_tuple_insert(rel, row, GetCurrentCommandId(true), target->insert_options, NULL);
	block = ItemPointerGetBlockNumber(&row->tts_tid);
	if (block != target->last_block &&
		(target->insert_options == 0 || block % BLOCKS_PER_LOOK == 0))
		target->insert_options = append_options(rel);
	target->last_block = block;
}

static void
index_row(ResultRelInfo *info, TupleTableSlot *row, EState *estate)
{
	/* An index that keeps buffers pinned between rows starts afresh for each. */
	for (int i = 0; i < info->ri_NumIndices; i++)
		if (index_holds_pins(info->ri_IndexRelationDescs[i]))
			info->ri_IndexRelationInfo[i]->ii_Context = CurrentMemoryContext;
	insert_index_tuples(info, row, estate);
	for (int i = 0; i < info->ri_NumIndices; i++)
		if (index_holds_pins(info->ri_IndexRelationDescs[i]))
		{
			index_insert_cleanup(info->ri_IndexRelationDescs[i], info->ri_IndexRelationInfo[i]);
			info->ri_IndexRelationInfo[i]->ii_AmCache = NULL;
		}
}

/* Even DROP INDEX CONCURRENTLY waits for our lock on the table, so the index is still there. */
static void
index_row_if_wanted(Target *target, PartialIndex *partial, TupleTableSlot *row, EState *estate)
{
	ResultRelInfo one;
	Relation index;

	GetPerTupleExprContext(estate)->ecxt_scantuple = row;
	if (!partial->info->ii_ReadyForInserts ||
		!ExecQual(partial->predicate, GetPerTupleExprContext(estate)))
		return;
	index = index_open(partial->relid, RowExclusiveLock);
	one = *target->info;
	one.ri_NumIndices = 1;
	one.ri_IndexRelationDescs = &index;
	one.ri_IndexRelationInfo = &partial->info;
	index_row(&one, row, estate);
	index_close(index, NoLock);
}

/* False, with nothing done, if the row's table needs a real INSERT. */
bool
targets_insert(Targets *targets, TupleTableSlot *row, Guard *guard)
{
	Target *target = choose_target(targets, row, guard);
	ResultRelInfo *info = target->info;
	Relation rel = info->ri_RelationDesc;
	ListCell *cell;

	if (!target->needs_executor)
	{
		row = row_for(target, row);
		row->tts_tableOid = target->relid;
		if (rel->rd_att->constr != NULL && rel->rd_att->constr->has_generated_stored)
			ExecComputeStoredGenerated(info, targets->estate, row, CMD_INSERT);
		if (rel->rd_att->constr != NULL)
			ExecConstraints(info, row, targets->estate);
		if (rel->rd_rel->relispartition && !targets->partitioned)
			ExecPartitionCheck(info, row, targets->estate, true);
		if (!target->can_batch || !batch_add(target->relid, row))
		{
			store_row(target, row);
			index_row(info, row, targets->estate);
			foreach(cell, target->partial_indexes)
				index_row_if_wanted(target, lfirst(cell), row, targets->estate);
		}
		ExecClearTuple(row);
	}
	unpin_target(target);
	return !target->needs_executor;
}
