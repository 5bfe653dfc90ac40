#ifndef ROWLOG_ROW_DELTA_H
#define ROWLOG_ROW_DELTA_H

#include "reader/reachability.h"
#include "reader/steps.h"

#define ROW_GONE "The row is gone, but no entry removed it."
#define ROW_BACK "The row is there, though an entry removed it."

typedef enum CellState
{
	CELL_UNTOUCHED,
	CELL_KNOWN,
	CELL_MASKED,
	CELL_ERASED
} CellState;

typedef struct Cell
{
	CellState state;
	Span text;
} Cell;

/* The net effect of a run of one row's steps. */
typedef struct RowDelta
{
	const PastTime *since; /* from reachable_time(); only its known columns count */
	MemoryContext context;
	Span key;	  /* where the run begins */
	Cell *before; /* indexed like the table's columns */
	Cell *after;
} RowDelta;

extern RowDelta row_delta_new(const PastTime *since, Span key);
extern void row_delta_add_step(RowDelta *delta, const Step *step);
extern void row_delta_append(RowDelta *delta, const RowDelta *next);
extern void row_delta_check_live(const RowDelta *delta, const NullableDatum *row);
extern void row_delta_add_live(RowDelta *delta, const NullableDatum *row);
extern void record_put_row_delta(StringInfo record, const RowDelta *delta);
extern RowDelta record_get_row_delta(StringInfo record, const PastTime *since);
extern _Noreturn void refuse_row(const PastTime *since, Span key, const char *why);

#endif
