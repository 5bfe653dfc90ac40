/*
 * guard.c
 *		Keep the writer's session and the code on a log apart.
 *
 * Code that the log's owner put on the log must not see the writer's search_path,
 * nor change the writer's settings or lastval().  Seeing to that costs as much as
 * the insert itself, so it is skipped for code that provably does none of this.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "store/guard.h"
#include "util/owner.h"

/* May be called again while the guard is up. */
void
guard_raise(Guard *guard)
{
	if (guard->settings_level != 0)
		return;
	guard->settings_level = pin_search_path();
	guard->lastval = lastval_save();
}

void
guard_lower(Guard *guard)
{
	if (guard->settings_level == 0)
		return;
	lastval_restore(guard->lastval, guard->may_have_called_nextval);
	AtEOXact_GUC(false, guard->settings_level);
}

/* Harmless are immutable C functions, and built-in ones such as now(). */
static bool
function_needs_guard(Oid function, void *context)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool harmless;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	harmless = (form->prolang == INTERNALlanguageId || form->prolang == ClanguageId) &&
			   (form->provolatile == PROVOLATILE_IMMUTABLE ||
				(function < FirstGenbkiObjectId && form->pronargs == 0) ||
				function == F_CURRENT_SETTING_TEXT || function == F_CURRENT_SETTING_TEXT_BOOL);
	ReleaseSysCache(tuple);
	return !harmless;
}

static bool
node_needs_guard(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, CoerceToDomain) || IsA(node, NextValueExpr) ||
		   check_functions_in_node(node, function_needs_guard, NULL) ||
		   expression_tree_walker(node, node_needs_guard, NULL);
}

bool
expression_needs_guard(Node *expression)
{
	return node_needs_guard(expression, NULL);
}

/* By its checks, generated columns and partition constraint. */
bool
table_needs_guard(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);

	for (int i = 0; desc->constr != NULL && i < desc->constr->num_check; i++)
		if (expression_needs_guard(stringToNode(desc->constr->check[i].ccbin)))
			return true;
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated &&
			expression_needs_guard(build_column_default(rel, i + 1)))
			return true;
	return expression_needs_guard((Node *) RelationGetPartitionQual(rel));
}

bool
index_needs_guard(Relation index)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index) * index->rd_indam->amsupport;

	for (int i = 0; i < count; i++)
		if (index->rd_support[i] >= FirstGenbkiObjectId &&
			function_needs_guard(index->rd_support[i], NULL))
			return true;
	return expression_needs_guard((Node *) RelationGetIndexExpressions(index)) ||
		   expression_needs_guard((Node *) RelationGetIndexPredicate(index));
}
