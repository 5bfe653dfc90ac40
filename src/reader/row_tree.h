/*
 * row_tree.h
 *		The entries of the rows that refer to a row, for the time when they did.
 */
#ifndef ROWLOG_ROW_TREE_H
#define ROWLOG_ROW_TREE_H

#include "reader/row_history.h"

#define ANY_DEPTH PG_INT32_MAX

typedef struct TreeRequest
{
	int depth;			  /* 1 for the children, 2 for theirs too, and so on */
	LogColumnSet columns; /* wanted for entry_column() */
	HistoryUse use;

	/* If set, only foreign keys of these tables are followed.  One that none reaches is an error.
	 */
	bool only_named;
	List *named; /* of Oid */
} TreeRequest;

/* What one row has in one log, in order.  An entry is in one Branch, and none is the root's own. */
typedef struct Branch
{
	Timeline *table;
	History history;
} Branch;

extern List *row_tree(Timeline *table, Span key, List *histories, const TreeRequest *request);

#endif
