/*
 * compat.h
 *		The differences between server versions that only packs meet.
 */
#ifndef ROWLOG_PACK_COMPAT_H
#define ROWLOG_PACK_COMPAT_H

#include "access/htup_details.h"
#include "commands/explain.h"
#include "nodes/tidbitmap.h"

#if PG_VERSION_NUM >= 160000
#define expression_pathkey(root, expression, operator, relids)                                     \
	build_expression_pathkey(root, expression, operator, relids, false)
#define truncate_tables(tables, relids)                                                            \
	ExecuteTruncateGuts(tables, relids, NIL, DROP_RESTRICT, false, false)
#else
#define expression_pathkey(root, expression, operator, relids)                                     \
	build_expression_pathkey(root, expression, NULL, operator, relids, false)
#define truncate_tables(tables, relids)                                                            \
	ExecuteTruncateGuts(tables, relids, NIL, DROP_RESTRICT, false)
#endif

#if PG_VERSION_NUM >= 180000
#define foreign_scan_path(root, rel, rows, startup, total, pathkeys, outer, private)               \
	create_foreignscan_path(root, rel, NULL, rows, 0, startup, total, pathkeys, outer, NULL, NIL,  \
							private)
#elif PG_VERSION_NUM >= 170000
#define foreign_scan_path(root, rel, rows, startup, total, pathkeys, outer, private)               \
	create_foreignscan_path(root, rel, NULL, rows, startup, total, pathkeys, outer, NULL, NIL,     \
							private)
#else
#define foreign_scan_path(root, rel, rows, startup, total, pathkeys, outer, private)               \
	create_foreignscan_path(root, rel, NULL, rows, startup, total, pathkeys, outer, NULL, private)
#endif

/* One page of a bitmap that is not lossy. */
typedef struct BitmapPage
{
	BlockNumber block;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} BitmapPage;

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"

#define begin_index_scan(rel, index, snapshot, keys)                                               \
	index_beginscan(rel, index, snapshot, NULL, keys, 0)
#define begin_bitmap_scan(index, snapshot, keys) index_beginscan_bitmap(index, snapshot, NULL, keys)
#define begin_bitmap_pages(bitmap) tbm_begin_private_iterate(bitmap)

static inline bool
next_bitmap_page(void *pages, BitmapPage *page)
{
	TBMIterateResult next;

	if (!tbm_private_iterate(pages, &next))
		return false;
	if (next.lossy)
		elog(ERROR, "too many packs have that key");
	page->block = next.blockno;
	page->count = tbm_extract_page_tuple(&next, page->offsets, lengthof(page->offsets));
	return true;
}
#else
#define begin_index_scan(rel, index, snapshot, keys) index_beginscan(rel, index, snapshot, keys, 0)
#define begin_bitmap_scan(index, snapshot, keys) index_beginscan_bitmap(index, snapshot, keys)
#define begin_bitmap_pages(bitmap) tbm_begin_iterate(bitmap)

static inline bool
next_bitmap_page(void *pages, BitmapPage *page)
{
	TBMIterateResult *next = tbm_iterate(pages);

	if (next == NULL)
		return false;
	if (next->ntuples < 0)
		elog(ERROR, "too many packs have that key");
	page->block = next->blockno;
	page->count = next->ntuples;
	memcpy(page->offsets, next->offsets, next->ntuples * sizeof(OffsetNumber));
	return true;
}
#endif

#endif
