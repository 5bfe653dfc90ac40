/*
 * terms.c
 *		The hashes under which the index of keys lists a pack.
 *
 * An index entry for each key would cost as much as a plain log.  But a long statement's keys
 * tend to be neighbours, so those that differ only in their last two bytes can share a term.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"
#include "port/pg_crc32c.h"
#include "utils/memutils.h"

#include "pack/terms.h"

#define SUFFIX_SIZE 2

/* Fewer neighbours get a term each, or look-ups would read too many packs in vain. */
#define MIN_NEIGHBOURS 8

static bool
is_all_ascii(Span text)
{
	char bits = 0;

	for (int i = 0; i < text.len; i++)
		bits |= text.data[i];
	return !IS_HIGHBIT_SET(bits);
}

/* NULL_SPAN if a character has no equivalent. */
static Span
to_utf8(Span key)
{
	int encoding = GetDatabaseEncoding();
	Oid conversion;
	Size size = (Size) key.len * MAX_CONVERSION_GROWTH + 1;
	char *converted;

	if (encoding == PG_UTF8)
		return key;
	conversion = FindDefaultConversionProc(encoding, PG_UTF8);
	if (!OidIsValid(conversion) || !AllocSizeIsValid(size))
		return NULL_SPAN;
	converted = palloc(size);
	if (pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8,
									  (unsigned char *) unconstify(char *, key.data), key.len,
									  (unsigned char *) converted, (int) size, true) < key.len)
		return NULL_SPAN;
	return span_of(converted);
}

/*
 * The terms are of the key in UTF-8, so that they hold after a restore into another encoding.
 * An old_pk has others than a pk, since following a row asks for both and mostly finds no old one.
 * False, with UNKNOWN_KEY_TERM for both, if the key has no such form.
 */
bool
key_terms(Span key, bool is_old, KeyTerms *terms, bool *is_ascii)
{
	pg_crc32c crc;
	int prefix_size;

	*is_ascii = is_all_ascii(key);
	if (!*is_ascii)
		key = to_utf8(key);
	if (key.data == NULL)
	{
		*terms = (KeyTerms){UNKNOWN_KEY_TERM, UNKNOWN_KEY_TERM};
		return false;
	}
	prefix_size = Max(key.len - SUFFIX_SIZE, 0);
	INIT_CRC32C(crc);
	COMP_CRC32C(crc, key.data, prefix_size);
	terms->prefix = crc;
	FIN_CRC32C(terms->prefix);
	terms->prefix = ~terms->prefix;
	COMP_CRC32C(crc, key.data + prefix_size, key.len - prefix_size);
	FIN_CRC32C(crc);
	terms->whole = crc + is_old;
	terms->prefix += is_old;
	return true;
}

/* A hash table that counts terms, which are hashes already. */
typedef struct Tally
{
	uint32 term;
	int count;
} Tally;

static inline int *
tally_of(Tally *table, uint32 mask, uint32 term)
{
	uint32 place = term & mask;

	while (table[place].count != 0 && table[place].term != term)
		place = (place + 1) & mask;
	table[place].term = term;
	return &table[place].count;
}

/* Fills "terms", which has room for "count", so that it has a term of each key. */
int
choose_terms(const KeyTerms *keys, int count, uint32 *terms)
{
	uint32 mask = pg_nextpower2_32(count * 2 + 1) - 1;
	Tally *wholes = palloc0((mask + 1) * sizeof(Tally));
	Tally *prefixes = palloc0((mask + 1) * sizeof(Tally));
	int chosen = 0;

	for (int i = 0; i < count; i++)
		if ((*tally_of(wholes, mask, keys[i].whole))++ == 0)
			(*tally_of(prefixes, mask, keys[i].prefix))++;

	/* A negative count marks a term that has been chosen. */
	for (int i = 0; i < count; i++)
	{
		int *neighbours = tally_of(prefixes, mask, keys[i].prefix);
		bool shares = *neighbours < 0 || *neighbours >= MIN_NEIGHBOURS;
		int *mark = shares ? neighbours : tally_of(wholes, mask, keys[i].whole);

		if (*mark >= 0)
			terms[chosen++] = shares ? keys[i].prefix : keys[i].whole;
		*mark = -1;
	}
	pfree(wholes);
	pfree(prefixes);
	return chosen;
}
