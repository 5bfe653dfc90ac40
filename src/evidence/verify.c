/*
 * verify.c
 *		rowlog.verify(): check a log against its seals, and those against a digest.
 *
 * The entries and the chain are each read once, side by side.  Nothing in either is trusted.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/log_table.h"
#include "config/side_tables.h"
#include "evidence/erasures.h"
#include "evidence/gap_records.h"
#include "evidence/log_argument.h"
#include "evidence/receipt_findings.h"
#include "util/catalog.h"
#include "util/progress.h"

PG_FUNCTION_INFO_V1(rowlog_verify);

/* Some entries, of which only the number and the range matter. */
typedef struct Tally
{
	int64 count;
	IdRange ids;
} Tally;

#define EMPTY_TALLY ((Tally){0, NO_IDS})

/* What has been found of the present block. */
typedef struct BlockCheck
{
	int64 present;
	int64 absent; /* entries that have left a stub */
	int next_stub;
	EntryStub newest_absent;
	const char *problem;
} BlockCheck;

/* The entry with the newest stamp among those that one block has lost. */
typedef struct RemovedEntry
{
	TimestampTz stamp;
	int64 id; /* or a lower one */
	IdRange block;
} RemovedEntry;

/* The sealed entries that are marked as removed. */
typedef struct Removed
{
	int64 count;
	RemovedEntry newest;
	RemovedEntry last; /* that of the last block with any */
} Removed;

typedef struct Verifier
{
	Evidence *evidence;
	Findings findings;
	Progress progress;
	const Digest *digest;	   /* or NULL */
	bool passed_digest;		   /* its seal has been found, and matches */
	int64 last_linked_receipt; /* with all before it; a forged seal can claim more */
	int64 last_proved_receipt;

	RecordCursor *links; /* NULL once they are all read */
	MemoryContext per_link;
	Chain chain;
	int64 seals;
	bool ends_with_seal;
	bool chain_is_broken;
	TableBindings *bindings;
	GapCheck *gaps;

	SealedBlock *block;
	bool in_block;
	IdRange block_ids; /* from the first block's first id to the latest one's last */
	Hasher *block_hasher;
	BlockCheck check;

	Tally sealed; /* up to the digest, if there is one */
	Tally sealed_later;
	Tally added; /* between blocks, and not yet reported */
	Tally unsealed;
	int64 without_id;
	Removed removed;
	Removed removed_before_digest; /* which no forged link can affect */
} Verifier;

static void
tally_add(Tally *tally, int64 id)
{
	tally->count++;
	range_extend(&tally->ids, id);
}

/* Hashes the stubs that stand for the block's entries up to an id. */
static void
pass_stubs(Verifier *verifier, int64 id, bool id_is_present)
{
	BlockCheck *check = &verifier->check;

	while (check->next_stub < verifier->block->stub_count &&
		   stub_id(&verifier->block->stubs[check->next_stub]) <= id)
	{
		const EntryStub *stub = &verifier->block->stubs[check->next_stub++];

		/* Its partition was detached, and has been attached again. */
		if (id_is_present && stub_id(stub) == id)
			continue;
		hash_add_bytes(verifier->block_hasher, stub, sizeof(EntryStub));
		if (check->absent++ == 0 || stub_stamp(stub) >= stub_stamp(&check->newest_absent))
			check->newest_absent = *stub;
	}
}

static void
count_removed(Verifier *verifier, int64 count, TimestampTz newest_stamp, int64 id)
{
	Removed *removed = &verifier->removed;

	Assert(count > 0);
	removed->last =
		(RemovedEntry){newest_stamp, id, {verifier->block->first_id, verifier->block->last_id}};
	if (removed->count == 0 || newest_stamp >= removed->newest.stamp)
		removed->newest = removed->last;
	removed->count += count;
}

static void
finish_block(Verifier *verifier)
{
	const SealedBlock *block = verifier->block;
	BlockCheck *check = &verifier->check;
	Sha256 hash;

	verifier->in_block = false;
	if (block->removed && check->present == 0)
	{
		count_removed(verifier, block->entries, block->newest, block->first_id);
		return;
	}
	pass_stubs(verifier, PG_INT64_MAX, false);
	hash = hash_end(verifier->block_hasher);
	if (check->absent > 0)
		count_removed(verifier, check->absent, stub_stamp(&check->newest_absent),
					  stub_id(&check->newest_absent));

	if (check->present + check->absent < block->entries)
		check->problem = psprintf(
			"%s deleted", count_of_entries(block->entries - check->present - check->absent));
	else if (check->present + check->absent > block->entries)
		check->problem =
			psprintf("%s added", count_of_entries(check->present + check->absent - block->entries));
	else if (check->problem == NULL && !hash_equal(&hash, &block->hash))
		check->problem = "an entry changed";
	if (check->problem != NULL)
		add_problem(&verifier->findings, (IdRange){block->first_id, block->last_id},
					psprintf("%s since these were sealed", check->problem));
}

static void
check_seal(Verifier *verifier, const Record *seal)
{
	const Digest *digest = verifier->digest;
	Sha256 stored = record_hash(seal, LINK_CHAIN);

	verifier->seals++;
	if (digest != NULL && digest->position == verifier->chain.position &&
		digest->last_id == record_number(seal, LINK_LAST_ID) &&
		hash_equal(&digest->chain, &verifier->chain.hash))
	{
		verifier->passed_digest = true;
		verifier->removed_before_digest = verifier->removed;
		verifier->last_proved_receipt = verifier->last_linked_receipt;
	}
	else if (digest == NULL)
		verifier->last_proved_receipt = verifier->last_linked_receipt;

	/* The chain goes on from what it computed, so only the first seal after a break is news. */
	if (!hash_equal(&stored, &verifier->chain.hash) && !verifier->chain_is_broken)
	{
		verifier->chain_is_broken = true;
		add_problem(&verifier->findings, NO_IDS,
					psprintf("the seal of %s, or a link before it, was changed or removed",
							 timestamptz_to_str(record_number(seal, LINK_NEWEST))));
	}
}

/* Anyone who may seal can add links, so one that seal() would never make must not be believed. */
static void
start_block(Verifier *verifier, const Record *link)
{
	SealedBlock *block = verifier->block;
	IdRange *so_far = &verifier->block_ids;

	block_read(block, link);
	if (!block_has_id(block, block->last_id) || block->entries < 1 ||
		block->entries > block->last_id - block->first_id + 1 ||
		(so_far->first <= so_far->last && block->first_id <= so_far->last))
	{
		add_problem(
			&verifier->findings, NO_IDS,
			psprintf("link " INT64_FORMAT " of the seals was forged or changed", block->position));
		return;
	}
	range_extend(so_far, block->first_id);
	range_extend(so_far, block->last_id);
	verifier->in_block = true;
	verifier->check = (BlockCheck){0};
	hash_begin(verifier->block_hasher, HASH_OF_BLOCK);
}

static void
follow_link(Verifier *verifier, const Record *link)
{
	LinkKind kind = link_kind(link);

	chain_follow(&verifier->chain, link);
	verifier->ends_with_seal = kind == LINK_SEAL;
	if (kind == LINK_TABLE)
		bindings_follow(verifier->bindings, link);
	else if (kind == LINK_GAP)
		gap_check_link(verifier->gaps, link, verifier->seals);
	else if (kind == LINK_RECEIPT)
	{
		check_receipt_link(verifier->evidence, &verifier->findings, link);
		if (record_number(link, LINK_NUMBER) == verifier->last_linked_receipt + 1)
			verifier->last_linked_receipt++;
	}
	else if (kind == LINK_SEAL)
		check_seal(verifier, link);
	else if (kind == LINK_BLOCK)
		start_block(verifier, link);
}

/* Finishes the present block, and follows the chain to the next one or to its end. */
static void
next_block(Verifier *verifier)
{
	MemoryContext caller = MemoryContextSwitchTo(verifier->per_link);

	if (verifier->in_block)
		finish_block(verifier);
	while (!verifier->in_block && verifier->links != NULL)
	{
		Record *link = records_next(verifier->links);

		if (link == NULL)
			verifier->links = NULL;
		else
			follow_link(verifier, link);
		MemoryContextReset(verifier->per_link);
	}
	MemoryContextSwitchTo(caller);
}

static void
report_added(Verifier *verifier)
{
	if (verifier->added.count > 0)
		add_problem(
			&verifier->findings, verifier->added.ids,
			psprintf("%s added since these were sealed", count_of_entries(verifier->added.count)));
	verifier->added = EMPTY_TALLY;
}

static void
check_sealed_entry(Verifier *verifier, const WholeEntry *entry)
{
	BlockCheck *check = &verifier->check;
	int64 id = whole_entry_id(entry);
	ErasableHashes hashes;
	EntryStub stub;

	if (!hashes_as_sealed(verifier->evidence, verifier->block, entry, &hashes))
		check->problem = "an entry changed, in a way that no receipt accounts for,";
	else if (!entry_fits_binding(verifier->bindings, entry))
		check->problem = "an entry's table changed";
	stub = entry_stub(verifier->evidence->hasher, entry, &hashes);
	pass_stubs(verifier, id, true);
	hash_add_bytes(verifier->block_hasher, &stub, sizeof(stub));
	check->present++;
	tally_add(verifier->passed_digest ? &verifier->sealed_later : &verifier->sealed, id);
}

static void
check_entry(const WholeEntry *entry, void *arg)
{
	Verifier *verifier = arg;
	int64 id;

	progress_add(&verifier->progress, 1);
	if (entry->isnull[LOG_ID])
	{
		verifier->without_id++;
		return;
	}
	id = whole_entry_id(entry);
	while (verifier->in_block ? id > verifier->block->last_id : verifier->links != NULL)
		next_block(verifier);

	if (!verifier->in_block)
		tally_add(&verifier->unsealed, id);
	else if (likely(block_has_id(verifier->block, id)))
		check_sealed_entry(verifier, entry);
	else
	{
		if ((uint64) id - (uint64) verifier->added.ids.first >= BLOCK_IDS)
			report_added(verifier);
		tally_add(&verifier->added, id);
	}
}

/* Returns whether it found that the entry was not at the log's old end. */
static bool
report_older_entry(Verifier *verifier, const RemovedEntry *removed)
{
	int64 older;

	if (Min(verifier->sealed.ids.first, verifier->sealed_later.ids.first) >= removed->id ||
		!find_entry_older_than(verifier->evidence->log, removed->id, removed->stamp, &older))
		return false;
	add_problem(
		&verifier->findings, removed->block,
		psprintf("entries were removed while older ones stayed, such as " INT64_FORMAT, older));
	return true;
}

/* One with a newer stamp or a higher id may have been planted, so that it alone would be tested. */
static bool
report_removal_from_middle(Verifier *verifier, const Removed *removed)
{
	return removed->count > 0 && (report_older_entry(verifier, &removed->newest) ||
								  (removed->last.id != removed->newest.id &&
								   report_older_entry(verifier, &removed->last)));
}

/* Anyone who can delete an entry can also mark it as removed, and perhaps write a receipt. */
static void
check_removed(Verifier *verifier, RemovalAllowance allowance)
{
	const Removed *removed = &verifier->removed;

	if (removed->count == 0)
		return;
	if (removed->count > allowance.sealed_entries || removed->newest.stamp >= allowance.before)
		add_problem(&verifier->findings, removed->newest.block,
					"entries were deleted that no receipt accounts for");
	else if (!report_removal_from_middle(verifier, &verifier->removed_before_digest) &&
			 removed->count > verifier->removed_before_digest.count)
		report_removal_from_middle(verifier, removed);
}

static void
check_chain_end(Verifier *verifier, const Record *start)
{
	const Digest *digest = verifier->digest;

	if (start != NULL && !verifier->ends_with_seal)
		add_problem(&verifier->findings, NO_IDS, "the last seal was removed");
	if (verifier->without_id > 0)
		add_problem(&verifier->findings, NO_IDS,
					psprintf("%s without an id", count_of_entries(verifier->without_id)));
	if (digest != NULL && !(verifier->passed_digest && digest_is_of(digest, start)))
		add_problem(
			&verifier->findings, NO_IDS,
			digest_is_of(digest, start)
				? "the seals do not match the digest: they were changed or cut short, or "
				  "restored from before it"
				: "the seals do not match the digest: they were removed or made anew, or it "
				  "is of a log elsewhere");
}

static void
sum_up(Verifier *verifier)
{
	Findings *findings = &verifier->findings;

	if (findings->problems == 0 && verifier->seals > 0)
		add_note(findings, verifier->sealed.ids,
				 psprintf("%s checked against %s", count_of_entries(verifier->sealed.count),
						  verifier->digest ? "the digest" : "the log's own seals"));
	if (findings->problems == 0 && verifier->sealed_later.count > 0)
		add_note(findings, verifier->sealed_later.ids,
				 psprintf("%s sealed after the digest, and checked against the log's own seals",
						  count_of_entries(verifier->sealed_later.count)));
	if (verifier->unsealed.count > 0)
		add_note(findings, verifier->unsealed.ids,
				 psprintf("%s not yet sealed", count_of_entries(verifier->unsealed.count)));
	else if (verifier->seals == 0)
		add_note(findings, NO_IDS, "the log is not yet sealed");
}

/* Seals that were made anew look like another log's too, so this must find that log. */
static void
refuse_other_logs_digest(Evidence *evidence, const Digest *digest)
{
	Sql *sql = sql_new();
	List *logs = NIL;
	ListCell *cell;

	sql_parameter(sql, TEXTOID, CStringGetTextDatum(link_type.kind));
	sql_append(sql,
			   "SELECT DISTINCT tgconstrrelid FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid"
			   " WHERE tgconstrrelid <> 0 AND c.relpersistence <> 't'"
			   " AND rowlog_internal.side_table(tgconstrrelid, $1) = tgrelid");
	for (uint64 i = 0, count = sql_run(sql, true); i < count; i++)
		logs = lappend_oid(logs, DatumGetObjectId(sql_value(i, 0).value));
	foreach(cell, logs)
	{
		Evidence *other = evidence_open(lfirst_oid(cell));

		if (digest_is_of(digest, first_link(other)))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the digest is of another log, %s", qualified_name(other->log)),
					errhint("Pass a digest that rowlog.seal(%s) returned.",
							quote_literal_cstr(qualified_name(evidence->log))));
		evidence_close(other);
	}
}

static void
verify_log(Evidence *evidence, const Digest *digest, ReturnSetInfo *result)
{
	Verifier verifier = {evidence,
						 {result},
						 progress_begin("verified"),
						 digest,
						 .per_link = AllocSetContextCreate(CurrentMemoryContext, "rowlog link",
														   ALLOCSET_DEFAULT_SIZES),
						 .chain = {evidence},
						 .bindings = bindings_new(),
						 .block = block_new(),
						 .block_ids = NO_IDS,
						 .block_hasher = hasher_new(),
						 .sealed = EMPTY_TALLY,
						 .sealed_later = EMPTY_TALLY,
						 .added = EMPTY_TALLY,
						 .unsealed = EMPTY_TALLY};
	Record *start = first_link(evidence);
	Sql *links = records_select(evidence, &link_type);

	if (digest != NULL && !digest_is_of(digest, start))
		refuse_other_logs_digest(evidence, digest);
	if (links != NULL)
		sql_append(links, " ORDER BY link");
	verifier.links = records_open(evidence, links);
	verifier.gaps = gap_check_begin(evidence, verifier.bindings, &verifier.findings);

	each_whole_entry(&(EntryChoice){evidence->log}, check_entry, &verifier);
	while (verifier.in_block || verifier.links != NULL)
		next_block(&verifier);
	hasher_free(verifier.block_hasher);
	report_added(&verifier);
	gap_check_end(verifier.gaps);
	check_chain_end(&verifier, start);
	check_removed(&verifier,
				  list_receipts(evidence, &verifier.findings, verifier.last_proved_receipt,
								digest ? ", not covered by the digest" : ", not yet sealed"));
	sum_up(&verifier);
}

Datum
rowlog_verify(PG_FUNCTION_ARGS)
{
	Oid log = whole_log_argument(fcinfo, 0);
	Digest digest;
	Evidence *evidence;

	if (!PG_ARGISNULL(1))
		digest = digest_parse(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	InitMaterializedSRF(fcinfo, 0);

	/* The snapshot follows the lock: under an older one a partition could go without its receipt.
	 */
	open_full_log(log);
	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	evidence = evidence_open(log);
	verify_log(evidence, PG_ARGISNULL(1) ? NULL : &digest, (ReturnSetInfo *) fcinfo->resultinfo);
	evidence_close(evidence);
	PopActiveSnapshot();
	SPI_finish();
	return (Datum) 0;
}
