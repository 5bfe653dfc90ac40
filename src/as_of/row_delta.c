/*
 * row_delta.c
 *		Fold one row's entries into the row as it was before them.
 *
 * Each value that an entry replaced must be the one that the entry before left, up to
 * the live row.  If not, a change went unlogged.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "as_of/row_delta.h"
#include "format/key.h"
#include "util/record_sort.h"

void
refuse_row(const Past *past, Span key, const char *why)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot go back in %s: the entries of row %s do not lead to its live value",
				   past->table->name, key.data ? span_to_cstring(key) : "NULL"),
			errdetail("%s", why));
}

Fragment
fragment_new(const Past *past, Span key)
{
	int count = past->table->desc->natts;
	Cell *cells = palloc0(2 * sizeof(Cell) * count);

	return (Fragment){key, cells, cells + count};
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

static void
add_change(const Past *past, Fragment *fragment, int column, Cell before, Cell after)
{
	if (!cells_agree(fragment->after[column], before))
		refuse_row(past, fragment->key,
				   psprintf("Column \"%s\" was changed without an entry.",
							column_name(past->table, column)));
	if (fragment->before[column].state == CELL_UNTOUCHED)
		fragment->before[column] = before;
	if (after.state != CELL_UNTOUCHED)
		fragment->after[column] = after;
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

/* A key change counts where it leaves. */
void
fragment_add_step(const Past *past, Fragment *fragment, const Step *step)
{
	const Entry *entry = step->entry;
	Fields fields;

	if (step->uncertain)
		refuse_row(past, fragment->key, "Two rows had this key at once, and cannot be told apart.");
	if (step->move == MOVE_ENTER && entry_changes_key(entry))
		return;
	fields = entry_fields(entry);
	if (!fields.tagged || entry->pk.data == NULL)
		refuse_row(past, fragment->key, psprintf("Entry " INT64_FORMAT " was edited.", entry->id));
	for (int i = 0; i < fields.count; i++)
	{
		const Field *field = &fields.items[i];
		int column = column_now(past->table, field->name, entry->changed_at);

		if (column != NO_COLUMN && past->cutoff->known[column] && !field->tag.unchanged)
			add_change(past, fragment, column, cell_of(field, field->old, field->has_old),
					   cell_of(field, field->new, field->has_new));
	}
}

void
fragment_append(const Past *past, Fragment *fragment, const Fragment *next)
{
	for (int i = 0; i < past->table->desc->natts; i++)
		add_change(past, fragment, i, next->before[i], next->after[i]);
}

/* To a fragment, the live row is like a DELETE that stored every column. */
Fragment
fragment_of_live_row(const Past *past, Span key, const NullableDatum *row)
{
	Fragment fragment = fragment_new(past, key);

	for (int i = 0; i < past->table->desc->natts; i++)
		if (past->cutoff->known[i])
			fragment.before[i] = (Cell){CELL_KNOWN, cell_text(past->table, i, row[i])};
	return fragment;
}

void
fragment_write(const Past *past, StringInfo record, const Fragment *fragment)
{
	record_put_span(record, fragment->key);
	for (int i = 0; i < 2 * past->table->desc->natts; i++)
	{
		pq_sendbyte(record, fragment->before[i].state); /* "after" follows it in memory */
		if (fragment->before[i].state != CELL_UNTOUCHED)
			record_put_span(record, fragment->before[i].text);
	}
}

/* The fragment points into the record. */
Fragment
fragment_read(const Past *past, StringInfo record)
{
	Fragment fragment = fragment_new(past, record_get_span(record));

	for (int i = 0; i < 2 * past->table->desc->natts; i++)
		if ((fragment.before[i].state = pq_getmsgbyte(record)) != CELL_UNTOUCHED)
			fragment.before[i].text = record_get_span(record);
	return fragment;
}

static NullableDatum
compute(const Virtual *virtual, const Datum *values, const bool *isnull)
{
	TupleTableSlot *slot = ExecClearTuple(virtual->context->ecxt_scantuple);
	NullableDatum result;

	memcpy(slot->tts_values, values, slot->tts_tupleDescriptor->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, isnull, slot->tts_tupleDescriptor->natts * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	result.value = ExecEvalExpr(virtual->expression, virtual->context, &result.isnull);
	return result;
}

/* "unknown" has the columns that are unknown in this row alone. */
static void
return_values(const Past *past, const NullableDatum *row, Bitmapset *unknown)
{
	int count = past->table->desc->natts;
	Datum *values = palloc(count * sizeof(Datum));
	bool *isnull = palloc(count * sizeof(bool));
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		values[i] = row[i].value;
		isnull[i] = row[i].isnull || !past->cutoff->known[i];
		if (!past->cutoff->known[i] && past->cutoff->virtuals != NIL)
			unknown = bms_add_member(unknown, i);
	}
	foreach(cell, past->cutoff->virtuals)
	{
		Virtual *virtual = lfirst(cell);

		if (!bms_overlap(virtual->inputs, unknown))
		{
			NullableDatum result = compute(virtual, values, isnull);

			values[virtual->column] = result.value;
			isnull[virtual->column] = result.isnull;
		}
	}
	tuplestore_putvalues(past->result->setResult, past->result->setDesc, values, isnull);
}

/* A row that no entry has touched since. */
void
return_live_row(const Past *past, const NullableDatum *row)
{
	return_values(past, row, NULL);
}

/* erase() keeps pk, so the key is known even where its columns were erased. */
static Span
past_text(const Past *past, const Fragment *fragment, int column)
{
	static const char *const reasons[] = {[CELL_UNTOUCHED] = "was not stored",
										  [CELL_MASKED] = "is masked",
										  [CELL_ERASED] = "was erased"};
	Timeline *table = past->table;
	Cell cell = fragment->before[column];

	if (cell.state == CELL_KNOWN)
		return cell.text;
	for (int i = 0; i < table->key_count; i++)
	{
		List *parts = key_split(span_to_cstring(fragment->key), table->key_count);

		if (table->key[i] == column && list_length(parts) == table->key_count)
			return span_of(list_nth(parts, i));
	}
	if (!past->partial)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot go back in %s: column \"%s\" of row %s %s", table->name,
					   column_name(table, column), span_to_cstring(fragment->key),
					   reasons[cell.state]),
				errhint("With partial => true, unknown values are NULL."));
	return NULL_SPAN;
}

/* For a fragment that reaches from the cutoff to the live row, or to a DELETE. */
void
return_past_row(const Past *past, const Fragment *fragment)
{
	Timeline *table = past->table;
	NullableDatum *row = palloc(table->desc->natts * sizeof(NullableDatum));
	Bitmapset *unknown = NULL;

	for (int i = 0; i < table->desc->natts; i++)
	{
		Span text = past->cutoff->known[i] ? past_text(past, fragment, i) : NULL_SPAN;

		row[i] = (NullableDatum){text.data ? cell_value(table, i, fragment->key, text) : 0,
								 text.data == NULL};
		if (text.data == NULL && fragment->before[i].state != CELL_KNOWN)
			unknown = bms_add_member(unknown, i);
	}
	return_values(past, row, unknown);
}
