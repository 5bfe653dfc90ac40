/*
 * log_columns.h
 *		The columns of a log, and an entry that has a value for each.
 */
#ifndef ROWLOG_LOG_COLUMNS_H
#define ROWLOG_LOG_COLUMNS_H

#include "catalog/pg_type_d.h"

#include "util/span.h"

typedef enum Operation
{
	OP_INSERT,
	OP_UPDATE,
	OP_DELETE,
	OP_TRUNCATE,
	NUM_OPERATIONS
} Operation;

static inline const char *
operation_name(Operation operation)
{
	static const char *const names[] = {"INSERT", "UPDATE", "DELETE", "TRUNCATE"};

	return names[operation];
}

typedef enum LogField
{
	/* Every log has these. */
	LOG_ID,
	LOG_STAMP,
	LOG_AUTHOR,
	LOG_REL,
	LOG_DATA_OLD,
	LOG_DATA_NEW,
	LOG_OPERATION,
	LOG_PK,

	/* The full log also has these. */
	LOG_SCHEMA_NAME,
	LOG_TABLE_NAME,
	LOG_OLD_PK,
	LOG_TRANSACTION_ID,
	LOG_STATEMENT_AT,
	LOG_CHANGED_AT,
	LOG_LOGIN_ROLE,
	LOG_ACTIVE_ROLE,
	LOG_APPLICATION_NAME,
	LOG_QUERY,
	LOG_CLIENT_ADDR,
	LOG_CLIENT_PORT,
	LOG_OP_TYPE,
	LOG_OP_NOTE,
	LOG_REVISION_ID,
	LOG_IS_BOT,
	LOG_META,
	LOG_LAYOUT,
	LOG_COMMAND_ID,
	LOG_PRIOR_COMMAND_ID,
	NUM_LOG_FIELDS
} LogField;

#define NUM_REQUIRED_LOG_FIELDS LOG_SCHEMA_NAME

/* Stand-ins for the types that have no fixed OID. */
#define ANY_TYPE ANYOID
#define HSTORE_TYPE INTERNALOID
#define LABEL_TYPE ANYENUMOID
#define TABLE_TYPE REGCLASSOID /* or rowlog.table_ref, which is stored alike */

typedef struct LogColumn
{
	const char *name;
	Oid type;				 /* that the trigger can fill */
	Oid full_type;			 /* in a full log, where "type" leaves a choice */
	const char *constraints; /* in a new log */
	bool as_bytes;			 /* collation "C": faster to index, and safe across OS upgrades */
} LogColumn;

extern const LogColumn log_columns[NUM_LOG_FIELDS];

extern Oid full_log_type(LogField field);

/*
 * An entry on its way to a log.  author, operation and pk are text, whatever the log has.
 * The id comes from the log's default.
 */
typedef struct NewEntry
{
	Datum values[NUM_LOG_FIELDS];
	bool isnull[NUM_LOG_FIELDS];
	Datum tenant; /* for a log that Citus distributes */
} NewEntry;

static inline void
entry_set(NewEntry *entry, LogField field, Datum value)
{
	entry->values[field] = value;
	entry->isnull[field] = false;
}

static inline void
entry_set_text(NewEntry *entry, LogField field, Span text)
{
	entry->values[field] = text.data ? span_to_text(text) : (Datum) 0;
	entry->isnull[field] = text.data == NULL;
}

#endif
