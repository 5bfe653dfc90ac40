/*
 * status.c
 *		One table's row of rowlog.status.
 *
 * It locks neither the table nor its log, so monitoring never waits for a migration.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/timestamp.h"

#include "ddl/ddl.h"
#include "ddl/watch.h"
#include "journal/coverage.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_table_status);

typedef struct Status
{
	Oid relid;
	List *triggers;	   /* its logging triggers, a partition's copies too */
	TriggerRow *shown; /* the one that the row is about */
	Oid log;
	List *warnings;
} Status;

#define warn(status, ...) ((status)->warnings = lappend((status)->warnings, psprintf(__VA_ARGS__)))

/* An enabled row trigger, if there is one. */
static TriggerRow *
main_trigger(List *triggers)
{
	TriggerRow *best = NULL;
	int best_rank = -1;
	ListCell *cell;

	foreach(cell, triggers)
	{
		TriggerRow *trigger = lfirst(cell);
		int rank =
			(TRIGGER_FOR_ROW(trigger->type) ? 2 : 0) + (trigger->enabled != TRIGGER_DISABLED);

		if (rank > best_rank)
		{
			best = trigger;
			best_rank = rank;
		}
	}
	return best;
}

static void
check_disabled(Status *status)
{
	Oid logging = extension_function(LOGGING_FUNCTION);
	Oid leaf_truncate = extension_function(LEAF_TRUNCATE_FUNCTION);
	ListCell *table;
	ListCell *cell;

	foreach(table, with_partitions(status->relid))
		foreach(cell, triggers_on(lfirst_oid(table), InvalidOid))
		{
			TriggerRow *trigger = lfirst(cell);

			if ((trigger->function == logging || trigger->function == leaf_truncate) &&
				!trigger_fires(trigger, SESSION_REPLICATION_ROLE_ORIGIN))
				warn(status, "trigger %s on %s is disabled%s", quote_identifier(trigger->name),
					 DatumGetCString(
						 DirectFunctionCall1(regclassout, ObjectIdGetDatum(trigger->relid))),
					 trigger->enabled == TRIGGER_DISABLED ? "" : " but for replicas");
		}
}

static bool
logs_truncate(Oid relid)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, with_ancestors(relid))
		foreach(cell, logging_triggers(lfirst_oid(table)))
			if (TRIGGER_FOR_TRUNCATE(((TriggerRow *) lfirst(cell))->type))
				return true;
	return false;
}

static void
check_double_entries(Status *status)
{
	RangeVar *name;
	ListCell *first;
	ListCell *second;

	foreach(first, status->triggers)
		for_each_cell(second, status->triggers, lnext(status->triggers, first))
		{
			TriggerRow *a = lfirst(first);
			TriggerRow *b = lfirst(second);
			Oid log = a->type & b->type & TRIGGER_TYPE_EVENT_MASK ? plan_log(a, &name) : InvalidOid;

			if (OidIsValid(log) && log == plan_log(b, &name))
				warn(status, "triggers %s and %s both write to log %s", quote_identifier(a->name),
					 quote_identifier(b->name),
					 DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(log))));
		}
}

/* The partition that an entry of this moment would go to; the table itself if that is unknown. */
static Oid
partition_for_now(Relation log)
{
	PartitionKey key = RelationGetPartitionKey(log);
	PartitionDesc partitions = RelationGetPartitionDesc(log, true);
	PartitionBoundInfo bounds = partitions->boundinfo;
	Datum now = TimestampTzGetDatum(GetCurrentTimestamp());
	bool is_equal;
	int index;

	if (partitions->nparts == 0)
		return InvalidOid;
	if (key->strategy != PARTITION_STRATEGY_RANGE || key->partnatts != 1 ||
		key->parttypid[0] != TIMESTAMPTZOID)
		return RelationGetRelid(log);
	index = bounds->indexes[1 + partition_range_datum_bsearch(key->partsupfunc, key->partcollation,
															  bounds, 1, &now, &is_equal)];
	if (index < 0)
		index = bounds->default_index;
	return index < 0 ? InvalidOid : partitions->oids[index];
}

/* A log that DDL holds locked is given the benefit of the doubt. */
static bool
has_partition_for_now(Oid relid)
{
	Relation rel;
	Oid partition = relid;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE ||
		!ConditionalLockRelationOid(relid, AccessShareLock))
		return true;
	if ((rel = try_relation_open(relid, NoLock)) != NULL)
	{
		partition = partition_for_now(rel);
		relation_close(rel, NoLock);
	}
	UnlockRelationOid(relid, AccessShareLock);
	return partition == relid || (OidIsValid(partition) && has_partition_for_now(partition));
}

/* Raises what a write would, once it has found the warnings that do not depend on that. */
static bool
examine(void *arg)
{
	Status *status = arg;
	TupleDesc desc = columns_of(status->relid);
	LogPlan *plan;
	RangeVar *name;
	ListCell *cell;

	status->warnings = NIL;
	status->triggers = triggers_on(status->relid, extension_function(LOGGING_FUNCTION));
	if ((status->shown = main_trigger(status->triggers)) == NULL)
		return false;
	check_disabled(status);
	if (get_rel_relkind(status->relid) != RELKIND_FOREIGN_TABLE && !logs_truncate(status->relid))
		warn(status, "no TRUNCATE trigger");
	status->log = plan_log(status->shown, &name);
	check_double_entries(status);

	/* A partition's row leaves the journal to its parent's: reading it for each is quadratic. */
	if (OidIsValid(status->shown->parent))
	{
		plan_build(desc, status->shown, NoLock);
		return false;
	}
	plan = plan_build_checked(desc, status->shown, NoLock);
	if (!has_partition_for_now(status->log))
		warn(status, "log %s has no partition for now", plan->log->name);
	foreach(cell, arguments_hide(plan->args, NULL) ? exposed_columns(status->relid) : NIL)
		if (arguments_hide(plan->args, lfirst(cell)))
			warn(status, "older entries hold column %s in clear", quote_identifier(lfirst(cell)));
	return false;
}

/* Returns logged, log, args and warnings. */
Datum
rowlog_table_status(PG_FUNCTION_ARGS)
{
	Status status = {PG_GETARG_OID(0)};
	ErrorData *error = NULL;
	Datum values[4];
	bool isnull[4] = {0};
	TupleDesc desc;

	if (triggers_on(status.relid, extension_function(LOGGING_FUNCTION)) != NIL)
		error = read_unlocked(examine, &status);
	else
		status.warnings = watch_warnings(status.relid);
	if (error != NULL)
		warn(&status, "writes fail: %s", error->message);
	values[0] = BoolGetDatum(status.shown != NULL && status.shown->enabled != TRIGGER_DISABLED);
	values[1] = ObjectIdGetDatum(status.log);
	isnull[1] = !OidIsValid(status.log);
	values[2] = text_array(status.shown ? status.shown->arguments : NIL);
	isnull[2] = status.shown == NULL;
	values[3] = text_array(status.warnings);
	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, isnull));
}
