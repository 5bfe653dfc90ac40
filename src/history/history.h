#ifndef ROWLOG_HISTORY_H
#define ROWLOG_HISTORY_H

#include "reader/entry.h"

#define NUM_HISTORY_COLUMNS 10

extern LogColumnSet history_columns(void);
extern void history_row(const Entry *entry, Datum *values, bool *isnull);

#endif
