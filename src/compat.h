/*
 * compat.h
 *		Every difference between the supported server versions.
 */
#ifndef ROWLOG_COMPAT_H
#define ROWLOG_COMPAT_H

#include "access/genam.h"
#include "access/amapi.h"
#include "catalog/dependency.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "utils/acl.h"
#include "utils/rel.h"

#if PG_VERSION_NUM < 150000
#error "rowlog needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define tuplesort_copy_next(sort, value, isnull)                                                   \
	tuplesort_getdatum(sort, true, true, value, isnull, NULL)
#define build_attrmap_if_needed(from, to) build_attrmap_by_name_if_req(from, to, false)
#define insert_index_tuples(info, row, estate)                                                     \
	ExecInsertIndexTuples(info, row, estate, false, false, NULL, NIL, false)
#define owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define may_create_in(schema, role)                                                                \
	(object_aclcheck(NamespaceRelationId, schema, role, ACL_CREATE) == ACLCHECK_OK)
#define relation_file(rel) ((rel)->rd_locator)
#define sequence_file(record) ((record).locator)
#else
#define tuplesort_copy_next(sort, value, isnull) tuplesort_getdatum(sort, true, value, isnull, NULL)
#define build_attrmap_if_needed(from, to) build_attrmap_by_name_if_req(from, to)
#define insert_index_tuples(info, row, estate)                                                     \
	ExecInsertIndexTuples(info, row, estate, false, false, NULL, NIL)
#define owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define may_create_in(schema, role) (pg_namespace_aclcheck(schema, role, ACL_CREATE) == ACLCHECK_OK)
#define relation_file(rel) ((rel)->rd_node)
#define sequence_file(record) ((record).node)
#endif

#if PG_VERSION_NUM >= 170000
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define index_holds_pins(index) ((index)->rd_indam->aminsertcleanup != NULL)
#else
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#define index_holds_pins(index) false
#define index_insert_cleanup(index, info) ((void) 0)
#endif

#if PG_VERSION_NUM >= 180000
#define column_is_virtual(attr) ((attr)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define rewrites_generated_column(cmd) ((cmd)->subtype == AT_SetExpression)
#elif PG_VERSION_NUM >= 170000
#define column_is_virtual(attr) false
#define rewrites_generated_column(cmd) ((cmd)->subtype == AT_SetExpression)
#else
#define column_is_virtual(attr) false
#define rewrites_generated_column(cmd) false
#endif

#if PG_VERSION_NUM >= 180000
#define run_executor(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define run_executor(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif

#endif
