/*
 * later_changes.c
 *		Ask the log whether a column changed after an entry, where its value cannot tell.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "revert/revert.h"
#include "util/owner.h"

/* Finds the entry among its row's.  They are read anew: a writer may have just let go of the row.
 */
static Place
place_of(Undoer *undoer, const Entry *entry)
{
	Place place;

	if (undoer->chain == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(undoer->context);
		EntryFilter filter = {.log = undoer->table->coverage->plan->log->relid,
							  .columns = VALUE_COLUMNS,
							  .table = undoer->table->relid};

		undoer->chain = row_chain_open(&filter, CHAIN_BY_ID);
		MemoryContextSwitchTo(caller);
	}
	row_chain_reset(undoer->chain);
	if (!row_chain_find(undoer->chain, entry, &place))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("cannot revert: entry " INT64_FORMAT " was removed meanwhile", entry->id));
	return place;
}

static const Field *
change_in(const Timeline *table, const Entry *entry, int column)
{
	Fields fields = entry_fields(entry);

	for (int i = 0; i < fields.count; i++)
		if (field_changed(&fields.items[i]) &&
			column_now(table, fields.items[i].name, entry->changed_at) == column)
			return &fields.items[i];
	return NULL;
}

/*
 * The column's first change in the row's later entries, or NULL.  The caller has locked the row.
 * This reads all of the row's entries, but only once for a column that the revert then writes.
 */
const Field *
next_change(Undoer *undoer, const Entry *entry, int column)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_entry = AllocSetContextCreate(caller, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	int settings_level = pin_search_path();
	const Field *change = NULL;
	Place place;

	PushActiveSnapshot(GetTransactionSnapshot());
	place = place_of(undoer, entry);
	while (change == NULL && row_chain_move(undoer->chain, &place, 1))
	{
		if (place_step(place)->entry->id == entry->id)
			continue;
		MemoryContextReset(per_entry);
		MemoryContextSwitchTo(per_entry);
		change = change_in(undoer->table, place_step(place)->entry, column);
		MemoryContextSwitchTo(caller);
	}
	PopActiveSnapshot();
	AtEOXact_GUC(true, settings_level);
	return change;
}
