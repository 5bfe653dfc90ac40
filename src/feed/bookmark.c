/*
 * bookmark.c
 *		A bookmark as text, and the moves that keep it consistent.
 *
 * The text is a prefix, a fixed list of numbers, and their checksum.  A number takes one character
 * for each five bits, and ids are stored as distances, so the text stays short in any log.  Its
 * characters are safe in a URL, a file name and a shell.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"

#include "feed/bookmark.h"

#define PREFIX "f1."
#define PREFIX_LENGTH ((int) sizeof(PREFIX) - 1)

/* The second half of the digits says that another one follows. */
static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";

#define DIGIT_BITS 5
#define MORE_DIGITS (1 << DIGIT_BITS)
#define MAX_DIGITS 13
#define MAX_TEXT_LENGTH (PREFIX_LENGTH + (sizeof(Bookmark) / sizeof(int64) + 1) * MAX_DIGITS)

/* Writes or reads, so that the list of numbers is given once. */
typedef struct Coder
{
	char *next;
	bool reading;
	bool failed;
} Coder;

static uint64
read_number(Coder *coder)
{
	uint64 number = 0;

	for (int i = 0; i < MAX_DIGITS && *coder->next != '\0'; i++)
	{
		const char *found = strchr(digits, *coder->next++);

		if (found == NULL)
			break;
		number |= (uint64) ((found - digits) % MORE_DIGITS) << (i * DIGIT_BITS);
		if (found - digits < MORE_DIGITS)
			return number;
	}
	coder->failed = true;
	return 0;
}

/* The number is stored as its distance from "base": upwards for a sign of 1, downwards for -1. */
static pg_attribute_always_inline void
code_from(Coder *coder, int64 *number, int64 base, int sign)
{
	uint64 rest = ((uint64) *number - (uint64) base) * (uint64) sign;

	if (coder->reading)
	{
		*number = (int64) ((uint64) base + read_number(coder) * (uint64) sign);
		return;
	}
	for (; rest >= MORE_DIGITS; rest >>= DIGIT_BITS)
		*coder->next++ = digits[MORE_DIGITS + rest % MORE_DIGITS];
	*coder->next++ = digits[rest];
}

#define code_number(coder, number) code_from(coder, number, 0, 1)

static pg_attribute_always_inline void
code_bookmark(Coder *coder, Bookmark *bookmark)
{
	Outlook *outlook = &bookmark->outlook;

	code_number(coder, &bookmark->position);
	code_number(coder, &bookmark->rows_given);
	code_number(coder, &bookmark->rows_hash);
	code_from(coder, &bookmark->low_id, bookmark->position + 1, -1);
	code_from(coder, &outlook->near_end, bookmark->position, 1);
	code_number(coder, &outlook->near_reach);
	code_from(coder, &outlook->far_end, outlook->near_end, 1);
	code_number(coder, &outlook->far_reach);
	for (int i = 0; i < MAX_LONG_TRANSACTIONS; i++)
	{
		LongTransaction *transaction = &outlook->long_ones[i];

		code_number(coder, &transaction->transaction_id);
		if (transaction->transaction_id == 0)
			continue;
		code_from(coder, &transaction->last_id, bookmark->position, 1);
		code_from(coder, &transaction->first_id, transaction->last_id, -1);
	}
	code_from(coder, &bookmark->witness_id, bookmark->position + 1, -1);
	code_number(coder, &bookmark->made_at);
	code_from(coder, &bookmark->witness_time, bookmark->made_at, -1);
	code_number(coder, &bookmark->server_run);
	code_number(coder, &bookmark->counted_after);
	code_from(coder, &bookmark->count, bookmark->position - bookmark->counted_after, -1);
	code_number(coder, &bookmark->removal_count);
	code_number(coder, &bookmark->removals_hash);
}

static int64
checksum_of(const char *start, const char *end)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, start, end - start);
	FIN_CRC32C(crc);
	return crc;
}

Datum
bookmark_to_text(const Bookmark *bookmark)
{
	char text[MAX_TEXT_LENGTH] = PREFIX;
	Coder coder = {text + PREFIX_LENGTH};
	int64 checksum;

	code_bookmark(&coder, unconstify(Bookmark *, bookmark));
	checksum = checksum_of(text, coder.next);
	code_number(&coder, &checksum);
	return PointerGetDatum(cstring_to_text_with_len(text, (int) (coder.next - text)));
}

/* What the loops that use it count on to end. */
static bool
is_consistent(const Bookmark *bookmark)
{
	const Outlook *outlook = &bookmark->outlook;

	return bookmark->position < PG_INT64_MAX && bookmark->low_id <= bookmark->position + 1 &&
		   bookmark->rows_given >= 0 && bookmark->removal_count >= 0 &&
		   outlook->near_end >= bookmark->position && outlook->far_end >= outlook->near_end &&
		   outlook->near_reach >= 0 && outlook->far_reach >= 0;
}

static char *
skip_spaces(char *text)
{
	while (scanner_isspace(*text))
		text++;
	return text;
}

/* Spaces around it, such as a file's last line break, are ignored. */
Bookmark
bookmark_parse(const char *text)
{
	char *start = skip_spaces(unconstify(char *, text));
	bool has_prefix = strncmp(start, PREFIX, PREFIX_LENGTH) == 0;
	Bookmark bookmark = {0};

	if (has_prefix)
	{
		Coder coder = {start + PREFIX_LENGTH, .reading = true};
		int64 checksum;

		code_bookmark(&coder, &bookmark);
		checksum = checksum_of(start, coder.next);
		if (read_number(&coder) == (uint64) checksum && !coder.failed &&
			*skip_spaces(coder.next) == '\0' && is_consistent(&bookmark))
			return bookmark;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"after\" is not a bookmark of rowlog.feed()"),
			has_prefix ? errdetail("It was cut short or altered.")
					   : errdetail("A bookmark begins with \"%s\".", PREFIX),
			errhint("Pass the column bookmark of the last row that you handled, or NULL to start "
					"at the log's first entry."));
}

/* Moves past every transaction that ends at or before an id. */
void
bookmark_advance(Bookmark *bookmark, int64 position, int64 low_id, int64 count)
{
	Assert(position >= bookmark->position && position <= bookmark->outlook.near_end);
	bookmark->position = position;
	bookmark->rows_given = bookmark->rows_hash = 0;
	bookmark->low_id = Min(low_id, position + 1);
	bookmark->count = count;
	for (int i = 0; i < MAX_LONG_TRANSACTIONS; i++)
		if (bookmark->outlook.long_ones[i].last_id <= position)
			bookmark->outlook.long_ones[i] = (LongTransaction){0};
}

int64
lowest_owed_id(const Bookmark *bookmark)
{
	int64 lowest = bookmark->low_id;

	for (int i = 0; i < MAX_LONG_TRANSACTIONS; i++)
		if (bookmark->outlook.long_ones[i].transaction_id != 0)
			lowest = Min(lowest, bookmark->outlook.long_ones[i].first_id);
	return lowest;
}

/* Keeps the place, and leaves what lies ahead to be found again. */
void
bookmark_forget_outlook(Bookmark *bookmark)
{
	bookmark->low_id = lowest_owed_id(bookmark);
	bookmark->outlook = (Outlook){.near_end = bookmark->position, .far_end = bookmark->position};
}
