#ifndef ROWLOG_REDACT_H
#define ROWLOG_REDACT_H

#include "format/log_columns.h"

extern void rethrow_redacted(const NewEntry *entry, const char *log_name,
							 Form_pg_attribute unfit_column);

#endif
