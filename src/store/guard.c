/*
 * guard.c
 *		Keep the writer's session and the code on a log apart.
 *
 * Code that the log's owner put on the log (defaults, checks, index expressions, triggers) must not
 * see the writer's search_path, nor change the writer's settings or lastval().  Seeing to the first
 * two costs as much as the insert itself, and saving lastval() locks a sequence that has nothing to
 * do with the log.  So each is done only for code that can need it, which the default log has not.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rowsecurity.h"
#include "utils/fmgroids.h"
#include "utils/partcache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "store/guard.h"

void
guard_end(Guard *guard)
{
	if (unlikely(guard->has_lastval))
	{
		guard->has_lastval = false;
		lastval_restore(guard->lastval);
	}
	owner_end(guard->scope);
}

/*
 * The abort that follows puts back the user and the settings, but not lastval(), and nothing of
 * ours runs between that abort and the writer's next statement.  So it is put back now, unless the
 * error is of a kind that the storage layer raises while it holds a buffer's lock.
 */
void
guard_end_after_error(Guard *guard, int sqlerrcode)
{
	int category = ERRCODE_TO_CATEGORY(sqlerrcode);

	if (!guard->has_lastval)
		return;
	guard->has_lastval = false;
	if (category != ERRCODE_INSUFFICIENT_RESOURCES && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
		category != ERRCODE_SYSTEM_ERROR && category != ERRCODE_INTERNAL_ERROR &&
		!IsInParallelMode())
		lastval_restore(guard->lastval);
}

/* Built-in functions that only report on the session, such as now() and current_setting(). */
static bool
reports_on_session(Form_pg_proc function)
{
	return (function->oid < FirstGenbkiObjectId && function->pronargs == 0 &&
			function->oid != F_LASTVAL) ||
		   function->oid == F_CURRENT_SETTING_TEXT ||
		   function->oid == F_CURRENT_SETTING_TEXT_BOOL || function->oid == F_CURRENT_SCHEMAS;
}

/* A callback that adds to a CodeRisk.  Like the planner, it believes a declared volatility. */
static bool
add_function_risk(Oid function, void *risk)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool compiled;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	compiled = form->prolang == INTERNALlanguageId || form->prolang == ClanguageId;
	if (!compiled || (form->provolatile != PROVOLATILE_IMMUTABLE && !reports_on_session(form)))
		add_risk(risk, form->provolatile == PROVOLATILE_VOLATILE ? RISK_SEQUENCES : RISK_SETTINGS);
	ReleaseSysCache(tuple);
	return false;
}

static bool
add_node_risk(Node *node, void *risk)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceToDomain))
		add_risk(risk, RISK_SETTINGS);
	else if (IsA(node, NextValueExpr))
		add_risk(risk, RISK_SEQUENCES);
	check_functions_in_node(node, add_function_risk, risk);
	return expression_tree_walker(node, add_node_risk, risk);
}

CodeRisk
expression_risk(Node *expression)
{
	CodeRisk risk = RISK_NONE;

	add_node_risk(expression, &risk);
	return risk;
}

/* Of its checks, generated columns and partition constraint. */
CodeRisk
table_risk(Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	CodeRisk risk = expression_risk((Node *) RelationGetPartitionQual(rel));

	for (int i = 0; desc->constr != NULL && i < desc->constr->num_check; i++)
		add_node_risk(stringToNode(desc->constr->check[i].ccbin), &risk);
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attgenerated)
			add_node_risk(build_column_default(rel, i + 1), &risk);
	return risk;
}

/* Of its expressions, predicate and operator classes. */
CodeRisk
index_risk(Relation index)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index) * index->rd_indam->amsupport;
	CodeRisk risk = RISK_NONE;

	for (int i = 0; i < count; i++)
		if (index->rd_support[i] >= FirstGenbkiObjectId)
			add_function_risk(index->rd_support[i], &risk);
	add_node_risk((Node *) RelationGetIndexExpressions(index), &risk);
	add_node_risk((Node *) RelationGetIndexPredicate(index), &risk);

	/* The server lets only immutable code into an index, whatever a support function declares. */
	return Min(risk, RISK_SETTINGS);
}

/* Never RISK_NONE: with no policy at all, the INSERT must still be refused. */
static CodeRisk
policies_risk(Relation rel)
{
	CodeRisk risk = RISK_SETTINGS;
	ListCell *cell;

	foreach(cell, rel->rd_rsdesc ? rel->rd_rsdesc->policies : NIL)
	{
		RowSecurityPolicy *policy = lfirst(cell);

		if (policy->hassublinks)
			return RISK_SEQUENCES;
		add_node_risk((Node *) policy->qual, &risk);
		add_node_risk((Node *) policy->with_check_qual, &risk);
	}
	return risk;
}

/*
 * Of the triggers, rules and policies that only a real INSERT applies.  RISK_NONE means that it has
 * none, so that checking, storing and indexing the row is all there is to do.
 */
CodeRisk
executor_risk(Relation rel)
{
	CodeRisk risk = RISK_NONE;

	/* The internal triggers check foreign keys. */
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (TRIGGER_FOR_INSERT(trigger->tgtype))
			add_risk(&risk, trigger->tgisinternal ? RISK_SETTINGS : RISK_SEQUENCES);
	}
	for (int i = 0; rel->rd_rules != NULL && i < rel->rd_rules->numLocks; i++)
		if (rel->rd_rules->rules[i]->event == CMD_INSERT)
			return RISK_SEQUENCES;
	if (rel->rd_rel->relrowsecurity && rel->rd_rel->relforcerowsecurity)
		add_risk(&risk, policies_risk(rel));
	return risk;
}
