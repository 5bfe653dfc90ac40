/*
 * format.c
 *		Where each column of a log lies in a pack.  Changing this takes a new PACK_VERSION.
 */
#include "postgres.h"

#include "port/pg_crc32c.h"
#include "utils/memutils.h"

#include "pack/format.h"

StaticAssertDecl(NUM_LOG_FIELDS == 28, "every column of the log needs a place in a pack");

const PackColumn pack_columns[NUM_LOG_FIELDS] = {
	[LOG_ID] = {SECTION_KEYS, 0, AS_INT64},
	[LOG_TRANSACTION_ID] = {SECTION_KEYS, 1, AS_INT64},
	[LOG_STAMP] = {SECTION_KEYS, 2, AS_INT64},
	[LOG_CHANGED_AT] = {SECTION_KEYS, 3, AS_INT64},
	[LOG_COMMAND_ID] = {SECTION_KEYS, 4, AS_INT32},
	[LOG_PRIOR_COMMAND_ID] = {SECTION_KEYS, 5, AS_INT32},
	[LOG_REL] = {SECTION_KEYS, 6, AS_TABLE},
	[LOG_SCHEMA_NAME] = {SECTION_KEYS, 7, AS_TEXT},
	[LOG_TABLE_NAME] = {SECTION_KEYS, 8, AS_TEXT},
	[LOG_OPERATION] = {SECTION_KEYS, 9, AS_TEXT},
	[LOG_PK] = {SECTION_KEYS, 10, AS_TEXT},
	[LOG_OLD_PK] = {SECTION_KEYS, 11, AS_TEXT},

	[LOG_STATEMENT_AT] = {SECTION_CONTEXT, 0, AS_INT64},
	[LOG_CLIENT_PORT] = {SECTION_CONTEXT, 1, AS_INT32},
	[LOG_IS_BOT] = {SECTION_CONTEXT, 2, AS_BOOL},
	[LOG_CLIENT_ADDR] = {SECTION_CONTEXT, 3, AS_INET},
	[LOG_LAYOUT] = {SECTION_CONTEXT, 4, AS_TEXT},
	[LOG_AUTHOR] = {SECTION_CONTEXT, 5, AS_TEXT},
	[LOG_LOGIN_ROLE] = {SECTION_CONTEXT, 6, AS_TEXT},
	[LOG_ACTIVE_ROLE] = {SECTION_CONTEXT, 7, AS_TEXT},
	[LOG_APPLICATION_NAME] = {SECTION_CONTEXT, 8, AS_TEXT},
	[LOG_QUERY] = {SECTION_CONTEXT, 9, AS_TEXT},
	[LOG_OP_TYPE] = {SECTION_CONTEXT, 10, AS_TEXT},
	[LOG_OP_NOTE] = {SECTION_CONTEXT, 11, AS_TEXT},
	[LOG_REVISION_ID] = {SECTION_CONTEXT, 12, AS_TEXT},
	[LOG_META] = {SECTION_CONTEXT, 13, AS_JSONB},

	[LOG_DATA_OLD] = {SECTION_VALUES, 0, AS_SHAPE},
	[LOG_DATA_NEW] = {SECTION_VALUES, 1, AS_SHAPE},
};

const LogField pack_bounded_fields[NUM_BOUNDED_FIELDS] = {LOG_ID, LOG_TRANSACTION_ID, LOG_STAMP,
														  LOG_CHANGED_AT};

/*
 * For building or reading one pack, in one block.  An ordinary context would ask malloc() for each
 * stream, which then gives the pages back to the kernel after every pack.
 */
MemoryContext
pack_context_create(MemoryContext parent)
{
	return GenerationContextCreate(parent, "rowlog pack", 0, (Size) 1024 * 1024,
								   ALLOCSET_DEFAULT_MAXSIZE);
}

/* Which column of a log has that name, or -1. */
int
log_field_named(const char *name)
{
	int field = NUM_LOG_FIELDS - 1;

	while (field >= 0 && strcmp(log_columns[field].name, name) != 0)
		field--;
	return field;
}

/* Where a PackSummary has the column's bounds, or -1. */
int
pack_bounds_position(LogField field)
{
	int position = NUM_BOUNDED_FIELDS - 1;

	while (position >= 0 && pack_bounded_fields[position] != field)
		position--;
	return position;
}

uint32
pack_checksum(const char *data, Size size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, data, size);
	FIN_CRC32C(crc);
	return crc;
}
