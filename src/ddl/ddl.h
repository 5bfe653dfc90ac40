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
#include "util/oid_list.h"

/* The triggers that enable() creates. */
#define ROW_TRIGGER "t_rowlog"
#define TRUNCATE_TRIGGER "t_rowlog_truncate"

/* What to do about a command that leaves a table's writes failing. */
typedef enum OnBroken
{
	REFUSE_COMMAND,
	RECORD_GAP /* for a restore, and for commands that a repair needs */
} OnBroken;

/* before.c, after.c and dropped.c: one for each event */
extern void command_starts(Node *statement);
extern void drop_owned_ended(void);
extern void commands_ended(OnBroken on_broken);
extern void objects_dropped(Node *statement, OnBroken on_broken);

/* commands.c */
extern List *event_trigger_rows(Oid function, TupleDesc *desc);
extern Datum event_trigger_field(HeapTuple row, TupleDesc desc, const char *name);
extern bool has_subcommand(const AlterTableStmt *statement, AlterTableType type);
extern bool changes_columns(const AlterTableStmt *statement);
extern bool enables_trigger(const AlterTableStmt *statement);
extern bool changes_triggers_or_persistence(const AlterTableStmt *statement);
extern bool blocks_writers(const AlterTableStmt *statement);
extern Oid partition_named_by(const AlterTableStmt *statement);

/* restore_or_migration.c */
extern bool occurs_in_dumps(Node *statement);
extern bool is_part_of_restore(Node *statement);
extern void restore_step_ended(Node *statement);

/* recheck.c */
extern List *tables_logged_to(Oid log);
extern void recheck_table(Oid relid, OnBroken on_broken);
extern void recheck_logging(Oid relid, OnBroken on_broken);
extern void recheck_new_child(Oid parent, Oid child, OnBroken on_broken);
extern void recheck_after_loss(Oid relid, OnBroken on_broken);
extern void recheck_former_child(Oid parent, Oid child, OnBroken on_broken);
extern void refuse_if_writes_fail(List *tables);
extern List *working_logged_tables(void);

/* follow.c: keep a trigger's arguments pointing at the same things */
extern void follow_spelling(Oid relid);
extern void follow_column_rename(Oid relid, const char *old_name, const char *new_name);
extern void follow_column_drop(Oid relid, const char *name);
extern void follow_move(Oid relid, const char *old_schema, const char *old_name);
extern void follow_schema_rename(const char *old_name, const char *new_name);
extern void follow_extension_move(Oid extension, const char *old_schema, Oid new_schema);

/* kept_arguments.c */
extern void enable_new_child(Oid parent, Oid child);

/* helper_triggers.c */
extern void fit_helper_triggers(Oid relid);
extern void restore_firing_modes(Oid relid);
extern void tolerate_helper_command(Node *statement);

/* record.c: keep the journal up to date */
extern void record_name(Oid relid);
extern void record_table(Oid relid);
extern void record_table_as(Oid relid, OnBroken on_broken);
extern void record_if_unknown(Oid relid);
extern void record_coverage(Oid relid, Oid changed, OnBroken on_broken);
extern void record_missed_gap(Oid relid, Oid changed);
extern void record_child_joined(Oid relid, Oid child, OnBroken on_broken);
extern void record_child_left(Oid relid, Oid child);
extern void record_lost_member(const JournalRow *row);
extern void record_after_loss(Oid relid, OnBroken on_broken);
extern JournalRow *membership_row(Oid relid, Oid member);
extern void record_column_event(Oid relid, JournalEvent event, const char *name,
								const char *detail);

/* column_types.c */
extern void record_retype(Oid relid, const AlterTableCmd *command);
extern void record_type_change(Oid type);

/* exposure.c */
extern void check_exposure(Oid relid, const char *column, bool was_logged);
extern void exposure_before_trigger(const CreateTrigStmt *statement);
extern void exposure_after_trigger(const TriggerRow *trigger);
extern List *exposed_columns(Oid relid);

/* removal.c and moved_entries.c */
extern void record_entries_of(Oid log, Oid partition);
extern void record_recent_entries_of(Oid log, Oid partition);
extern void note_entry_lost(Oid log);
extern void note_entry_may_return(Oid log, Datum id, Datum changed_at);

#endif
