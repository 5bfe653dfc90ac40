#ifndef ROWLOG_CAPTURE_H
#define ROWLOG_CAPTURE_H

#include "executor/tuptable.h"

#include "format/log_columns.h"

/* One row event. */
typedef struct Change
{
	Operation operation;
	Relation rel;
	Oid trigger;
	TupleTableSlot *old_row; /* NULL for an INSERT */
	TupleTableSlot *new_row; /* NULL for a DELETE or TRUNCATE */
} Change;

/* What stays the same for one trigger on one table during one statement. */
typedef struct Statement Statement;

extern Statement *statement_create(MemoryContext context);
extern void capture(Statement *statement, const Change *change);

#endif
