/*
 * hooks.c
 *		Step in before Citus: send the context ahead of a write, let rowlog's triggers through, and
 *		keep a logged table or a log from being converted.
 *
 * None of these hooks is installed on a server without Citus.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "citus/internal.h"
#include "compat.h"
#include "util/catalog.h"

#define LOGGING_TRIGGER "t_rowlog_aiud"
#define REMOVAL_TRIGGER "t_rowlog_removal"

static ExecutorRun_hook_type next_executor_run;
static ProcessUtility_hook_type next_process_utility;
static object_access_hook_type next_object_access;

static bool
function_is(Oid function, const char *name)
{
	const char *actual = get_func_name(function);

	return actual != NULL && strcmp(actual, name) == 0;
}

/* Does it have a trigger that calls the function, and that has this name if one is given? */
static bool
has_trigger(Oid relid, const char *function, const char *name)
{
	Relation rel = relation_open(relid, AccessShareLock);
	bool found = false;

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers && !found; i++)
		found = (name == NULL || strcmp(rel->trigdesc->triggers[i].tgname, name) == 0) &&
				function_is(rel->trigdesc->triggers[i].tgfoid, function);
	relation_close(rel, AccessShareLock);
	return found;
}

/* Through a foreign key or another trigger, a write to any table can reach a logged one. */
static bool
write_needs_context(Oid relid)
{
	Relation rel;
	const TriggerDesc *triggers;
	bool has_triggers;

	if (!OidIsValid(get_namespace_oid("rowlog", true)))
		return false;
	rel = relation_open(relid, AccessShareLock);
	triggers = rel->trigdesc;
	has_triggers =
		triggers != NULL && (triggers->trig_insert_after_row || triggers->trig_update_after_row ||
							 triggers->trig_delete_after_row || triggers->trig_insert_before_row ||
							 triggers->trig_update_before_row || triggers->trig_delete_before_row);
	relation_close(rel, AccessShareLock);
	if (!has_triggers || !citus_manages(relid))
		return false;
	if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA &&
		has_trigger(relid, LOGGING_TRIGGER, NULL))
		citus_refuse(relid, "a write under session_replication_role = replica",
					 "Some shards could change without an entry, and without a record of the gap.");
	return true;
}

static bool
plan_needs_context(const PlannedStmt *plan)
{
	bool needed = false;
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		RangeTblEntry *table = lfirst(cell);

		if (table->rtekind == RTE_RELATION && table->rellockmode == RowExclusiveLock)
			needed |= write_needs_context(table->relid);
	}
	return needed;
}

static bool
command_needs_context(Node *statement)
{
	Oid relid;

	if (!IsA(statement, CopyStmt) || !((CopyStmt *) statement)->is_from)
		return false;
	relid = RangeVarGetRelid(((CopyStmt *) statement)->relation, NoLock, true);
	return citus_manages(relid) && write_needs_context(relid);
}

/*
 * Citus sends a lone statement to one shard without BEGIN, and so without any SET LOCAL.  Hence
 * such a statement runs in an implicit block, as if the client had sent two in one string.
 * Returns whether the caller must end it.  An error ends it with the transaction.
 */
static bool
begin_write(void)
{
	bool is_alone = !IsTransactionBlock();

	if (is_alone)
		BeginImplicitTransactionBlock();
	send_client_context();
	return is_alone;
}

static void
executor_run(EXECUTOR_RUN_PARAMETERS)
{
	bool opened_block = plan_needs_context(query->plannedstmt) && begin_write();

	(next_executor_run ? next_executor_run : standard_ExecutorRun)(EXECUTOR_RUN_ARGUMENTS);
	if (opened_block)
		EndImplicitTransactionBlock();
}

/* The table whose logging trigger the statement drops, or InvalidOid. */
static Oid
table_losing_trigger(Node *statement)
{
	List *names;
	List *table;
	Oid relid;

	if (!IsA(statement, DropStmt) || ((DropStmt *) statement)->removeType != OBJECT_TRIGGER)
		return InvalidOid;
	names = linitial(((DropStmt *) statement)->objects);
	table = list_truncate(list_copy(names), list_length(names) - 1);
	relid = RangeVarGetRelid(makeRangeVarFromNameList(table), NoLock, true);
	return (citus_manages(relid) || is_shard(relid)) &&
				   has_trigger(relid, LOGGING_TRIGGER, strVal(llast(names)))
			   ? relid
			   : InvalidOid;
}

/* The shard on which the statement stops a logging trigger from firing as it does, or InvalidOid.
 */
static Oid
shard_switched_off_by(Node *statement)
{
	Oid relid = IsA(statement, AlterTableStmt)
					? RangeVarGetRelid(((AlterTableStmt *) statement)->relation, NoLock, true)
					: table_losing_trigger(statement);
	ListCell *cell;

	if (!is_shard(relid) || !OidIsValid(shell_of_shard(shard_number(get_rel_name(relid)))))
		return InvalidOid;
	if (IsA(statement, DropStmt))
		return relid;
	foreach(cell, ((AlterTableStmt *) statement)->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if ((command->subtype == AT_DisableTrig || command->subtype == AT_DisableTrigAll ||
			 command->subtype == AT_DisableTrigUser || command->subtype == AT_EnableAlwaysTrig ||
			 command->subtype == AT_EnableReplicaTrig) &&
			has_trigger(relid, LOGGING_TRIGGER, command->name))
			return relid;
	}
	return InvalidOid;
}

/* The coordinator's journal would show no gap.  This is what run_command_on_shards() sends. */
static void
refuse_switching_off_shard(Node *statement)
{
	Oid shard = shard_switched_off_by(statement);

	if (OidIsValid(shard))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the logging of shard %s alone", qualified_name(shard)),
				errhint("Call rowlog.disable() for its table on the coordinator."));
}

static bool
changes_logging_of_citus_table(Node *statement)
{
	if (IsA(statement, CreateTrigStmt))
	{
		CreateTrigStmt *create = (CreateTrigStmt *) statement;

		return strcmp(strVal(llast(create->funcname)), LOGGING_TRIGGER) == 0 &&
			   citus_manages(RangeVarGetRelid(create->relation, NoLock, true));
	}
	return citus_manages(table_losing_trigger(statement));
}

/* Without this a conversion would succeed, and every write after it be refused. */
static void
refuse_conversion(Oid relid, const char *name)
{
	if (has_trigger(relid, LOGGING_TRIGGER, NULL))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("Citus cannot take over %s while it is logged", name),
				errdetail("Its log would not be distributed with it."),
				errhint("Call rowlog.disable() first. A table that is distributed by a column can "
						"then be enabled again, with a new log."));
	if (has_trigger(relid, REMOVAL_TRIGGER, NULL))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("Citus cannot take over log %s", name),
				errdetail("Its new entries would go where no query finds them."),
				errhint("rowlog.enable() on a distributed table makes a distributed log."));
}

/* To manage a local table, Citus first renames it and its triggers as those of a shard. */
static void
refuse_becoming_shard(const RenameStmt *rename)
{
	const char *table = rename->renameType == OBJECT_TRIGGER ? rename->relation->relname : "";
	Oid relid;

	if (shard_number(table) == 0 || shard_number(table) != shard_number(rename->newname) ||
		shard_number(table) == shard_number(rename->subname))
		return;
	if (OidIsValid(relid = RangeVarGetRelid(rename->relation, NoLock, true)))
		refuse_conversion(relid,
						  quote_qualified_identifier(schema_of(relid),
													 pnstrdup(table, strrchr(table, '_') - table)));
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only, ProcessUtilityContext context,
				ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
				QueryCompletion *completion)
{
	bool opened_block = command_needs_context(plan->utilityStmt) && begin_write();
	const char *allowed_before = NULL;

	if (IsA(plan->utilityStmt, RenameStmt))
		refuse_becoming_shard((RenameStmt *) plan->utilityStmt);

	/* Citus wraps its own commands for a shard in a function. */
	if (context == PROCESS_UTILITY_TOPLEVEL)
		refuse_switching_off_shard(plan->utilityStmt);

	/*
	 * Citus calls triggers on shards unsafe because most write outside their own tenant.  With one
	 * connection to each worker, the transaction's later writes see the new trigger on the shell.
	 */
	if (changes_logging_of_citus_table(plan->utilityStmt))
	{
		allowed_before = pstrdup(GetConfigOption("citus.enable_unsafe_triggers", false, false));
		set_until_transaction_end("citus.enable_unsafe_triggers", "on");
		set_until_transaction_end("citus.multi_shard_modify_mode", "sequential");
	}
	(next_process_utility ? next_process_utility : standard_ProcessUtility)(
		plan, text, read_only, context, parameters, environment, receiver, completion);
	if (allowed_before != NULL)
		set_until_transaction_end("citus.enable_unsafe_triggers", allowed_before);
	if (opened_block)
		EndImplicitTransactionBlock();
}

/* The table that Citus has just taken over, if this new trigger is the one that it then adds. */
static Oid
table_converted_by(Oid trigger)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Oid relid = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple) &&
		function_is(((Form_pg_trigger) GETSTRUCT(tuple))->tgfoid, "citus_truncate_trigger"))
		relid = ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relid;
}

static void
object_access(ObjectAccessType access, Oid class, Oid object, int part, void *arg)
{
	Oid relid;

	if (next_object_access != NULL)
		next_object_access(access, class, object, part, arg);
	if (access != OAT_POST_CREATE || class != TriggerRelationId || citus_opened_connection() ||
		!OidIsValid(relid = table_converted_by(object)))
		return;
	refuse_conversion(relid, qualified_name(relid));
}

void
citus_init(ContextReader read_context)
{
	if (!citus_is_loaded())
		return;
	client_context_init(read_context);
	next_executor_run = ExecutorRun_hook;
	ExecutorRun_hook = executor_run;
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	next_object_access = object_access_hook;
	object_access_hook = object_access;
}
