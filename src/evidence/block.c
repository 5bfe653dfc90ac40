/*
 * block.c
 *		A link of the chain that seals the entries in a range of at most 1,024 ids.
 *
 * Salts take no room until one must be destroyed.  One random secret gives those of 32 groups,
 * and each of those the salts of 32 ids.  To destroy a salt, each secret above it is replaced by
 * its other children.
 */
#include "postgres.h"

#include "evidence/block.h"

#define FAN_OUT 32

#define source_first(source) ((int) pg_ntoh16((source)->first))
#define source_ids(source) ((int) pg_ntoh16((source)->ids))
#define source_covers(source, slot)                                                                \
	((slot) >= source_first(source) && (slot) < source_first(source) + source_ids(source))

StaticAssertDecl(sizeof(SaltSource) == 36 && FAN_OUT * FAN_OUT == BLOCK_IDS,
				 "the salts are stored byte for byte, in two levels");

/* It can stand for one block after another. */
SealedBlock *
block_new(void)
{
	SealedBlock *block = palloc0(sizeof(SealedBlock));

	block->sources = palloc(BLOCK_IDS * sizeof(SaltSource));
	block->stubs = palloc(BLOCK_IDS * sizeof(EntryStub));
	return block;
}

/* Makes it a new block, with no entries yet. */
void
block_start(SealedBlock *block, int64 first_id)
{
	*block = (SealedBlock){.first_id = first_id,
						   .oldest = DT_NOEND,
						   .newest = DT_NOBEGIN,
						   .sources = block->sources,
						   .source_count = 1,
						   .stubs = block->stubs};
	block->sources[0] = (SaltSource){0, pg_hton16(BLOCK_IDS)};
	random_bytes(&block->sources[0].secret, sizeof(Sha256));
}

static Span
salts_of(const SealedBlock *block)
{
	return (Span){(const char *) block->sources, block->source_count * (int) sizeof(SaltSource)};
}

Record *
block_to_link(const SealedBlock *block)
{
	Record *link = link_new(LINK_BLOCK);

	record_set_number(link, LINK_FIRST_ID, block->first_id);
	record_set_number(link, LINK_LAST_ID, block->last_id);
	record_set_number(link, LINK_ENTRIES, block->entries);
	record_set_number(link, LINK_OLDEST, block->oldest);
	record_set_number(link, LINK_NEWEST, block->newest);
	record_set(link, LINK_HASH, hash_to_bytea(&block->hash));
	record_set_span(link, LINK_SALTS, salts_of(block));
	return link;
}

/* Copies as many whole items as there is room for, and returns their number. */
static int
read_items(void *items, size_t item_size, Span bytes)
{
	int count = (int) Min(bytes.len / item_size, BLOCK_IDS);

	if (bytes.data != NULL)
		memcpy(items, bytes.data, count * item_size);
	return count;
}

void
block_read(SealedBlock *block, const Record *link)
{
	*block =
		(SealedBlock){record_number(link, LINK_POSITION),
					  record_number(link, LINK_FIRST_ID),
					  record_number(link, LINK_LAST_ID),
					  record_number(link, LINK_ENTRIES),
					  record_number(link, LINK_OLDEST),
					  record_number(link, LINK_NEWEST),
					  record_hash(link, LINK_HASH),
					  block->sources,
					  read_items(block->sources, sizeof(SaltSource), record_span(link, LINK_SALTS)),
					  block->stubs,
					  read_items(block->stubs, sizeof(EntryStub), record_span(link, LINK_STUBS)),
					  record_flag(link, LINK_REMOVED)};
}

/* Reads the first block that ends at or after an id.  False if the id is past all of them. */
bool
block_find(Evidence *evidence, SealedBlock *block, int64 id)
{
	Sql *sql = select_links(evidence, LINK_BLOCK);
	Record *link;

	if (sql == NULL)
		return false;
	sql_append(sql, " AND last_id >= %s ORDER BY last_id LIMIT 1", sql_bigint(sql, id));
	if ((link = record_find(evidence, sql)) != NULL)
		block_read(block, link);
	return link != NULL;
}

/* Stores what can change. */
void
block_save(Evidence *evidence, const SealedBlock *block)
{
	Sql *sql = records_update(evidence, &link_type);
	Span stubs = {(const char *) block->stubs, block->stub_count * (int) sizeof(EntryStub)};

	sql_parameter(sql, BYTEAOID, span_to_text(salts_of(block)));
	sql_parameter(sql, BYTEAOID, span_to_text(stubs));
	sql_parameter(sql, BOOLOID, BoolGetDatum(block->removed));
	sql_bigint(sql, block->position);
	sql_append(sql, " SET salts = nullif($1, ''), stubs = nullif($2, ''),"
					" removed = nullif($3, false) WHERE link = $4");
	records_change(evidence, sql);
}

static SaltSource
child_source(Hasher *hasher, const SaltSource *parent, int index)
{
	int ids = source_ids(parent) / FAN_OUT;
	uint8 index_byte = (uint8) index;

	hash_begin(hasher, HASH_OF_SALT);
	hash_add_bytes(hasher, &parent->secret, sizeof(Sha256));
	hash_add_bytes(hasher, &index_byte, 1);
	return (SaltSource){pg_hton16(source_first(parent) + index * ids), pg_hton16(ids),
						hash_end(hasher)};
}

/* The index of the stored source that an id's salt derives from, or -1. */
static int
find_source(const SealedBlock *block, int slot)
{
	for (int i = 0; i < block->source_count; i++)
	{
		int ids = source_ids(&block->sources[i]);

		if (source_covers(&block->sources[i], slot) &&
			(ids == 1 || ids == FAN_OUT || ids == BLOCK_IDS))
			return i;
	}
	return -1;
}

/* False if the salt was destroyed. */
bool
block_salt(Hasher *hasher, SealedBlock *block, int64 id, EntrySalt *salt)
{
	int slot = (int) (id - block->first_id);
	SaltSource source = block->last_group;

	Assert(block_has_id(block, id));
	if (!source_covers(&source, slot))
	{
		int found = find_source(block, slot);

		if (found < 0)
			return false;
		source = block->sources[found];
		if (source_ids(&source) == BLOCK_IDS)
			source = child_source(hasher, &source, (slot - source_first(&source)) / FAN_OUT);
		if (source_ids(&source) == FAN_OUT)
			block->last_group = source;
	}
	if (source_ids(&source) == FAN_OUT)
		source = child_source(hasher, &source, slot - source_first(&source));
	memcpy(salt, &source.secret, sizeof(EntrySalt));
	return true;
}

void
block_destroy_salt(Hasher *hasher, SealedBlock *block, int64 id)
{
	int slot = (int) (id - block->first_id);

	Assert(block_has_id(block, id));
	block->last_group = (SaltSource){0};
	for (int found; (found = find_source(block, slot)) >= 0;)
	{
		SaltSource parent = block->sources[found];

		block->sources[found] = block->sources[--block->source_count];
		for (int i = 0; source_ids(&parent) > 1 && i < FAN_OUT; i++)
		{
			SaltSource child = child_source(hasher, &parent, i);

			/* Sources that do not overlap always fit. */
			if ((uint64) source_first(&child) <=
					(uint64) block->last_id - (uint64) block->first_id &&
				block->source_count < BLOCK_IDS)
				block->sources[block->source_count++] = child;
		}
	}
}

/* False if the block has a stub with that id already. */
bool
block_add_stub(SealedBlock *block, const EntryStub *stub)
{
	int place = block->stub_count;

	while (place > 0 && stub_id(&block->stubs[place - 1]) > stub_id(stub))
		place--;
	if (block->stub_count == BLOCK_IDS || (place > 0 && block->stubs[place - 1].id == stub->id))
		return false;
	memmove(&block->stubs[place + 1], &block->stubs[place],
			(block->stub_count++ - place) * sizeof(EntryStub));
	block->stubs[place] = *stub;
	return true;
}
