#ifndef ROWLOG_REDACT_H
#define ROWLOG_REDACT_H

#include "catalog/pg_attribute.h"

extern ErrorData *take_error(MemoryContext context);
extern void throw_redacted(ErrorData *error, const char *log_name, Form_pg_attribute unfit_column);

#endif
