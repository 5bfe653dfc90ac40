/*
 * chain.h
 *		A log's seals: a chain of links, each of which is hashed onto those before it.
 */
#ifndef ROWLOG_CHAIN_H
#define ROWLOG_CHAIN_H

#include "evidence/records.h"

/* The comments say which columns a link of that kind has. */
typedef enum LinkKind
{
	LINK_START, /* hash: random, and so the log's identity */
	LINK_TABLE, /* from here on, entries with schema_name and table_name are of table_id */
	LINK_BLOCK, /* see block.h */
	LINK_GAP,	/* hash of the journal's row with table_id and seq = number; names, time, settled */
	LINK_RECEIPT, /* hash of the receipt with that number */
	LINK_SEAL,	  /* the end of one call: its time, the last id and receipt number so far, chain */
	LINK_UNKNOWN
} LinkKind;

enum
{
	LINK_POSITION,
	LINK_KIND,
	LINK_FIRST_ID,
	LINK_LAST_ID,
	LINK_ENTRIES,
	LINK_OLDEST,
	LINK_NEWEST,
	LINK_TABLE_ID,
	LINK_NUMBER,
	LINK_SCHEMA_NAME,
	LINK_TABLE_NAME,
	LINK_SETTLED,
	LINK_HASH,

	/* These are not hashed. */
	LINK_CHAIN,
	LINK_SALTS,
	LINK_STUBS,
	LINK_REMOVED,
	NUM_LINK_COLUMNS
};

extern const RecordType link_type;

/* The end of a chain that is being made or followed. */
typedef struct Chain
{
	Evidence *evidence;
	int64 position;
	Sha256 hash;
} Chain;

#define LOG_IDENTITY_SIZE 8

/* What seal() returns. */
typedef struct Digest
{
	uint8 log_identity[LOG_IDENTITY_SIZE];
	int64 position; /* of its seal in the chain */
	int64 last_id;
	Sha256 chain;
} Digest;

extern Record *link_new(LinkKind kind);
extern LinkKind link_kind(const Record *link);
extern Sql *select_links(Evidence *evidence, LinkKind kind);
extern Record *first_link(Evidence *evidence);
extern Record *last_link(Evidence *evidence);
extern void chain_follow(Chain *chain, const Record *link);
extern void chain_append(Chain *chain, Record *link);

extern char *digest_print(const Record *start, const Record *seal);
extern Digest digest_parse(const char *text);
extern bool digest_is_of(const Digest *digest, const Record *start);

#endif
