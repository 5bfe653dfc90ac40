/*
 * record_sort.c
 *		Sort records by their bytes, on disk once they outgrow work_mem.
 *
 * Records are built and read with libpq/pqformat.h, whose integers sort as bytes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/typcache.h"

#include "util/record_sort.h"

Tuplesortstate *
spool_new(bool rereadable)
{
	return tuplesort_begin_datum(BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
								 InvalidOid, false, work_mem, NULL,
								 rereadable ? TUPLESORT_RANDOMACCESS : TUPLESORT_NONE);
}

StringInfo
record_new(void)
{
	StringInfo record = palloc(sizeof(StringInfoData));

	pq_begintypsend(record);
	return record;
}

void
record_put_span(StringInfo record, Span span)
{
	pq_sendint32(record, span.data ? span.len : -1);
	if (span.data != NULL)
		pq_sendbytes(record, span.data, span.len);
}

/* Points into the record. */
Span
record_get_span(StringInfo record)
{
	int len = (int) pq_getmsgint(record, sizeof(int32));

	return len < 0 ? NULL_SPAN : (Span){pq_getmsgbytes(record, len), len};
}

void
spool_put(Tuplesortstate *spool, StringInfo record)
{
	tuplesort_putdatum(spool, PointerGetDatum(pq_endtypsend(record)), false);
}

/* After tuplesort_performsort().  The record is in the current memory context. */
bool
spool_next(Tuplesortstate *spool, StringInfo record)
{
	Datum value;
	bool isnull;
	Span bytes;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_copy_next(spool, &value, &isnull))
		return false;
	bytes = span_of_text(value);
	*record = (StringInfoData){unconstify(char *, bytes.data), bytes.len};
	return true;
}
