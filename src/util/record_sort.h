#ifndef ROWLOG_RECORD_SORT_H
#define ROWLOG_RECORD_SORT_H

#include "libpq/pqformat.h"
#include "utils/tuplesort.h"

#include "util/span.h"

extern Tuplesortstate *spool_new(bool rereadable);
extern StringInfo record_new(void);
extern void record_put_span(StringInfo record, Span span);
extern Span record_get_span(StringInfo record);
extern void spool_put(Tuplesortstate *spool, StringInfo record);
extern bool spool_next(Tuplesortstate *spool, StringInfo record);

#endif
