/*
 * blame.c
 *		rowlog.blame(): for each column of a row, the entry that last set it.
 *
 * The entries alone tell, unless the column can have changed since without one.  Then the value
 * must be the one that the row has today, or had when it was deleted.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "json/field_json.h"
#include "reader/column_values.h"

PG_FUNCTION_INFO_V1(rowlog_blame);

typedef struct Blame
{
	Timeline *table;
	const LoggedRow *row;
	const Entry **setters; /* for each column; NULL if no entry has set it */
	ReturnSetInfo *result;
} Blame;

/* When the row last had one of these keys; LAST_MOMENT if it still has. */
static Moment
last_at_keys(const LoggedRow *row, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
		if (span_equal(row->live_key, span_of(lfirst(cell))))
			return LAST_MOMENT;
	for (int i = row->count - 1; i >= 0; i--)
		foreach(cell, keys)
			if (span_equal(row->entries[i].entry->pk, span_of(lfirst(cell))) ||
				span_equal(row->entries[i].entry->old_pk, span_of(lfirst(cell))))
				return row->entries[i];
	return FIRST_MOMENT;
}

/* The row that has the key, or had it last.  NULL if that row has no entries. */
static const LoggedRow *
latest_row(TableRows *rows, Span key)
{
	List *keys = list_make1(span_to_cstring(key));
	const LoggedRow *latest = NULL;
	Moment when = FIRST_MOMENT;
	ListCell *spelling;
	ListCell *cell;

	foreach(cell, rows->sources)
		keys = list_concat(
			keys, other_spellings(rows->table, key, &((LogSource *) lfirst(cell))->filter));
	foreach(spelling, keys)
		foreach(cell, rows_at_key(rows, span_of(lfirst(spelling))))
		{
			const LoggedRow *row = lfirst(cell);
			Moment moment = row->count > 0 ? last_at_keys(row, keys) : FIRST_MOMENT;

			if (row->count > 0 && moment_compare(moment, when) >= 0)
			{
				latest = row;
				when = moment;
			}
		}

	/* In a gap another row may have come to the key. */
	if (latest != NULL && when.entry != NULL &&
		may_have_changed_unseen(rows->table, moment_time(when)) &&
		live_texts_read(live_texts_prepare(rows->table, NULL, 0), key, NULL))
		return NULL;
	return latest;
}

/* Goes back through the entries, until each column has been set. */
static void
find_setters(Blame *blame)
{
	const Timeline *table = blame->table;
	int missing = 0;

	for (int i = 0; i < table->desc->natts; i++)
		missing += !TupleDescAttr(table->desc, i)->attisdropped;
	for (int i = blame->row->count - 1; i >= 0 && missing > 0; i--)
	{
		const Entry *entry = blame->row->entries[i].entry;
		Fields fields = entry_fields(entry);

		CHECK_FOR_INTERRUPTS();
		for (const Field *field = fields.items; field < fields.items + fields.count; field++)
		{
			int column = column_now(table, field->name, entry->changed_at);

			if (column == NO_COLUMN || blame->setters[column] != NULL || !field->has_new ||
				(entry->operation == OP_UPDATE && !field_changed(field)))
				continue;
			blame->setters[column] = entry;
			missing--;
		}
		MemoryContextReset(CurrentMemoryContext);
	}
}

static const Field *
field_of_column(const Timeline *table, const Entry *entry, int column)
{
	Fields fields = entry_fields(entry);

	return field_named(&fields, span_of(column_name_at(table, column, entry->changed_at)));
}

static void
refuse_stale_value(const Blame *blame, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot tell who changed row %s of %s: %s without an entry",
				   span_to_cstring(blame->row->entries[blame->row->count - 1].entry->pk),
				   blame->table->name, what),
			errhint("rowlog.history() has the row's entries, and rowlog.gaps the times without."));
}

/* The column's value today, or at the row's DELETE. */
static StoredValue
final_value(const Blame *blame, int column)
{
	const LoggedRow *row = blame->row;
	const Entry *last = row->entries[row->count - 1].entry;
	const Field *field;
	Span text;

	if (entry_removes_row(last))
	{
		field = field_of_column(blame->table, last, column);
		return field ? field_value(field, false) : (StoredValue){VALUE_NOT_STORED};
	}
	if (row->live_key.data == NULL ||
		!live_texts_read(live_texts_prepare(blame->table, &column, 1), row->live_key, &text))
		refuse_stale_value(blame, "it was removed");
	return (StoredValue){VALUE_KNOWN, text};
}

/* Is the value that the entry set still the column's?  Raises an error if it is known not to be. */
static bool
still_holds(const Blame *blame, int column, const Entry *entry, StoredValue set)
{
	const Timeline *table = blame->table;
	StoredValue final;

	if (!may_have_changed_unseen(table, entry->changed_at) &&
		!column_had_event(table, column, JOURNAL_MONITOR, entry->changed_at))
		return true;

	/* A hidden value is not compared, even with NULL, since the outcome would tell about it. */
	final = set.knowledge == VALUE_KNOWN ? final_value(blame, column) : set;
	if (final.knowledge != VALUE_KNOWN)
	{
		ereport(WARNING,
				errmsg("column \"%s\" of %s is left out", column_name(table, column), table->name),
				errdetail("It may have changed in a gap, and its value is masked or erased."));
		return false;
	}
	if (!span_equal(set.text, final.text))
		refuse_stale_value(blame,
						   psprintf("column \"%s\" was changed", column_name(table, column)));
	return true;
}

static void
return_column(const Blame *blame, int column)
{
	const Timeline *table = blame->table;
	const Entry *entry = entry_load(blame->setters[column]);
	Field field = *field_of_column(table, entry, column);
	NullableDatum author = entry_column(entry, LOG_AUTHOR);
	NullableDatum note = entry_column(entry, LOG_OP_NOTE);

	/* An entry that is older than the mask has the value in clear. */
	if (field.new.data != NULL && !field_is_hidden(&field) && column_is_masked(table, column))
	{
		field.tag.masked = true;
		field.new = span_of(MASKED_TEXT);
	}
	if (still_holds(blame, column, entry, field_value(&field, true)))
	{
		JsonbValue *value = field.new.data ? field_json(&field, field.new) : json_string(NULL_SPAN);
		Datum values[] = {CStringGetTextDatum(column_name(table, column)),
						  JsonbPGetDatum(JsonbValueToJsonb(value)),
						  Int64GetDatum(entry->id),
						  TimestampTzGetDatum(entry->changed_at),
						  author.value,
						  note.value};
		bool isnull[] = {false, false, false, false, author.isnull, note.isnull};

		tuplestore_putvalues(blame->result->setResult, blame->result->setDesc, values, isnull);
	}
}

static void
return_columns(Blame *blame)
{
	const Timeline *table = blame->table;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;

	blame->setters = palloc0(table->desc->natts * sizeof(Entry *));
	caller = MemoryContextSwitchTo(scratch);
	find_setters(blame);
	for (int i = 0; i < table->desc->natts; i++)
	{
		/* After a rewrite the value is the DDL's, not the entry's. */
		if (blame->setters[i] != NULL && column_is_monitored(table, i) &&
			!column_had_event(table, i, JOURNAL_REWRITE, blame->setters[i]->changed_at))
			return_column(blame, i);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

Datum
rowlog_blame(PG_FUNCTION_ARGS)
{
	Blame blame = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	TableRows *rows;
	Span key;

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	key = row_to_read(fcinfo, &blame.table);
	rows = table_rows_open(blame.table, LOG_COLUMN(LOG_AUTHOR) | LOG_COLUMN(LOG_OP_NOTE),
						   HISTORY_TO_READ);
	require_log_sources(blame.table, rows->sources);
	require_all_entries(blame.table, rows->sources);
	if ((blame.row = latest_row(rows, key)) != NULL)
	{
		require_distinct_row(blame.table, blame.row);
		return_columns(&blame);
		if (blame.row->live_key.data == NULL)
			ereport(NOTICE, errmsg("that row of %s was deleted", blame.table->name),
					errdetail("These were its last values."));
	}
	report_key_change(blame.table, NOTICE);
	report_left_out(blame.table, rows->sources);
	timeline_close(blame.table);
	PopActiveSnapshot();
	SPI_finish();
	return (Datum) 0;
}
