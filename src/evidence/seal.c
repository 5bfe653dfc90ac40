/*
 * seal.c
 *		rowlog.seal(): hash what was committed since the last seal onto the log's chain.
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/log_table.h"
#include "config/side_tables.h"
#include "evidence/gap_records.h"
#include "evidence/log_argument.h"
#include "evidence/receipts.h"
#include "reader/final.h"
#include "util/catalog.h"
#include "util/progress.h"

PG_FUNCTION_INFO_V1(rowlog_seal);

typedef struct Sealer
{
	Chain chain;
	Record *seal; /* the link that will end this call, with what is sealed so far */
	TableBindings *bindings;
	SealedBlock *block; /* it is open while it has entries */
	Hasher *block_hasher;
	Progress progress;
} Sealer;

/* A scheduled job need not own the log, which would let it edit the entries. */
static void
require_right_to_seal(Oid log)
{
	Oid seals = side_table_find(log, link_type.kind);

	if (owns_relation(log, GetUserId()) ||
		(OidIsValid(seals) && pg_class_aclcheck(seals, GetUserId(), ACL_INSERT) == ACLCHECK_OK))
		return;
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to seal %s", qualified_name(log)),
			errhint("Its owner can, and after the first seal so can a role with INSERT on %s.",
					OidIsValid(seals) ? qualified_name(seals) : "its table of seals"));
}

static void
close_block(Sealer *sealer)
{
	SealedBlock *block = sealer->block;

	if (block->entries == 0)
		return;
	block->hash = hash_end(sealer->block_hasher);
	chain_append(&sealer->chain, block_to_link(block));
	record_set_number(sealer->seal, LINK_LAST_ID, block->last_id);
	block->entries = 0;
}

static void
seal_entry(const WholeEntry *entry, void *arg)
{
	Sealer *sealer = arg;
	Hasher *hasher = sealer->chain.evidence->hasher;
	SealedBlock *block = sealer->block;
	int64 id = whole_entry_id(entry);
	bool rebinds = false;
	Record *binding = binding_needed(sealer->bindings, entry, &rebinds);
	ErasableHashes hashes;
	EntrySalt salt;
	EntryStub stub;

	if (block->entries > 0 && id == block->last_id)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot seal %s: it has two entries with id " INT64_FORMAT,
					   qualified_name(sealer->chain.evidence->log), id),
				errhint("Its sequence was restarted, or entries were copied into it.  Give one of "
						"them a new id."));
	if (rebinds || (uint64) id - (uint64) block->first_id >= BLOCK_IDS)
		close_block(sealer);
	if (binding != NULL)
		chain_append(&sealer->chain, binding);
	if (block->entries == 0)
	{
		block_start(block, id);
		hash_begin(sealer->block_hasher, HASH_OF_BLOCK);
	}

	block->last_id = id;
	block_salt(hasher, block, id, &salt);
	hashes = hash_erasable(hasher, entry, &salt);
	stub = entry_stub(hasher, entry, &hashes);
	hash_add_bytes(sealer->block_hasher, &stub, sizeof(stub));
	block->entries++;
	block->oldest = Min(block->oldest, stub_stamp(&stub));
	block->newest = Max(block->newest, stub_stamp(&stub));
	progress_add(&sealer->progress, 1);
}

static void
seal_entries(Sealer *sealer, int64 final_id)
{
	Evidence *evidence = sealer->chain.evidence;
	EntryChoice choice = {evidence->log, true, PG_INT64_MIN, final_id};
	Sql *bindings = select_links(evidence, LINK_TABLE);
	RecordCursor *cursor;
	Record *link;

	if (record_has(sealer->seal, LINK_LAST_ID))
	{
		if (record_number(sealer->seal, LINK_LAST_ID) >= final_id)
			return;
		choice.first_id = record_number(sealer->seal, LINK_LAST_ID) + 1;
	}
	sql_append(bindings, " ORDER BY link");
	cursor = records_open(evidence, bindings);
	while ((link = records_next(cursor)) != NULL)
		bindings_follow(sealer->bindings, link);
	each_whole_entry(&choice, seal_entry, sealer);
	close_block(sealer);
}

static void
seal_receipts(Sealer *sealer)
{
	Sql *sql = records_select(sealer->chain.evidence, &receipt_type);
	RecordCursor *cursor;
	Record *receipt;

	if (sql != NULL)
		sql_append(sql, " WHERE number > %s ORDER BY number",
				   sql_bigint(sql, record_number(sealer->seal, LINK_NUMBER)));
	cursor = records_open(sealer->chain.evidence, sql);
	while ((receipt = records_next(cursor)) != NULL)
	{
		Record *link = link_new(LINK_RECEIPT);

		link->columns[LINK_NUMBER] = receipt->columns[RECEIPT_NUMBER];
		link->columns[LINK_HASH] = receipt->columns[RECEIPT_HASH];
		chain_append(&sealer->chain, link);
		record_set_number(sealer->seal, LINK_NUMBER, record_number(receipt, RECEIPT_NUMBER));
	}
}

/* Goes on from the last seal, which it returns, or starts the chain. */
static Record *
resume_chain(Sealer *sealer)
{
	Evidence *evidence = sealer->chain.evidence;
	Record *last = last_link(evidence);
	Sha256 identity;

	if (last == NULL)
	{
		Record *start = link_new(LINK_START);

		records_create(evidence, &link_type);
		random_bytes(&identity, sizeof(identity));
		record_set(start, LINK_HASH, hash_to_bytea(&identity));
		chain_append(&sealer->chain, start);
		return NULL;
	}
	if (link_kind(last) != LINK_SEAL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the last seal of %s is missing", qualified_name(evidence->log)),
				errhint("rowlog.verify() tells what else is wrong."));
	sealer->chain.position = record_number(last, LINK_POSITION);
	sealer->chain.hash = record_hash(last, LINK_CHAIN);
	sealer->seal->columns[LINK_LAST_ID] = last->columns[LINK_LAST_ID];
	sealer->seal->columns[LINK_NUMBER] = last->columns[LINK_NUMBER];
	return last;
}

/* With nothing new to seal, it is the last digest again. */
static char *
seal_log(Evidence *evidence, int64 final_id)
{
	Sealer sealer = {{evidence},  link_new(LINK_SEAL), bindings_new(),
					 block_new(), hasher_new(),		   progress_begin("sealed")};
	Record *seal = resume_chain(&sealer);

	if (seal != NULL && record_has(seal, LINK_LAST_ID))
		require_sequence_past(evidence->log, record_number(seal, LINK_LAST_ID), "rowlog.seal()");
	seal_entries(&sealer, final_id);
	seal_gap_records(&sealer.chain);
	seal_receipts(&sealer);
	hasher_free(sealer.block_hasher);
	if (seal == NULL || sealer.chain.position != record_number(seal, LINK_POSITION))
	{
		seal = sealer.seal;
		record_set_number(seal, LINK_NEWEST, GetCurrentTimestamp());
		chain_append(&sealer.chain, seal);

		/* A digest that is kept elsewhere must not outlive its seal in a crash. */
		ForceSyncCommit();
	}
	return digest_print(first_link(evidence), seal);
}

Datum
rowlog_seal(PG_FUNCTION_ARGS)
{
	MemoryContext caller = CurrentMemoryContext;
	Oid log = whole_log_argument(fcinfo, 0);
	int64 final_id;
	Evidence *evidence;
	char *digest;

	require_right_to_seal(log);
	final_id = final_id_wait(log, "rowlog.seal()");
	PreventCommandIfReadOnly("rowlog.seal()");
	log_take_turn(log);
	open_full_log(log); /* again, since it was unlocked */

	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	evidence = evidence_open(log);
	digest = MemoryContextStrdup(caller, seal_log(evidence, final_id));
	evidence_close(evidence);
	PopActiveSnapshot();
	SPI_finish();
	PG_RETURN_TEXT_P(cstring_to_text(digest));
}
