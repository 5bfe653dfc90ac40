#ifndef ROWLOG_CATALOG_H
#define ROWLOG_CATALOG_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

extern char *schema_of(Oid relid);
extern char *qualified_name(Oid relid);
extern Oid relation_owner(Oid relid);
extern List *primary_key_names(Oid relid);
extern List *leaves_of(Oid relid, LOCKMODE lockmode);
extern List *ancestors_of(Oid relid);
extern Oid root_of(Oid relid);

#endif
