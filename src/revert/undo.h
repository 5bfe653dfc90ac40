/*
 * undo.h
 *		What the files that undo one entry share.
 */
#ifndef ROWLOG_UNDO_H
#define ROWLOG_UNDO_H

#include "commands/trigger.h"

#include "revert/revert.h"

/* A row of the table, as a statement found or left it. */
typedef struct RowVersion
{
	NullableDatum *values; /* indexed like the columns; NULL if only the ctid was asked for */
	ItemPointerData ctid;
} RowVersion;

/* One entry being undone. */
typedef struct RowUndo
{
	Attempt *attempt;
	const Selected *selected;
	Undoer *undoer;
	Timeline *table;
	const Entry *entry;
	const Field **fields; /* indexed like the columns; NULL where the entry has none */
	bool readable;		  /* false for an entry that lacks its layout or its command */

	Span key;			 /* that the row has now */
	RowVersion *row;	 /* once it is locked, and then as it was written */
	RowVersion *written; /* the same, if the statement returned it */
	bool *write;		 /* the columns to write */
	Span *texts;		 /* and their values */

	/* Columns that hold what a trigger, a default or fill gave them in this revert. */
	Bitmapset *not_compared;
	Bitmapset *filled; /* those that join them with this write */

	Bitmapset *in_conflict; /* columns that conflict unless a trigger sets them */
	const char **conflicts; /* and why, indexed like the columns */
} RowUndo;

typedef enum Verb
{
	VERB_FIND,
	VERB_LOCK,
	VERB_INSERT,
	VERB_UPDATE,
	VERB_DELETE
} Verb;

typedef enum Returning
{
	RETURN_NOTHING,
	RETURN_CTID,
	RETURN_ROW
} Returning;

/* One statement on one row. */
typedef struct RowStatement
{
	Undoer *undoer;
	Verb verb;
	Span key;
	ItemPointer ctid;	 /* the version to act on, if it is known */
	const bool *write;	 /* as in RowUndo */
	const Span *texts;	 /* likewise */
	Returning returning; /* VERB_FIND and VERB_LOCK always return the row */
	bool fires_triggers; /* at once, instead of leaving them in the queue */

	/* Set by running it */
	CommandId command;
	uint64 count;
	List *rows; /* of RowVersion */
} RowStatement;

#define column_attribute(table, column) TupleDescAttr((table)->desc, column)
#define column_is_writable(table, column)                                                          \
	(!column_attribute(table, column)->attisdropped &&                                             \
	 !column_attribute(table, column)->attgenerated)
#define current_text(undo, column) cell_text((undo)->table, column, (undo)->row->values[column])
#define key_before(entry) (entry_changes_key(entry) ? (entry)->old_pk : (entry)->pk)

/*
 * Call this first in a subtransaction that writes and will be rolled back.  The rollback clears
 * only a trigger queue that began inside it, not what it added to the revert's own.
 */
#define queue_triggers_for_rollback() AfterTriggerBeginQuery()

/* undo.c */
extern RowUndo row_undo_new(Attempt *attempt, const Selected *selected);
extern bool undoes_column(const RowUndo *undo, int column);

/* statements.c */
extern bool run_row_statement(RowStatement *statement);
extern ErrorData *rehearse_row_statement(RowStatement *statement);

/* row_tracking.c */
extern Span tracked_key(const Attempt *attempt, const Undoer *undoer, Span logged);
extern void track_key(const RowUndo *undo);
extern void track_version(const RowUndo *undo, const RowVersion *version);
extern const char *lock_row(RowUndo *undo);
extern RowVersion *find_restored_row(const RowUndo *undo);

/* before_triggers.c */
extern void note_trigger_changes(RowUndo *undo, const RowVersion *written);
extern Bitmapset *not_set_by_triggers(RowUndo *undo, Bitmapset *columns);

#endif
