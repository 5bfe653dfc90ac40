/*
 * edit.c
 *		Write whole entries into packs: those that pack() moves, and those of a pack that changes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pack/edit.h"

PackWriter
pack_writer_begin(PackTables *tables)
{
	return (PackWriter){tables, pack_context_create(CurrentMemoryContext)};
}

static void
store_pack(PackWriter *writer)
{
	pack_insert(writer->tables, pack_builder_finish(writer->builder), GetCurrentCommandId(true));
	writer->builder = NULL;
	MemoryContextReset(writer->context);
}

/* False if no pack can hold the entry.  Call it in a memory context that is reset often. */
bool
pack_writer_add(PackWriter *writer, NewEntry *columns)
{
	PackEntry entry = pack_entry_of(columns);
	Size size = pack_entry_size(&entry, NULL);

	Assert(!columns->isnull[LOG_ID]);
	if (!pack_can_hold(&entry, size))
		return false;
	if (writer->builder != NULL && !pack_builder_has_room(writer->builder, &entry, size))
		store_pack(writer);
	if (writer->builder == NULL)
		writer->builder = pack_builder_create(writer->context);
	pack_builder_add(writer->builder, &entry);
	return true;
}

void
pack_writer_end(PackWriter *writer)
{
	if (writer->builder != NULL)
		store_pack(writer);
	MemoryContextDelete(writer->context);
}

/* Replaces a pack by new ones, so that nothing of what was edited stays, in the key terms either.
 */
void
pack_rewrite(PackTables *tables, const PackSummary *summary, EntryEditor edit, void *arg)
{
	MemoryContext context = pack_context_create(CurrentMemoryContext);
	MemoryContext per_entry =
		AllocSetContextCreate(context, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	PackReader *reader = pack_open(tables, summary);
	PackWriter writer = pack_writer_begin(tables);

	/* The snapshot still sees the pieces, which are fetched as they are needed. */
	pack_delete(tables, summary);
	MemoryContextSwitchTo(per_entry);
	for (int i = 0; i < summary->entries; i++)
	{
		NewEntry entry;

		CHECK_FOR_INTERRUPTS();
		pack_reader_entry(reader, i, &entry);
		if (edit(&entry, arg) && !pack_writer_add(&writer, &entry))
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("the changed entry is too large for a pack"),
					errhint("Call rowlog.unpack() first."));
		MemoryContextReset(per_entry);
	}
	pack_writer_end(&writer);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}
