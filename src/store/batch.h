#ifndef ROWLOG_BATCH_H
#define ROWLOG_BATCH_H

#include "executor/tuptable.h"

extern void batch_init(void);
extern void batch_note_statement(MemoryContext statement);
extern bool batch_add(Oid relid, TupleTableSlot *row);
extern void batch_flush(void);

#endif
