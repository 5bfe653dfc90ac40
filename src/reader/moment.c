/*
 * moment.c
 *		Which of two rows' changes came first?
 *
 * Inside a transaction the commands tell.  Between transactions it matters only if one waited
 * for the other, and then both the ids and the clock tell; either can be set back, though.
 */
#include "postgres.h"

#include "reader/moment.h"
#include "reader/steps.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

bool
moments_share_transaction(Moment a, Moment b)
{
	return a.entry != NULL && b.entry != NULL && same_transaction(a.entry, b.entry);
}

/* The changes of one command are at the same moment. */
int
moment_compare(Moment a, Moment b)
{
	if (a.entry == NULL || b.entry == NULL)
		return (a.entry ? 0 : a.shift) - (b.entry ? 0 : b.shift);
	if (same_transaction(a.entry, b.entry))
		return a.shift || b.shift ? a.shift - b.shift : COMPARE(a.entry->command, b.entry->command);
	if (a.log != b.log || (a.entry->id < b.entry->id ? ids_went_back(a.entry, b.entry)
													 : ids_went_back(b.entry, a.entry)))
		return COMPARE(a.entry->changed_at, b.entry->changed_at);
	return COMPARE(a.entry->id, b.entry->id);
}

/* By the clock, to compare with the journal. */
TimestampTz
moment_time(Moment moment)
{
	if (moment.entry == NULL)
		return moment.shift < 0 ? DT_NOBEGIN : DT_NOEND;
	return moment.shift < 0 ? moment.entry->stamp : moment.entry->changed_at;
}

/* False if the two have no moment in common. */
bool
period_overlap(Period a, Period b, Period *common)
{
	common->start = moment_compare(a.start, b.start) >= 0 ? a.start : b.start;
	common->end = moment_compare(a.end, b.end) <= 0 ? a.end : b.end;
	return moment_compare(common->start, common->end) <= 0;
}

bool
period_contains(Period outer, Period inner)
{
	return moment_compare(outer.start, inner.start) <= 0 &&
		   moment_compare(inner.end, outer.end) <= 0;
}
