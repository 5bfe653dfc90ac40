/*
 * records.h
 *		Read and write the side tables that hold a log's seals and receipts.
 *
 * Every statement runs as the log's owner and under the active snapshot, so check the caller's
 * rights first.  The caller has connected to SPI.
 */
#ifndef ROWLOG_RECORDS_H
#define ROWLOG_RECORDS_H

#include "catalog/pg_type_d.h"

#include "evidence/hash.h"
#include "util/span_map.h"
#include "util/sql.h"

#define MAX_RECORD_COLUMNS 32

typedef struct RecordColumn
{
	const char *name;
	Oid type;
} RecordColumn;

/* The form of one table's rows. */
typedef struct RecordType
{
	const char *kind; /* of side table; NULL for rowlog.journal */
	const RecordColumn *columns;
	int count;
	int hashed_count; /* how many of the first columns hash_add_record() takes */
	const char *primary_key;
	const char *afterwards; /* more SQL to make the table, in which %1$s is its name */
} RecordType;

typedef struct Record
{
	NullableDatum columns[MAX_RECORD_COLUMNS];
} Record;

/* One call's access to a log's evidence. */
typedef struct Evidence
{
	Oid log;
	Oid owner;
	MemoryContext context;
	Hasher *hasher; /* for hashes that are made in one go */
	List *tables;
	SpanMap *plans; /* by their text */
} Evidence;

typedef struct RecordCursor RecordCursor;

extern Evidence *evidence_open(Oid log);
extern void evidence_close(Evidence *evidence);
extern bool records_exist(Evidence *evidence, const RecordType *type);
extern void records_create(Evidence *evidence, const RecordType *type);

/* These start a statement, or return NULL if the log has no such table. */
extern Sql *records_select(Evidence *evidence, const RecordType *type);
extern Sql *records_update(Evidence *evidence, const RecordType *type);

extern Record *record_find(Evidence *evidence, Sql *select);
extern void records_change(Evidence *evidence, Sql *statement);
extern void record_insert(Evidence *evidence, const RecordType *type, const Record *record);
extern RecordCursor *records_open(Evidence *evidence, Sql *select);
extern Record *records_next(RecordCursor *cursor);

extern Record *record_of_nulls(void);
extern Sha256 record_hash(const Record *record, int column);
extern void hash_add_record(Hasher *hasher, const RecordType *type, const Record *record);

#define sql_bigint(sql, number) sql_parameter(sql, INT8OID, Int64GetDatum(number))

static inline bool
record_has(const Record *record, int column)
{
	return !record->columns[column].isnull;
}

/* For a bigint or a time.  NULL reads as 0. */
static inline int64
record_number(const Record *record, int column)
{
	return record_has(record, column) ? DatumGetInt64(record->columns[column].value) : 0;
}

static inline bool
record_flag(const Record *record, int column)
{
	return record_has(record, column) && DatumGetBool(record->columns[column].value);
}

/* For a text or a bytea. */
static inline Span
record_span(const Record *record, int column)
{
	return record_has(record, column) ? span_of_text(record->columns[column].value) : NULL_SPAN;
}

static inline void
record_set(Record *record, int column, Datum value)
{
	record->columns[column] = (NullableDatum){value};
}

static inline void
record_set_number(Record *record, int column, int64 number)
{
	record_set(record, column, Int64GetDatum(number));
}

static inline void
record_set_span(Record *record, int column, Span span)
{
	record->columns[column] = (NullableDatum){span.data ? span_to_text(span) : 0, !span.data};
}

#endif
