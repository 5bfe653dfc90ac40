/*
 * catalog.c
 *		Read Citus's catalogs.  Without Citus each question costs one cached look-up at most.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "libpq/libpq-be.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "citus/internal.h"
#include "util/catalog.h"

/* Rows of one of the catalogs. */
typedef struct CatalogRows
{
	Oid catalog;
	TupleDesc desc;
	List *tuples;
} CatalogRows;

/* Citus can only be loaded when the server starts. */
bool
citus_is_loaded(void)
{
	static int loaded = -1;

	if (loaded < 0)
		loaded = strstr(shared_preload_libraries_string, "citus") != NULL;
	return loaded;
}

/* InvalidOid unless this database has Citus. */
Oid
citus_catalog(const char *name)
{
	return citus_is_loaded() ? get_relname_relid(name, PG_CATALOG_NAMESPACE) : InvalidOid;
}

/* Those with this value in a column that has an index of its own, or all if no column is given. */
static CatalogRows
read_catalog(const char *name, const char *column, RegProcedure equal, Datum value)
{
	CatalogRows rows = {citus_catalog(name)};
	Oid index = InvalidOid;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(rows.catalog))
		return rows;
	if (column != NULL)
	{
		index = citus_catalog(psprintf(
			"%s_%s_index", name, strcmp(column, "logicalrelid") == 0 ? "logical_relid" : column));
		ScanKeyInit(&key, get_attnum(rows.catalog, column), BTEqualStrategyNumber, equal, value);
	}
	catalog = table_open(rows.catalog, AccessShareLock);
	rows.desc = CreateTupleDescCopy(RelationGetDescr(catalog));
	scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, column ? 1 : 0, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		rows.tuples = lappend(rows.tuples, heap_copytuple(tuple));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

/* 0 for NULL. */
static Datum
field_of(const CatalogRows *rows, int row, const char *column)
{
	bool isnull;
	Datum value = heap_getattr(list_nth(rows->tuples, row), get_attnum(rows->catalog, column),
							   rows->desc, &isnull);

	return isnull ? 0 : value;
}

static CatalogRows
partition_row(Oid relid)
{
	return read_catalog("pg_dist_partition", "logicalrelid", F_OIDEQ, ObjectIdGetDatum(relid));
}

/* Is it the shell of a distributed table, a reference table or a Citus-managed local table? */
bool
citus_manages(Oid relid)
{
	return partition_row(relid).tuples != NIL;
}

/* Does Citus make each new table of the schema a single-shard table? */
bool
citus_manages_schema(Oid schema)
{
	return read_catalog("pg_dist_schema", "schemaid", F_OIDEQ, ObjectIdGetDatum(schema)).tuples !=
		   NIL;
}

/* NULL for a table that Citus does not manage. */
CitusTable *
citus_table(Oid relid)
{
	CatalogRows rows = partition_row(relid);
	CitusTable *table;

	if (rows.tuples == NIL)
		return NULL;
	table = palloc0(sizeof(CitusTable));
	table->is_hashed = DatumGetChar(field_of(&rows, 0, "partmethod")) == 'h';
	table->is_replicated = DatumGetChar(field_of(&rows, 0, "repmodel")) != 's';
	table->colocation = DatumGetInt32(field_of(&rows, 0, "colocationid"));
	if (table->is_hashed)
	{
		Var *column = stringToNode(TextDatumGetCString(field_of(&rows, 0, "partkey")));

		table->column = get_attname(relid, column->varattno, false);
	}
	return table;
}

/* This node's group id, which is 0 on the coordinator. */
int32
citus_node(void)
{
	CatalogRows rows = read_catalog("pg_dist_local_group", NULL, InvalidOid, 0);

	return rows.tuples != NIL ? DatumGetInt32(field_of(&rows, 0, "groupid")) : 0;
}

/* Does this connection come from another node?  By the name that it began with, which SET keeps. */
bool
citus_opened_connection(void)
{
	const char *name = citus_is_loaded() && MyProcPort ? MyProcPort->application_name : NULL;

	return name != NULL && (strncmp(name, "citus_internal", strlen("citus_internal")) == 0 ||
							strncmp(name, "citus_rebalancer", strlen("citus_rebalancer")) == 0);
}

/*
 * Is this a worker, running what the coordinator has checked?  Any client can call itself a node,
 * so the name alone must not excuse a command where the journal is kept.
 */
bool
citus_is_repeating_command(void)
{
	return citus_opened_connection() && citus_node() != 0;
}

/* The number that Citus appends to the names of a shard and its triggers, or 0. */
int64
shard_number(const char *name)
{
	const char *digits = strrchr(name, '_');

	if (digits == NULL || digits[1 + strspn(digits + 1, "0123456789")] != '\0')
		return 0;
	return strtoi64(digits + 1, NULL, 10);
}

static CatalogRows
shard_row(int64 shard)
{
	return read_catalog("pg_dist_shard", "shardid", F_INT8EQ, Int64GetDatum(shard));
}

/* InvalidOid if this node does not know the shard. */
Oid
shell_of_shard(int64 shard)
{
	CatalogRows rows = shard_row(shard);

	return rows.tuples != NIL ? DatumGetObjectId(field_of(&rows, 0, "logicalrelid")) : InvalidOid;
}

/* Another node may create a shard here before it sends the catalog's rows for it. */
bool
is_shard(Oid relid)
{
	const char *name = OidIsValid(citus_catalog("pg_dist_shard")) ? get_rel_name(relid) : NULL;

	return name != NULL && shard_number(name) != 0 &&
		   (citus_opened_connection() || OidIsValid(shell_of_shard(shard_number(name))));
}

bool
citus_is_shard_trigger(Oid relid, const char *trigger_name)
{
	int64 shard = citus_is_loaded() ? shard_number(trigger_name) : 0;

	return shard != 0 && is_shard(relid) && shard_number(get_rel_name(relid)) == shard;
}

static bool
same_bound(const CatalogRows *one, const CatalogRows *others, int row, const char *column)
{
	Datum a = field_of(one, 0, column);
	Datum b = field_of(others, row, column);

	return a != 0 && b != 0 && span_equal(span_of_text(a), span_of_text(b));
}

/* The shard of a table that has the same range of hashes as this one, or 0. */
int64
colocated_shard(int64 shard, Oid table)
{
	CatalogRows own = shard_row(shard);
	CatalogRows rows =
		read_catalog("pg_dist_shard", "logicalrelid", F_OIDEQ, ObjectIdGetDatum(table));

	for (int i = 0; own.tuples != NIL && i < list_length(rows.tuples); i++)
		if (same_bound(&own, &rows, i, "shardminvalue") &&
			same_bound(&own, &rows, i, "shardmaxvalue"))
			return DatumGetInt64(field_of(&rows, i, "shardid"));
	return 0;
}
