/*
 * erase.c
 *		rowlog.erase(): take one row's values out of the log.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "config/args.h"
#include "format/pairs.h"
#include "reader/row_history.h"

PG_FUNCTION_INFO_V1(rowlog_erase);

typedef struct Eraser
{
	Timeline *table;
	bool all_columns;
	List *columns; /* of char *, each by its last name */
} Eraser;

/* A column can be named as it is now or, failing that, as it once was. */
static List *
last_names(const Timeline *table, const char *name)
{
	Form_pg_attribute attr = find_column(table->desc, name);
	List *names = NIL;
	ListCell *cell;

	if (attr != NULL)
		return list_make1(NameStr(attr->attname));
	foreach(cell, table->renames)
	{
		JournalRow *row = lfirst(cell);
		bool dropped;

		if (pg_strcasecmp(row->subject, name) == 0)
			names = lappend(names, span_to_cstring(name_after(table, span_of(row->subject),
															  row->at - 1, &dropped)));
	}
	if (names == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("%s has no column \"%s\", and never had one", table->name, name));
	return names;
}

static bool
is_wanted(const Eraser *eraser, const Field *field, TimestampTz time)
{
	bool dropped;
	Span name = name_after(eraser->table, field->name, time, &dropped);
	ListCell *cell;

	foreach(cell, eraser->columns)
		if (span_equal(span_of(lfirst(cell)), name))
			return true;
	return eraser->all_columns;
}

static void
erase_field(Field *field)
{
	if (field_is_hidden(field))
		return;
	field->tag.unchanged = field->has_old && field->has_new && !field_changed(field);
	field->tag.erased = true;
	if (field->old.data != NULL)
		field->old = span_of(ERASED_TEXT);
	if (field->new.data != NULL)
		field->new = span_of(ERASED_TEXT);
}

static Datum
encode_side(const Fields *fields, bool new_side)
{
	Pairs *pairs = palloc(fields->count * sizeof(Pairs));
	int count = 0;

	for (int i = 0; i < fields->count; i++)
	{
		const Field *field = &fields->items[i];

		if (new_side ? field->has_new : field->has_old)
			pair_set(&pairs[count++], field->name, new_side ? field->new : field->old);
	}
	return pairs_to_datum(pairs, count);
}

static SPIPlanPtr
prepare_update(Oid log)
{
	const Oid types[] = {pairs_type(), pairs_type(), TEXTOID, INT8OID, TIMESTAMPTZOID, TEXTOID};
	Sql *sql = sql_new();

	for (size_t i = 0; i < lengthof(types); i++)
		sql_parameter(sql, types[i], 0);

	/* The old layout guards against undoing another erase() that ran meanwhile. */
	sql_append(
		sql,
		"UPDATE %s SET data_old = $1, data_new = $2, layout = $3, query = NULL, op_note = NULL, "
		"meta = NULL WHERE id = $4 AND stamp = $5 AND layout IS NOT DISTINCT FROM $6",
		qualified_name(log));
	return sql_prepare(sql, CURSOR_OPT_GENERIC_PLAN);
}

static void
store_entry(SPIPlanPtr update, const Entry *entry, const Fields *fields, const char *layout)
{
	Datum values[] = {encode_side(fields, false),		 encode_side(fields, true),
					  CStringGetTextDatum(layout),		 Int64GetDatum(entry->id),
					  TimestampTzGetDatum(entry->stamp), entry->layout.value};

	SPI_execute_plan(update, values, entry->layout.isnull ? "     n" : NULL, false, 0);
	if (SPI_processed == 0)
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not erase entry " INT64_FORMAT, entry->id),
			errdetail(
				"Another transaction changed it, or a trigger or rule on the log kept it as it was."));
}

/* Returns whether the entry has any of the columns. */
static bool
erase_entry(const Eraser *eraser, SPIPlanPtr update, const Entry *entry)
{
	Fields fields = entry_fields(entry);
	StringInfo layout = makeStringInfo();
	bool any = eraser->all_columns;

	for (int i = 0; i < fields.count; i++)
	{
		if (is_wanted(eraser, &fields.items[i], entry->changed_at))
		{
			erase_field(&fields.items[i]);
			any = true;
		}
		tag_print(layout, &fields.items[i].tag);
	}
	if (any)
		store_entry(update, entry, &fields, layout->data);
	return any;
}

Datum
rowlog_erase(PG_FUNCTION_ARGS)
{
	Eraser eraser = {.all_columns = PG_ARGISNULL(2)};
	List *histories;
	int64 count = 0;
	ListCell *history;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.erase()");
	SPI_connect();
	histories = histories_of_call(fcinfo, &eraser.table, WARNING);
	foreach(cell, eraser.all_columns ? NIL : text_array_to_list(PG_GETARG_DATUM(2)))
		eraser.columns = list_concat(eraser.columns, last_names(eraser.table, lfirst(cell)));

	foreach(history, histories)
	{
		Oid log = ((History *) lfirst(history))->log;
		SPIPlanPtr update = prepare_update(log);

		/* Checked even if no entry matches, since the journal gets a row. */
		if (pg_class_aclcheck(log, GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(log));
		refuse_row_security(log);
		foreach(cell, ((History *) lfirst(history))->entries)
			count += erase_entry(&eraser, update, lfirst(cell));
	}
	journal_append((JournalRow){.rel = PG_GETARG_OID(0),
								.event = JOURNAL_ERASE,
								.detail = eraser.all_columns ? NULL : key_detail(eraser.columns)});
	SPI_finish();
	PG_RETURN_INT64(count);
}
