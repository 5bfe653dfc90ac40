/*
 * undo.c
 *		Undo one entry with ordinary DML, or say why it cannot be undone.
 *
 * The row is locked before it is compared, so a newer value is never overwritten.  The
 * statements leave their AFTER triggers in the queue, for revert.c to fire.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "revert/revert.h"
#include "util/owner.h"

typedef enum Verb
{
	VERB_FIND = 'f',
	VERB_LOCK = 'l',
	VERB_INSERT = 'i',
	VERB_UPDATE = 'u',
	VERB_DELETE = 'd'
} Verb;

/* What an attempt remembers of a row that it put back. */
typedef struct Restored
{
	TimestampTz stamp;
	int64 made_by;		   /* the command that had made that version */
	Bitmapset *overridden; /* the columns that BEFORE triggers set */
} Restored;

/* One entry being undone. */
typedef struct Work
{
	Attempt *attempt;
	const Selected *selected;
	Undoer *undoer;
	Timeline *table;
	const Entry *entry;
	const Field **fields; /* indexed like the columns; NULL where the entry has none */
	bool *restore;		  /* the columns to write */

	NullableDatum *row; /* the locked row */
	ItemPointerData ctid;
	Bitmapset *overridden; /* as in Restored */
} Work;

#define attribute(table, column) TupleDescAttr((table)->desc, column)
#define about(work, column, format)                                                                \
	psprintf("column \"%s\" " format, column_name((work)->table, column))

static bool
has_before_triggers(Oid relid)
{
	Relation rel = relation_open(relid, RowExclusiveLock);
	TriggerDesc *triggers = rel->trigdesc;
	bool found =
		triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_update_before_row);

	relation_close(rel, NoLock);
	return found;
}

Undoer *
undoer_new(Timeline *table)
{
	Undoer *undoer = palloc0(sizeof(Undoer));
	Oid constraint;
	ListCell *cell;

	undoer->table = table;
	undoer->context = CurrentMemoryContext;
	undoer->deferrable_key = get_primary_key_attnos(table->relid, false, &constraint) == NULL;
	foreach(cell, lcons_oid(table->relid, leaves_of(table->relid, NoLock)))
		undoer->has_before_triggers |= has_before_triggers(lfirst_oid(cell));
	undoer->statements = spanmap_new(0);
	undoer->references = references_to(table);
	return undoer;
}

static bool
needs_written_row(const Undoer *undoer)
{
	return undoer->has_before_triggers || undoer->deferrable_key;
}

/* Its parameters are the columns to restore, then the key, then the ctid. */
static SPIPlanPtr
prepare_statement(const Work *work, Verb verb)
{
	Timeline *table = work->table;
	Sql *sql = sql_new();
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();
	bool writes = verb == VERB_INSERT || verb == VERB_UPDATE;

	for (int i = 0; writes && i < table->desc->natts; i++)
		if (work->restore[i])
		{
			const char *format = names->len > 0 ? ", %s" : "%s";

			appendStringInfo(names, format, quote_identifier(column_name(table, i)));
			appendStringInfo(values, format, sql_parameter(sql, attribute(table, i)->atttypid, 0));
		}
	if (verb == VERB_INSERT)
		sql_append(sql, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table->name,
				   names->data, values->data);
	else if (verb == VERB_UPDATE)
		sql_append(sql, "UPDATE %s SET (%s) = ROW(%s)", table_reference(table->relid), names->data,
				   values->data);
	else
		sql_append(sql, "%s FROM %s", verb == VERB_DELETE ? "DELETE" : "SELECT *, ctid",
				   table_reference(table->relid));
	if (verb != VERB_INSERT)
		append_key_condition(sql, table);
	if (verb == VERB_UPDATE || verb == VERB_DELETE)
		sql_append(sql, " AND ctid OPERATOR(pg_catalog.=) %s", sql_parameter(sql, TIDOID, 0));
	if (verb == VERB_LOCK)
		sql_append(sql, " FOR NO KEY UPDATE");
	if (writes && needs_written_row(work->undoer))
		sql_append(sql, " RETURNING *, ctid");
	return sql_prepare(sql, 0);
}

static SPIPlanPtr
statement(const Work *work, Verb verb)
{
	int count = verb == VERB_INSERT || verb == VERB_UPDATE ? work->table->desc->natts : 0;
	char *name = palloc(count + 1);
	SPIPlanPtr plan;

	name[count] = verb;
	memcpy(name, work->restore, count);
	if ((plan = spanmap_get(work->undoer->statements, (Span){name, count + 1})) == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(work->undoer->context);

		plan = prepare_statement(work, verb);
		*spanmap_slot(work->undoer->statements, span_copy((Span){name, count + 1})) = plan;
		MemoryContextSwitchTo(caller);
	}
	return plan;
}

/* Returns the number of rows.  The caller frees SPI_tuptable. */
static uint64
run(Work *work, Verb verb, Span key)
{
	MemoryContext caller = CurrentMemoryContext;
	Timeline *table = work->table;
	Attempt *attempt = work->attempt;
	int capacity = table->desc->natts + table->key_count + 1;
	Datum *values = palloc(capacity * sizeof(Datum));
	char *nulls = memset(palloc(capacity), ' ', capacity);
	SPIPlanPtr plan = statement(work, verb);
	int count = 0;

	for (int i = 0; (verb == VERB_INSERT || verb == VERB_UPDATE) && i < table->desc->natts; i++)
		if (work->restore[i])
		{
			nulls[count] = work->fields[i]->old.data ? ' ' : 'n';
			values[count++] = cell_value(table, i, key, work->fields[i]->old);
		}
	if (verb != VERB_INSERT)
		key_values(table, key, values + count);
	values[count + table->key_count] = PointerGetDatum(&work->ctid);

	CommandCounterIncrement();
	MemoryContextSwitchTo(attempt->context);
	attempt->own_commands = bms_add_member(
		attempt->own_commands, (int) (GetCurrentCommandId(false) - attempt->first_command));
	SPI_execute_snapshot(plan, values, nulls, InvalidSnapshot, InvalidSnapshot, false, false, 0);
	MemoryContextSwitchTo(caller);
	return SPI_processed;
}

static Span
version_name(const Work *work, Span key, uint64 row)
{
	ItemPointer ctid =
		(ItemPointer) DatumGetPointer(sql_value(row, SPI_tuptable->tupdesc->natts - 1).value);

	return span_of(psprintf("%u %u %u %s", work->table->relid, ItemPointerGetBlockNumber(ctid),
							ItemPointerGetOffsetNumber(ctid), span_to_cstring(key)));
}

static const Restored *
restored_as(const Work *work, uint64 row)
{
	if (!needs_written_row(work->undoer))
		return NULL;
	return spanmap_get(work->attempt->restored, version_name(work, work->entry->pk, row));
}

/*
 * Under a deferrable key two rows can have the key for a while.  One that was put back as
 * the version that this entry made is the entry's; as an older version, it is not.
 */
static int
likelihood(const Work *work, uint64 row)
{
	const Restored *restored = restored_as(work, row);

	if (restored == NULL || restored->stamp != work->entry->stamp ||
		restored->made_by > work->entry->command)
		return 1;
	return restored->made_by == work->entry->command ? 2 : 0;
}

static const char *
lock_row(Work *work)
{
	uint64 count = run(work, VERB_LOCK, work->entry->pk);
	int columns = SPI_tuptable->tupdesc->natts;
	uint64 best = 0;
	bool tied = false;

	for (uint64 i = 1; i < count; i++)
	{
		int lead = likelihood(work, i) - likelihood(work, best);

		if (lead >= 0)
		{
			tied = lead == 0;
			best = i;
		}
	}
	if (count > 0)
	{
		const Restored *restored = restored_as(work, best);

		work->row = row_values(work->table, heap_copytuple(SPI_tuptable->vals[best]),
							   SPI_tuptable->tupdesc);
		work->ctid = *(ItemPointer) DatumGetPointer(sql_value(best, columns - 1).value);
		work->overridden = restored ? bms_copy(restored->overridden) : NULL;
	}
	SPI_freetuptable(SPI_tuptable);
	if (count == 0)
		return "it was deleted since, or its key was changed";
	return tied ? "two rows had this key at once, and cannot be told apart" : NULL;
}

static const char *
why_key_is_taken(Work *work, Span key)
{
	uint64 count;

	/* The server checks a deferrable key when all is undone. */
	if (work->undoer->deferrable_key)
		return NULL;
	count = run(work, VERB_FIND, key);

	/* A key that changed only in its text, from 1.0 to 1.00, finds the row itself. */
	if (count == 1 && work->row != NULL &&
		span_equal(key_of_row(work->table, row_values(work->table, SPI_tuptable->vals[0],
													  SPI_tuptable->tupdesc)),
				   work->entry->pk))
		count = 0;
	SPI_freetuptable(SPI_tuptable);
	return count > 0 ? psprintf("key %s is in use again", span_to_cstring(key)) : NULL;
}

/*
 * What a BEFORE trigger makes of this revert's own write stands, and is no conflict for an
 * earlier entry.  But under another key it would not be the same row.
 */
static const char *
note_written_row(Work *work)
{
	Timeline *table = work->table;
	Attempt *attempt = work->attempt;
	NullableDatum *row = row_values(table, SPI_tuptable->vals[0], SPI_tuptable->tupdesc);
	Span key = key_of_row(table, row);
	MemoryContext caller = CurrentMemoryContext;

	if (!span_equal(key, entry_changes_key(work->entry) ? work->entry->old_pk : work->entry->pk))
		return "a trigger on the table gave it another key";
	for (int i = 0; work->undoer->has_before_triggers && i < table->desc->natts; i++)
	{
		if ((!work->restore[i] && work->row == NULL) ||
			span_equal(cell_text(table, i, row[i]),
					   work->restore[i] ? work->fields[i]->old : cell_text(table, i, work->row[i])))
			continue;
		work->overridden = bms_add_member(work->overridden, i);
		MemoryContextSwitchTo(attempt->context);
		if (work->restore[i] && !work->fields[i]->tag.with)
			attempt->overridden = list_append_unique_ptr(attempt->overridden, attribute(table, i));
		MemoryContextSwitchTo(caller);
	}
	if (work->undoer->deferrable_key || (work->overridden != NULL && !work->selected->earliest))
	{
		Span version = version_name(work, key, 0);
		Restored *restored;

		MemoryContextSwitchTo(attempt->context);
		restored = palloc(sizeof(Restored));
		*restored =
			(Restored){work->entry->stamp, work->entry->prior_command, bms_copy(work->overridden)};
		*spanmap_slot(attempt->restored, span_copy(version)) = restored;
		MemoryContextSwitchTo(caller);
	}
	return NULL;
}

static const char *
write_row(Work *work, Verb verb)
{
	const char *why = NULL;

	if (run(work, verb, work->entry->pk) == 0)
		why = "a trigger or rule on the table cancelled the change";
	else if (SPI_tuptable != NULL)
		why = note_written_row(work);
	SPI_freetuptable(SPI_tuptable);
	return why;
}

/* The column's first change in the row's later entries, or NULL. */
static const Field *
next_change(const Work *work, int column)
{
	Undoer *undoer = work->undoer;
	MemoryContext caller = MemoryContextSwitchTo(undoer->context);
	int settings_level = pin_search_path();
	const Field *change = NULL;
	Place place;

	if (undoer->trail == NULL)
		undoer->trail = trail_of_table(work->table->coverage->plan->log->name, work->table->relid,
									   trail_condition(), "");
	MemoryContextSwitchTo(caller);
	trail_reset(undoer->trail);
	PushActiveSnapshot(GetTransactionSnapshot());
	if (!trail_find(undoer->trail, work->entry, &place))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("cannot revert: entry " INT64_FORMAT " was removed meanwhile", work->entry->id));
	while (change == NULL && trail_move(undoer->trail, &place, 1))
	{
		const Entry *later = place_step(place)->entry;
		Fields fields = entry_fields(later);

		for (int i = 0; later->id != work->entry->id && i < fields.count; i++)
			if (field_changed(&fields.items[i]) &&
				column_now(work->table, fields.items[i].name, later->changed_at) == column)
				change = &fields.items[i];
	}
	PopActiveSnapshot();
	AtEOXact_GUC(true, settings_level);
	return change;
}

/*
 * Where the entry has a marker, or the column was not yet logged, there is no value to
 * compare.  Then the log must show that no other value took its place.
 */
static const char *
why_changed(const Work *work, int column)
{
	const Field *field = work->fields[column];
	bool changed;

	if (bms_is_member(column, work->overridden))
		return NULL;
	if (field == NULL)
	{
		field = next_change(work, column);
		changed = field != NULL && !field->tag.with &&
				  !span_equal(cell_text(work->table, column, work->row[column]), field->old);
	}
	else if (!field_is_hidden(field) || field->new.data == NULL)
		changed = !span_equal(cell_text(work->table, column, work->row[column]), field->new);
	else if (column_had_gap(work->table, column, work->entry->changed_at))
		return about(work, column, "may have changed since, in a gap in the log");
	else
		changed = work->row[column].isnull || next_change(work, column) != NULL;
	return changed ? about(work, column, "has changed since") : NULL;
}

static const char *
why_not_stored(const Work *work, int column)
{
	const Field *field = work->fields[column];

	if (field == NULL || !field->has_old)
		return about(work, column, "was not stored");
	if (field->old.data != NULL && field_is_hidden(field))
		return field->tag.erased ? about(work, column, "was erased")
								 : about(work, column, "is masked");
	return NULL;
}

static const char *
undo_delete(Work *work)
{
	const char *why;

	for (int i = 0; i < work->table->desc->natts; i++)
	{
		if (attribute(work->table, i)->attisdropped || attribute(work->table, i)->attgenerated ||
			(work->fields[i] == NULL &&
			 column_had_event(work->table, i, JOURNAL_ADD, work->entry->changed_at)))
			continue;
		if ((why = why_not_stored(work, i)) != NULL)
			return why;
		work->restore[i] = true;
	}
	why = why_key_is_taken(work, work->entry->pk);
	return why ? why : write_row(work, VERB_INSERT);
}

static const char *
undo_insert(Work *work)
{
	const char *why;

	for (int i = 0; i < work->table->desc->natts; i++)
	{
		bool counts =
			work->fields[i] != NULL
				? !work->fields[i]->tag.with
				: !attribute(work->table, i)->attgenerated &&
					  column_had_event(work->table, i, JOURNAL_MONITOR, work->entry->changed_at);

		if (counts && (why = why_changed(work, i)) != NULL)
			return why;
	}
	if ((why = write_row(work, VERB_DELETE)) == NULL)
		note_deletion(work->attempt, work->selected, work->row);
	return why;
}

static const char *
undo_update(Work *work)
{
	const char *why = NULL;
	bool any = false;

	for (int i = 0; i < work->table->desc->natts; i++)
	{
		if (work->fields[i] == NULL || !field_changed(work->fields[i]))
			continue;
		if ((why = why_not_stored(work, i)) == NULL)
			why = why_changed(work, i);
		if (why == NULL && attribute(work->table, i)->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)
			why = about(work, i, "is GENERATED ALWAYS, so an UPDATE cannot set it");

		/* A with=> column is no conflict: it keeps its newer value. */
		if (why != NULL && !work->fields[i]->tag.with)
			return why;
		any |= work->restore[i] = why == NULL;
	}
	why = entry_changes_key(work->entry) ? why_key_is_taken(work, work->entry->old_pk) : NULL;
	if (why != NULL || !any || (why = write_row(work, VERB_UPDATE)) != NULL)
		return why;
	for (int i = 0; i < work->table->desc->natts; i++)
		if (work->restore[i])
			note_update(work->attempt, work->undoer, i, work->fields[i]->new, work->fields[i]->old);
	return NULL;
}

/* Returns NULL when done, or else the conflict, which dooms this attempt. */
const char *
undo_entry(Attempt *attempt, const Selected *selected)
{
	Timeline *table = selected->undoer->table;
	const Entry *entry = selected->entry;
	Fields fields = entry_fields(entry);
	Work work = {attempt,
				 selected,
				 selected->undoer,
				 table,
				 entry,
				 palloc0(table->desc->natts * sizeof(Field *)),
				 palloc0(table->desc->natts * sizeof(bool))};
	const char *why;

	if (!fields.tagged || entry->command == NO_COMMAND)
		return "the entry was edited, or is older than the full log";
	if (entry->pk.data == NULL || !had_same_key(table, entry->changed_at))
		return "the table's key was redefined since";
	if (selected->uncertain)
		return "two rows had this key at once, and cannot be told apart";
	for (int i = 0; i < fields.count; i++)
	{
		int column = column_now(table, fields.items[i].name, entry->changed_at);

		if (column == NO_COLUMN || attribute(table, column)->attgenerated)
			continue;
		if ((entry->operation != OP_UPDATE || field_changed(&fields.items[i])) &&
			column_had_event(table, column, JOURNAL_REWRITE, entry->changed_at))
			return about(&work, column, "was rewritten by DDL");
		work.fields[column] = &fields.items[i];
	}

	if (entry_removes_row(entry))
		return undo_delete(&work);
	if ((why = lock_row(&work)) != NULL)
		return why;
	return entry->operation == OP_INSERT ? undo_insert(&work) : undo_update(&work);
}
