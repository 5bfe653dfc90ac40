#ifndef ROWLOG_REPLICA_H
#define ROWLOG_REPLICA_H

#include "commands/trigger.h"

extern void record_replica_write(Oid relid);
extern void record_unless_restored(const TriggerData *data);

#endif
