/*
 * rewrite.h
 *		Change or remove entries, whether they are rows of the log or lie in packs.
 *
 * The caller has connected to SPI, has checked the user's rights on the log and refused row
 * security, and holds the log's turn (log_take_turn), so that no entry moves meanwhile.
 */
#ifndef ROWLOG_REWRITE_H
#define ROWLOG_REWRITE_H

#include "datatype/timestamp.h"

#include "format/log_columns.h"

/* New values for some of an entry's columns.  Only text, hstore and jsonb ones can be set. */
typedef struct EntryEdit
{
	int64 id;
	TimestampTz stamp; /* as it is, to find the entry's partition */
	bool replaces[NUM_LOG_FIELDS];
	NewEntry with;
} EntryEdit;

static inline void
edit_set(EntryEdit *edit, LogField field, NullableDatum value)
{
	edit->replaces[field] = true;
	edit->with.values[field] = value.value;
	edit->with.isnull[field] = value.isnull;
}

/* The ids are 0 if there was none, or if the log's are not bigints. */
typedef struct RemovedEntries
{
	int64 count;
	int64 first_id;
	int64 last_id;
} RemovedEntries;

typedef struct Rewriter Rewriter;

extern Rewriter *rewrite_begin(Oid log);
extern void rewrite_entry(Rewriter *rewriter, const EntryEdit *edit);
extern void rewrite_end(Rewriter *rewriter);
extern RemovedEntries remove_entries_before(Oid log, TimestampTz before, Datum spared_stamps);

#endif
