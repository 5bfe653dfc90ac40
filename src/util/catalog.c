/*
 * catalog.c
 *		Catalog look-ups.
 *
 * None of them locks the table that it asks about unless told to, so a write to
 * a partition never waits for its parent because of rowlog, nor DDL for another table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "util/catalog.h"
#include "util/span.h"

static char *
name_of_existing(Oid relid, char *name)
{
	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return name;
}

char *
schema_of(Oid relid)
{
	return name_of_existing(relid, get_namespace_name(get_rel_namespace(relid)));
}

char *
qualified_name(Oid relid)
{
	char *name = name_of_existing(relid, get_rel_name(relid));

	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relid)), name);
}

/* False also for one that is gone. */
bool
is_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
		   kind == RELKIND_FOREIGN_TABLE;
}

/* Copies of the catalog's rows whose column has that OID, in the index's order. */
List *
catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	Relation rel = table_open(catalog, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	List *rows = NIL;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(rel, index, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		rows = lappend(rows, GETSTRUCT(heap_copytuple(tuple)));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return rows;
}

/*
 * The table's columns as of one moment.  The relation cache would need a lock on the table.
 * The result describes the columns, but is not fit for reading rows.
 */
TupleDesc
columns_of(Oid relid)
{
	List *rows = catalog_rows(AttributeRelationId, AttributeRelidNumIndexId,
							  Anum_pg_attribute_attrelid, relid);
	TupleDesc desc;
	int count = 0;
	ListCell *cell;

	foreach(cell, rows)
		count = Max(count, ((Form_pg_attribute) lfirst(cell))->attnum);
	desc = CreateTemplateTupleDesc(count);
	foreach(cell, rows)
	{
		Form_pg_attribute attr = lfirst(cell);

		if (attr->attnum > 0)
			memcpy(TupleDescAttr(desc, attr->attnum - 1), attr, ATTRIBUTE_FIXED_PART_SIZE);
	}
	return desc;
}

/* NULL unless a column is spelled exactly so. */
Form_pg_attribute
column_spelled(TupleDesc desc, const char *name)
{
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped &&
			strcmp(NameStr(TupleDescAttr(desc, i)->attname), name) == 0)
			return TupleDescAttr(desc, i);
	return NULL;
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

/* The table, and then its ancestors. */
List *
with_ancestors(Oid relid)
{
	return lcons_oid(relid, ancestors_of(relid));
}

/* The table, and its partitions at every level. */
List *
with_partitions(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
			   ? find_all_inheritors(relid, NoLock, NULL)
			   : list_make1_oid(relid);
}

/* The table itself, unless it is a partition. */
Oid
root_of(Oid relid)
{
	return llast_oid(with_ancestors(relid));
}

/* The ordinary tables that store its rows: itself, or its partitions but for foreign ones. */
List *
storage_tables_of(Oid relid)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, lcons_oid(relid, leaves_of(relid, NoLock)))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			tables = lappend_oid(tables, lfirst_oid(cell));
	return tables;
}

/* No TRUNCATE or rewrite has given it a new file since it was created. */
bool
has_first_storage(Relation rel)
{
	return rel->rd_rel->relfilenode == RelationGetRelid(rel);
}

/* The tables that it directly inherits from, or is a partition of. */
List *
parents_of(Oid relid)
{
	List *parents = NIL;
	ListCell *cell;

	foreach(cell, catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
							   Anum_pg_inherits_inhrelid, relid))
		parents = lappend_oid(parents, ((Form_pg_inherits) lfirst(cell))->inhparent);
	return parents;
}

/* The tables that directly inherit from it.  Partitions do not count. */
List *
inheritance_children_of(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_FOREIGN_TABLE
			   ? find_inheritance_children(relid, NoLock)
			   : NIL;
}

/* A partition, at any depth, that DETACH CONCURRENTLY has begun to remove; or InvalidOid. */
Oid
partition_being_detached(Oid relid)
{
	ListCell *cell;

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return InvalidOid;
	check_stack_depth();
	foreach(cell, catalog_rows(InheritsRelationId, InheritsParentIndexId,
							   Anum_pg_inherits_inhparent, relid))
	{
		Form_pg_inherits child = lfirst(cell);
		Oid found =
			child->inhdetachpending ? child->inhrelid : partition_being_detached(child->inhrelid);

		if (OidIsValid(found))
			return found;
	}
	return InvalidOid;
}
