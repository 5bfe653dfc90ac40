#ifndef ROWLOG_WRITER_H
#define ROWLOG_WRITER_H

#include "config/log_table.h"
#include "pack/builder.h"
#include "store/cache.h"

typedef struct Writer Writer;

extern Writer *writer_get(Cache *cache, const LogTable *log);
extern bool writer_lock(Writer *writer);
extern bool writer_pack(Writer *writer, const PackEntry *entry);
extern void writer_insert(Writer *writer, const NewEntry *entry);

#endif
