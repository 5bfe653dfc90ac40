#ifndef ROWLOG_ENTRY_H
#define ROWLOG_ENTRY_H

#include "format/decode.h"
#include "format/log_columns.h"
#include "util/spill.h"

/* A set of the log's columns, as in LOG_COLUMN(LOG_AUTHOR) | LOG_COLUMN(LOG_META). */
typedef uint32 LogColumnSet;

#define LOG_COLUMN(field) ((LogColumnSet) 1 << (field))

/* What entry_fields() needs. */
#define VALUE_COLUMNS (LOG_COLUMN(LOG_DATA_OLD) | LOG_COLUMN(LOG_DATA_NEW) | LOG_COLUMN(LOG_LAYOUT))

/* What tells tables apart even in a central log. */
#define TABLE_COLUMNS                                                                              \
	(LOG_COLUMN(LOG_SCHEMA_NAME) | LOG_COLUMN(LOG_TABLE_NAME) | LOG_COLUMN(LOG_REL))

#define NO_COMMAND (-1)

/* An entry of a full log, as read back.  entry_column() has the columns that were asked for. */
typedef struct Entry
{
	int64 id;
	int64 transaction_id; /* 0 for an entry that is older than the full log */
	TimestampTz stamp;
	TimestampTz changed_at; /* the stamp, for such an entry */
	int64 command;			/* that made the change */
	int64 prior_command;	/* that made the old row, if this transaction did */
	uint64 table_hash;		/* of rel, and of the table's names if they were asked for */
	Oid rel;				/* InvalidOid in a central log, whose rel is text */
	Operation operation;
	LogColumnSet non_null; /* of the columns that were asked for */
	LogColumnSet by_value;

	/* A record has the fields above as they are. */
	Span pk;
	Span old_pk; /* NULL unless the entry changes the key */

	/* Private to entry.c: the columns, indexed by LogField, or else where they were put. */
	Datum *values;
	Spill *spill;
	SpillPlace place;
} Entry;

#define entry_removes_row(entry)                                                                   \
	((entry)->operation == OP_DELETE || (entry)->operation == OP_TRUNCATE)
#define entry_changes_key(entry) ((entry)->old_pk.data != NULL)

/* Transaction ids repeat after a restore, but not together with the stamp. */
static inline bool
same_transaction(const Entry *a, const Entry *b)
{
	return a->transaction_id != 0 && a->transaction_id == b->transaction_id && a->stamp == b->stamp;
}

/* Where the log's columns are in the rows of a query. */
typedef struct EntryShape
{
	int position[NUM_LOG_FIELDS]; /* -1 where the rows lack the column */
	LogColumnSet asked_for;
	LogColumnSet by_value;
} EntryShape;

extern EntryShape entry_shape(TupleDesc desc, const LogField *fields, int count,
							  LogColumnSet asked_for);
extern Entry *entry_from_row(const EntryShape *shape, const Datum *values, const bool *isnull);

extern const Entry *entry_load(const Entry *entry);
extern NullableDatum entry_column(const Entry *entry, LogField field);
extern Span entry_text(const Entry *entry, LogField field);
extern Fields entry_fields(const Entry *entry);

extern Entry *entry_put_aside(const Entry *entry, Spill *spill);
extern void record_put_entry(StringInfo record, const Entry *entry);
extern Entry *record_get_entry(StringInfo record);

#endif
