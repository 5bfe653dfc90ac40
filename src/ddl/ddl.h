/*
 * ddl.h
 *		What the parts of the event triggers share.
 */
#ifndef ROWLOG_DDL_H
#define ROWLOG_DDL_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/parsenodes.h"

#include "config/triggers.h"
#include "journal/journal.h"

/* before.c, after.c and dropped.c: one for each event */
extern void command_starts(Node *statement);
extern void commands_ended(void);
extern void objects_dropped(Node *statement);

/* listing.c */
extern List *rows_of(Oid function, TupleDesc *desc);
extern Datum field_of(HeapTuple row, TupleDesc desc, const char *name);
extern bool changes_columns(const AlterTableStmt *statement);
extern Oid partition_named_by(const AlterTableStmt *statement);

/* review.c */
extern bool is_table(Oid relid);
extern List *affected_by(Oid relid);
extern void review(Oid relid);
extern void review_partition(Oid parent, Oid partition);

/* follow.c: keep a trigger's arguments pointing at the same things */
extern void follow_spelling(Oid relid);
extern void follow_column_rename(Oid relid, const char *old_name, const char *new_name);
extern void follow_column_drop(Oid relid, const char *name);
extern void follow_move(Oid relid, const char *old_schema, const char *old_name);
extern void follow_schema_rename(const char *old_name, const char *new_name);

/* partition_triggers.c */
extern void fit_leaf_triggers(Oid relid);

/* record.c: keep the journal up to date */
extern void record_table(Oid relid);
extern void record_table_leniently(Oid relid);
extern void record_if_unknown(Oid relid);
extern void record_column_event(Oid relid, JournalEvent event, const char *name,
								const char *detail);
extern void record_type_change(Oid type);
extern void record_retype(Oid relid, const char *name, bool computed);

/* removal.c */
extern void record_entries_of(Oid leaf);

#endif
