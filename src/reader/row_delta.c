/*
 * row_delta.c
 *		Fold one row's entries into their net change: its values before them and after.
 *
 * Each value that an entry replaced must be the one that the entry before left, up to
 * the live row.  If not, a change went unlogged.
 */
#include "postgres.h"

#include "reader/row_delta.h"
#include "util/record_sort.h"

void
refuse_row(const PastTime *since, Span key, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot go back in %s: the entries of row %s do not lead to its live value",
				   since->table->name, key.data ? span_to_cstring(key) : "NULL"),
			errdetail("%s", why));
}

/* It keeps its own copy of each text, in the current memory context. */
RowDelta
row_delta_new(const PastTime *since, Span key)
{
	int count = since->table->desc->natts;
	Cell *cells = palloc0(2 * sizeof(Cell) * count);

	return (RowDelta){since, CurrentMemoryContext, span_copy(key), cells, cells + count};
}

static bool
cells_agree(Cell left, Cell found)
{
	if (left.state == CELL_UNTOUCHED || found.state == CELL_UNTOUCHED)
		return true;
	if (left.state == CELL_KNOWN && found.state == CELL_KNOWN)
		return span_equal(left.text, found.text);
	return left.text.data != NULL &&
		   found.text.data != NULL; /* a marker stands for any value but NULL */
}

/* The column had this value next, so the delta must have left it so. */
static void
check_cell(const RowDelta *delta, int column, Cell found)
{
	if (!cells_agree(delta->after[column], found))
		refuse_row(delta->since, delta->key,
				   psprintf("Column \"%s\" was changed without an entry.",
							column_name(delta->since->table, column)));
}

static void
set_cell(RowDelta *delta, Cell *cell, Cell value)
{
	MemoryContext caller = MemoryContextSwitchTo(delta->context);

	if (cell->text.data != NULL)
		pfree(unconstify(char *, cell->text.data));
	*cell = (Cell){value.state, span_copy(value.text)};
	MemoryContextSwitchTo(caller);
}

static void
add_change(RowDelta *delta, int column, Cell before, Cell after)
{
	check_cell(delta, column, before);
	if (delta->before[column].state == CELL_UNTOUCHED && before.state != CELL_UNTOUCHED)
		set_cell(delta, &delta->before[column], before);
	if (after.state != CELL_UNTOUCHED)
		set_cell(delta, &delta->after[column], after);
}

static Cell
cell_of(const Field *field, Span text, bool present)
{
	if (!present)
		return (Cell){CELL_UNTOUCHED};
	if (text.data == NULL || !field_is_hidden(field))
		return (Cell){CELL_KNOWN, text};
	return (Cell){field->tag.erased ? CELL_ERASED : CELL_MASKED, span_of("")};
}

/*
 * A key change counts where it leaves.  The entry's values are left in the current memory
 * context, which a caller with many steps should reset.
 */
void
row_delta_add_step(RowDelta *delta, const Step *step)
{
	const PastTime *since = delta->since;
	const Entry *entry = step->entry;
	Fields fields;

	if (step->uncertain)
		refuse_row(since, delta->key, "Two rows had this key at once, and cannot be told apart.");
	if (step->move == MOVE_ENTER && entry_changes_key(entry))
		return;
	fields = entry_fields(entry);
	if (!fields.tagged || entry->pk.data == NULL)
		refuse_row(since, delta->key, psprintf("Entry " INT64_FORMAT " was edited.", entry->id));
	for (int i = 0; i < fields.count; i++)
	{
		const Field *field = &fields.items[i];
		int column = column_now(since->table, field->name, entry->changed_at);

		if (column != NO_COLUMN && since->known[column] && !field->tag.unchanged)
			add_change(delta, column, cell_of(field, field->old, field->has_old),
					   cell_of(field, field->new, field->has_new));
	}
}

/* Adds the delta of the steps that came next. */
void
row_delta_append(RowDelta *delta, const RowDelta *next)
{
	for (int i = 0; i < delta->since->table->desc->natts; i++)
		add_change(delta, i, next->before[i], next->after[i]);
}

/* Raises an error unless the delta leads to this row, in the columns that it has touched. */
void
row_delta_check_live(const RowDelta *delta, const NullableDatum *row)
{
	Timeline *table = delta->since->table;

	for (int i = 0; i < table->desc->natts; i++)
		if (delta->after[i].state != CELL_UNTOUCHED)
			check_cell(delta, i, (Cell){CELL_KNOWN, cell_text(table, i, row[i])});
}

/* The same, and the other columns are taken from the row, as if a DELETE had stored them. */
void
row_delta_add_live(RowDelta *delta, const NullableDatum *row)
{
	Timeline *table = delta->since->table;

	for (int i = 0; i < table->desc->natts; i++)
		if (delta->since->known[i])
			add_change(delta, i, (Cell){CELL_KNOWN, cell_text(table, i, row[i])},
					   (Cell){CELL_UNTOUCHED});
}

void
record_put_row_delta(StringInfo record, const RowDelta *delta)
{
	record_put_span(record, delta->key);
	for (int i = 0; i < 2 * delta->since->table->desc->natts; i++)
	{
		pq_sendbyte(record, delta->before[i].state); /* "after" follows it in memory */
		if (delta->before[i].state != CELL_UNTOUCHED)
			record_put_span(record, delta->before[i].text);
	}
}

RowDelta
record_get_row_delta(StringInfo record, const PastTime *since)
{
	RowDelta delta = row_delta_new(since, record_get_span(record));

	for (int i = 0; i < 2 * since->table->desc->natts; i++)
		if ((delta.before[i].state = pq_getmsgbyte(record)) != CELL_UNTOUCHED)
			delta.before[i].text = span_copy(record_get_span(record));
	return delta;
}
