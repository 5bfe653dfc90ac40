/*
 * block.h
 *		A link of the chain that seals the entries in a range of at most 1,024 ids.
 *
 * What is hashed onto the chain never changes.  The rest does: erasing or removing an entry
 * destroys its salt, and a removed entry leaves its stub until the whole block has gone.
 */
#ifndef ROWLOG_BLOCK_H
#define ROWLOG_BLOCK_H

#include "evidence/chain.h"
#include "evidence/entry_hash.h"

#define BLOCK_IDS 1024

/* A secret from which the salts of some consecutive ids derive.  Stored byte for byte. */
typedef struct SaltSource
{
	uint16 first; /* big-endian, from the block's first id */
	uint16 ids;	  /* big-endian: 1,024, 32, or 1 for a salt itself */
	Sha256 secret;
} SaltSource;

typedef struct SealedBlock
{
	int64 position;
	int64 first_id;
	int64 last_id;
	int64 entries;
	TimestampTz oldest; /* of its entries' stamps */
	TimestampTz newest;
	Sha256 hash; /* of their stubs */

	SaltSource *sources; /* room for BLOCK_IDS */
	int source_count;
	EntryStub *stubs; /* room for BLOCK_IDS; by id */
	int stub_count;
	bool removed; /* all its entries are */

	SaltSource last_group; /* the 32 ids that were asked for last */
} SealedBlock;

#define block_has_id(block, id)                                                                    \
	((id) >= (block)->first_id && (id) <= (block)->last_id &&                                      \
	 (uint64) (id) - (uint64) (block)->first_id < BLOCK_IDS)

extern SealedBlock *block_new(void);
extern void block_start(SealedBlock *block, int64 first_id);
extern Record *block_to_link(const SealedBlock *block);
extern void block_read(SealedBlock *block, const Record *link);
extern bool block_find(Evidence *evidence, SealedBlock *block, int64 id);
extern void block_save(Evidence *evidence, const SealedBlock *block);
extern bool block_salt(Hasher *hasher, SealedBlock *block, int64 id, EntrySalt *salt);
extern void block_destroy_salt(Hasher *hasher, SealedBlock *block, int64 id);
extern bool block_add_stub(SealedBlock *block, const EntryStub *stub);

#endif
