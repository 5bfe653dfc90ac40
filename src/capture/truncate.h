#ifndef ROWLOG_TRUNCATE_H
#define ROWLOG_TRUNCATE_H

#include "utils/relcache.h"

extern void capture_truncate(Relation rel, Oid trigger);

#endif
