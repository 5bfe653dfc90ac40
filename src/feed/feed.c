/*
 * feed.c
 *		rowlog.feed(): a log's entries after a bookmark, in whole transactions.
 *
 * If two transactions changed one row, the earlier one had committed before the later one wrote
 * its entry.  So transactions come in the order of their last ids, and one comes when that id is
 * final.  Each step reads the ids of a window, with as many around it as the bookmark's outlook
 * asks for, and gives the transactions that end in the window.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "evidence/log_argument.h"
#include "feed/feed.h"
#include "reader/final.h"

PG_FUNCTION_INFO_V1(rowlog_feed);

/* In rows.  The greatest bounds the memory that a step takes. */
#define MIN_WINDOW 32
#define MAX_WINDOW 8192

/* What a survey of one window finds. */
typedef struct Window
{
	Survey survey;
	Transaction *ended; /* in it */
	int count;
	int64 low_id; /* of the others, but for the long ones */
} Window;

/*
 * A call that returns no row cannot hand on what it learnt, and a consumer repeats just that call
 * while it is idle.  So the connection keeps the last such bookmark, as given and as improved.
 */
static struct
{
	Oid log;
	Bookmark given;
	Bookmark improved;
} last_empty_call;

static void
leave_for_later(Window *window, const Transaction *transaction)
{
	if (!transaction->is_long)
		window->low_id = Min(window->low_id, transaction->first_id);
}

static void
note_transaction(const Transaction *transaction, void *arg)
{
	Window *window = arg;

	if (transaction->last_id > window->survey.window_end)
		leave_for_later(window, transaction);
	else if (window->count < window->survey.window_rows)
		window->ended[window->count++] = *transaction;
	else
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("several entries of the log have the id " INT64_FORMAT,
					   window->survey.window_end));
}

static int
compare_last_ids(const void *left, const void *right)
{
	const Transaction *a = left;
	const Transaction *b = right;

	return (a->last_id > b->last_id) - (a->last_id < b->last_id);
}

/* Gives the transactions that end among the next rows, as give_transactions() does. */
static bool
step(Feed *feed, int window_rows)
{
	Bookmark *bookmark = &feed->bookmark;
	Window window = {{window_rows, bookmark->outlook.near_end, bookmark->outlook.near_reach},
					 palloc(window_rows * sizeof(Transaction)),
					 .low_id = NO_LIMIT};
	int64 rows = -bookmark->rows_given;
	int taken = 0;

	survey_transactions(feed, &window.survey, note_transaction, &window);
	qsort(window.ended, window.count, sizeof(Transaction), compare_last_ids);
	while (taken < window.count && rows < feed->rows_wanted)
		rows += window.ended[taken++].rows;
	for (int i = taken; i < window.count; i++)
		leave_for_later(&window, &window.ended[i]);
	if (taken > 0 && !give_transactions(feed, window.ended, taken, window.low_id))
		return false;
	if (feed->rows_wanted > 0)
		bookmark_advance(bookmark, window.survey.window_end, window.low_id, window.survey.count);
	return true;
}

static void
give_rows(Feed *feed)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_step = AllocSetContextCreate(caller, "rowlog feed", ALLOCSET_DEFAULT_SIZES);
	const Bookmark *bookmark = &feed->bookmark;
	int64 least_window = MIN_WINDOW;
	Feed before_any_row = *feed;

	while (feed->rows_wanted > 0 &&
		   bookmark->position < Max(bookmark->outlook.far_end, feed->final_id))
	{
		MemoryContextSwitchTo(per_step);
		if (feed->rows_wanted == before_any_row.rows_wanted)
			before_any_row = *feed;
		if (bookmark->position < bookmark->outlook.near_end)
		{
			if (!step(feed, (int) Min(feed->rows_wanted + least_window, MAX_WINDOW)))
			{
				tuplestore_clear(feed->result->setResult);
				*feed = before_any_row;
				feed->met_nesting = true;
			}

			/* A window can lie wholly inside a large transaction, so the next is wider. */
			least_window = Min(least_window * 4, MAX_WINDOW);
		}
		else if (bookmark->position < bookmark->outlook.far_end)
			look_near_ahead(feed);
		else
		{
			look_far_ahead(feed, feed->final_id);
			feed->final_id = PG_INT64_MIN;
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_step);
	}
}

/*
 * With synchronous_commit off, a commit is visible before it is durable.  A crash must not take
 * back what a consumer has.
 */
static void
make_commits_durable(void)
{
	XLogRecPtr end = GetXLogInsertRecPtr();

	/* Where a record filled its page, this points past the next one's header, which is not there.
	 */
	if (XLogSegmentOffset(end, wal_segment_size) == SizeOfXLogLongPHD ||
		end % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		end -= end % XLOG_BLCKSZ;
	XLogFlush(end);
}

/* Asks for no wait while the outlook covers the call, and otherwise for all that is final. */
static int64
find_final_id(const Feed *feed)
{
	int64 far_end = feed->bookmark.outlook.far_end;
	bool is_covered = far_end - feed->bookmark.position >= feed->rows_wanted;

	return final_id_soon(feed->log, FEED_NAME, far_end, is_covered ? 0 : NO_LIMIT);
}

/* After a restore or a failover the place may still be good, while what lay ahead is lost. */
static Bookmark
bookmark_to_resume(Oid log, const Bookmark *given)
{
	Bookmark bookmark = *given;

	if (last_empty_call.log == log && memcmp(&last_empty_call.given, given, sizeof(Bookmark)) == 0)
		return last_empty_call.improved;
	if (bookmark.server_run != this_server_run(log))
		bookmark_forget_outlook(&bookmark);
	return bookmark;
}

static int32
max_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(1) || PG_GETARG_INT32(1) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"max\" must be at least 1"), errhint("Leave it out to get 1000."));
	return PG_GETARG_INT32(1);
}

Datum
rowlog_feed(PG_FUNCTION_ARGS)
{
	const int32 max = max_argument(fcinfo);
	const bool is_first = PG_ARGISNULL(0);
	const Bookmark given =
		is_first ? (Bookmark){0} : bookmark_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	Feed feed = {whole_log_argument(fcinfo, 2), .rows_wanted = max,
				 .result = (ReturnSetInfo *) fcinfo->resultinfo};

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	feed.bookmark = is_first ? first_bookmark(feed.log) : bookmark_to_resume(feed.log, &given);
	feed.final_id = find_final_id(&feed);

	/* TRUNCATE and DROP heed no snapshot, so they must wait from before it is taken. */
	LockRelationOid(feed.log, AccessShareLock);
	find_all_inheritors(feed.log, AccessShareLock, NULL);
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	feed.evidence = evidence_open(feed.log);
	require_safe_bookmark(&feed);
	give_rows(&feed);

	if (feed.rows_wanted < max)
		make_commits_durable();
	else if (!is_first)
	{
		last_empty_call.log = feed.log;
		last_empty_call.given = given;
		last_empty_call.improved = feed.bookmark;
	}
	evidence_close(feed.evidence);
	PopActiveSnapshot();
	SPI_finish();
	return (Datum) 0;
}
