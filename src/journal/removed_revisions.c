/*
 * removed_revisions.c
 *		Tell whether a revision is still whole in a log that has lost entries.
 *
 * A revision can span transactions, and one that was removed whole leaves no trace in the others.
 * There are two proofs that nothing is missing.  A version 7 UUID, which set_context() makes, says
 * when its revision began.  For any other id, the journal's row for a removal lists checksums of
 * the ids that it took.  A removal that took too many, or did not read its entries, has no list.
 *
 * Without a list nothing can prove it, and to refuse every such id for good would make them useless
 * in any log that is pruned.  So there a revision is taken to end when it pauses for too long.
 */
#include "postgres.h"

#include "port/pg_crc32c.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "journal/journal.h"
#include "journal/removed_revisions.h"

/* Eight hexadecimal digits and a space */
#define CHECKSUM_LENGTH 9

/* Every look at the log's journal reads the lists. */
#define MAX_LIST_LENGTH ((size_t) 200 * CHECKSUM_LENGTH)

/* The longest pause within a revision, beyond the time that its remaining entries span. */
#define MAX_PAUSE USECS_PER_DAY

/* A version 7 UUID: 48 bits that count milliseconds since 1970, and then random ones. */
char *
new_revision_id(void)
{
	pg_uuid_t *uuid = DatumGetUUIDP(DirectFunctionCall1(gen_random_uuid, (Datum) 0));
	int64 milliseconds = (GetCurrentTimestamp() - time_t_to_timestamptz(0)) / 1000;

	for (int i = 5; i >= 0; i--, milliseconds >>= 8)
		uuid->data[i] = (unsigned char) milliseconds;
	uuid->data[6] = (uuid->data[6] & 0x0F) | 0x70;
	return DatumGetCString(DirectFunctionCall1(uuid_out, UUIDPGetDatum(uuid)));
}

/* False unless the id is a version 7 UUID. */
static bool
time_in_id(Span id, TimestampTz *time)
{
	static const char pattern[] = "xxxxxxxx-xxxx-7xxx-xxxx-xxxxxxxxxxxx";
	char digits[13] = {0};
	int count = 0;

	if (id.len != (int) strlen(pattern))
		return false;
	for (int i = 0; i < id.len; i++)
	{
		if (pattern[i] == 'x' ? !isxdigit((unsigned char) id.data[i]) : id.data[i] != pattern[i])
			return false;
		if (pattern[i] == 'x' && count < 12)
			digits[count++] = id.data[i];
	}
	*time = time_t_to_timestamptz(0) + strtoi64(digits, NULL, 16) * 1000;

	/* One from the future is some other kind of id. */
	return *time <= GetCurrentTimestamp();
}

/* Of the ASCII characters alone, which a restore into another encoding leaves as they are. */
static char *
checksum_of(Span id, char *checksum)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	for (int i = 0; i < id.len; i++)
		if (!IS_HIGHBIT_SET(id.data[i]))
			COMP_CRC32C(crc, &id.data[i], 1);
	FIN_CRC32C(crc);
	snprintf(checksum, CHECKSUM_LENGTH + 1, "%08x ", crc);
	return checksum;
}

/* The list for the removal of one entry.  It is good until the next call. */
const char *
removed_revision_list(Span revision_id)
{
	static char checksum[CHECKSUM_LENGTH + 1];
	TimestampTz began;

	return revision_id.data == NULL || time_in_id(revision_id, &began)
			   ? ""
			   : checksum_of(revision_id, checksum);
}

/* NULL stands for any revision.  The result is the first list, or a longer one newly allocated. */
const char *
merge_removed_revisions(const char *list, const char *more)
{
	if (list == NULL || more == NULL)
		return NULL;
	if (strstr(list, more) != NULL)
		return list;
	return strlen(list) + strlen(more) > MAX_LIST_LENGTH ? NULL : psprintf("%s%s", list, more);
}

/* Takes the first and the last stamp of the revision's entries in the log. */
bool
revision_may_have_lost_entries(Oid log, const char *revision_id, TimestampTz first,
							   TimestampTz last)
{
	char checksum[CHECKSUM_LENGTH + 1];
	TimestampTz began;
	ListCell *cell;

	if (time_in_id(span_of(revision_id), &began))
		return began <= newest_removed_entry(log);
	checksum_of(span_of(revision_id), checksum);
	foreach(cell, journal_read(log, NULL))
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_REMOVE &&
			(row->subject ? strstr(row->subject, checksum) != NULL
						  : !TIMESTAMP_IS_NOBEGIN(row->at) &&
								(double) first - row->at <= MAX_PAUSE + ((double) last - first)))
			return true;
	}
	return false;
}
