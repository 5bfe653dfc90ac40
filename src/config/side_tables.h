/*
 * side_tables.h
 *		The tables beside a log that hold its packs, seals and receipts.
 */
#ifndef ROWLOG_SIDE_TABLES_H
#define ROWLOG_SIDE_TABLES_H

#include "nodes/pg_list.h"

/* A kind is a lower-case word, and ends the table's name: "seals" gives rowlog_seals. */

/* The kind of the foreign table that shows packs as rows, and the wrapper that it is known by. */
#define PACKED_ROWS_KIND "packed"
#define PACK_WRAPPER "rowlog"

typedef struct SideTable
{
	Oid relid;
	const char *kind;
} SideTable;

extern List *side_tables_of(Oid log);
extern Oid side_table_find(Oid log, const char *kind);
extern Oid side_table_log(Oid relid);
extern char *side_table_name(Oid log, const char *kind);
extern Oid side_table_ensure(Oid log, const char *kind, const char *definition);
extern void side_table_copy_row_security(Oid log, Oid side_table);
extern void side_table_drop(Oid log, const char *kind);

#endif
