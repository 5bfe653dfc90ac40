#ifndef ROWLOG_ENTRY_HASH_H
#define ROWLOG_ENTRY_HASH_H

#include "port/pg_bswap.h"

#include "evidence/hash.h"
#include "reader/whole_entries.h"

#define SALT_SIZE 16

/* An entry's two secrets.  Without them, no one can test a guess against its hashes. */
typedef struct EntrySalt
{
	uint8 key[SALT_SIZE];
	uint8 values[SALT_SIZE];
} EntrySalt;

/* The salted hashes of what an erasure can change. */
typedef struct ErasableHashes
{
	Sha256 key;
	Sha256 values;
} ErasableHashes;

/* What an entry adds to its block's hash, and all that is kept of it once it is removed. */
typedef struct EntryStub
{
	uint64 id;	  /* big-endian */
	uint64 stamp; /* big-endian */
	Sha256 hash;
} EntryStub;

#define stub_id(stub) ((int64) pg_ntoh64((stub)->id))
#define stub_stamp(stub) ((TimestampTz) pg_ntoh64((stub)->stamp))

extern Sha256 hash_key(Hasher *hasher, const uint8 *salt, NullableDatum pk, NullableDatum old_pk);
extern ErasableHashes hash_erasable(Hasher *hasher, const WholeEntry *entry, const EntrySalt *salt);
extern EntryStub entry_stub(Hasher *hasher, const WholeEntry *entry, const ErasableHashes *hashes);

#endif
