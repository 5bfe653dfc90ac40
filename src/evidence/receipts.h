/*
 * receipts.h
 *		The record that each erasure, prune and partition drop leaves beside the log.
 *
 * Receipts are written under the log's turn, so their numbers have no holes and commit in order.
 *
 * For the feed: an erasure's receipt, and no other, has an "id".  It is drawn from the log's
 * sequence under a writer's locks, after the entries were erased.  So it is final by the same bound
 * as entries are (reader/final.h), is higher than the id of any entry that it erased, and belongs
 * to the transaction (transaction_id, stamp) as an entry would.  One receipt is one ERASE: "at" is
 * its time, schema_name and table_name its table, and pk its key or token, or NULL for
 * erase_column() and keyless entries.  A later with_key turns pk into a token, and changes nothing
 * else.  A removal's last_id is the highest id that it took from the log.
 */
#ifndef ROWLOG_RECEIPTS_H
#define ROWLOG_RECEIPTS_H

#include "evidence/block.h"
#include "format/key.h"

typedef enum ReceiptAction
{
	ACTION_ERASE,
	ACTION_ERASE_COLUMN,
	ACTION_ERASE_ENTRIES,
	ACTION_PRUNE,
	ACTION_DROP_PARTITION,
	ACTION_DETACH_PARTITION,
	ACTION_UNKNOWN
} ReceiptAction;

#define action_is_erasure(action) ((action) <= ACTION_ERASE_ENTRIES)

enum
{
	RECEIPT_NUMBER,
	RECEIPT_CALL, /* the number of the first receipt that the same call left */
	RECEIPT_ACTION,
	RECEIPT_AT,
	RECEIPT_LOGIN_ROLE,
	RECEIPT_ACTIVE_ROLE,
	RECEIPT_AUTHOR,
	RECEIPT_SCHEMA_NAME, /* of the table, or of the partition that left */
	RECEIPT_TABLE_NAME,
	RECEIPT_COLUMNS, /* NULL for all */
	RECEIPT_WITH_KEY,
	RECEIPT_ENTRIES,
	RECEIPT_FIRST_ID,
	RECEIPT_LAST_ID,
	RECEIPT_BEFORE,			/* a removal took no entry with this stamp, or a later one */
	RECEIPT_SEALED_ENTRIES, /* how many of those that it took were sealed */
	RECEIPT_ID,
	RECEIPT_TRANSACTION_ID,
	RECEIPT_STAMP,
	RECEIPT_TABLE_ID,
	RECEIPT_EARLIER_RECEIPTS, /* whose keys it replaced */
	RECEIPT_KEY_HASH,

	/* These are not hashed. */
	RECEIPT_PK,
	RECEIPT_KEY_SALT,
	RECEIPT_KEY_ERASED_BY, /* the receipt that made pk a token, and destroyed the salt */
	RECEIPT_HASH,
	NUM_RECEIPT_COLUMNS
};

extern const RecordType receipt_type;

/* One that is being written. */
typedef struct Receipt
{
	Evidence *evidence;
	Record *record; /* for the caller to add what it knows */
	int64 number;
	List *earlier_receipts; /* of int64 * */
} Receipt;

extern Receipt *receipt_begin(Evidence *evidence, ReceiptAction action, int64 call);
extern void receipt_replace_key(Receipt *receipt, Datum table_ids, Span key, Span token);
extern void receipt_end(Receipt *receipt, const Sha256 *erasures_hash);

extern const char *action_name(ReceiptAction action);
extern ReceiptAction receipt_action(const Record *receipt);
extern Record *receipt_find(Evidence *evidence, int64 number);
extern Sha256 hash_receipt(Hasher *hasher, const Record *receipt, const Sha256 *erasures_hash);
extern bool receipt_key_is_intact(Evidence *evidence, const Record *receipt);

extern Span token_new(void);

#endif
