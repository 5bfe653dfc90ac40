#ifndef ROWLOG_RESTORE_H
#define ROWLOG_RESTORE_H

#include "nodes/nodes.h"
#include "utils/relcache.h"

extern bool has_dump_settings(void);
extern void restore_note_command(Node *statement);
extern bool partition_is_being_restored(Relation rel);

#endif
