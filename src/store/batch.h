#ifndef ROWLOG_BATCH_H
#define ROWLOG_BATCH_H

#include "executor/tuptable.h"

#include "pack/builder.h"

extern void batch_init(void);
extern void batch_note_statement(MemoryContext statement);
extern bool batch_add(Oid relid, TupleTableSlot *row);
extern bool batch_pack(Oid log, Oid sequence, const PackEntry *entry);
extern void batch_draw_ids(Oid log);
extern void batch_flush(void);

#endif
