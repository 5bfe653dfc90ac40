#ifndef ROWLOG_REDACT_H
#define ROWLOG_REDACT_H

#include "common/entry.h"

extern void rethrow_redacted(const NewEntry *entry, const char *log_name,
							 Form_pg_attribute unfit_column);

#endif
