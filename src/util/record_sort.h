#ifndef ROWLOG_RECORD_SORT_H
#define ROWLOG_RECORD_SORT_H

#include "libpq/pqformat.h"
#include "utils/tuplesort.h"

#include "util/span.h"

extern Tuplesortstate *record_sort_new(bool rereadable);
extern StringInfo record_new(void);
extern void record_reset(StringInfo record);
extern void record_put_sortable(StringInfo record, int64 value);
extern void record_put_span(StringInfo record, Span span);
extern Span record_get_span(StringInfo record);
extern void record_sort_put(Tuplesortstate *sort, StringInfo record);
extern bool record_sort_next(Tuplesortstate *sort, StringInfo record);
extern void record_free(StringInfo record);
extern Span record_bytes(StringInfo record);
extern StringInfoData record_of_bytes(Span bytes);

#endif
