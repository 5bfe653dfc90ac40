#ifndef ROWLOG_BACKFILL_H
#define ROWLOG_BACKFILL_H

#include "journal/timeline.h"

extern void record_backfills(Oid relid, const TableState *before, List *changes);
extern const char *backfill_of(const Timeline *table, int column);

#endif
