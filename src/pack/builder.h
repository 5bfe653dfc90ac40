#ifndef ROWLOG_PACK_BUILDER_H
#define ROWLOG_PACK_BUILDER_H

#include "format/pairs.h"
#include "pack/format.h"

/* The pairs of data_old or data_new, in hstore's order.  A negative count stands for NULL. */
typedef struct PairList
{
	Pairs *pairs;
	int count;
} PairList;

/* An entry on its way to a pack.  Its data_old and data_new are not read from "columns". */
typedef struct PackEntry
{
	const NewEntry *columns; /* none of them toasted */
	PairList sides[2];

	/*
	 * Unless it is 0, entries with the same one differ only in their pairs' values and in
	 * own_fields (builder.c), and their pairs' keys are equal where their pointers are.
	 */
	uint64 context_id;
} PackEntry;

/* One table that has entries in a pack. */
typedef struct PackTable
{
	Oid rel;
	Span name;
	int term_count;
	uint32 *terms;
} PackTable;

typedef struct BuiltPack
{
	PackSummary summary;
	PackTable *tables;
	char *bytes;
} BuiltPack;

typedef struct PackBuilder PackBuilder;

extern PackEntry pack_entry_of(NewEntry *columns);
extern Size pack_entry_size(const PackEntry *entry, const PackBuilder *builder);
extern bool pack_can_hold(const PackEntry *entry, Size size);
extern PackBuilder *pack_builder_create(MemoryContext context);
extern bool pack_builder_has_room(const PackBuilder *builder, const PackEntry *entry, Size size);
extern void pack_builder_add(PackBuilder *builder, const PackEntry *entry);
extern Size pack_builder_size(const PackBuilder *builder);
extern void pack_builder_number(PackBuilder *builder, int64 first_id);
extern BuiltPack *pack_builder_finish(PackBuilder *builder);

#endif
