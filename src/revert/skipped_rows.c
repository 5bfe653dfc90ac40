/*
 * skipped_rows.c
 *		The rows that on_conflict => 'skip' leaves alone, kept from one attempt to the next.
 */
#include "postgres.h"

#include "revert/revert.h"

/* Names a row across tables, for a SpanMap. */
Span
row_name(const Undoer *undoer, Span key)
{
	return span_of(psprintf("%u %.*s", undoer->table->relid, key.len, key.data ? key.data : ""));
}

static void
skip_key(SkippedRows *skipped, Span name, const char *why)
{
	if (spanmap_get(skipped->reasons, name) != NULL)
		return;
	name.data = MemoryContextStrdup(skipped->context, name.data);
	*spanmap_slot(skipped->reasons, name) = MemoryContextStrdup(skipped->context, why);
	skipped->count++;
}

/* A row is left alone whole: in all its entries, under all the keys that it has in them. */
void
skip_row(SkippedRows *skipped, const Selected *selected, const char *why)
{
	skip_key(skipped, row_name(selected->undoer, selected->entry->pk), why);
	if (entry_changes_key(selected->entry))
		skip_key(skipped, row_name(selected->undoer, selected->entry->old_pk), why);
}

/* NULL if it is not. */
const char *
why_row_is_skipped(const SkippedRows *skipped, const Selected *selected)
{
	const char *why;

	if (skipped->count == 0)
		return NULL;
	why = spanmap_get(skipped->reasons, row_name(selected->undoer, selected->entry->pk));
	if (why == NULL && entry_changes_key(selected->entry))
		why = spanmap_get(skipped->reasons, row_name(selected->undoer, selected->entry->old_pk));
	return why;
}

/*
 * An UPDATE that moves a row to another partition is logged as a DELETE and then an INSERT, by one
 * command.  To undo only one of them would lose the row, or double it.  Call this for each entry,
 * newest first, before and after undoing it.
 */
void
skip_both_halves_of_move(SkippedRows *skipped, const Selected *selected)
{
	const Entry *entry = selected->entry;
	LastInsert *insert = &skipped->insert;
	const char *why;

	if (selected->undoer->partition_count == 0)
		return;
	if (entry->operation == OP_INSERT)
	{
		if (insert->name != NULL)
			pfree(insert->name);
		*insert = (LastInsert){
			MemoryContextStrdup(skipped->context, row_name(selected->undoer, entry->pk).data),
			selected->undoer, selected->position, entry->transaction_id, entry->command};
	}
	if (entry->operation != OP_DELETE || insert->undoer != selected->undoer ||
		insert->position + 1 != selected->position ||
		insert->transaction_id != entry->transaction_id || insert->command != entry->command)
		return;
	if ((why = why_row_is_skipped(skipped, selected)) != NULL)
		skip_key(skipped, span_of(insert->name), why);
	else if ((why = spanmap_get(skipped->reasons, span_of(insert->name))) != NULL)
		skip_row(skipped, selected, why);
}
