#ifndef ROWLOG_PACK_TERMS_H
#define ROWLOG_PACK_TERMS_H

#include "util/span.h"

/* The two terms under either of which a pack may list a key. */
typedef struct KeyTerms
{
	uint32 whole;
	uint32 prefix;
} KeyTerms;

/* Stands for any key whose characters are not known in Unicode. */
#define UNKNOWN_KEY_TERM 0

extern bool key_terms(Span key, bool is_old, KeyTerms *terms, bool *is_ascii);
extern int choose_terms(const KeyTerms *keys, int count, uint32 *terms);

#endif
