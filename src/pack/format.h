/*
 * format.h
 *		What the builder and the reader of packs agree on.  docs/pack-format.md describes it.
 */
#ifndef ROWLOG_PACK_FORMAT_H
#define ROWLOG_PACK_FORMAT_H

#include "format/log_columns.h"

#define PACK_MAGIC "RLP"
#define PACK_VERSION 1

/* The limits of the format, which bound the memory that a damaged pack can ask for. */
#define PACK_MAX_ENTRIES 1024
#define PACK_MAX_STREAMS (1 << 17)
#define PACK_MAX_VALUES (1 << 18)
#define PACK_MAX_SECTION_SIZE (300 * 1024 * 1024)
#define PACK_MAX_HEADER_SIZE 128

/* A pack's ids differ by less, so a btree on the last id finds the packs around any id. */
#define PACK_ID_SPAN 4096

#define VARINT_MAX_SIZE 10

/* Each is compressed alone, so a search pays only for the first. */
typedef enum PackSection
{
	SECTION_KEYS,
	SECTION_CONTEXT,
	SECTION_VALUES,
	NUM_SECTIONS
} PackSection;

/* SECTION_VALUES begins with a stream each for data_old and data_new, and then the keys. */
#define SHAPE_KEYS_STREAM 2
#define FIRST_VALUE_STREAM 3

typedef enum PackedAs
{
	AS_INT64,
	AS_INT32,
	AS_BOOL,
	AS_TABLE, /* the table's position in a list that lies outside the pack */
	AS_SHAPE, /* the number of an hstore's list of keys */
	AS_TEXT,
	AS_INET,
	AS_JSONB
} PackedAs;

#define packed_as_number(as) ((as) < AS_TEXT)

typedef struct PackColumn
{
	PackSection section;
	int stream; /* its position in the section */
	PackedAs as;
} PackColumn;

extern const PackColumn pack_columns[NUM_LOG_FIELDS];

/* The least and the greatest of some numbers.  There are none if low > high. */
typedef struct Bounds
{
	int64 low;
	int64 high;
} Bounds;

#define EMPTY_BOUNDS ((Bounds){PG_INT64_MAX, PG_INT64_MIN})
#define ALL_NUMBERS ((Bounds){PG_INT64_MIN, PG_INT64_MAX})

/* The columns whose bounds are kept beside each pack, and indexed. */
#define NUM_BOUNDED_FIELDS 4
extern const LogField pack_bounded_fields[NUM_BOUNDED_FIELDS];

/* What is known of a pack without reading it. */
typedef struct PackSummary
{
	Bounds bounds[NUM_BOUNDED_FIELDS]; /* the ids' come first */
	int entries;
	int size;
	bool has_named_revisions; /* whose loss the journal lists: see removed_revisions.c */
	int table_count;
	Oid *rels;
} PackSummary;

#define pack_first_id(summary) ((summary)->bounds[0].low)
#define pack_last_id(summary) ((summary)->bounds[0].high)

extern MemoryContext pack_context_create(MemoryContext parent);
extern int log_field_named(const char *name);
extern int pack_bounds_position(LogField field);
extern uint32 pack_checksum(const char *data, Size size);

#endif
