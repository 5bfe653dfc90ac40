/*
 * hash.h
 *		SHA-256 over values in a form that no setting, encoding or server version changes.
 *
 * docs/seal-format.md defines that form, and every byte that the files of this folder hash.
 */
#ifndef ROWLOG_HASH_H
#define ROWLOG_HASH_H

#include "common/cryptohash.h"
#include "common/sha2.h"

#include "util/span.h"

typedef struct Sha256
{
	uint8 bytes[PG_SHA256_DIGEST_LENGTH];
} Sha256;

/* The first byte of what is hashed, so that no hash can pass for one of another kind. */
typedef enum HashKind
{
	HASH_OF_BLOCK = 'B',
	HASH_OF_CHAIN = 'C',
	HASH_OF_ENTRY = 'E',
	HASH_OF_GAP = 'G',
	HASH_OF_KEY = 'K',
	HASH_OF_RECEIPT = 'R',
	HASH_OF_SALT = 'S',
	HASH_OF_VALUES = 'V',
	HASH_OF_ERASURES = 'X'
} HashKind;

/* Makes one hash after another. */
typedef struct Hasher Hasher;

#define hash_equal(a, b) (memcmp((a)->bytes, (b)->bytes, sizeof(Sha256)) == 0)
#define hash_to_bytea(hash) span_to_text((Span){(const char *) (hash)->bytes, sizeof(Sha256)})

extern Hasher *hasher_new(void);
extern void hasher_free(Hasher *hasher);
extern void hash_begin(Hasher *hasher, HashKind kind);
extern void hash_add_bytes(Hasher *hasher, const void *bytes, Size size);
extern void hash_add_value(Hasher *hasher, Oid type, Datum value, bool isnull);
extern Sha256 hash_end(Hasher *hasher);
extern void random_bytes(void *bytes, Size size);
extern char *bytes_to_hex(const void *bytes, Size size);

#endif
