/*
 * constraints.c
 *		Find the rows that break a constraint which the server checks after the write.
 *
 * A foreign key, a deferrable constraint or a constraint trigger fails in the trigger queue.  That
 * names no entry, and shows one failure at a time.  So with all entries undone, each is replayed
 * alone: its change is made again, and undone again with its triggers firing at once.  The server
 * thus judges every kind of constraint, against the rows as the whole revert leaves them.
 *
 * The attempt is rolled back afterwards.  Nothing here runs unless a constraint has failed.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "revert/references.h"
#include "revert/undo.h"
#include "util/subtransaction.h"

typedef struct Replay
{
	RowUndo undo;
	RowStatement redo; /* makes the entry's change again */
	bool redone;
	const char *conflict;
} Replay;

/* Is the row at fault?  An entry that the log refuses, or that lacks its author, fails the call. */
bool
breaks_constraint(const ErrorData *error)
{
	if (error->sqlerrcode == ERRCODE_NOT_NULL_VIOLATION && error->column_name == NULL &&
		error->datatype_name == NULL)
		return false;
	return ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION &&
		   strstr(error->message, "could not write an entry") != error->message;
}

/* False if the row is no longer where the entry left it, as when an earlier entry moved it on. */
static bool
prepare_redo(Replay *replay)
{
	RowUndo *undo = &replay->undo;
	Verb verb = entry_removes_row(undo->entry)		  ? VERB_DELETE
				: undo->entry->operation == OP_INSERT ? VERB_INSERT
													  : VERB_UPDATE;
	bool any = verb == VERB_DELETE;

	if (!undo->readable || undo->entry->pk.data == NULL)
		return false;
	for (int i = 0; verb != VERB_DELETE && i < undo->table->desc->natts; i++)
	{
		const Field *field = undo->fields[i];
		const ColumnRule *rule = &undo->undoer->columns[i];

		if (field == NULL || (verb == VERB_UPDATE && !undoes_column(undo, i)))
			continue;
		any = undo->write[i] = true;
		undo->texts[i] = field_is_hidden(field) && rule->has_fill ? rule->fill : field->new;
	}
	if (undo->undoer->undoes_whole_key)
		undo->key = key_before(undo->entry);
	if (!any || (verb != VERB_INSERT && (undo->row = find_restored_row(undo)) == NULL))
		return false;
	replay->redo = (RowStatement){undo->undoer,
								  verb,
								  undo->key,
								  undo->row ? &undo->row->ctid : NULL,
								  undo->write,
								  undo->texts,
								  verb == VERB_DELETE ? RETURN_NOTHING : RETURN_ROW};
	return true;
}

/* The statement that takes the row from where the redo left it to where the revert did. */
static RowStatement
undo_of_redo(const Replay *replay)
{
	const RowUndo *undo = &replay->undo;
	int count = undo->table->desc->natts;
	bool *write = palloc(count * sizeof(bool));
	Span *texts = palloc0(count * sizeof(Span));
	RowStatement statement = {undo->undoer,	  VERB_INSERT,	  undo->key,
							  .write = write, .texts = texts, .fires_triggers = true};

	if (replay->redo.verb != VERB_DELETE)
	{
		RowVersion *redone = linitial(replay->redo.rows);

		statement.verb = replay->redo.verb == VERB_INSERT ? VERB_DELETE : VERB_UPDATE;
		statement.key = key_of_row(undo->table, redone->values);
		statement.ctid = &redone->ctid;
	}
	for (int i = 0; statement.verb != VERB_DELETE && i < count; i++)
	{
		write[i] =
			statement.verb == VERB_INSERT ? column_is_writable(undo->table, i) : undo->write[i];
		if (write[i])
			texts[i] = current_text(undo, i);
	}
	return statement;
}

static bool
replay_and_roll_back(void *arg)
{
	Replay *replay = arg;
	RowStatement undo_again;

	queue_triggers_for_rollback();
	if (!(replay->redone = run_row_statement(&replay->redo)))
		return false;
	undo_again = undo_of_redo(replay);

	/* A foreign key that cascades raises no error, and must not take rows along. */
	if (undo_again.verb == VERB_DELETE)
		replay->conflict = why_referenced(replay->undo.undoer,
										  ((RowVersion *) linitial(replay->redo.rows))->values);
	if (replay->conflict == NULL)
		run_row_statement(&undo_again);
	return false;
}

/*
 * Returns whether it took the entry's undo back.  It does that for a row that is skipped, so
 * that the rows which depend on it fail in this search, and not one in each attempt.
 */
static bool
check_entry(Attempt *attempt, SkippedRows *skipped, const Selected *selected)
{
	Replay replay = {row_undo_new(attempt, selected)};

	if (!prepare_redo(&replay))
		return false;
	if (why_row_is_skipped(skipped, selected) == NULL)
	{
		ErrorData *error = in_subtransaction(replay_and_roll_back, &replay);

		if (error != NULL && replay.redone && breaks_constraint(error))
			replay.conflict = error->message;
		if (replay.conflict == NULL)
			return false;
		skip_row(skipped, selected, replay.conflict);
	}
	return rehearse_row_statement(&replay.redo) == NULL && run_row_statement(&replay.redo);
}

static bool
set_constraints_immediate(void *keep)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_execute("SET CONSTRAINTS ALL IMMEDIATE", false, 0);
	MemoryContextSwitchTo(caller);
	return *(bool *) keep;
}

/* The error that a commit would meet now, or NULL.  The constraints stay deferred. */
ErrorData *
check_deferred_constraints(void)
{
	return in_subtransaction(set_constraints_immediate, &(bool){false});
}

/*
 * Skips the rows at fault, among the entries that the attempt has undone.  A parent can come
 * before its children or after them, so the passes go back and forth until nothing changes.
 */
void
skip_violating_rows(Attempt *attempt, Selection *selection, SkippedRows *skipped)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_entry =
		AllocSetContextCreate(attempt->context, "rowlog replay", ALLOCSET_DEFAULT_SIZES);
	bool changed = true;
	Selected selected;

	/* This fails if the caller's own deferred checks do.  The immediate ones can still be found. */
	in_subtransaction(set_constraints_immediate, &(bool){true});
	MemoryContextSwitchTo(per_entry);
	while (next_selected(selection, &selected, true))
		MemoryContextReset(per_entry);
	for (bool newest_first = false; changed; newest_first = !newest_first)
	{
		changed = false;
		for (; next_selected(selection, &selected, newest_first); MemoryContextReset(per_entry))
			if (bms_is_member(selected.position, attempt->undone) &&
				check_entry(attempt, skipped, &selected))
			{
				attempt->undone = bms_del_member(attempt->undone, selected.position);
				changed = true;
			}
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_entry);
}
