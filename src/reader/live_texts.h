#ifndef ROWLOG_LIVE_TEXTS_H
#define ROWLOG_LIVE_TEXTS_H

#include "reader/row_keys.h"

/* A query for some columns of one live row after another. */
typedef struct LiveTexts LiveTexts;

extern void require_all_live_rows(const Timeline *table);
extern LiveTexts *live_texts_prepare(Timeline *table, const int *columns, int count);
extern bool live_texts_read(LiveTexts *query, Span key, Span *texts);

#endif
