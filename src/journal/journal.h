#ifndef ROWLOG_JOURNAL_H
#define ROWLOG_JOURNAL_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

/* What happened to a table or a log.  The comments say what the other columns hold. */
typedef enum JournalEvent
{
	JOURNAL_COVERED,	 /* from now on every change is logged; other: the log */
	JOURNAL_UNCOVERED,	 /* from now on not; detail: why */
	JOURNAL_RESUMED,	 /* ends UNCOVERED for a table that is logged, but was never covered */
	JOURNAL_GAP,		 /* rows changed without entries; detail: why */
	JOURNAL_SKIP,		 /* rowlog.skip() ran; detail: the caller's reason */
	JOURNAL_LOG,		 /* other: a log that has entries of the table */
	JOURNAL_NAME,		 /* subject: the table's name */
	JOURNAL_KEY,		 /* detail: the key's columns */
	JOURNAL_PARTITION,	 /* other: a present leaf; subject: its name */
	JOURNAL_ADD,		 /* subject: the column; detail: its type */
	JOURNAL_DROP,		 /* subject: the column */
	JOURNAL_RENAME,		 /* subject: the column; detail: its new name */
	JOURNAL_RETYPE,		 /* as ADD; every value kept its text */
	JOURNAL_REWRITE,	 /* as ADD; values may have changed */
	JOURNAL_BACKFILL,	 /* subject: a new column; detail: what the rows got, if a constant */
	JOURNAL_MONITOR,	 /* subject: the column */
	JOURNAL_UNMONITOR,	 /* subject: the column */
	JOURNAL_ORDER,		 /* detail: all the columns, in their order */
	JOURNAL_EXPOSED,	 /* subject: a masked or excluded column that older entries hold in clear */
	JOURNAL_ERASE,		 /* rowlog.erase() ran; detail: the columns */
	JOURNAL_ERASE_KEYS,	 /* keys were replaced by tokens, the newest in an entry written "at" */
	JOURNAL_REMOVE,		 /* the log lost entries, the newest of them written "at" */
	JOURNAL_LOG_DROPPED, /* other: one of its logs */
	JOURNAL_PROTECTED,	 /* other: a log that was given row security, as the table has some */
	JOURNAL_DROPPED,	 /* the table's last row */
	JOURNAL_CONTINUES	 /* see lineage.c; subject: the earlier table's id; detail: its arguments */
} JournalEvent;

#define journal_is_column_event(event) ((event) >= JOURNAL_ADD && (event) <= JOURNAL_UNMONITOR)

typedef struct JournalRow
{
	Oid rel;
	TimestampTz at; /* 0 asks for the clock */
	JournalEvent event;
	const char *subject;
	const char *detail;
	Oid other;
	bool has_last_id; /* of JOURNAL_REMOVE: the highest id that went, stored as its detail */
	int64 last_id;

	/* journal_append() fills in the rest. */
	const char *login_role;
	int64 transaction_id;
	TimestampTz stamp;
	int64 table_id;			 /* unlike rel, it lasts through a restore and past the table's drop */
	int64 seq;				 /* orders one table's rows */
	const char *schema_name; /* the table's at that time */
	const char *table_name;
	ItemPointerData tid;
	bool written_here; /* false if restored; true of at least one row of a table enabled here */
} JournalRow;

extern List *journal_read(Oid rel, Snapshot snapshot);
extern List *journal_read_since_reuse(Oid rel, Snapshot snapshot, TimestampTz *reused_at);
extern List *journal_read_table(int64 table_id);
extern List *journal_read_event(JournalEvent event, const char *table_name);
extern List *journal_read_about(Oid other);
extern JournalRow *journal_last_row(Oid rel);
extern TimestampTz newest_removed_entry(Oid log);
extern TimestampTz newest_erased_key(Oid rel);
extern void journal_append(JournalRow row);
extern void journal_forget(Oid rel, Oid partition);

/* at_commit.c */
extern void journal_init(void);
extern void journal_append_at_commit(JournalRow row);
extern bool journal_is_pending(Oid rel, JournalEvent event);
extern List *journal_pending_rows(Oid rel);
extern void journal_cancel_pending(Oid rel, JournalEvent event);
extern void journal_flush_pending(Oid rel);

#endif
