/*
 * bookmark.h
 *		All that the feed knows between two calls.
 */
#ifndef ROWLOG_BOOKMARK_H
#define ROWLOG_BOOKMARK_H

#include "datatype/timestamp.h"

/* The first place is for the longest one up to far_end, the others for those up to near_end. */
#define MAX_LONG_TRANSACTIONS 4

typedef struct LongTransaction
{
	int64 transaction_id; /* 0 for an empty place */
	int64 first_id;
	int64 last_id;
} LongTransaction;

/*
 * How far one must read to see the transactions ahead whole.  A transaction's reach is its last id
 * less its first.  Those that are listed as long are excepted from both limits.
 */
typedef struct Outlook
{
	int64 near_end; /* one that begins at or before this id reaches no further than near_reach */
	int64 near_reach;
	int64 far_end; /* likewise; this id is final, and was committed */
	int64 far_reach;
	LongTransaction long_ones[MAX_LONG_TRANSACTIONS];
} Outlook;

typedef struct Bookmark
{
	/* The place.  Every transaction whose last id is at most "position" has been given. */
	int64 position;
	int64 rows_given; /* of the one whose last id is position + 1 */
	int64 rows_hash;  /* of their ids, in that order */
	int64 low_id;	  /* no lower id is owed, but for those of the long transactions */
	Outlook outlook;

	/* What shows that the log is still the one that was read; see safety.c. */
	int64 witness_id; /* of its own row or, after a whole transaction, that one's last */
	TimestampTz witness_time;
	TimestampTz made_at;
	int64 server_run;
	int64 counted_after; /* the log had "count" entries past this id, up to the position */
	int64 count;
	int64 removal_count; /* of the log's "remove entries" rows in the journal */
	int64 removals_hash;
} Bookmark;

extern Datum bookmark_to_text(const Bookmark *bookmark);
extern Bookmark bookmark_parse(const char *text);
extern void bookmark_advance(Bookmark *bookmark, int64 position, int64 low_id, int64 count);
extern int64 lowest_owed_id(const Bookmark *bookmark);
extern void bookmark_forget_outlook(Bookmark *bookmark);

#endif
