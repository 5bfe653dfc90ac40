#ifndef ROWLOG_CATALOG_H
#define ROWLOG_CATALOG_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

extern char *schema_of(Oid relid);
extern char *qualified_name(Oid relid);
extern bool is_table(Oid relid);
extern List *catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value);
extern TupleDesc columns_of(Oid relid);
extern Form_pg_attribute column_spelled(TupleDesc desc, const char *name);
extern Oid relation_owner(Oid relid);
extern List *primary_key_names(Oid relid);
extern List *leaves_of(Oid relid, LOCKMODE lockmode);
extern List *ancestors_of(Oid relid);
extern List *with_ancestors(Oid relid);
extern List *with_partitions(Oid relid);
extern Oid root_of(Oid relid);
extern List *storage_tables_of(Oid relid);
extern bool has_first_storage(Relation rel);
extern List *parents_of(Oid relid);
extern List *inheritance_children_of(Oid relid);
extern Oid partition_being_detached(Oid relid);

#endif
