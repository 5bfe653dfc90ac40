/*
 * entry_weight.c
 *		Keep the views' condition entry_weight() to the one query that needs it.
 *
 * For one table's latest entries, the planner would walk the whole log backwards by id,
 * expecting to meet them soon.  A condition that is always true but looks costly makes it count
 * the entries that it passes over, and take the index on table_name.  In any other query that
 * cost would only mislead it, and turn JIT on, so there the call is folded away.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "format/log_columns.h"

PG_FUNCTION_INFO_V1(rowlog_entry_weight_support);

/* Whether an expression has this column.  It does not look into subqueries. */
static bool
mentions_column(Node *node, void *column)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varno == ((Var *) column)->varno &&
			   ((Var *) node)->varattno == ((Var *) column)->varattno &&
			   ((Var *) node)->varlevelsup == 0;
	return expression_tree_walker(node, mentions_column, column);
}

/* Is it "WHERE table_name ... ORDER BY id ... LIMIT", for the log that has this id? */
static bool
asks_for_latest_of_table(Query *query, Var *id)
{
	RangeTblEntry *log = rt_fetch(id->varno, query->rtable);
	Var table_name = *id;

	if (query->limitCount == NULL || query->sortClause == NIL || log->rtekind != RTE_RELATION)
		return false;
	table_name.varattno = get_attnum(log->relid, log_columns[LOG_TABLE_NAME].name);
	return mentions_column(get_sortgroupclause_expr(linitial(query->sortClause), query->targetList),
						   id) &&
		   mentions_column((Node *) query->jointree, &table_name);
}

Datum
rowlog_entry_weight_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	Node *argument;

	if (!IsA(request, SupportRequestSimplify) || request->root == NULL ||
		request->root->parse == NULL)
		PG_RETURN_POINTER(NULL);
	argument = linitial(request->fcall->args);
	if (IsA(argument, CoalesceExpr))
		argument = linitial(((CoalesceExpr *) argument)->args);
	if (IsA(argument, Var) && ((Var *) argument)->varlevelsup == 0 &&
		((Var *) argument)->varno <= list_length(request->root->parse->rtable) &&
		asks_for_latest_of_table(request->root->parse, (Var *) argument))
		PG_RETURN_POINTER(NULL);

	/* The function returns its argument. */
	PG_RETURN_POINTER(linitial(request->fcall->args));
}
