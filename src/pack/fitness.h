#ifndef ROWLOG_PACK_FITNESS_H
#define ROWLOG_PACK_FITNESS_H

#include "utils/relcache.h"

extern const char *why_columns_differ_from_packs(Relation rel);
extern bool log_is_published(Oid log);
extern const char *why_packs_cannot_serve(Oid log);

#endif
