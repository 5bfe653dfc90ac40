#ifndef ROWLOG_LOG_ARGUMENT_H
#define ROWLOG_LOG_ARGUMENT_H

#include "fmgr.h"
#include "nodes/parsenodes.h"

extern Oid whole_log_argument(FunctionCallInfo fcinfo, int number);
extern void require_log_right(Oid log, AclMode right);

#endif
