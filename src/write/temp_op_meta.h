#ifndef ROWLOG_TEMP_OP_META_H
#define ROWLOG_TEMP_OP_META_H

#include "common/entry.h"

extern void temp_op_meta_fill(NewEntry *entry);

#endif
