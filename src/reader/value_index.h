#ifndef ROWLOG_VALUE_INDEX_H
#define ROWLOG_VALUE_INDEX_H

#include "reader/column_values.h"
#include "reader/foreign_keys.h"

/* A user's indexes on a log, that find a table's entries by their foreign key's old value. */
typedef struct ValueIndex ValueIndex;

extern ValueIndex *value_index_open(ForeignKey *key, const ColumnGroup *columns,
									const EntryFilter *filter);
extern void value_index_search(ValueIndex *index, List *values, EntryVisitor visit, void *arg);
extern void value_index_search_erased(ValueIndex *index, EntryVisitor visit, void *arg);

#endif
