/*
 * safety.c
 *		Refuse a bookmark from which the feed would skip an entry, or that is ahead of the log.
 *
 * A bookmark names no OID, so that it outlasts a dump.  Three things tie it to its log:
 *
 * - Its witness, an entry of its transaction.  Another log does not have that entry, and nor
 *   does a copy from an earlier time.
 * - The journal's rows for removed entries, each of which gives the highest id that went.
 * - A count of the entries behind it.  Transactions do not commit in the feed's order, so a copy
 *can have the witness and lack an earlier one.  Counting is slow, and is done only where the server
 *   is another, or has been restarted.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "feed/feed.h"
#include "journal/removed_ids.h"
#include "reader/entry_scan.h"
#include "reader/final.h"
#include "reader/id_scan.h"
#include "util/catalog.h"

/* After a removal the count starts again, with the entries of this many ids. */
#define RECOUNTED_IDS 65536

#define OTHER_LOG "It comes from another log, or a restore or failover took this one back."

void
refuse_bookmark(Oid log, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the feed of %s cannot go on from this bookmark", qualified_name(log)),
			errdetail("%s", detail),
			errhint("Bring the consumer up to date in another way, and start again with "
					"after => NULL."));
}

/* Differs after anything that can have replaced the log by an older copy. */
int64
this_server_run(Oid log)
{
	int64 parts[] = {PgStartTime, MyDatabaseId, log};

	return hash_bytes((const unsigned char *) parts, sizeof(parts));
}

static bool
note_first_id(int64 id, int64 transaction_id, TimestampTz stamp, void *first_id)
{
	*(int64 *) first_id = id;
	return false;
}

/* A lower id than the first may yet commit, so it starts from 0, or lower if the log does. */
Bookmark
first_bookmark(Oid log)
{
	Bookmark bookmark = {.server_run = this_server_run(log)};
	int64 first_id = 1;

	each_id_from(log, PG_INT64_MIN + 1, note_first_id, &first_id);
	bookmark.low_id = Min(first_id, 1);
	bookmark.position = bookmark.counted_after = bookmark.low_id - 1;
	bookmark_forget_outlook(&bookmark);
	return bookmark;
}

static int64
hash_removals(List *removals, int64 count)
{
	uint32 hash = 0;

	for (int i = 0; i < count; i++)
		hash =
			hash_combine(hash, murmurhash32((uint32) ((JournalRow *) list_nth(removals, i))->seq));
	return hash;
}

/* Those since the bookmark was made, or all if they cannot be told apart. */
static List *
new_removals(const Bookmark *bookmark, List *removals)
{
	if (bookmark->removal_count <= list_length(removals) &&
		bookmark->removals_hash == hash_removals(removals, bookmark->removal_count))
		return list_copy_tail(removals, (int) bookmark->removal_count);
	return removals;
}

static Record *
find_receipt(Feed *feed, const char *condition, const int64 *numbers, int count)
{
	Sql *sql = records_select(feed->evidence, &receipt_type);

	if (sql == NULL)
		return NULL;
	for (int i = 0; i < count; i++)
		sql_bigint(sql, numbers[i]);
	sql_append(sql, " WHERE %s", condition);
	return record_find(feed->evidence, sql);
}

/* prune() of the whole log takes whole transactions, so none that it took ends past its last id. */
static bool
was_pruned(Feed *feed, const JournalRow *removal, int64 last_id)
{
	Record *receipt =
		find_receipt(feed, "transaction_id = $1 AND last_id = $2 AND action = 'prune'",
					 (int64[]){removal->transaction_id, last_id}, 2);

	return receipt != NULL && record_number(receipt, RECEIPT_STAMP) == removal->stamp &&
		   span_equal(record_span(receipt, RECEIPT_TABLE_NAME), span_of(removal->table_name));
}

/* Returns the highest id that these removals took. */
static int64
require_nothing_owed_removed(Feed *feed, List *removals)
{
	const Bookmark *bookmark = &feed->bookmark;
	int64 highest = PG_INT64_MIN;
	ListCell *cell;

	foreach(cell, removals)
	{
		const JournalRow *removal = lfirst(cell);
		int64 last_id = last_removed_id(removal);

		highest = Max(highest, last_id);
		if (last_id < lowest_owed_id(bookmark) ||
			(last_id <= bookmark->position && was_pruned(feed, removal, last_id)))
			continue;
		refuse_bookmark(
			feed->log,
			last_id == UNKNOWN_REMOVED_ID
				? psprintf("At %s the log lost a partition or packs, whose ids are not known.",
						   timestamptz_to_str(removal->stamp))
				: psprintf("At %s %s removed entries up to id " INT64_FORMAT
						   ", and the feed had given all only below id " INT64_FORMAT ".",
						   timestamptz_to_str(removal->stamp),
						   was_pruned(feed, removal, last_id)
							   ? "rowlog.prune()"
							   : "a DELETE, a TRUNCATE or the loss of a partition",
						   last_id, lowest_owed_id(bookmark)));
	}
	return highest;
}

/*
 * A removal that ended with the witness took nothing that was written after the bookmark.  Only
 * TRUNCATE has its own time in the journal, and not that of an entry.
 */
static bool
witness_was_removed(const Bookmark *bookmark, List *removals)
{
	ListCell *cell;

	foreach(cell, removals)
	{
		const JournalRow *removal = lfirst(cell);

		if (last_removed_id(removal) == bookmark->witness_id &&
			(removal->at >= bookmark->witness_time || TIMESTAMP_IS_NOBEGIN(removal->at)) &&
			(removal->at <= bookmark->made_at || removal->at >= removal->stamp))
			return true;
	}
	return false;
}

static bool
copy_fixed_fields(const Entry *entry, void *copy)
{
	*(Entry *) copy = *entry;
	return false;
}

/* Returns what is wrong, or NULL. */
static const char *
check_witness(Feed *feed, List *removals, bool *is_replaced)
{
	const Bookmark *bookmark = &feed->bookmark;
	EntryFilter filter = {feed->log, .id = BOUNDS_UP_TO(bookmark->witness_id),
						  .order = IN_REVERSE_ID_ORDER, .limit = 1, .walks_index = true};
	Entry nearest = {.id = PG_INT64_MIN, .changed_at = DT_NOBEGIN};
	Record *receipt;

	entries_scan(&filter, copy_fixed_fields, &nearest);
	if (nearest.id == bookmark->witness_id && nearest.changed_at == bookmark->witness_time)
		return NULL;
	*is_replaced = nearest.id == bookmark->witness_id || nearest.changed_at > bookmark->made_at;
	if (*is_replaced)
		return psprintf("The log has other entries up to id " INT64_FORMAT
						" than the feed gave. It comes from another log, or ids were used again "
						"after a restore, a failover or a restart of the sequence.",
						bookmark->witness_id);
	receipt = find_receipt(feed, "id = $1", &bookmark->witness_id, 1);
	if ((receipt != NULL && record_number(receipt, RECEIPT_AT) == bookmark->witness_time) ||
		witness_was_removed(bookmark, removals))
		return NULL;
	return psprintf("The log lacks its entry " INT64_FORMAT ". " OTHER_LOG, bookmark->witness_id);
}

static void
require_same_count(Feed *feed)
{
	const Bookmark *bookmark = &feed->bookmark;
	int64 count = count_ids_after(feed->log, bookmark->counted_after, bookmark->position);

	if (count != bookmark->count)
		refuse_bookmark(feed->log,
						psprintf("Between the ids " INT64_FORMAT " and " INT64_FORMAT
								 " the log had " INT64_FORMAT " entries, and now has " INT64_FORMAT
								 ", as after a restore or failover that lost a late commit.",
								 bookmark->counted_after + 1, bookmark->position, bookmark->count,
								 count));
}

/*
 * Also brings the bookmark's proofs up to date.  A first bookmark has nothing to prove.  Where
 * both its witness and owed entries are gone, the removal is the cause to name.
 */
void
require_safe_bookmark(Feed *feed)
{
	Bookmark *bookmark = &feed->bookmark;
	List *removals = removals_of_log(feed->log, GetActiveSnapshot());

	if (bookmark->made_at != 0)
	{
		bool is_replaced = false;
		const char *problem = check_witness(feed, removals, &is_replaced);
		int64 highest_removed;

		if (is_replaced)
			refuse_bookmark(feed->log, problem);
		highest_removed = require_nothing_owed_removed(feed, new_removals(bookmark, removals));
		if (problem != NULL)
			refuse_bookmark(feed->log, problem);
		require_sequence_past(feed->log, bookmark->position + (bookmark->rows_given > 0),
							  FEED_NAME);

		if (highest_removed > bookmark->counted_after)
		{
			bookmark->counted_after = Max(highest_removed, bookmark->position - RECOUNTED_IDS);
			bookmark->count =
				count_ids_after(feed->log, bookmark->counted_after, bookmark->position);
		}
		else if (bookmark->server_run != this_server_run(feed->log))
			require_same_count(feed);
	}
	bookmark->made_at = GetCurrentTimestamp();
	bookmark->server_run = this_server_run(feed->log);
	bookmark->removal_count = list_length(removals);
	bookmark->removals_hash = hash_removals(removals, bookmark->removal_count);
}
