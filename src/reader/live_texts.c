/*
 * live_texts.c
 *		Read a live row's values as an entry would have them.
 *
 * The query names only the columns that are wanted, so rights on those are enough.
 */
#include "postgres.h"

#include "reader/live_texts.h"
#include "reader/reachability.h"

struct LiveTexts
{
	Timeline *table;
	const int *columns;
	int count;
	Sql *sql;

	/* For one row: */
	Span *texts;
	MemoryContext context;
};

/* For a reader whose snapshot is its statement's, and so may be older than its lock on the table.
 */
void
require_all_live_rows(const Timeline *table)
{
	refuse_row_security(table->relid);
	leaves_of(table->relid, AccessShareLock);
	if (storage_is_newer_than_snapshot(table->relid, InvalidOid))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("%s was truncated or altered after this snapshot was taken", table->name),
				errhint("Try again in a new transaction."));
}

/* It lasts as long as the current memory context, and so must "columns". */
LiveTexts *
live_texts_prepare(Timeline *table, const int *columns, int count)
{
	LiveTexts *query = palloc(sizeof(LiveTexts));

	require_all_live_rows(table);
	*query = (LiveTexts){table, columns, count, sql_new()};
	sql_append(query->sql, "SELECT");
	for (int i = 0; i < count; i++)
		sql_append(query->sql, i > 0 ? ", %s" : " %s",
				   quote_identifier(column_name(table, columns[i])));
	sql_append(query->sql, " FROM %s", table_reference(table->relid));
	append_key_condition(query->sql, table);
	sql_prepare_look_up(query->sql);
	return query;
}

static bool
take_texts(TupleTableSlot *row, void *arg)
{
	LiveTexts *query = arg;

	MemoryContextSwitchTo(query->context);
	for (int i = 0; i < query->count; i++)
		query->texts[i] =
			span_copy(cell_text(query->table, query->columns[i],
								(NullableDatum){row->tts_values[i], row->tts_isnull[i]}));
	return false;
}

/* False if no row has the key.  The texts are in the current memory context. */
bool
live_texts_read(LiveTexts *query, Span key, Span *texts)
{
	query->texts = texts;
	query->context = CurrentMemoryContext;
	key_values(query->table, key, query->sql->values);
	return !sql_each_slot(query->sql, take_texts, query);
}
