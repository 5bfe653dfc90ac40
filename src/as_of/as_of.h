/*
 * as_of.h
 *		What the parts of rowlog.as_of() share.
 */
#ifndef ROWLOG_AS_OF_H
#define ROWLOG_AS_OF_H

#include "reader/row_delta.h"

/* One call. */
typedef struct Past
{
	Timeline *table;
	PastTime *time;
	bool partial;
	List *virtuals; /* private to past_rows.c */
	ReturnSetInfo *result;
} Past;

/* past_rows.c */
extern void prepare_past_rows(Past *past);
extern void return_live_row(const Past *past, const NullableDatum *row);
extern void return_past_row(const Past *past, const RowDelta *delta, const NullableDatum *live);

/* one_row.c */
extern void return_one_row(const Past *past, Span key);

/* whole_table.c */
extern void return_past_table(const Past *past);

#endif
