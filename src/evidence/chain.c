/*
 * chain.c
 *		A log's seals: a chain of links, each of which is hashed onto those before it.
 */
#include "postgres.h"

#include "parser/scansup.h"

#include "evidence/chain.h"

#define DIGEST_PREFIX "rowlog1:"

static const char *const kind_names[] = {
	[LINK_START] = "start", [LINK_TABLE] = "table",		[LINK_BLOCK] = "block",
	[LINK_GAP] = "gap",		[LINK_RECEIPT] = "receipt", [LINK_SEAL] = "seal",
};

static const RecordColumn link_columns[NUM_LINK_COLUMNS] = {
	[LINK_POSITION] = {"link", INT8OID},
	[LINK_KIND] = {"kind", TEXTOID},
	[LINK_FIRST_ID] = {"first_id", INT8OID},
	[LINK_LAST_ID] = {"last_id", INT8OID},
	[LINK_ENTRIES] = {"entries", INT8OID},
	[LINK_OLDEST] = {"oldest", TIMESTAMPTZOID},
	[LINK_NEWEST] = {"newest", TIMESTAMPTZOID},
	[LINK_TABLE_ID] = {"table_id", INT8OID},
	[LINK_NUMBER] = {"number", INT8OID},
	[LINK_SCHEMA_NAME] = {"schema_name", TEXTOID},
	[LINK_TABLE_NAME] = {"table_name", TEXTOID},
	[LINK_SETTLED] = {"settled", BOOLOID},
	[LINK_HASH] = {"hash", BYTEAOID},
	[LINK_CHAIN] = {"chain", BYTEAOID},
	[LINK_SALTS] = {"salts", BYTEAOID},
	[LINK_STUBS] = {"stubs", BYTEAOID},
	[LINK_REMOVED] = {"removed", BOOLOID},
};

const RecordType link_type = {
	"seals",
	link_columns,
	NUM_LINK_COLUMNS,
	LINK_CHAIN,
	"link",
	"CREATE INDEX ON %1$s (kind, last_id);"
	"COMMENT ON TABLE %1$s IS 'the hash chain that rowlog.seal() makes and rowlog.verify() checks'"};

Record *
link_new(LinkKind kind)
{
	Record *link = record_of_nulls();

	record_set_span(link, LINK_KIND, span_of(kind_names[kind]));
	return link;
}

LinkKind
link_kind(const Record *link)
{
	LinkKind kind = 0;

	while (kind < LINK_UNKNOWN &&
		   !span_equal(record_span(link, LINK_KIND), span_of(kind_names[kind])))
		kind++;
	return kind;
}

/* The start of a query for one kind of link, or NULL if the log has never been sealed. */
Sql *
select_links(Evidence *evidence, LinkKind kind)
{
	Sql *sql = records_select(evidence, &link_type);

	if (sql != NULL)
		sql_append(sql, " WHERE kind = '%s'", kind_names[kind]);
	return sql;
}

static Record *
link_at_end(Evidence *evidence, const char *direction)
{
	Sql *sql = records_select(evidence, &link_type);

	if (sql == NULL)
		return NULL;
	sql_append(sql, " ORDER BY link %s LIMIT 1", direction);
	return record_find(evidence, sql);
}

Record *
first_link(Evidence *evidence)
{
	return link_at_end(evidence, "ASC");
}

/* It is a seal, unless the table was edited. */
Record *
last_link(Evidence *evidence)
{
	return link_at_end(evidence, "DESC");
}

void
chain_follow(Chain *chain, const Record *link)
{
	Hasher *hasher = chain->evidence->hasher;

	hash_begin(hasher, HASH_OF_CHAIN);
	hash_add_bytes(hasher, &chain->hash, sizeof(Sha256));
	hash_add_record(hasher, &link_type, link);
	chain->hash = hash_end(hasher);
	chain->position = record_number(link, LINK_POSITION);
}

/* Fills in the link's position and, for a seal, the chain's hash. */
void
chain_append(Chain *chain, Record *link)
{
	record_set_number(link, LINK_POSITION, chain->position + 1);
	chain_follow(chain, link);
	if (link_kind(link) == LINK_SEAL)
		record_set(link, LINK_CHAIN, hash_to_bytea(&chain->hash));
	record_insert(chain->evidence, &link_type, link);
}

char *
digest_print(const Record *start, const Record *seal)
{
	Sha256 identity = record_hash(start, LINK_HASH);
	Sha256 chain = record_hash(seal, LINK_CHAIN);

	return psprintf(DIGEST_PREFIX "%s:" INT64_FORMAT ":" INT64_FORMAT ":%s",
					bytes_to_hex(&identity, LOG_IDENTITY_SIZE), record_number(seal, LINK_POSITION),
					record_number(seal, LINK_LAST_ID), bytes_to_hex(&chain, sizeof(Sha256)));
}

/* Each of these takes its part off the front of the text, or returns false. */
static bool
take_word(const char **text, const char *word)
{
	if (pg_strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

static bool
take_hex(const char **text, void *bytes, size_t size)
{
	if (strspn(*text, "0123456789abcdefABCDEF") != 2 * size)
		return false;
	hex_decode(*text, 2 * size, bytes);
	*text += 2 * size;
	return true;
}

static bool
take_number(const char **text, int64 *number)
{
	char *end;

	if (**text != '-' && !isdigit((unsigned char) **text))
		return false;
	errno = 0;
	*number = strtoi64(*text, &end, 10);
	*text = end;
	return errno == 0;
}

static const char *
skip_spaces(const char *text)
{
	while (scanner_isspace(*text))
		text++;
	return text;
}

/* Case and surrounding space do not matter, since it has been through files and e-mails. */
Digest
digest_parse(const char *text)
{
	const char *rest = skip_spaces(text);
	Digest digest;

	if (!(take_word(&rest, DIGEST_PREFIX) &&
		  take_hex(&rest, digest.log_identity, LOG_IDENTITY_SIZE) && take_word(&rest, ":") &&
		  take_number(&rest, &digest.position) && take_word(&rest, ":") &&
		  take_number(&rest, &digest.last_id) && take_word(&rest, ":") &&
		  take_hex(&rest, &digest.chain, sizeof(Sha256)) && *skip_spaces(rest) == '\0'))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("malformed digest"),
				errdetail("A digest is \"rowlog1\", 16 hexadecimal digits, two numbers and 64 "
						  "hexadecimal digits, with colons between them."),
				errhint("Pass the whole line that rowlog.seal() returned."));
	return digest;
}

/* "start" is a log's first link, or NULL. */
bool
digest_is_of(const Digest *digest, const Record *start)
{
	Sha256 identity;

	if (start == NULL)
		return false;
	identity = record_hash(start, LINK_HASH);
	return memcmp(identity.bytes, digest->log_identity, LOG_IDENTITY_SIZE) == 0;
}
