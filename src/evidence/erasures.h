#ifndef ROWLOG_ERASURES_H
#define ROWLOG_ERASURES_H

#include "evidence/findings.h"
#include "evidence/receipts.h"

/* An erasure's receipt, while its entries are being added. */
typedef struct Erasure
{
	Receipt *receipt;
	Hasher *rows_hasher;
	int64 entries;
	IdRange ids;
	SealedBlock *block; /* that of the last sealed entry */
	bool has_block;		/* else none was read yet */
	bool block_changed;
	bool past_seals; /* the remaining entries are not sealed */
} Erasure;

extern Erasure *erasure_begin(Evidence *evidence, ReceiptAction action, int64 call);
extern void erasure_add(Erasure *erasure, const WholeEntry *before, const WholeEntry *after);
extern void erasure_end(Erasure *erasure);

extern bool hash_erasures_of(Evidence *evidence, const Record *receipt, Sha256 *hash);
extern bool hashes_as_sealed(Evidence *evidence, SealedBlock *block, const WholeEntry *entry,
							 ErasableHashes *hashes);
extern void destroy_erasure_salts(Evidence *evidence, int64 first_id, int64 last_id);

#endif
