/*
 * shards.c
 *		From a trigger on a shard to its table's own trigger, and to the shard of the log.
 *
 * The arguments of a shard's copy are never read.  Those of the shell on the same node are, since
 * the event triggers keep them up to date through renames.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_trigger.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "citus/internal.h"
#include "util/catalog.h"

/* A log's name leaves room for its views' names, so Citus never has to shorten it. */
static Oid
shard_on_this_node(Oid log, int64 shard)
{
	return get_relname_relid(psprintf("%s_" INT64_FORMAT, get_rel_name(log), shard),
							 get_rel_namespace(log));
}

static bool
is_being_replaced(HeapTupleHeader row)
{
	return !(row->t_infomask & HEAP_XMAX_INVALID) && !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask) &&
		   TransactionIdIsInProgress(HeapTupleHeaderGetUpdateXid(row));
}

/* InvalidOid if there is none, or if an open transaction has changed it. */
static Oid
settled_trigger(Oid relid, const char *name)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Oid trigger = InvalidOid;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, lengthof(keys), keys);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple) && !is_being_replaced(tuple->t_data))
		trigger = ((Form_pg_trigger) GETSTRUCT(tuple))->oid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return trigger;
}

/*
 * One transaction may reach a shell and its shard through different connections.  The shell's
 * trigger must then not be used as it was before that transaction, which could unmask a column.
 */
Oid
citus_shell_trigger(Oid shard, const char *trigger_name)
{
	Oid shell = shell_of_shard(shard_number(trigger_name));
	Oid trigger;

	if (!OidIsValid(shell))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this node does not know which table shard %s belongs to",
					   qualified_name(shard)),
				errhint("On the coordinator, SELECT start_metadata_sync_to_all_nodes();"));
	trigger =
		settled_trigger(shell, pnstrdup(trigger_name, strrchr(trigger_name, '_') - trigger_name));
	if (!OidIsValid(trigger))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the logging of %s is being changed through another connection",
					   qualified_name(shell)),
				errhint("Commit the change first, or begin its transaction with SET LOCAL "
						"citus.multi_shard_modify_mode = sequential."));
	return trigger;
}

/* The table on this node that takes the shard's entries. */
Oid
citus_log_shard(Oid shard, Oid log)
{
	Oid relid = shard_on_this_node(log, colocated_shard(shard_number(get_rel_name(shard)), log));

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this node has no shard of log %s for shard %s", qualified_name(log),
					   qualified_name(shard)));
	return relid;
}
