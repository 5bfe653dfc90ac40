/*
 * catalog.c
 *		Catalog look-ups.
 *
 * None of them locks the table that it asks about unless told to, so a write to
 * a partition never waits for its parent because of rowlog.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "common/catalog.h"
#include "common/span.h"

Oid
extension_schema(void)
{
	Oid schema = get_namespace_oid("rowlog", true);

	if (!OidIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the schema of extension rowlog must be named \"rowlog\""));
	return schema;
}

/* The function of that name that takes no arguments. */
Oid
extension_function(const char *name)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(extension_schema()));
}

char *
schema_of(Oid relid)
{
	return get_namespace_name(get_rel_namespace(relid));
}

char *
qualified_name(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relid)), name);
}

Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

List *
primary_key_names(Oid relid)
{
	Oid constraint;
	HeapTuple tuple;
	Form_pg_index index;
	List *names = NIL;

	if (get_primary_key_attnos(relid, true, &constraint) == NULL)
		return NIL;
	tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(get_constraint_index(constraint)));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for the primary key of relation %u", relid);
	index = (Form_pg_index) GETSTRUCT(tuple);
	for (int i = 0; i < index->indnkeyatts; i++)
		names = lappend(names, get_attname(relid, index->indkey.values[i], false));
	ReleaseSysCache(tuple);
	return names;
}

/* The partitions that hold a partitioned table's rows; NIL for any other table. */
List *
leaves_of(Oid relid, LOCKMODE lockmode)
{
	List *leaves = NIL;
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return NIL;
	foreach(cell, find_all_inheritors(relid, lockmode, NULL))
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	return leaves;
}

/* The tables that this one is a partition of, nearest first. */
List *
ancestors_of(Oid relid)
{
	return get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
}

/* The table itself, unless it is a partition. */
Oid
root_of(Oid relid)
{
	return llast_oid(lcons_oid(relid, ancestors_of(relid)));
}

/* Every dump turns off both; a hand-written migration at most the first. */
bool
restoring(void)
{
	return !check_function_bodies && !row_security;
}

/*
 * pg_restore -j may create a partitioned table's triggers before it loads the partitions,
 * whose rows have their entries in the dump.  It truncates such a partition first, hence
 * the lock.  Only an owner passes, who could as well disable the trigger.
 */
bool
partition_is_being_restored(Relation rel)
{
	return rel->rd_rel->relispartition && restoring() &&
		   strcmp(application_name, "pg_restore") == 0 &&
		   CheckRelationLockedByMe(rel, AccessExclusiveLock, false) &&
		   owns_relation(RelationGetRelid(rel), GetUserId()) &&
		   owns_relation(root_of(RelationGetRelid(rel)), GetUserId());
}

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
	trigger->name = pstrdup(NameStr(form->tgname));
	trigger->type = form->tgtype;
	trigger->enabled = form->tgenabled;
	trigger->conditional =
		form->tgattr.dim1 > 0 || !heap_attisnull(tuple, Anum_pg_trigger_tgqual, desc);
	for (int i = 0; i < form->tgnargs; i++, argument += strlen(argument) + 1)
		trigger->arguments = lappend(trigger->arguments, pstrdup(argument));
	return trigger;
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
		if (!OidIsValid(function) || ((Form_pg_trigger) GETSTRUCT(tuple))->tgfoid == function)
			triggers = lappend(triggers, read_trigger(tuple, RelationGetDescr(catalog)));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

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

bool
trigger_fires(const TriggerRow *trigger, int replication_role)
{
	return trigger->enabled == TRIGGER_FIRES_ALWAYS ||
		   trigger->enabled == (replication_role == SESSION_REPLICATION_ROLE_REPLICA
									? TRIGGER_FIRES_ON_REPLICA
									: TRIGGER_FIRES_ON_ORIGIN);
}

/* CREATE OR REPLACE TRIGGER would re-enable it, and cannot replace a constraint trigger. */
void
trigger_set_arguments(const TriggerRow *trigger, List *arguments)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger->oid);
	int columns[] = {Anum_pg_trigger_tgnargs, Anum_pg_trigger_tgargs};
	Datum values[lengthof(columns)];
	bool isnull[lengthof(columns)] = {0};
	StringInfoData packed;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "could not find tuple for trigger %u", trigger->oid);
	initStringInfo(&packed);
	foreach(cell, arguments)
		appendBinaryStringInfo(&packed, lfirst(cell), (int) strlen(lfirst(cell)) + 1);
	values[0] = Int16GetDatum(list_length(arguments));
	values[1] = span_to_text((Span){packed.data, packed.len});
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), lengthof(columns), columns,
									  values, isnull);
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(trigger->relid);
	CommandCounterIncrement();
}
