#ifndef ROWLOG_RESTORE_H
#define ROWLOG_RESTORE_H

#include "utils/relcache.h"

extern bool restoring(void);
extern bool partition_is_being_restored(Relation rel);

#endif
