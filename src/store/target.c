/*
 * target.c
 *		Insert a finished row through the access methods, as logical
 *		replication's apply worker does, with the executor state kept.
 *
 * No reference to a relation is held between rows: that would make DDL in the same transaction
 * fail.  Yet the kept state points into relcache entries: the ResultRelInfo does, and so does what
 * GIN, GiST and BRIN leave in ii_AmCache.  The server frees an entry only on an invalidation, which
 * marks the cache stale.  So there is one rule, which pin_target() follows: take every lock first,
 * because locking reads invalidations; then see that the cache is not stale; then reference the
 * table and all its indexes, which from then on are rebuilt in place, as under any INSERT.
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
#include "utils/partcache.h"

#include "compat.h"
#include "store/append.h"
#include "store/batch.h"
#include "store/target.h"
#include "util/catalog.h"

/* Trying more leaves in turn than this costs more than routing. */
#define MAX_LEAVES_TRIED 16

/* How often, in blocks, a table that is being appended to is asked for empty pages. */
#define BLOCKS_PER_LOOK 16

/* One table that holds rows of the log. */
typedef struct Target
{
	Oid relid;
	List *indexes;	  /* of Oid, those in "info" */
	uint64 locked_in; /* a lock_epoch */
	CodeRisk risk;	  /* of storing a row here */
	CodeRisk executor_risk;
	bool can_batch;
	ResultRelInfo *info;
	ExprState *bounds; /* a leaf's partition constraint, which can be tested without its lock */
	AttrMap *map;	   /* from the log's column order, if this leaf's differs */
	TupleTableSlot *slot;
	BlockNumber last_block;
	int insert_options;
} Target;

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
add_index(Targets *targets, Target *target, Relation index)
{
	cache_watch(targets->cache, RelationGetRelid(index));
	add_risk(&target->risk, index_risk(index));
	target->can_batch &= !can_refuse_entry(index);
	target->indexes = lappend_oid(target->indexes, RelationGetRelid(index));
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
	target->executor_risk = executor_risk(rel);
	target->risk = table_risk(rel);
	if (targets->partitioned)
		target->bounds = ExecPrepareCheck(RelationGetPartitionQual(rel), targets->estate);
	target->insert_options = append_options(rel);
	target->can_batch = true;
	for (int i = 0; i < info->ri_NumIndices; i++)
		add_index(targets, target, info->ri_IndexRelationDescs[i]);
	target->can_batch &= target->risk == RISK_NONE;
	target->map = build_attrmap_if_needed(log_desc, RelationGetDescr(rel));
	if (target->map != NULL)
		target->slot =
			MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(rel)), &TTSOpsVirtual);
	targets->cache->watches_code |= target->risk != RISK_NONE;
	targets->known = lcons(target, targets->known);
	MemoryContextSwitchTo(caller);
	return target;
}

/* False if the target is out of date.  See the rule at the top of the file. */
static bool
pin_target(Targets *targets, Target *target)
{
	ResultRelInfo *info = target->info;

	if (unlikely(targets->cache->stale))
		return false;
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
	/* Such a server frees an entry when it is closed, with no invalidation. */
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

/* An INSERT locks no leaf but the row's own, so this takes no lock. */
static bool
takes_row(Targets *targets, Target *target, TupleTableSlot *row, Guard *guard)
{
	ExprContext *context;

	if (!targets->partitioned)
		return true;
	guard_against(guard, Min(target->risk, RISK_SETTINGS));
	context = GetPerTupleExprContext(targets->estate);
	context->ecxt_scantuple = row_for(target, row);
	return ExecCheck(target->bounds, context);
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

		if (foreach_current_index(cell) == MAX_LEAVES_TRIED || targets->cache->stale)
			break;
		if (takes_row(targets, target, row, guard) && pin_target(targets, target))
		{
			move_to_front(targets, foreach_current_index(cell));
			return target;
		}
	}

	/* Routing and building can both run the functions in the log's expressions. */
	guard_against(guard, RISK_SETTINGS);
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

/* Into the heap.  See append.h for the choice of page. */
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

/*
 * Stores the row and returns RISK_NONE.  If the row's table needs a real INSERT, it does nothing
 * and returns the risk of that.
 */
CodeRisk
targets_insert(Targets *targets, TupleTableSlot *row, Guard *guard)
{
	Target *target = choose_target(targets, row, guard);
	ResultRelInfo *info = target->info;
	Relation rel = info->ri_RelationDesc;

	Assert(CheckRelationLockedByMe(rel, RowExclusiveLock, true));
	guard_against(guard, target->risk);
	if (target->executor_risk == RISK_NONE)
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
		}
		ExecClearTuple(row);
	}
	unpin_target(target);
	return target->executor_risk;
}
