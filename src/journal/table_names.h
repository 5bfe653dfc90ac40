#ifndef ROWLOG_TABLE_NAMES_H
#define ROWLOG_TABLE_NAMES_H

#include "journal/journal.h"
#include "util/span.h"

/* A table that the journal knows, whether or not it still exists. */
typedef struct KnownTable
{
	int64 id;
	Oid rel; /* InvalidOid if it was gone at a dump, or left out of it */
	bool exists;
	List *journal;
} KnownTable;

/* What an entry says of its table. */
typedef struct EntrySource
{
	Oid rel;
	Span schema_name;
	Span table_name;
	TimestampTz changed_at;
} EntrySource;

/* Remembers what it read from the journal, in the memory context in which it was made. */
typedef struct TableNames TableNames;

extern TableNames *table_names_new(void);
extern KnownTable *known_table(TableNames *names, int64 id);
extern List *tables_ever_named(TableNames *names, Span schema_name, Span table_name);
extern KnownTable *table_named_in_entry(TableNames *names, const EntrySource *entry);
extern bool table_exists(Oid rel);

#endif
