/*
 * whole_entries.h
 *		Read every column of many entries, as seals and erasures must.
 *
 * These read under the active snapshot and with the caller's rights.  The caller has connected
 * to SPI, and has pinned search_path.
 */
#ifndef ROWLOG_WHOLE_ENTRIES_H
#define ROWLOG_WHOLE_ENTRIES_H

#include "utils/timestamp.h"

#include "format/log_columns.h"

/* An entry as it is stored, with author and operation as text. */
typedef struct WholeEntry
{
	const Datum *values; /* by LogField */
	const bool *isnull;
} WholeEntry;

#define whole_entry_id(entry) DatumGetInt64((entry)->values[LOG_ID])
#define whole_entry_stamp(entry) DatumGetTimestampTz((entry)->values[LOG_STAMP])
#define whole_entry_text(entry, field)                                                             \
	((entry)->isnull[field] ? NULL_SPAN : span_of_text((entry)->values[field]))

/* Which entries to read.  What is left 0 narrows nothing. */
typedef struct EntryChoice
{
	Oid source; /* a full log, or one of its partitions */
	bool has_id_range;
	int64 first_id;
	int64 last_id;
	Datum ids; /* a bigint[] */
	Oid table; /* with table_names, a text[]: an entry needs one of the two */
	Datum table_names;
	Datum spared_stamps; /* a timestamptz[]; given this, only those that prune would remove */
	TimestampTz before;
} EntryChoice;

/* What some entries have in common. */
typedef struct EntrySummary
{
	int64 count;
	int64 first_id;
	int64 last_id;
	TimestampTz newest_stamp;
} EntrySummary;

/* It may run SQL.  What it allocates is freed after each entry. */
typedef void (*WholeEntryVisitor)(const WholeEntry *entry, void *arg);

extern Datum bigint_array(const int64 *numbers, int count);
extern void each_whole_entry(const EntryChoice *choice, WholeEntryVisitor visit, void *arg);
extern EntrySummary summarize_entries(const EntryChoice *choice);
extern Datum stamps_writing_at(Oid log, TimestampTz time);
extern bool find_entry_older_than(Oid log, int64 id, TimestampTz stamp, int64 *older_id);

#endif
