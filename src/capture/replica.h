#ifndef ROWLOG_REPLICA_H
#define ROWLOG_REPLICA_H

extern void record_replica_write(Oid relid);

#endif
