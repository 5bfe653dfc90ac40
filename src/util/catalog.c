/*
 * catalog.c
 *		Catalog look-ups.
 *
 * None of them locks the table that it asks about unless told to, so a write to
 * a partition never waits for its parent because of rowlog.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "util/catalog.h"
#include "util/span.h"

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
