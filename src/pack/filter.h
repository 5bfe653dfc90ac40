/*
 * filter.h
 *		The conditions that a scan of packs tests itself, all of which an entry must meet.
 */
#ifndef ROWLOG_PACK_FILTER_H
#define ROWLOG_PACK_FILTER_H

#include "pack/reader.h"
#include "util/span_map.h"

/* That a column is not NULL, and is within bounds or is one of some values. */
typedef struct PackCondition
{
	LogField field;
	bool or_old_pk; /* the field is pk, and old_pk may meet the condition instead */
	Bounds bounds;	/* of a number */
	int count;		/* of the values; negative if the condition has none */
	int64 *numbers; /* in order */
	Span *texts;
	SpanMap *text_set; /* if there are many */
} PackCondition;

extern int first_not_below(const int64 *numbers, int count, int64 wanted);
extern int sort_distinct_numbers(int64 *numbers, int count);
extern PackCondition *condition_within(LogField field, Bounds bounds);
extern PackCondition *condition_among_numbers(LogField field, int64 *numbers, int count);
extern PackCondition *condition_among_texts(LogField field, Span *texts, int count);
extern Bounds filter_bounds(List *filter, LogField field);
extern const PackCondition *filter_values(List *filter, LogField field);
extern bool filter_is_impossible(List *filter);
extern bool filter_allows_table(List *filter, Oid rel, Span name);
extern bool filter_allows_pack(List *filter, const PackSummary *summary);
extern int filter_entries(List *filter, PackReader *reader, int entries, uint16 *positions);

#endif
