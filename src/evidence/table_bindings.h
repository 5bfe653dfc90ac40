#ifndef ROWLOG_TABLE_BINDINGS_H
#define ROWLOG_TABLE_BINDINGS_H

#include "evidence/chain.h"
#include "reader/whole_entries.h"

/* Which table each pair of names stands for, at one point of the chain. */
typedef struct TableBindings TableBindings;

extern TableBindings *bindings_new(void);
extern void bindings_follow(TableBindings *bindings, const Record *link);
extern Record *binding_needed(TableBindings *bindings, const WholeEntry *entry, bool *replaces);
extern bool entry_fits_binding(TableBindings *bindings, const WholeEntry *entry);
extern bool rel_is_table(TableBindings *bindings, Oid rel, int64 table_id);

#endif
