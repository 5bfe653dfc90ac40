/*
 * pairs.c
 *		Access to hstore, which is another module and may live in any schema.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "format/pairs.h"
#include "util/input.h"

static PGFunction hstore_in_p;
static HStore *(*hstoreUpgrade_p)(Datum orig);
static HStore *(*hstorePairs_p)(Pairs *pairs, int32 pcount, int32 buflen);

static void *
hstore_symbol(const char *name)
{
	return load_external_function("$libdir/hstore", name, true, NULL);
}

/* InvalidOid if hstore is not installed. */
Oid
pairs_schema(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Oid schema = InvalidOid;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("hstore"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
		schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return schema;
}

Oid
pairs_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("hstore"),
						   ObjectIdGetDatum(pairs_schema()));
}

/* NULL if the text is no hstore. */
HStore *
pairs_parse(const char *literal)
{
	Datum store;

	if (hstore_in_p == NULL)
		hstore_in_p = (PGFunction) hstore_symbol("hstore_in");
	return try_input(hstore_in_p, span_of(literal), &store) ? (HStore *) DatumGetPointer(store)
															: NULL;
}

HStore *
pairs_from_datum(Datum value)
{
	if (hstoreUpgrade_p == NULL)
		hstoreUpgrade_p = (HStore * (*) (Datum)) hstore_symbol("hstoreUpgrade");
	return hstoreUpgrade_p(value);
}

/* The keys must be distinct and in span_compare() order. */
Datum
pairs_to_datum(Pairs *sorted, int count)
{
	Size bytes = 0;

	for (int i = 0; i < count; i++)
		bytes += sorted[i].keylen + sorted[i].vallen;
	if (bytes > HENTRY_POSMASK)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the row's text is larger than the 1 GB that an entry can hold"),
				errhint("Leave the large column out with exclude=>column."));
	if (unlikely(hstorePairs_p == NULL))
		hstorePairs_p = (HStore * (*) (Pairs *, int32, int32)) hstore_symbol("hstorePairs");
	return PointerGetDatum(hstorePairs_p(sorted, count, (int32) bytes));
}
