/*
 * feed.h
 *		What the parts of rowlog.feed() share.
 *
 * An erasure's receipt has an id and a transaction as an entry does, so here it counts as one,
 * except in counts of entries.
 */
#ifndef ROWLOG_FEED_H
#define ROWLOG_FEED_H

#include "nodes/execnodes.h"
#include "utils/memutils.h"

#include "evidence/receipts.h"
#include "feed/bookmark.h"

#define FEED_NAME "rowlog.feed()"
#define NO_LIMIT PG_INT64_MAX

/* One call. */
typedef struct Feed
{
	Oid log;
	Evidence *evidence;
	Bookmark bookmark; /* moves on as rows are given */
	int64 final_id;	   /* until all that was committed up to it lies within far_end */
	int64 rows_wanted; /* still; a transaction can take it below 0 */
	ReturnSetInfo *result;
	bool met_nesting; /* a transaction's ids were out of order, so all entries are sorted */
} Feed;

typedef struct TransactionName
{
	int64 id; /* 0 for an entry that is older than the full log, which stands alone */
	int64 stamp_or_entry;
} TransactionName;

static inline TransactionName
transaction_name(int64 entry_id, int64 transaction_id, TimestampTz stamp)
{
	return (TransactionName){transaction_id, transaction_id != 0 ? stamp : entry_id};
}

static inline bool
same_name(TransactionName a, TransactionName b)
{
	return a.id == b.id && a.stamp_or_entry == b.stamp_or_entry;
}

/* A transaction, as far as a survey saw it. */
typedef struct Transaction
{
	TransactionName name;
	int64 first_id;
	int64 last_id;
	int64 rows;
	int64 count; /* the bookmark's, once it stands at last_id */
	bool ends_with_erasure;
	bool is_long; /* the bookmark lists it, so its first and last id are the true ones */
} Transaction;

/* A read of the ids from the bookmark's low_id, through a window past its position, and beyond. */
typedef struct Survey
{
	int64 window_rows; /* the window ends after this many rows, or else at window_end */
	int64 window_end;  /* is lowered in the first case */
	int64 reach;	   /* how many ids to read beyond it */

	/* The results: */
	int64 last_found; /* the window's last id that is in use, or else the position */
	int64 count;	  /* the bookmark's, once it stands at window_end */
} Survey;

typedef void (*TransactionVisitor)(const Transaction *transaction, void *arg);

/* survey.c */
extern void survey_transactions(Feed *feed, Survey *survey, TransactionVisitor visit, void *arg);

/* outlook.c */
extern void look_far_ahead(Feed *feed, int64 final_id);
extern void look_near_ahead(Feed *feed);

/* rows.c */
extern bool give_transactions(Feed *feed, const Transaction *transactions, int count, int64 low_id);

/* safety.c */
extern int64 this_server_run(Oid log);
extern Bookmark first_bookmark(Oid log);
extern void require_safe_bookmark(Feed *feed);
extern void refuse_bookmark(Oid log, const char *detail);

#endif
