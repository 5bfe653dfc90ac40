/*
 * erasures.c
 *		Which entries each receipt erased, and how their seals go on holding.
 *
 * The row for a sealed entry has its two salted hashes from before the erasure, which stand in for
 * it in its block, and two for what is left, which the receipt's hash covers.  The old salts are
 * destroyed.  Only the key's is kept while the key is, so that the older seal still proves it.
 * A second erasure treats the first one's row as the first treated the block.
 */
#include "postgres.h"

#include "evidence/erasures.h"
#include "format/layout.h"
#include "format/pairs.h"

enum
{
	ERASED_RECEIPT,
	ERASED_ID,

	/* These are NULL for an entry that was not sealed yet. */
	ERASED_PRIOR_KEY_HASH,
	ERASED_PRIOR_VALUES_HASH,
	ERASED_KEY_HASH,
	ERASED_VALUES_HASH,
	ERASED_SALT, /* not hashed; only in the entry's last row */
	NUM_ERASED_COLUMNS
};

static const RecordColumn erased_columns[NUM_ERASED_COLUMNS] = {
	[ERASED_RECEIPT] = {"receipt", INT8OID},
	[ERASED_ID] = {"id", INT8OID},
	[ERASED_PRIOR_KEY_HASH] = {"prior_key_hash", BYTEAOID},
	[ERASED_PRIOR_VALUES_HASH] = {"prior_values_hash", BYTEAOID},
	[ERASED_KEY_HASH] = {"key_hash", BYTEAOID},
	[ERASED_VALUES_HASH] = {"values_hash", BYTEAOID},
	[ERASED_SALT] = {"salt", BYTEAOID},
};

static const RecordType erased_type = {
	"erased",
	erased_columns,
	NUM_ERASED_COLUMNS,
	ERASED_SALT,
	"receipt, id",
	"CREATE INDEX ON %1$s (id, receipt);"
	"COMMENT ON TABLE %1$s IS 'which entries of the log each receipt erased'"};

/* A sealed entry's next row after that of a receipt, or NULL. */
static Record *
next_row(Evidence *evidence, int64 id, int64 after_receipt)
{
	Sql *sql = records_select(evidence, &erased_type);

	if (sql == NULL)
		return NULL;
	sql_bigint(sql, id);
	sql_bigint(sql, after_receipt);
	sql_append(sql, " WHERE id = $1 AND receipt > $2 AND key_hash IS NOT NULL"
					" ORDER BY id, receipt LIMIT 1");
	return record_find(evidence, sql);
}

static EntrySalt
salt_in(const Record *row)
{
	Sha256 bytes = record_hash(row, ERASED_SALT);
	EntrySalt salt;

	memcpy(&salt, &bytes, sizeof(salt));
	return salt;
}

/* "column" is that of the key's hash, which that of the values follows. */
static ErasableHashes
hashes_in(const Record *row, int column)
{
	return (ErasableHashes){record_hash(row, column), record_hash(row, column + 1)};
}

static void
set_hashes(Record *row, int column, ErasableHashes hashes)
{
	record_set(row, column, hash_to_bytea(&hashes.key));
	record_set(row, column + 1, hash_to_bytea(&hashes.values));
}

void
destroy_erasure_salts(Evidence *evidence, int64 first_id, int64 last_id)
{
	Sql *sql = records_update(evidence, &erased_type);

	if (sql == NULL)
		return;
	sql_bigint(sql, first_id);
	sql_bigint(sql, last_id);
	sql_append(sql, " SET salt = NULL WHERE id BETWEEN $1 AND $2 AND salt IS NOT NULL");
	records_change(evidence, sql);
}

/* The caller holds the log's turn.  It sets the receipt's table, key and columns. */
Erasure *
erasure_begin(Evidence *evidence, ReceiptAction action, int64 call)
{
	Erasure *erasure = palloc(sizeof(Erasure));

	*erasure =
		(Erasure){receipt_begin(evidence, action, call), hasher_new(), 0, NO_IDS, block_new()};
	records_create(evidence, &erased_type);
	hash_begin(erasure->rows_hasher, HASH_OF_ERASURES);
	return erasure;
}

static void
save_block(Erasure *erasure)
{
	if (erasure->block_changed)
		block_save(erasure->receipt->evidence, erasure->block);
	erasure->block_changed = false;
}

/* Moves to the entry's block.  False if it is in none. */
static bool
is_sealed(Erasure *erasure, int64 id)
{
	if (!erasure->past_seals && (!erasure->has_block || id > erasure->block->last_id))
	{
		save_block(erasure);
		erasure->has_block = block_find(erasure->receipt->evidence, erasure->block, id);
		erasure->past_seals = !erasure->has_block;
	}
	return erasure->has_block && block_has_id(erasure->block, id);
}

/* Returns the entry's present salt, and destroys it.  If someone else did, the erasure goes on. */
static EntrySalt
take_salt(Erasure *erasure, int64 id)
{
	Evidence *evidence = erasure->receipt->evidence;
	EntrySalt salt = {0};
	Record *row;
	Sql *sql;

	if (block_salt(evidence->hasher, erasure->block, id, &salt))
	{
		block_destroy_salt(evidence->hasher, erasure->block, id);
		erasure->block_changed = true;
		return salt;
	}
	sql = records_select(evidence, &erased_type);
	sql_append(sql, " WHERE id = %s ORDER BY id DESC, receipt DESC LIMIT 1", sql_bigint(sql, id));
	if ((row = record_find(evidence, sql)) == NULL)
		return salt;
	destroy_erasure_salts(evidence, id, id);
	return salt_in(row);
}

/* In the order of their ids, and after the receipt's with_key is set. */
void
erasure_add(Erasure *erasure, const WholeEntry *before, const WholeEntry *after)
{
	Evidence *evidence = erasure->receipt->evidence;
	int64 id = whole_entry_id(before);
	Record *row = record_of_nulls();

	Assert(erasure->entries == 0 || id >= erasure->ids.last);

	/* A log that collects from several servers has ids twice, and no seals. */
	if (erasure->entries++ > 0 && id == erasure->ids.last)
		return;
	range_extend(&erasure->ids, id);
	record_set_number(row, ERASED_RECEIPT, erasure->receipt->number);
	record_set_number(row, ERASED_ID, id);
	if (is_sealed(erasure, id))
	{
		EntrySalt salt = take_salt(erasure, id);

		set_hashes(row, ERASED_PRIOR_KEY_HASH, hash_erasable(evidence->hasher, before, &salt));
		random_bytes(salt.values, SALT_SIZE);
		if (record_flag(erasure->receipt->record, RECEIPT_WITH_KEY))
			random_bytes(salt.key, SALT_SIZE);
		set_hashes(row, ERASED_KEY_HASH, hash_erasable(evidence->hasher, after, &salt));
		record_set_span(row, ERASED_SALT, SPAN_OF_VARIABLE(salt));
	}
	hash_add_record(erasure->rows_hasher, &erased_type, row);
	record_insert(evidence, &erased_type, row);
}

void
erasure_end(Erasure *erasure)
{
	Record *receipt = erasure->receipt->record;
	Sha256 hash = hash_end(erasure->rows_hasher);

	hasher_free(erasure->rows_hasher);
	save_block(erasure);
	record_set_number(receipt, RECEIPT_ENTRIES, erasure->entries);
	if (erasure->entries > 0)
	{
		record_set_number(receipt, RECEIPT_FIRST_ID, erasure->ids.first);
		record_set_number(receipt, RECEIPT_LAST_ID, erasure->ids.last);
	}
	receipt_end(erasure->receipt, &hash);
}

/* Hashes a receipt's rows as they are now.  False if the receipt does not own up to them all. */
bool
hash_erasures_of(Evidence *evidence, const Record *receipt, Sha256 *hash)
{
	Sql *sql = records_select(evidence, &erased_type);
	IdRange ids = NO_IDS;
	int64 count = 0;
	RecordCursor *cursor;
	Record *row;

	if (sql != NULL)
		sql_append(sql, " WHERE receipt = %s ORDER BY receipt, id",
				   sql_bigint(sql, record_number(receipt, RECEIPT_NUMBER)));
	cursor = records_open(evidence, sql);
	hash_begin(evidence->hasher, HASH_OF_ERASURES);
	while ((row = records_next(cursor)) != NULL)
	{
		hash_add_record(evidence->hasher, &erased_type, row);
		range_extend(&ids, record_number(row, ERASED_ID));
		count++;
	}
	*hash = hash_end(evidence->hasher);
	return count <= record_number(receipt, RECEIPT_ENTRIES) &&
		   (count == 0 || (record_has(receipt, RECEIPT_FIRST_ID) &&
						   ids.first == record_number(receipt, RECEIPT_FIRST_ID) &&
						   ids.last == record_number(receipt, RECEIPT_LAST_ID)));
}

static bool
holds_no_value(const WholeEntry *entry, LogField side)
{
	HStore *store = entry->isnull[side] ? NULL : pairs_from_datum(entry->values[side]);

	for (int i = 0; store != NULL && i < (int) HS_COUNT(store); i++)
	{
		Span value = pairs_value(store, i);

		if (value.data != NULL && !span_equal(value, span_of(ERASED_TEXT)) &&
			!span_equal(value, span_of(MASKED_TEXT)))
			return false;
	}
	return true;
}

static bool
holds_no_key(const WholeEntry *entry, LogField key)
{
	return entry->isnull[key] || is_token(whole_entry_text(entry, key));
}

/* Does the entry lack what the receipt says was erased?  So a forged one cannot add a value. */
static bool
looks_erased(const WholeEntry *entry, const Record *receipt)
{
	ReceiptAction action = receipt_action(receipt);

	return action_is_erasure(action) && entry->isnull[LOG_QUERY] &&
		   (action == ACTION_ERASE_COLUMN ||
			(entry->isnull[LOG_OP_NOTE] && entry->isnull[LOG_META])) &&
		   (record_has(receipt, RECEIPT_COLUMNS) ||
			(holds_no_value(entry, LOG_DATA_OLD) && holds_no_value(entry, LOG_DATA_NEW))) &&
		   (!record_flag(receipt, RECEIPT_WITH_KEY) ||
			(holds_no_key(entry, LOG_PK) && holds_no_key(entry, LOG_OLD_PK)));
}

/*
 * Finds the salted hashes that the entry had when it was sealed.  For an erased entry, returns
 * whether receipts lead from those to what it is now.
 */
bool
hashes_as_sealed(Evidence *evidence, SealedBlock *block, const WholeEntry *entry,
				 ErasableHashes *hashes)
{
	int64 id = whole_entry_id(entry);
	ErasableHashes expected;
	ErasableHashes found;
	EntrySalt salt;
	Record *row;

	if (likely(block_salt(evidence->hasher, block, id, &salt)))
	{
		*hashes = hash_erasable(evidence->hasher, entry, &salt);
		return true;
	}

	memset(hashes, 0, sizeof(ErasableHashes));
	if ((row = next_row(evidence, id, PG_INT64_MIN)) == NULL)
		return false;
	expected = *hashes = hashes_in(row, ERASED_PRIOR_KEY_HASH);
	for (; row != NULL; row = next_row(evidence, id, record_number(row, ERASED_RECEIPT)))
	{
		Record *receipt = receipt_find(evidence, record_number(row, ERASED_RECEIPT));
		ErasableHashes prior = hashes_in(row, ERASED_PRIOR_KEY_HASH);

		if (receipt == NULL || !looks_erased(entry, receipt) ||
			memcmp(&prior, &expected, sizeof(prior)) != 0)
			return false;
		expected = hashes_in(row, ERASED_KEY_HASH);
		if (!record_flag(receipt, RECEIPT_WITH_KEY) && !hash_equal(&prior.key, &expected.key))
			return false;
		salt = salt_in(row);
	}
	found = hash_erasable(evidence->hasher, entry, &salt);
	return memcmp(&found, &expected, sizeof(found)) == 0;
}
