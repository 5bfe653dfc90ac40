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
record_sort_new(bool rereadable)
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

/* Empties a record for its next use. */
void
record_reset(StringInfo record)
{
	record->len = VARHDRSZ;
}

/* So that negative numbers sort first. */
void
record_put_sortable(StringInfo record, int64 value)
{
	pq_sendint64(record, (uint64) value ^ (UINT64CONST(1) << 63));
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
record_sort_put(Tuplesortstate *sort, StringInfo record)
{
	tuplesort_putdatum(sort, PointerGetDatum(pq_endtypsend(record)), false);
}

/* After tuplesort_performsort().  The record is in the current memory context. */
bool
record_sort_next(Tuplesortstate *sort, StringInfo record)
{
	Datum value;
	bool isnull;
	Span bytes;

	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_copy_next(sort, &value, &isnull))
		return false;
	bytes = span_of_text(value);
	*record = record_of_bytes(bytes);
	return true;
}

/* For a record that came from record_sort_next(). */
void
record_free(StringInfo record)
{
	pfree(record->data - VARHDRSZ);
}

/* What was put into a record, to keep elsewhere than in a sort. */
Span
record_bytes(StringInfo record)
{
	return (Span){record->data + VARHDRSZ, record->len - VARHDRSZ};
}

/* A record to read those bytes from. */
StringInfoData
record_of_bytes(Span bytes)
{
	return (StringInfoData){unconstify(char *, bytes.data), bytes.len};
}
