#ifndef ROWLOG_CHILD_SEARCH_H
#define ROWLOG_CHILD_SEARCH_H

#include "reader/column_values.h"
#include "reader/foreign_keys.h"

/* Finds the rows of one table that may have referred to given values, by one foreign key. */
typedef struct ChildSearch ChildSearch;

extern ChildSearch *child_search_new(ForeignKey *key, TableRows *rows, ColumnGroup *columns);
extern List *child_search_run(ChildSearch *search, List *wanted, Period period);
extern bool child_search_missed_updates(const ChildSearch *search);

#endif
