#ifndef ROWLOG_GAP_TIMES_H
#define ROWLOG_GAP_TIMES_H

#include "journal/timeline.h"

extern bool had_gap_between(const Timeline *table, TimestampTz from, TimestampTz to);
extern bool may_have_lost_entries(const Timeline *table, TimestampTz since);
extern bool may_have_changed_unseen(const Timeline *table, TimestampTz since);

#endif
