#ifndef ROWLOG_SIBLINGS_H
#define ROWLOG_SIBLINGS_H

#include "reader/entry.h"

/* What one query has learnt of which entries share their row and transaction. */
typedef struct Siblings Siblings;

extern Siblings *siblings_new(Oid log);
extern List *net_properties(Siblings *siblings, const Entry *entry);

#endif
