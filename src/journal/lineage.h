#ifndef ROWLOG_LINEAGE_H
#define ROWLOG_LINEAGE_H

#include "journal/table_names.h"

/* An earlier table whose history a table continues. */
typedef struct Predecessor
{
	KnownTable *table;
	TimestampTz until; /* when the next one took its place */
} Predecessor;

/* A table, and those whose history it continues. */
typedef struct Lineage
{
	Oid rel;
	TimestampTz oid_reused_at; /* entries up to then are of a dropped table with the same OID */
	TableNames *known;
	List *predecessors; /* the oldest first */
	List *namings;		/* of JournalRow: every name that any of them has had */
	List *adoptions;	/* of JournalRow: the calls of adopt() */
} Lineage;

/* Whose an entry is, as seen from a table. */
typedef enum Kinship
{
	KIN_OWN,	  /* the table's, or a predecessor's from before it was replaced */
	KIN_LEFTOVER, /* a predecessor's from after that, which may still hold the same values */
	KIN_NAMESAKE, /* a dropped table's of the same name, which may be a stranger */
	KIN_NONE
} Kinship;

extern Lineage *lineage_of(Oid rel, List *journal, TimestampTz oid_reused_at);
extern List *lineage_table_names(const Lineage *lineage);
extern List *lineage_namesakes(const Lineage *lineage);
extern List *lineage_other_oids(const Lineage *lineage);
extern List *lineage_earlier_logs(const Lineage *lineage);
extern bool lineage_namesakes_have_other_logs(const Lineage *lineage, List *logs);
extern Kinship lineage_kinship(const Lineage *lineage, const EntrySource *entry);
extern int64 predecessor_id(const JournalRow *row);

#endif
