/*
 * tables.h
 *		The three side tables that hold a log's packs.  A pack is known by its last id.
 */
#ifndef ROWLOG_PACK_TABLES_H
#define ROWLOG_PACK_TABLES_H

#include "access/genam.h"
#include "executor/tuptable.h"

#include "pack/builder.h"
#include "pack/reader.h"

#define PACK_SERVER "rowlog_packs"

typedef enum PackRelation
{
	PACK_SUMMARIES, /* a row for each pack */
	PACK_CONTENTS,	/* a row for each table that has entries in a pack */
	PACK_PIECES,	/* a row for each 2 kB of a pack */
	NUM_PACK_RELATIONS
} PackRelation;

typedef enum PackIndex
{
	PACKS_BY_ID, /* these four go by pack_bounded_fields */
	PACKS_BY_TRANSACTION,
	PACKS_BY_STAMP,
	PACKS_BY_CLOCK,
	CONTENTS_BY_REL,
	CONTENTS_BY_NAME,
	CONTENTS_BY_KEY,
	PIECES_IN_ORDER,
	NUM_PACK_INDEXES
} PackIndex;

/* A log's pack tables, open under one snapshot. */
typedef struct PackTables
{
	MemoryContext context;
	Oid log;
	LOCKMODE lockmode;
	Snapshot snapshot;
	Relation relations[NUM_PACK_RELATIONS];
	TupleTableSlot *rows[NUM_PACK_RELATIONS];
	Relation indexes[NUM_PACK_INDEXES]; /* opened when first needed */
	IndexScanDesc summary_lookup;
	IndexScanDesc piece_lookup;
} PackTables;

/* A row of PACK_CONTENTS, without its terms. */
typedef struct PackContent
{
	int64 last_id;
	Oid rel;
	Span table_name;
} PackContent;

/* The indexes of bounds group them by their width.  See pack_scale_width(). */
#define NUM_SCALES 4

extern bool log_is_packed(Oid log);
extern bool has_pack_tables(Oid log);
extern bool is_pack_table(Oid log, Oid relid);
extern bool is_needed_pack_index(Oid log, Oid relid, Oid index);
extern void pack_tables_create(Oid log);
extern void pack_tables_drop(Oid log);
extern Oid pack_table_of(Oid log, PackRelation which);
extern PackTables *pack_tables_open(Oid log, LOCKMODE lockmode, Snapshot snapshot);
extern void pack_tables_close(PackTables *tables);
extern Relation pack_index(PackTables *tables, PackIndex which);
extern IndexScanDesc pack_index_scan(PackTables *tables, PackIndex which, int key_count);
extern int64 pack_scale_width(LogField field, int scale);
extern PackSummary pack_summary_in(TupleTableSlot *row);
extern PackContent pack_content_in(TupleTableSlot *row);
extern PackSummary pack_find(PackTables *tables, int64 last_id);
extern PackReader *pack_open(PackTables *tables, const PackSummary *summary);
extern void pack_insert(PackTables *tables, const BuiltPack *pack, CommandId command);
extern void pack_delete(PackTables *tables, const PackSummary *summary);

#endif
