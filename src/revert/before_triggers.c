/*
 * before_triggers.c
 *		Learn which columns a table's own BEFORE triggers set, such as updated_at.
 *
 * Such a column changes with every write, so a difference in it is no conflict.  The catalog does
 * not say which they are, and it can depend on the row.  Only a write shows it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "revert/undo.h"
#include "util/subtransaction.h"

/* An UPDATE that is rolled back, to see what the triggers make of it. */
typedef struct Trial
{
	RowStatement update;
	Span *results; /* indexed like the columns; NULL if a trigger cancelled it */
} Trial;

static void
note_set_by_trigger(RowUndo *undo, int column)
{
	const Field *field = undo->fields[column];
	Attempt *attempt = undo->attempt;

	undo->not_compared = bms_add_member(undo->not_compared, column);
	if (undo->write[column] && field != NULL && !field->tag.with)
	{
		MemoryContext caller = MemoryContextSwitchTo(attempt->context);

		attempt->replaced_columns = list_append_unique_ptr(attempt->replaced_columns,
														   column_attribute(undo->table, column));
		MemoryContextSwitchTo(caller);
	}
}

/* Compares the row as it was written with what the statement asked for. */
void
note_trigger_changes(RowUndo *undo, const RowVersion *written)
{
	for (int i = 0; i < undo->table->desc->natts; i++)
		if (column_is_writable(undo->table, i) && (undo->write[i] || undo->row != NULL) &&
			!span_equal(cell_text(undo->table, i, written->values[i]),
						undo->write[i] ? undo->texts[i] : current_text(undo, i)))
			note_set_by_trigger(undo, i);
}

static bool
run_trial(void *arg)
{
	Trial *trial = arg;
	Timeline *table = trial->update.undoer->table;
	Span *results = palloc0(table->desc->natts * sizeof(Span));

	queue_triggers_for_rollback();
	if (!run_row_statement(&trial->update))
		return false;

	/* A value that is stored out of line cannot be read after the rollback. */
	for (int i = 0; i < table->desc->natts; i++)
		if (trial->update.write[i])
			results[i] =
				cell_text(table, i, ((RowVersion *) linitial(trial->update.rows))->values[i]);
	trial->results = results;
	return false;
}

/* A value from the entry that the column does not hold now, or else the one that it holds. */
static Span
another_value(const RowUndo *undo, int column)
{
	const Field *field = undo->fields[column];
	Span current = current_text(undo, column);

	if (field == NULL || field_is_hidden(field))
		return current;
	return field->has_old && !span_equal(field->old, current) ? field->old : field->new;
}

/*
 * A trigger that tidies a value, say to lower case, also replaces what it is given, and the
 * column is the user's all the same.  So it must replace the present value, or bring it back.
 * A clock does neither if the trigger reads it only when something changes.
 */
static bool
shows_trigger_sets(const RowUndo *undo, int column, Span given, Span result)
{
	Span current = current_text(undo, column);
	Oid type = undo->table->codecs[column].base_type;

	return !span_equal(result, given) &&
		   (span_equal(given, current) || span_equal(result, current) || type == TIMESTAMPOID ||
			type == TIMESTAMPTZOID);
}

/* Returns the columns that this trial does not explain. */
static Bitmapset *
try_values(RowUndo *undo, Bitmapset *columns, bool present_values)
{
	int count = undo->table->desc->natts;
	bool *write = palloc(count * sizeof(bool));
	Span *texts = palloc0(count * sizeof(Span));
	Trial trial = {
		{undo->undoer, VERB_UPDATE, undo->key, &undo->row->ctid, write, texts, RETURN_ROW}};

	/* A trigger on UPDATE OF must see the columns that the restoring write named. */
	for (int i = 0; i < count; i++)
		if ((write[i] = undo->write[i] || bms_is_member(i, columns)))
			texts[i] = bms_is_member(i, columns) && !present_values ? another_value(undo, i)
																	: current_text(undo, i);
	undo->attempt->rolls_back_updates |= undo->entry->operation == OP_UPDATE;
	if (in_subtransaction(run_trial, &trial) != NULL || trial.results == NULL)
		return columns;
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		if (shows_trigger_sets(undo, i, texts[i], trial.results[i]))
			note_set_by_trigger(undo, i);
	return bms_del_members(columns, undo->not_compared);
}

/*
 * Takes columns that would conflict, and returns those that no trigger sets.  For an UPDATE, call
 * it after the restoring write, which gave them their present values and mostly settles it.  That
 * is not so where the trigger sets the same value again, as now() does within a transaction.
 */
Bitmapset *
not_set_by_triggers(RowUndo *undo, Bitmapset *columns)
{
	Assert(undo->row != NULL);
	columns = bms_difference(columns, undo->not_compared);
	if (!bms_is_empty(columns))
		columns = try_values(undo, columns, false);
	if (!bms_is_empty(columns) && undo->entry->operation == OP_INSERT)
		columns = try_values(undo, columns, true);
	return columns;
}
