/*
 * entry_hash.c
 *		Hash an entry so that erasing its values, or its key too, leaves the rest provable.
 *
 * The key and the values each get a salted hash, and the entry's hash covers those two and the
 * columns that never change.  An erasure keeps the salted hash and destroys the salt.
 *
 * The lists below are the format, so they must not follow LogField when that changes.  rel is in
 * none, since it is an OID: table_bindings.c covers it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "evidence/entry_hash.h"

static const LogField value_fields[] = {LOG_DATA_OLD, LOG_DATA_NEW, LOG_LAYOUT,
										LOG_QUERY,	  LOG_OP_NOTE,	LOG_META};

/* The id and the stamp are in the stub. */
static const LogField fixed_fields[] = {LOG_TRANSACTION_ID,
										LOG_STATEMENT_AT,
										LOG_CHANGED_AT,
										LOG_COMMAND_ID,
										LOG_PRIOR_COMMAND_ID,
										LOG_SCHEMA_NAME,
										LOG_TABLE_NAME,
										LOG_OPERATION,
										LOG_AUTHOR,
										LOG_LOGIN_ROLE,
										LOG_ACTIVE_ROLE,
										LOG_APPLICATION_NAME,
										LOG_CLIENT_ADDR,
										LOG_CLIENT_PORT,
										LOG_OP_TYPE,
										LOG_REVISION_ID,
										LOG_IS_BOT};

/* The other five are id, stamp, rel, pk and old_pk. */
StaticAssertDecl(lengthof(value_fields) + lengthof(fixed_fields) + 5 == NUM_LOG_FIELDS,
				 "a new column of the log needs a new version of the seals");
StaticAssertDecl(sizeof(EntryStub) == 48 && sizeof(EntrySalt) == sizeof(Sha256),
				 "these are stored byte for byte");

static void
add_fields(Hasher *hasher, const WholeEntry *entry, const LogField *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		LogField field = fields[i];
		Oid type = log_columns[field].full_type == TEXTOID ? TEXTOID : log_columns[field].type;

		hash_add_value(hasher, type, entry->values[field], entry->isnull[field]);
	}
}

Sha256
hash_key(Hasher *hasher, const uint8 *salt, NullableDatum pk, NullableDatum old_pk)
{
	hash_begin(hasher, HASH_OF_KEY);
	hash_add_bytes(hasher, salt, SALT_SIZE);
	hash_add_value(hasher, TEXTOID, pk.value, pk.isnull);
	hash_add_value(hasher, TEXTOID, old_pk.value, old_pk.isnull);
	return hash_end(hasher);
}

ErasableHashes
hash_erasable(Hasher *hasher, const WholeEntry *entry, const EntrySalt *salt)
{
	ErasableHashes hashes;

	hashes.key =
		hash_key(hasher, salt->key, (NullableDatum){entry->values[LOG_PK], entry->isnull[LOG_PK]},
				 (NullableDatum){entry->values[LOG_OLD_PK], entry->isnull[LOG_OLD_PK]});
	hash_begin(hasher, HASH_OF_VALUES);
	hash_add_bytes(hasher, salt->values, SALT_SIZE);
	add_fields(hasher, entry, value_fields, lengthof(value_fields));
	hashes.values = hash_end(hasher);
	return hashes;
}

/* "hashes" are those of the entry as it was sealed.  A NULL stamp counts as the earliest. */
EntryStub
entry_stub(Hasher *hasher, const WholeEntry *entry, const ErasableHashes *hashes)
{
	TimestampTz stamp = entry->isnull[LOG_STAMP] ? DT_NOBEGIN : whole_entry_stamp(entry);

	hash_begin(hasher, HASH_OF_ENTRY);
	hash_add_bytes(hasher, hashes, sizeof(ErasableHashes));
	add_fields(hasher, entry, fixed_fields, lengthof(fixed_fields));
	return (EntryStub){pg_hton64((uint64) whole_entry_id(entry)), pg_hton64((uint64) stamp),
					   hash_end(hasher)};
}
