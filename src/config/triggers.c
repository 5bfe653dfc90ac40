/*
 * triggers.c
 *		Read and edit pg_trigger, without locking the triggers' tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/objectaddress.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "citus/citus.h"
#include "config/triggers.h"
#include "util/span.h"

static TriggerRow *
read_trigger(HeapTuple tuple, TupleDesc desc)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
	TriggerRow *trigger = palloc0(sizeof(TriggerRow));
	bool isnull;
	const char *argument =
		span_of_text(heap_getattr(tuple, Anum_pg_trigger_tgargs, desc, &isnull)).data;

	trigger->oid = form->oid;
	trigger->relid = form->tgrelid;
	trigger->parent = form->tgparentid;
	trigger->function = form->tgfoid;
	trigger->deferrable = form->tgdeferrable;
	trigger->name = pstrdup(NameStr(form->tgname));
	trigger->type = form->tgtype;
	trigger->enabled = form->tgenabled;
	trigger->conditional =
		form->tgattr.dim1 > 0 || !heap_attisnull(tuple, Anum_pg_trigger_tgqual, desc);
	for (int i = 0; i < form->tgnargs; i++, argument += strlen(argument) + 1)
		trigger->arguments = lappend(trigger->arguments, pstrdup(argument));
	return trigger;
}

/* Citus's copies on shards are left to the write path, which alone asks for them by OID. */
static bool
is_listed(HeapTuple tuple, AttrNumber column, Oid function)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);

	return (!OidIsValid(function) || form->tgfoid == function) &&
		   (column == Anum_pg_trigger_oid ||
			!citus_is_shard_trigger(form->tgrelid, NameStr(form->tgname)));
}

/* The triggers with "value" in the column, that call the function if one is given. */
static List *
scan_triggers(AttrNumber column, Oid index, Oid value, Oid function)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	List *triggers = NIL;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		if (is_listed(tuple, column, function))
			triggers = lappend(triggers, read_trigger(tuple, RelationGetDescr(catalog)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

/* The table's triggers that call the function, or all of them for InvalidOid. */
List *
triggers_on(Oid relid, Oid function)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool has_any = HeapTupleIsValid(tuple) && ((Form_pg_class) GETSTRUCT(tuple))->relhastriggers;

	if (HeapTupleIsValid(tuple))
		ReleaseSysCache(tuple);
	if (!has_any)
		return NIL;
	return scan_triggers(Anum_pg_trigger_tgrelid, TriggerRelidNameIndexId, relid, function);
}

/* The logging triggers created on the table, or on any for InvalidOid; no partition's copies. */
List *
logging_triggers(Oid relid)
{
	Oid function = extension_function(LOGGING_FUNCTION);
	List *triggers = OidIsValid(relid)
						 ? triggers_on(relid, function)
						 : scan_triggers(Anum_pg_trigger_tgfoid, InvalidOid, function, InvalidOid);
	List *originals = NIL;
	ListCell *cell;

	foreach(cell, triggers)
		if (!OidIsValid(((TriggerRow *) lfirst(cell))->parent))
			originals = lappend(originals, lfirst(cell));
	return originals;
}

TriggerRow *
trigger_by_oid(Oid oid)
{
	List *found = scan_triggers(Anum_pg_trigger_oid, TriggerOidIndexId, oid, InvalidOid);

	if (found == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("trigger with OID %u does not exist", oid));
	return linitial(found);
}

/* The trigger that a partition's copy was made from. */
const TriggerRow *
original_trigger(const TriggerRow *trigger)
{
	while (OidIsValid(trigger->parent))
		trigger = trigger_by_oid(trigger->parent);
	return trigger;
}

void
refuse_partition_copy(const TriggerRow *trigger)
{
	if (OidIsValid(trigger->parent))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is a partition, which is logged under its parent",
					   qualified_name(trigger->relid)),
				errhint("Name %s instead.", qualified_name(original_trigger(trigger)->relid)));
}

/* Under that value of session_replication_role. */
bool
trigger_fires(const TriggerRow *trigger, int replication_role)
{
	return trigger->enabled == TRIGGER_FIRES_ALWAYS ||
		   trigger->enabled == (replication_role == SESSION_REPLICATION_ROLE_REPLICA
									? TRIGGER_FIRES_ON_REPLICA
									: TRIGGER_FIRES_ON_ORIGIN);
}

static void
update_trigger(const TriggerRow *trigger, int count, int *columns, Datum *values)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger->oid);

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "could not find tuple for trigger %u", trigger->oid);
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), count, columns, values,
									  palloc0(count * sizeof(bool)));
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(trigger->relid);
}

/*
 * CREATE OR REPLACE TRIGGER would lock the table and re-enable the trigger, and cannot replace a
 * constraint trigger.  This and trigger_set_mode() show after CommandCounterIncrement().
 */
void
trigger_set_arguments(const TriggerRow *trigger, List *arguments)
{
	int columns[] = {Anum_pg_trigger_tgnargs, Anum_pg_trigger_tgargs};
	Datum values[lengthof(columns)];
	StringInfoData packed;
	ListCell *cell;

	initStringInfo(&packed);
	foreach(cell, arguments)
		appendBinaryStringInfo(&packed, lfirst(cell), (int) strlen(lfirst(cell)) + 1);
	values[0] = Int16GetDatum(list_length(arguments));
	values[1] = span_to_text((Span){packed.data, packed.len});
	update_trigger(trigger, lengthof(columns), columns, values);
}

/* "mode" is one of the server's TRIGGER_FIRES_ values. */
void
trigger_set_mode(const TriggerRow *trigger, char mode)
{
	int column = Anum_pg_trigger_tgenabled;
	Datum value = CharGetDatum(mode);

	update_trigger(trigger, 1, &column, &value);
}
