/*
 * removals.c
 *		Keep the seals true while prune or a partition's removal takes entries away.
 *
 * Only entries that are there get marked as removed, so one that was deleted earlier stays missing.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/side_tables.h"
#include "evidence/erasures.h"
#include "evidence/removals.h"
#include "reader/final.h"
#include "util/catalog.h"
#include "util/owner.h"

typedef struct Marker
{
	Removal *removal;
	SealedBlock *block;
	int64 entries; /* that will leave the blocks so far */
} Marker;

/* Would prune take all the block's entries, to go by its range of stamps? */
static bool
is_old_enough(const SealedBlock *block, const EntryChoice *choice)
{
	ArrayType *array = DatumGetArrayTypeP(choice->spared_stamps);
	const TimestampTz *spared = (const TimestampTz *) ARR_DATA_PTR(array);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	for (int i = 0; block->newest < choice->before && i < count; i++)
		if (spared[i] >= block->oldest && spared[i] <= block->newest)
			return false;
	return block->newest < choice->before;
}

static void
leave_stub(const WholeEntry *entry, void *arg)
{
	Marker *marker = arg;
	Evidence *evidence = marker->removal->evidence;
	int64 id = whole_entry_id(entry);
	ErasableHashes hashes;
	EntryStub stub;

	if (!block_has_id(marker->block, id))
		return;
	hashes_as_sealed(evidence, marker->block, entry, &hashes);
	stub = entry_stub(evidence->hasher, entry, &hashes);
	marker->removal->sealed_entries += block_add_stub(marker->block, &stub);
	if (marker->removal->may_return)
		return;
	block_destroy_salt(evidence->hasher, marker->block, id);
	destroy_erasure_salts(evidence, id, id);
}

static void
remove_whole_block(const Removal *removal, SealedBlock *block)
{
	block->removed = true;
	block->stub_count = 0;
	if (removal->may_return)
		return;
	block->source_count = 0;
	destroy_erasure_salts(removal->evidence, block->first_id, block->last_id);
}

static void
mark_block(Marker *marker)
{
	Removal *removal = marker->removal;
	SealedBlock *block = marker->block;
	EntryChoice choice = removal->entries;
	bool trusted = removal->trusts_blocks && !block->removed && block->stub_count == 0 &&
				   is_old_enough(block, &choice);
	int64 count;

	choice.has_id_range = true;
	choice.first_id = block->first_id;
	choice.last_id = block->last_id;
	count = trusted ? block->entries : summarize_entries(&choice).count;
	marker->entries += count;
	if (count == 0)
		return;

	block->removed = false; /* if it was, its partition has come back */
	if (count == block->entries && block->stub_count == 0)
	{
		removal->sealed_entries += count;
		remove_whole_block(removal, block);
	}
	else
	{
		each_whole_entry(&choice, leave_stub, marker);
		if (block->stub_count == block->entries && !removal->may_return)
			remove_whole_block(removal, block);
	}
	block_save(removal->evidence, block);
}

/* The caller holds the log's turn, and then removes the entries under the same snapshot. */
void
mark_removed(Removal *removal)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_block = AllocSetContextCreate(caller, "rowlog block", ALLOCSET_DEFAULT_SIZES);
	EntryChoice *choice = &removal->entries;
	Marker marker = {removal, block_new()};
	Sql *sql = select_links(removal->evidence, LINK_BLOCK);
	RecordCursor *cursor;
	Record *link;

	if (sql != NULL)
	{
		sql_append(sql, " AND (removed IS NULL OR salts IS NOT NULL)");
		if (choice->spared_stamps != 0)
			sql_append(sql, " AND oldest < %s",
					   sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(choice->before)));
		if (choice->has_id_range)
		{
			sql_append(sql, " AND last_id >= %s", sql_bigint(sql, choice->first_id));
			sql_append(sql, " AND first_id <= %s", sql_bigint(sql, choice->last_id));
		}
	}
	removal->sealed_entries = 0;
	cursor = records_open(removal->evidence, sql);
	while ((link = records_next(cursor)) != NULL)
	{
		MemoryContextSwitchTo(per_block);
		block_read(marker.block, link);
		mark_block(&marker);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_block);
	}
	MemoryContextDelete(per_block);

	removal->expected_entries = -1;
	if (marker.entries > 0 && choice->spared_stamps != 0)
	{
		EntryChoice unsealed = *choice;

		unsealed.has_id_range = true;
		unsealed.first_id = record_number(last_link(removal->evidence), LINK_LAST_ID) + 1;
		unsealed.last_id = PG_INT64_MAX;
		removal->expected_entries = marker.entries + summarize_entries(&unsealed).count;
	}
}

void
leave_removal_receipt(Receipt *receipt, const Removal *removal, EntrySummary removed,
					  TimestampTz before)
{
	Oid source = removal->entries.source;

	record_set_span(receipt->record, RECEIPT_SCHEMA_NAME, span_of(schema_of(source)));
	record_set_span(receipt->record, RECEIPT_TABLE_NAME, span_of(get_rel_name(source)));
	record_set_number(receipt->record, RECEIPT_ENTRIES, removed.count);
	record_set_number(receipt->record, RECEIPT_FIRST_ID, removed.first_id);
	record_set_number(receipt->record, RECEIPT_LAST_ID, removed.last_id);
	record_set_number(receipt->record, RECEIPT_BEFORE, before);
	record_set_number(receipt->record, RECEIPT_SEALED_ENTRIES, removal->sealed_entries);
	receipt_end(receipt, NULL);
}

/* Reads as the partition's owner, since whoever may drop it need not be allowed to. */
static EntrySummary
mark_partition(Removal *removal)
{
	OwnerScope scope = owner_begin(relation_owner(removal->entries.source), SECURITY_NOFORCE_RLS);
	EntrySummary summary = summarize_entries(&removal->entries);

	removal->entries.has_id_range = true;
	removal->entries.first_id = summary.first_id;
	removal->entries.last_id = summary.last_id;
	if (summary.count > 0)
		mark_removed(removal);
	owner_end(scope);
	return summary;
}

/*
 * For a command that is about to drop or detach a partition of a log, and that the user may run.
 * The turn keeps any further entry of the partition from being sealed.
 */
void
record_partition_leaving(Oid partition, bool is_dropped)
{
	Oid log = root_of(partition);
	Removal removal = {.entries.source = partition, .may_return = !is_dropped};
	EntrySummary summary;
	OwnerScope scope;

	log_take_turn(log);
	if (!OidIsValid(side_table_find(log, link_type.kind)))
		return;
	scope = owner_stay_caller();
	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	removal.evidence = evidence_open(log);
	summary = mark_partition(&removal);
	if (summary.count > 0)
		leave_removal_receipt(
			receipt_begin(removal.evidence,
						  is_dropped ? ACTION_DROP_PARTITION : ACTION_DETACH_PARTITION, 0),
			&removal, summary, summary.newest_stamp + !TIMESTAMP_NOT_FINITE(summary.newest_stamp));
	evidence_close(removal.evidence);
	PopActiveSnapshot();
	SPI_finish();
	owner_end(scope);
}
