/*
 * prune.c
 *		rowlog.prune(): delete a log's oldest transactions, and leave a receipt.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "citus/citus.h"
#include "config/log_table.h"
#include "evidence/log_argument.h"
#include "evidence/removals.h"
#include "format/table_ref.h"
#include "reader/final.h"
#include "store/rewrite.h"
#include "util/catalog.h"
#include "util/subtransaction.h"

PG_FUNCTION_INFO_V1(rowlog_prune);

typedef struct Pruner
{
	Removal removal;
	RemovedEntries removed;
	bool miscounted;
} Pruner;

static RemovedEntries
remove_chosen(const EntryChoice *entries)
{
	return remove_entries_before(entries->source, entries->before, entries->spared_stamps);
}

static bool
mark_and_remove(void *arg)
{
	Pruner *pruner = arg;

	mark_removed(&pruner->removal);
	pruner->removed = remove_chosen(&pruner->removal.entries);
	pruner->miscounted = pruner->removal.expected_entries >= 0 &&
						 pruner->removal.expected_entries != pruner->removed.count;
	return !pruner->miscounted;
}

/* An entry that stayed would have lost its salt, and could never be verified again. */
static void
require_sealed_entries_gone(const Removal *removal)
{
	EntryChoice sealed = removal->entries;

	sealed.has_id_range = true;
	sealed.first_id = PG_INT64_MIN;
	sealed.last_id = record_number(last_link(removal->evidence), LINK_LAST_ID);
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	if (summarize_entries(&sealed).count > 0)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("could not prune sealed log %s", qualified_name(removal->evidence->log)),
				errdetail("A trigger on the log kept some of the entries."),
				errhint("Prune up to a time before the entries that must stay."));
	PopActiveSnapshot();
}

/*
 * Old blocks are first taken to be whole, so that their packs need not be read.  If the count then
 * shows that someone had deleted entries, it is all done again, lest the receipt cover for them.
 */
static int64
prune_with_receipt(Oid log, const EntryChoice *entries)
{
	Pruner pruner = {{evidence_open(log), *entries, .trusts_blocks = entries->source == log}};
	ErrorData *error = in_subtransaction(mark_and_remove, &pruner);

	if (error != NULL)
		ReThrowError(error);
	pruner.removal.trusts_blocks = false;
	if (pruner.miscounted)
		mark_and_remove(&pruner);
	if (pruner.removed.count < pruner.removal.expected_entries)
		require_sealed_entries_gone(&pruner.removal);
	if (pruner.removed.count > 0)
		leave_removal_receipt(
			receipt_begin(pruner.removal.evidence, ACTION_PRUNE, 0), &pruner.removal,
			(EntrySummary){pruner.removed.count, pruner.removed.first_id, pruner.removed.last_id},
			entries->before);
	evidence_close(pruner.removal.evidence);
	return pruner.removed.count;
}

/* Any table with a log's columns can be pruned, but only a full log has seals and receipts. */
static bool
is_full_log(Oid log)
{
	Oid rel_type = get_atttype(log, get_attnum(log, "rel"));
	Relation rel;
	bool is_full;

	if (get_attnum(log, "layout") == InvalidAttrNumber ||
		(rel_type != REGCLASSOID && rel_type != table_ref_type() && !is_node_table_ref(rel_type)))
		return false;
	rel = relation_open(log, AccessShareLock);
	is_full = log_describe(RelationGetRelid(rel))->is_full;
	relation_close(rel, NoLock);
	return is_full;
}

Datum
rowlog_prune(PG_FUNCTION_ARGS)
{
	EntryChoice entries = {0};
	Oid log;
	int64 count;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the log and the time must not be NULL"));
	entries.source = PG_GETARG_OID(0);
	entries.before = PG_GETARG_TIMESTAMPTZ(1);
	if (!looks_like_log(entries.source))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a log", qualified_name(entries.source)));
	PreventCommandIfReadOnly("rowlog.prune()");
	require_log_right(entries.source, ACL_SELECT);
	require_log_right(entries.source, ACL_DELETE);
	citus_require_coordinator(entries.source);
	log = root_of(entries.source);
	log_take_turn(log);

	SPI_connect();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());

	/* A transaction that was still writing at that time stays whole. */
	entries.spared_stamps = stamps_writing_at(entries.source, entries.before);
	count = is_full_log(log) ? prune_with_receipt(log, &entries) : remove_chosen(&entries).count;
	PopActiveSnapshot();
	SPI_finish();
	PG_RETURN_INT64(count);
}
