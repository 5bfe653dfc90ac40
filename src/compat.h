/*
 * compat.h
 *		Every difference between the supported server versions.
 */
#ifndef ROWLOG_COMPAT_H
#define ROWLOG_COMPAT_H

#include "access/genam.h"
#include "access/amapi.h"
#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 150000
#error "rowlog needs PostgreSQL 15 or later"
#endif

/*
 * store/sequence.c writes a sequence's page and WAL record as the server's nextval_internal() does.
 * Compare the two before you raise this limit.
 */
#if PG_VERSION_NUM >= 190000
#error "rowlog's sequence code has not been checked against this major version of PostgreSQL"
#endif

#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#include "varatt.h"
#define call_input_softly(input, text, result)                                                     \
	DirectInputFunctionCallSafe(input, text, InvalidOid, -1,                                       \
								(Node *) &(ErrorSaveContext){T_ErrorSaveContext}, result)
#define tuplesort_copy_step(sort, forward, value, isnull)                                          \
	tuplesort_getdatum(sort, forward, true, value, isnull, NULL)
#define build_attrmap_if_needed(from, to) build_attrmap_by_name_if_req(from, to, false)
#define insert_index_tuples(info, row, estate)                                                     \
	ExecInsertIndexTuples(info, row, estate, false, false, NULL, NIL, false)
#define owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define owns_schema(schema, role) object_ownercheck(NamespaceRelationId, schema, role)
#define may_create_in(schema, role)                                                                \
	(object_aclcheck(NamespaceRelationId, schema, role, ACL_CREATE) == ACLCHECK_OK)
#define relation_file(rel) ((rel)->rd_locator)
#define sequence_file(record) ((record).locator)
#else
#define call_input_softly(input, text, result)                                                     \
	(*(result) = DirectFunctionCall3(input, CStringGetDatum(text), InvalidOid, Int32GetDatum(-1)), \
	 true)
#define tuplesort_copy_step(sort, forward, value, isnull)                                          \
	tuplesort_getdatum(sort, forward, value, isnull, NULL)
#define build_attrmap_if_needed(from, to) build_attrmap_by_name_if_req(from, to)
#define insert_index_tuples(info, row, estate)                                                     \
	ExecInsertIndexTuples(info, row, estate, false, false, NULL, NIL)
#define owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define owns_schema(schema, role) pg_namespace_ownercheck(schema, role)
#define may_create_in(schema, role) (pg_namespace_aclcheck(schema, role, ACL_CREATE) == ACLCHECK_OK)
#define relation_file(rel) ((rel)->rd_node)
#define sequence_file(record) ((record).node)
#endif

#define tuplesort_copy_next(sort, value, isnull) tuplesort_copy_step(sort, true, value, isnull)

#define SAFE_SEARCH_PATH "pg_catalog, pg_temp"

#if PG_VERSION_NUM >= 170000
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define index_holds_pins(index) ((index)->rd_indam->aminsertcleanup != NULL)
#define rewrites_generated_column(cmd) ((cmd)->subtype == AT_SetExpression)
#else
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#define index_holds_pins(index) false
#define index_insert_cleanup(index, info) ((void) 0)
#define rewrites_generated_column(cmd) false
#define RestrictSearchPath()                                                                       \
	set_config_option("search_path", SAFE_SEARCH_PATH, PGC_USERSET, PGC_S_SESSION,                 \
					  GUC_ACTION_SAVE, true, 0, false)
#endif

#if PG_VERSION_NUM >= 180000
#define AFTER_TRIGGERS_KEEP_ROLE true
#define column_is_virtual(attr) ((attr)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#else
#define AFTER_TRIGGERS_KEEP_ROLE false
#define column_is_virtual(attr) false
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#endif

/* It came with the minor releases of August 2024. */
#ifndef GUC_ALLOW_IN_PARALLEL
#define GUC_ALLOW_IN_PARALLEL 0
#endif

/* What the foreign table of a packed log needs. */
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
