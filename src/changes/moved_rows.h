#ifndef ROWLOG_MOVED_ROWS_H
#define ROWLOG_MOVED_ROWS_H

#include "reader/row_delta.h"

/* Finds all the values of rows whose key changed in a span of time. */
typedef struct MovedRows MovedRows;

extern MovedRows *moved_rows_new(const PastTime *span);
extern RowDelta moved_row_delta(MovedRows *rows, const Entry *key_change);

#endif
