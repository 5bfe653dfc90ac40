#ifndef ROWLOG_ENTRIES_H
#define ROWLOG_ENTRIES_H

#include "format/log_columns.h"
#include "json/field_json.h"
#include "util/sql.h"

/* What a query must select for entry_read(). */
#define ENTRY_COLUMNS                                                                              \
	"id, transaction_id, stamp, changed_at, operation, pk, old_pk, command_id, prior_command_id, " \
	"data_old, data_new, layout"

#define NO_COMMAND (-1)

/* An entry of the full log, as read back. */
typedef struct Entry
{
	int64 id;
	int64 transaction_id; /* 0 for an entry that is older than the full log */
	TimestampTz stamp;
	TimestampTz changed_at; /* the stamp, for such an entry */
	Operation operation;
	Span pk;
	Span old_pk;
	int64 command;		 /* that made the change */
	int64 prior_command; /* that made the old row, if this transaction did */
	NullableDatum data_old;
	NullableDatum data_new;
	NullableDatum layout;
	HeapTuple tuple;
} Entry;

/* What an entry does at one key.  One that changes the key leaves one and enters another. */
typedef enum Move
{
	MOVE_LEAVE,
	MOVE_STAY,
	MOVE_ENTER
} Move;

typedef struct Step
{
	Entry *entry;
	Move move;
	bool uncertain; /* the log does not prove which row at this key it belongs to */
} Step;

#define entry_fields(entry) decode_fields((entry)->data_old, (entry)->data_new, (entry)->layout)
#define entry_removes_row(entry)                                                                   \
	((entry)->operation == OP_DELETE || (entry)->operation == OP_TRUNCATE)
#define entry_changes_key(entry) ((entry)->old_pk.data != NULL)
#define step_key(step)                                                                             \
	((step)->move == MOVE_LEAVE && entry_changes_key((step)->entry) ? (step)->entry->old_pk        \
																	: (step)->entry->pk)

typedef void (*StepVisitor)(Oid rel, Step *steps, int count, TupleDesc desc, void *arg);

extern void check_entry_columns(TupleDesc desc);
extern Entry *entry_read(HeapTuple tuple, TupleDesc desc);
extern Step step_at(Entry *entry, Span key);
extern void order_steps(Step *steps, int count);
extern void each_key(const char *log, Sql *condition, StepVisitor visit, void *arg);

#endif
