#ifndef ROWLOG_REMOVED_REVISIONS_H
#define ROWLOG_REMOVED_REVISIONS_H

#include "datatype/timestamp.h"

#include "util/span.h"

extern char *new_revision_id(void);
extern const char *removed_revision_list(Span revision_id);
extern const char *merge_removed_revisions(const char *list, const char *more);
extern bool revision_may_have_lost_entries(Oid log, const char *revision_id, TimestampTz first,
										   TimestampTz last);

#endif
