/*
 * progress.c
 *		Tell the client how far a long job is.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "util/progress.h"

#define REPORT_EVERY_MS 10000
#define ENTRIES_PER_LOOK 64

Progress
progress_begin(const char *verb)
{
	return (Progress){verb, .last_report = GetCurrentTimestamp()};
}

void
progress_add(Progress *progress, int64 entries)
{
	TimestampTz now;

	progress->done += entries;
	if (progress->done < progress->next_look)
		return;
	progress->next_look = progress->done + ENTRIES_PER_LOOK;
	now = GetCurrentTimestamp();
	if (!TimestampDifferenceExceeds(progress->last_report, now, REPORT_EVERY_MS))
		return;
	progress->last_report = now;
	ereport(NOTICE, errmsg("%s " INT64_FORMAT " entries so far", progress->verb, progress->done));
}
