#ifndef ROWLOG_PACK_SEARCH_H
#define ROWLOG_PACK_SEARCH_H

#include "access/sdir.h"

#include "pack/filter.h"
#include "pack/tables.h"

typedef struct PackSearch PackSearch;

extern PackSearch *pack_search_begin(PackTables *tables, List *filter, ScanDirection order);
extern bool pack_search_next(PackSearch *search, PackSummary *summary);
extern void pack_search_end(PackSearch *search);
extern int64 highest_packed_id(Oid log);

#endif
