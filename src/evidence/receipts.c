/*
 * receipts.c
 *		The record that each erasure, prune and partition drop leaves beside the log.
 */
#include "postgres.h"

#include "access/relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "capture/context.h"
#include "evidence/receipts.h"
#include "store/sequence.h"
#include "util/owner.h"
#include "util/transaction.h"

static const char *const action_names[] = {
	[ACTION_ERASE] = "erase",
	[ACTION_ERASE_COLUMN] = "erase_column",
	[ACTION_ERASE_ENTRIES] = "erase_entries",
	[ACTION_PRUNE] = "prune",
	[ACTION_DROP_PARTITION] = "drop partition",
	[ACTION_DETACH_PARTITION] = "detach partition",
};

static const RecordColumn receipt_columns[NUM_RECEIPT_COLUMNS] = {
	[RECEIPT_NUMBER] = {"number", INT8OID},
	[RECEIPT_CALL] = {"call", INT8OID},
	[RECEIPT_ACTION] = {"action", TEXTOID},
	[RECEIPT_AT] = {"at", TIMESTAMPTZOID},
	[RECEIPT_LOGIN_ROLE] = {"login_role", TEXTOID},
	[RECEIPT_ACTIVE_ROLE] = {"active_role", TEXTOID},
	[RECEIPT_AUTHOR] = {"author", TEXTOID},
	[RECEIPT_SCHEMA_NAME] = {"schema_name", TEXTOID},
	[RECEIPT_TABLE_NAME] = {"table_name", TEXTOID},
	[RECEIPT_COLUMNS] = {"columns", TEXTARRAYOID},
	[RECEIPT_WITH_KEY] = {"with_key", BOOLOID},
	[RECEIPT_ENTRIES] = {"entries", INT8OID},
	[RECEIPT_FIRST_ID] = {"first_id", INT8OID},
	[RECEIPT_LAST_ID] = {"last_id", INT8OID},
	[RECEIPT_BEFORE] = {"before", TIMESTAMPTZOID},
	[RECEIPT_SEALED_ENTRIES] = {"sealed_entries", INT8OID},
	[RECEIPT_ID] = {"id", INT8OID},
	[RECEIPT_TRANSACTION_ID] = {"transaction_id", INT8OID},
	[RECEIPT_STAMP] = {"stamp", TIMESTAMPTZOID},
	[RECEIPT_TABLE_ID] = {"table_id", INT8OID},
	[RECEIPT_EARLIER_RECEIPTS] = {"earlier_receipts", INT8ARRAYOID},
	[RECEIPT_KEY_HASH] = {"key_hash", BYTEAOID},
	[RECEIPT_PK] = {"pk", TEXTOID},
	[RECEIPT_KEY_SALT] = {"key_salt", BYTEAOID},
	[RECEIPT_KEY_ERASED_BY] = {"key_erased_by", INT8OID},
	[RECEIPT_HASH] = {"hash", BYTEAOID},
};

/* A hash index takes a key of any length. */
const RecordType receipt_type = {
	"receipts",
	receipt_columns,
	NUM_RECEIPT_COLUMNS,
	RECEIPT_PK,
	"number",
	"CREATE INDEX ON %1$s (id); CREATE INDEX ON %1$s USING hash (pk);"
	"COMMENT ON TABLE %1$s IS 'who erased or removed entries of the log, and when'"};

const char *
action_name(ReceiptAction action)
{
	return action < ACTION_UNKNOWN ? action_names[action] : "an unknown action";
}

ReceiptAction
receipt_action(const Record *receipt)
{
	ReceiptAction action = 0;

	while (action < ACTION_UNKNOWN &&
		   !span_equal(record_span(receipt, RECEIPT_ACTION), span_of(action_names[action])))
		action++;
	return action;
}

/* NULL if there is none. */
Record *
receipt_find(Evidence *evidence, int64 number)
{
	Sql *sql = records_select(evidence, &receipt_type);

	if (sql == NULL)
		return NULL;
	sql_append(sql, " WHERE number = %s", sql_bigint(sql, number));
	return record_find(evidence, sql);
}

/* Past the last one that was sealed too, so that a deleted receipt's number is not used again. */
static int64
next_number(Evidence *evidence)
{
	Sql *sql = records_select(evidence, &receipt_type);
	Record *seal = last_link(evidence);
	Record *last;

	sql_append(sql, " ORDER BY number DESC LIMIT 1");
	last = record_find(evidence, sql);
	return 1 + Max(last ? record_number(last, RECEIPT_NUMBER) : 0,
				   seal ? record_number(seal, LINK_NUMBER) : 0);
}

static void
with_write_cache(Receipt *receipt, void (*work)(Receipt *receipt, Cache *cache))
{
	Cache *cache = cache_pin();

	PG_TRY();
	{
		work(receipt, cache);
	}
	PG_FINALLY();
	{
		cache_unpin(cache);
	}
	PG_END_TRY();
}

/* The one that an entry would get now. */
static void
note_author(Receipt *receipt, Cache *cache)
{
	NewEntry entry = {0};

	context_fill(&entry, cache, GetUserId(), false);
	if (!entry.isnull[LOG_AUTHOR])
		record_set_span(receipt->record, RECEIPT_AUTHOR, span_of_text(entry.values[LOG_AUTHOR]));
}

/* "call" is the number of this call's first receipt, or 0.  End one before beginning the next. */
Receipt *
receipt_begin(Evidence *evidence, ReceiptAction action, int64 call)
{
	Receipt *receipt = palloc(sizeof(Receipt));
	Record *record = record_of_nulls();

	records_create(evidence, &receipt_type);
	*receipt = (Receipt){evidence, record, next_number(evidence)};
	record_set_number(record, RECEIPT_NUMBER, receipt->number);
	record_set_number(record, RECEIPT_CALL, call != 0 ? call : receipt->number);
	record_set_span(record, RECEIPT_ACTION, span_of(action_names[action]));
	record_set_span(record, RECEIPT_LOGIN_ROLE,
					span_of(GetUserNameFromId(GetSessionUserId(), false)));
	record_set_span(record, RECEIPT_ACTIVE_ROLE, span_of(GetUserNameFromId(GetUserId(), false)));
	if (action_is_erasure(action))
		with_write_cache(receipt, note_author);
	record_set_number(record, RECEIPT_TRANSACTION_ID, top_transaction_id());
	record_set_number(record, RECEIPT_STAMP, GetCurrentTransactionStartTimestamp());
	return receipt;
}

/* Replaces a key in the earlier receipts of the tables whose ids are in a bigint[]. */
void
receipt_replace_key(Receipt *receipt, Datum table_ids, Span key, Span token)
{
	Sql *sql = records_update(receipt->evidence, &receipt_type);

	/* Someone who erases their own account is the author, under the very key. */
	if (span_equal(record_span(receipt->record, RECEIPT_AUTHOR), key))
		record_set_span(receipt->record, RECEIPT_AUTHOR, token);

	sql_parameter(sql, TEXTOID, span_to_text(token));
	sql_bigint(sql, receipt->number);
	sql_parameter(sql, TEXTOID, span_to_text(key));
	sql_parameter(sql, INT8ARRAYOID, table_ids);
	sql_append(sql, " SET pk = $1, key_salt = NULL, key_erased_by = $2"
					" WHERE pk = $3 AND table_id = ANY ($4) RETURNING coalesce(number, 0)");
	records_change(receipt->evidence, sql);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		int64 *number = palloc(sizeof(int64));

		*number = DatumGetInt64(sql_value(i, 0).value);
		receipt->earlier_receipts = lappend(receipt->earlier_receipts, number);
	}
	SPI_freetuptable(SPI_tuptable);
}

/* "erasures_hash" covers its rows of the table of erased entries; NULL if it is no erasure. */
Sha256
hash_receipt(Hasher *hasher, const Record *receipt, const Sha256 *erasures_hash)
{
	hash_begin(hasher, HASH_OF_RECEIPT);
	hash_add_record(hasher, &receipt_type, receipt);
	if (erasures_hash != NULL)
		hash_add_bytes(hasher, erasures_hash, sizeof(Sha256));
	return hash_end(hasher);
}

static Sha256
hash_receipt_key(Evidence *evidence, const Record *receipt, const uint8 *salt)
{
	return hash_key(evidence->hasher, salt, receipt->columns[RECEIPT_PK], (NullableDatum){0, true});
}

/* Gives an erasure its place among the entries, without changing what lastval() returns. */
static void
draw_id(Receipt *receipt, Cache *cache)
{
	Relation log = relation_open(receipt->evidence->log, RowExclusiveLock);
	OwnerScope scope = owner_begin(receipt->evidence->owner, 0);
	Node *next_id = build_column_default(log, get_attnum(RelationGetRelid(log), "id"));
	QuietSequence *sequence = next_id ? sequence_for_default(cache, next_id) : NULL;

	if (sequence != NULL)
		record_set_number(receipt->record, RECEIPT_ID, sequence_next(sequence));
	owner_end(scope);
	relation_close(log, NoLock);
}

void
receipt_end(Receipt *receipt, const Sha256 *erasures_hash)
{
	Record *record = receipt->record;
	ArrayBuildState *earlier = NULL;
	uint8 salt[SALT_SIZE];
	Sha256 hash;
	ListCell *cell;

	Assert(action_is_erasure(receipt_action(record)) == (erasures_hash != NULL));
	record_set_number(record, RECEIPT_AT, GetCurrentTimestamp());
	if (erasures_hash != NULL)
		with_write_cache(receipt, draw_id);
	foreach(cell, receipt->earlier_receipts)
		earlier = accumArrayResult(earlier, Int64GetDatum(*(int64 *) lfirst(cell)), false, INT8OID,
								   CurrentMemoryContext);
	if (earlier != NULL)
		record_set(record, RECEIPT_EARLIER_RECEIPTS,
				   makeArrayResult(earlier, CurrentMemoryContext));

	random_bytes(salt, sizeof(salt));
	hash = hash_receipt_key(receipt->evidence, record, salt);
	record_set(record, RECEIPT_KEY_HASH, hash_to_bytea(&hash));
	record_set_span(record, RECEIPT_KEY_SALT, SPAN_OF_VARIABLE(salt));
	hash = hash_receipt(receipt->evidence->hasher, record, erasures_hash);
	record_set(record, RECEIPT_HASH, hash_to_bytea(&hash));
	record_insert(receipt->evidence, &receipt_type, record);
}

/* Is its key as it was written, or else replaced by a later receipt that says so? */
bool
receipt_key_is_intact(Evidence *evidence, const Record *receipt)
{
	Span salt = record_span(receipt, RECEIPT_KEY_SALT);
	Sql *sql;

	if (salt.len == SALT_SIZE)
	{
		Sha256 expected = record_hash(receipt, RECEIPT_KEY_HASH);
		Sha256 found = hash_receipt_key(evidence, receipt, (const uint8 *) salt.data);

		return hash_equal(&expected, &found);
	}
	sql = records_select(evidence, &receipt_type);
	sql_bigint(sql, record_number(receipt, RECEIPT_KEY_ERASED_BY));
	sql_bigint(sql, record_number(receipt, RECEIPT_NUMBER));
	sql_append(sql, " WHERE number = $1 AND with_key AND $2 = ANY (earlier_receipts)");
	return is_token(record_span(receipt, RECEIPT_PK)) && record_find(evidence, sql) != NULL;
}

/* What stands for an erased key.  It is random, so it tells nothing of the key. */
Span
token_new(void)
{
	uint8 bytes[TOKEN_BYTES];

	random_bytes(bytes, sizeof(bytes));
	return span_of(psprintf(TOKEN_PREFIX "%s]", bytes_to_hex(bytes, sizeof(bytes))));
}
