#ifndef ROWLOG_SUCCESSION_H
#define ROWLOG_SUCCESSION_H

#include "nodes/pg_list.h"

extern void succession_command_starts(Node *statement);
extern void succession_command_ended(Node *statement);
extern bool former_holder_of_name(Oid relid, List **args, Oid *owner);
extern void continue_partition_history(Oid relid, Oid partition);
extern List *predecessor_arguments(Oid relid);

#endif
