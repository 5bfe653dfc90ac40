/*
 * outlook.c
 *		Learn how far the transactions ahead reach, so that later calls need not read far.
 *
 * No index says where a transaction ends, so one call reads the ids to the end of the log.  That
 * gives the far reach, which holds until the consumer has caught up with that moment.  A few slow
 * or large transactions can make it thousands of times the usual one.  So the log is taken in
 * stretches, each with its own near reach and a short list of the transactions that exceed it.  A
 * stretch ends where the list is full, and looking at the next one costs about the far reach.
 */
#include "postgres.h"

#include "feed/feed.h"

/* The limits that are tried for the near reach: 16, 64, 256 and so on, and lastly none. */
#define NUM_CHOICES 14
#define limit_of_choice(i) ((i) == NUM_CHOICES - 1 ? NO_LIMIT : INT64CONST(16) << (2 * (i)))

#define NEAR_PLACES (MAX_LONG_TRANSACTIONS - 1)
#define MIN_STRETCH 16384

#define reach_of(transaction) ((transaction).last_id - (transaction).first_id)

/* What one limit would lead to. */
typedef struct Choice
{
	int64 reach; /* the greatest within the limit */

	/* The earliest beyond it: those to list, one to end the stretch, and perhaps the longest. */
	LongTransaction beyond[NEAR_PLACES + 2];
	int beyond_count;
} Choice;

typedef struct Planner
{
	Choice choices[NUM_CHOICES];
	LongTransaction longest;
	int64 second_longest_reach;
} Planner;

static void
keep_if_early(Choice *choice, LongTransaction transaction)
{
	int place = choice->beyond_count;

	if (choice->beyond_count < (int) lengthof(choice->beyond))
		choice->beyond_count++;
	for (; place > 0 && choice->beyond[place - 1].first_id > transaction.first_id; place--)
		if (place < choice->beyond_count)
			choice->beyond[place] = choice->beyond[place - 1];
	if (place < choice->beyond_count)
		choice->beyond[place] = transaction;
}

static void
consider(Planner *planner, LongTransaction transaction)
{
	int64 reach = reach_of(transaction);
	int i = 0;

	for (; reach > limit_of_choice(i); i++)
		keep_if_early(&planner->choices[i], transaction);
	planner->choices[i].reach = Max(planner->choices[i].reach, reach);

	planner->second_longest_reach =
		Max(planner->second_longest_reach, Min(reach, reach_of(planner->longest)));
	if (reach > reach_of(planner->longest))
		planner->longest = transaction;
}

/* Those that are listed already are considered apart, since a survey may not meet them. */
static void
consider_surveyed(const Transaction *transaction, void *planner)
{
	if (!transaction->is_long)
		consider(planner, (LongTransaction){transaction->name.id, transaction->first_id,
											transaction->last_id});
}

static void
consider_listed(Planner *planner, const Outlook *outlook, int first_place)
{
	for (int i = first_place; i < MAX_LONG_TRANSACTIONS; i++)
		if (outlook->long_ones[i].transaction_id != 0)
			consider(planner, outlook->long_ones[i]);
}

static int64
stretch_rows(const Outlook *outlook)
{
	return MIN_STRETCH + 2 * Min(outlook->far_reach, NO_LIMIT / 4);
}

/* Fills the near places, and ends the stretch before the first transaction that finds none. */
static void
apply_choice(Outlook *outlook, const Choice *choice)
{
	const LongTransaction *longest = &outlook->long_ones[0];
	int place = 1;

	memset(&outlook->long_ones[1], 0, NEAR_PLACES * sizeof(LongTransaction));
	for (int i = 0; i < choice->beyond_count; i++)
	{
		if (memcmp(&choice->beyond[i], longest, sizeof(LongTransaction)) == 0)
			continue;
		if (place == MAX_LONG_TRANSACTIONS)
		{
			outlook->near_end = Min(outlook->near_end, choice->beyond[i].first_id - 1);
			return;
		}
		outlook->long_ones[place++] = choice->beyond[i];
	}
}

/* In ids read for each that is given: around every call's window, and for the next stretch. */
static double
cost_of(const Feed *feed, const Outlook *outlook)
{
	double cost = 2.0 * (double) outlook->near_reach / (double) feed->rows_wanted;

	if (outlook->near_end < outlook->far_end)
		cost += ((double) stretch_rows(outlook) + (double) outlook->far_reach) /
				(double) (outlook->near_end - feed->bookmark.position);
	return cost;
}

/* "outlook" has its far part, and the furthest near_end that the survey allows. */
static void
choose_stretch(Feed *feed, const Planner *planner, Outlook outlook)
{
	Bookmark *bookmark = &feed->bookmark;
	Outlook best = {.near_end = bookmark->position};

	for (int i = 0; i < NUM_CHOICES; i++)
	{
		Outlook tried;

		outlook.near_reach =
			Min(Max(outlook.near_reach, planner->choices[i].reach), outlook.far_reach);
		tried = outlook;
		apply_choice(&tried, &planner->choices[i]);
		if (tried.near_end > bookmark->position &&
			(best.near_end == bookmark->position || cost_of(feed, &tried) < cost_of(feed, &best)))
			best = tried;
	}
	Assert(best.near_end > bookmark->position);

	/* One that is no longer listed is now found by reading from low_id. */
	for (int i = 0; i < MAX_LONG_TRANSACTIONS; i++)
	{
		const LongTransaction *earlier = &bookmark->outlook.long_ones[i];
		bool is_listed = false;

		for (int j = 0; j < MAX_LONG_TRANSACTIONS; j++)
			is_listed |= memcmp(earlier, &best.long_ones[j], sizeof(LongTransaction)) == 0;
		if (earlier->transaction_id != 0 && !is_listed)
			bookmark->low_id = Min(bookmark->low_id, earlier->first_id);
	}
	bookmark->outlook = best;
}

/*
 * For a bookmark at its far_end.  A transaction with an id up to the final one has ended, so the
 * snapshot shows it whole.  Nothing changes if there is no such id.
 */
void
look_far_ahead(Feed *feed, int64 final_id)
{
	Survey survey = {NO_LIMIT, final_id, NO_LIMIT};
	Planner planner = {0};
	Outlook outlook = {0};

	survey_transactions(feed, &survey, consider_surveyed, &planner);
	if (survey.last_found == feed->bookmark.position)
		return;
	consider_listed(&planner, &feed->bookmark.outlook, 0);
	outlook.near_end = outlook.far_end = survey.last_found;
	outlook.far_reach = reach_of(planner.longest);
	if (outlook.far_reach > limit_of_choice(0))
	{
		outlook.long_ones[0] = planner.longest;
		outlook.far_reach = planner.second_longest_reach;
	}
	choose_stretch(feed, &planner, outlook);
}

/* For a bookmark at its near_end, and short of its far_end. */
void
look_near_ahead(Feed *feed)
{
	Outlook outlook = feed->bookmark.outlook;
	Survey survey = {stretch_rows(&outlook), outlook.far_end, outlook.far_reach};
	Planner planner = {0};

	survey_transactions(feed, &survey, consider_surveyed, &planner);
	consider_listed(&planner, &outlook, 1);
	outlook.near_end = survey.window_end;
	outlook.near_reach = 0;
	choose_stretch(feed, &planner, outlook);
}
