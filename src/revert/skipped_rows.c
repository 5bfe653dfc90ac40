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
