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
	bool deferrable;		 /* the trigger is */
} Change;

/* The row's header if it has a true one, which a foreign table's row has not. */
static inline HeapTupleHeader
row_header(TupleTableSlot *row)
{
	return row != NULL && TTS_IS_BUFFERTUPLE(row)
			   ? ((BufferHeapTupleTableSlot *) row)->base.tuple->t_data
			   : NULL;
}

/* What stays the same for one trigger on one table during one statement. */
typedef struct Statement Statement;

extern Statement *statement_create(MemoryContext context);
extern void capture_change(Statement *statement, const Change *change);

#endif
