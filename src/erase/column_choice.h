#ifndef ROWLOG_COLUMN_CHOICE_H
#define ROWLOG_COLUMN_CHOICE_H

#include "journal/timeline.h"

extern List *last_column_names(const Timeline *table, List *given);
extern Span last_name_in_lineage(const Timeline *table, const EntrySource *entry, Span name);
extern Span last_name_in_journal(List *journal, Span name, TimestampTz time);
extern bool list_has_name(List *names, Span name);

#endif
