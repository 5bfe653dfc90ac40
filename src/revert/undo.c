/*
 * undo.c
 *		Undo one entry with ordinary DML, or say why it cannot be undone.
 *
 * The row is locked before it is compared, so a newer value is never overwritten.  A function
 * that returns a string returns the conflict, or NULL if there is none.  A conflict rolls back
 * the whole attempt, so it does not matter what was written by then.
 */
#include "postgres.h"

#include "evidence/receipts.h"
#include "format/key.h"
#include "journal/gap_times.h"
#include "revert/references.h"
#include "revert/undo.h"

#define about(undo, column, format)                                                                \
	psprintf("column \"%s\" " format, column_name((undo)->table, column))
#define had_event(undo, column, event)                                                             \
	column_had_event((undo)->table, column, event, (undo)->entry->changed_at)

RowUndo
row_undo_new(Attempt *attempt, const Selected *selected)
{
	Timeline *table = selected->undoer->table;
	Fields fields = entry_fields(selected->entry);
	RowUndo undo = {.attempt = attempt,
					.selected = selected,
					.undoer = selected->undoer,
					.table = table,
					.entry = selected->entry,
					.fields = palloc0(table->desc->natts * sizeof(Field *)),
					.key = tracked_key(attempt, selected->undoer, selected->entry->pk),
					.write = palloc0(table->desc->natts * sizeof(bool)),
					.texts = palloc0(table->desc->natts * sizeof(Span)),
					.readable = fields.tagged && selected->entry->command != NO_COMMAND};

	for (int i = 0; i < fields.count; i++)
	{
		int column = column_now(table, fields.items[i].name, undo.entry->changed_at);

		if (column != NO_COLUMN && column_is_writable(table, column))
			undo.fields[column] = &fields.items[i];
	}
	return undo;
}

/* The key that the row has once the chosen values are written. */
static Span
key_after_write(const RowUndo *undo)
{
	Timeline *table = undo->table;
	Span *parts;

	if (!entry_changes_key(undo->entry))
		return undo->key;
	if (undo->undoer->undoes_whole_key)
		return undo->entry->old_pk;
	parts = palloc(table->key_count * sizeof(Span));
	for (int i = 0; i < table->key_count; i++)
		parts[i] = undo->write[table->key[i]] ? undo->texts[table->key[i]]
											  : current_text(undo, table->key[i]);
	return key_join(parts, table->key_count);
}

static const char *
why_key_is_taken(const RowUndo *undo, Span key)
{
	RowStatement find = {undo->undoer, VERB_FIND, key};

	/* The server checks a deferrable key when all is undone. */
	if (undo->undoer->deferrable_key || !run_row_statement(&find))
		return NULL;

	/* A key that changed only in its text, from 1.0 to 1.00, finds the row itself. */
	if (undo->row != NULL &&
		span_equal(key_of_row(undo->table, ((RowVersion *) linitial(find.rows))->values),
				   undo->key))
		return NULL;
	return psprintf("key %s is in use again", span_to_cstring(key));
}

static Returning
what_to_return(const RowUndo *undo, Verb verb)
{
	if (verb == VERB_DELETE)
		return RETURN_NOTHING;
	if (undo->undoer->has_before_triggers)
		return RETURN_ROW;

	/* A table's rule can forbid RETURNING, and the ctid is then only a shortcut. */
	if (undo->undoer->deferrable_key ||
		(!undo->selected->earliest && undo->table->rel->rd_rules == NULL))
		return RETURN_CTID;
	return RETURN_NOTHING;
}

/* Leaves the AFTER triggers in the queue, and undo->key and undo->row as they were written. */
static const char *
write_row(RowUndo *undo, Verb verb)
{
	RowStatement write = {undo->undoer,
						  verb,
						  undo->key,
						  undo->row ? &undo->row->ctid : NULL,
						  undo->write,
						  undo->texts,
						  what_to_return(undo, verb)};
	ErrorData *error = undo->attempt->rehearses ? rehearse_row_statement(&write) : NULL;
	RowVersion *written;

	if (error != NULL && breaks_constraint(error))
		return error->message;
	if (!run_row_statement(&write))
		return "a trigger or rule on the table cancelled the change";
	revert_commands_add(undo->attempt->commands, write.command, undo->entry->id);
	undo->key = key_after_write(undo);
	if (write.rows == NIL)
		return NULL;

	written = linitial(write.rows);
	if (undo->undoer->has_before_triggers)
	{
		if (!span_equal(key_of_row(undo->table, written->values), undo->key))
			return "a trigger on the table gave it another key";
		note_trigger_changes(undo, written);
	}
	undo->row = undo->written = written;
	return NULL;
}

/*
 * Where the entry has a marker, or the column was not yet logged, there is no value to
 * compare.  Then the log must show that no other value took its place.
 */
static const char *
why_changed(const RowUndo *undo, int column)
{
	const Field *field = undo->fields[column];
	bool changed;

	if (bms_is_member(column, undo->not_compared))
		return NULL;
	if (field == NULL)
	{
		field = next_change(undo->undoer, undo->entry, column);
		changed = field != NULL && !field->tag.with &&
				  !span_equal(current_text(undo, column), field->old);
	}
	else if (!field_is_hidden(field) || field->new.data == NULL)
		changed = !span_equal(current_text(undo, column), field->new);
	else if (column_had_gap(undo->table, column, undo->entry->changed_at) ||
			 may_have_lost_entries(undo->table, undo->entry->changed_at))
		return about(undo, column, "may have changed since, in a gap in the log");
	else
		changed = undo->row->values[column].isnull ||
				  next_change(undo->undoer, undo->entry, column) != NULL;
	if (!changed)
		return NULL;
	undo->attempt->remedy = REMEDY_IGNORE;
	return about(undo, column, "has changed since");
}

static const char *
why_old_value_is_lost(const RowUndo *undo, int column)
{
	const Field *field = undo->fields[column];

	if (field == NULL || !field->has_old)
		return about(undo, column, "was not stored");
	if (had_event(undo, column, JOURNAL_REWRITE))
		return about(undo, column, "was rewritten by DDL");
	if (field->old.data != NULL && field_is_hidden(field))
		return field->tag.erased ? about(undo, column, "was erased")
								 : about(undo, column, "is masked");
	return NULL;
}

/* Sets the value to write: the entry's, or else the one in fill. */
static const char *
choose_value(RowUndo *undo, int column)
{
	const ColumnRule *rule = &undo->undoer->columns[column];
	const char *why = why_old_value_is_lost(undo, column);

	if (why != NULL && !rule->has_fill)
	{
		undo->attempt->remedy = REMEDY_FILL;
		return why;
	}
	Assert(why != NULL || undo->fields[column] != NULL);
	undo->texts[column] = why == NULL ? undo->fields[column]->old : rule->fill;
	if (why != NULL)
		undo->filled = bms_add_member(undo->filled, column);
	return NULL;
}

/* For a column that is newer than the deleted row, and is not in fill. */
static const char *
choose_added_value(RowUndo *undo, int column)
{
	undo->filled = bms_add_member(undo->filled, column);
	if (undo->undoer->columns[column].has_default)
		return NULL;
	undo->texts[column] = span_of(column_backfill(undo->undoer, column));
	undo->write[column] = undo->texts[column].data != NULL;

	/* A trigger may yet supply a value. */
	if (undo->write[column] || !column_attribute(undo->table, column)->attnotnull ||
		undo->undoer->has_before_triggers)
		return NULL;
	undo->attempt->remedy = REMEDY_FILL;
	return about(undo, column, "was added since, and has no default");
}

static const char *
undo_delete(RowUndo *undo)
{
	const char *why = NULL;

	for (int i = 0; why == NULL && i < undo->table->desc->natts; i++)
	{
		if (!column_is_writable(undo->table, i))
			continue;
		if (undo->fields[i] == NULL && !undo->undoer->columns[i].has_fill &&
			had_event(undo, i, JOURNAL_ADD))
			why = choose_added_value(undo, i);
		else
			undo->write[i] = (why = choose_value(undo, i)) == NULL;
	}
	if (why == NULL)
		why = why_key_is_taken(undo, undo->key);
	return why ? why : write_row(undo, VERB_INSERT);
}

/* Notes a column's conflict, which stands unless a BEFORE trigger turns out to set the column. */
static void
suspend_conflict(RowUndo *undo, int column, const char *why)
{
	if (undo->conflicts == NULL)
		undo->conflicts = palloc(undo->table->desc->natts * sizeof(char *));
	undo->conflicts[column] = why;
	undo->in_conflict = bms_add_member(undo->in_conflict, column);
}

static const char *
first_conflict(const RowUndo *undo, const Bitmapset *columns)
{
	return bms_is_empty(columns) ? NULL : undo->conflicts[bms_next_member(columns, -1)];
}

static bool
trigger_may_set(const RowUndo *undo, int column)
{
	return undo->undoer->has_before_triggers &&
		   column_attribute(undo->table, column)->attidentity != ATTRIBUTE_IDENTITY_ALWAYS;
}

/* Would deleting the inserted row lose what someone has put in this column since? */
static bool
guards_inserted_row(const RowUndo *undo, int column)
{
	if (undo->undoer->columns[column].ignored || !column_is_writable(undo->table, column))
		return false;
	return undo->fields[column] != NULL ? !undo->fields[column]->tag.with
										: had_event(undo, column, JOURNAL_MONITOR);
}

static const char *
undo_insert(RowUndo *undo)
{
	const char *why = lock_row(undo);

	for (int i = 0; why == NULL && i < undo->table->desc->natts; i++)
	{
		if (!guards_inserted_row(undo, i))
			continue;
		if (undo->fields[i] != NULL && had_event(undo, i, JOURNAL_REWRITE))
			return about(undo, i, "was rewritten by DDL");
		if ((why = why_changed(undo, i)) != NULL && trigger_may_set(undo, i))
		{
			suspend_conflict(undo, i, why);
			why = NULL;
		}
	}
	if (why == NULL && undo->in_conflict != NULL)
		why = first_conflict(undo, not_set_by_triggers(undo, undo->in_conflict));
	if (why == NULL && (why = write_row(undo, VERB_DELETE)) == NULL)
	{
		note_delete_actions(undo->attempt, undo->undoer, undo->row->values);
		note_deleted_row(undo->attempt, undo->selected, undo->row->values);
	}
	return why;
}

/* Is it a change that the caller wants undone? */
bool
undoes_column(const RowUndo *undo, int column)
{
	return undo->fields[column] != NULL && field_changed(undo->fields[column]) &&
		   undo->undoer->columns[column].undone;
}

static const char *
why_column_conflicts(RowUndo *undo, int column)
{
	const char *why;

	/* fill cannot help, since the present value cannot be compared with the entry's either. */
	if (had_event(undo, column, JOURNAL_REWRITE))
	{
		undo->attempt->remedy = REMEDY_IGNORE;
		return about(undo, column, "was rewritten by DDL");
	}
	if ((why = choose_value(undo, column)) == NULL)
		why = why_changed(undo, column);
	if (why == NULL &&
		column_attribute(undo->table, column)->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)
		why = about(undo, column, "is GENERATED ALWAYS, so an UPDATE cannot set it");
	return why;
}

static const char *
undo_update(RowUndo *undo)
{
	const char *why = lock_row(undo);
	const NullableDatum *before;
	bool any = false;

	if (why != NULL)
		return why;
	before = undo->row->values;
	for (int i = 0; i < undo->table->desc->natts; i++)
	{
		if (!undoes_column(undo, i))
			continue;
		if ((why = why_column_conflicts(undo, i)) != NULL)
		{
			/* A with=> column is no conflict: it keeps its newer value. */
			if (undo->fields[i]->tag.with)
				continue;
			if (!trigger_may_set(undo, i))
				return why;

			/* The newer value is written again, so only a trigger can replace it. */
			suspend_conflict(undo, i, why);
			undo->texts[i] = current_text(undo, i);
			undo->not_compared = bms_del_member(undo->not_compared, i);
		}
		any = undo->write[i] = true;
	}
	if (!any)
		return NULL;

	why = span_equal(key_after_write(undo), undo->key)
			  ? NULL
			  : why_key_is_taken(undo, key_after_write(undo));
	if (why != NULL || (why = write_row(undo, VERB_UPDATE)) != NULL)
		return undo->in_conflict ? first_conflict(undo, undo->in_conflict) : why;
	for (int i = 0; undo->undoer->references != NIL && i < undo->table->desc->natts; i++)
		if (undo->write[i])
			note_update_actions(undo->attempt, undo->undoer, i, before[i], undo->texts[i]);
	return undo->in_conflict ? first_conflict(undo, not_set_by_triggers(undo, undo->in_conflict))
							 : NULL;
}

/* Do "columns" or "ignore" leave nothing of this UPDATE to undo? */
static bool
is_left_out(const RowUndo *undo)
{
	if (undo->entry->operation != OP_UPDATE || !undo->undoer->undoes_some_columns)
		return false;
	for (int i = 0; i < undo->table->desc->natts; i++)
		if (undoes_column(undo, i))
			return false;
	return true;
}

static const char *
why_entry_is_unusable(const RowUndo *undo)
{
	if (!undo->readable)
		return "the entry was edited, or is older than the full log";
	if (undo->entry->pk.data == NULL || !had_same_key(undo->table, undo->entry->changed_at))
		return "the table's key was redefined since";
	if (is_token(undo->entry->pk) || is_token(key_before(undo->entry)))
		return "its key was erased";
	if (undo->selected->uncertain)
		return SHARED_KEY_CONFLICT;

	/* Rows that swap keys cannot be followed by key alone. */
	if (undo->undoer->deferrable_key && !undo->undoer->undoes_whole_key &&
		entry_changes_key(undo->entry) && !undo->selected->earliest)
		return "its deferrable key was changed, and must be undone with the other columns";
	return NULL;
}

/* Returns NULL when done, or else the conflict. */
const char *
undo_entry(Attempt *attempt, const Selected *selected, bool *left_out)
{
	RowUndo undo = row_undo_new(attempt, selected);
	const char *why = why_entry_is_unusable(&undo);

	attempt->remedy = REMEDY_SKIP;
	if (why != NULL)
		return why;
	if (!(*left_out = is_left_out(&undo)))
		why = entry_removes_row(undo.entry)		   ? undo_delete(&undo)
			  : undo.entry->operation == OP_INSERT ? undo_insert(&undo)
												   : undo_update(&undo);
	if (why != NULL)
		return why;
	track_key(&undo);
	undo.not_compared = bms_add_members(undo.not_compared, undo.filled);
	if (undo.written != NULL)
		track_version(&undo, undo.written);
	return NULL;
}
