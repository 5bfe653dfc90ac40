#ifndef ROWLOG_TRUNCATE_WATCH_H
#define ROWLOG_TRUNCATE_WATCH_H

#include "utils/hsearch.h"

#include "capture/capture.h"

/* NULL unless a TRUNCATE that has logged its rows may still be running. */
extern HTAB *truncate_watches;

extern void truncate_watch_init(void);
extern void truncate_watch(Relation rel);
extern void truncate_watch_note(const Change *change);

#endif
