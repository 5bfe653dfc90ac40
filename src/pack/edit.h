#ifndef ROWLOG_PACK_EDIT_H
#define ROWLOG_PACK_EDIT_H

#include "pack/tables.h"

/* Cuts a series of entries, in the order of their ids, into packs and stores them. */
typedef struct PackWriter
{
	PackTables *tables;
	MemoryContext context;
	PackBuilder *builder; /* NULL between packs */
} PackWriter;

/* Changes an entry in place.  False if it is to go. */
typedef bool (*EntryEditor)(NewEntry *entry, void *arg);

extern PackWriter pack_writer_begin(PackTables *tables);
extern bool pack_writer_add(PackWriter *writer, NewEntry *columns);
extern void pack_writer_end(PackWriter *writer);
extern void pack_rewrite(PackTables *tables, const PackSummary *summary, EntryEditor edit,
						 void *arg);

#endif
