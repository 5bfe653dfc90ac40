#ifndef ROWLOG_TRUNCATE_H
#define ROWLOG_TRUNCATE_H

#include "utils/relcache.h"

#include "format/log_columns.h"

extern void capture_all_rows(Relation rel, Oid trigger, Operation operation);
extern void capture_truncate(Relation rel, Oid trigger);

#endif
