#ifndef ROWLOG_TEMP_OP_META_H
#define ROWLOG_TEMP_OP_META_H

#include "format/log_columns.h"

extern void temp_op_meta_fill(NewEntry *entry);

#endif
