/*
 * whole_entries.c
 *		Read every column of many entries, as seals and erasures must.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "citus/citus.h"
#include "reader/whole_entries.h"
#include "util/catalog.h"
#include "util/sql.h"

typedef struct Visit
{
	WholeEntryVisitor visit;
	void *arg;
} Visit;

static bool
visit_row(TupleTableSlot *row, void *arg)
{
	const Visit *visit = arg;

	Assert(row->tts_nvalid == NUM_LOG_FIELDS);
	visit->visit(&(WholeEntry){row->tts_values, row->tts_isnull}, visit->arg);
	return true;
}

Datum
bigint_array(const int64 *numbers, int count)
{
	Datum *items = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		items[i] = Int64GetDatum(numbers[i]);
	return PointerGetDatum(
		construct_array(items, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

static void
append_choice(Sql *sql, const EntryChoice *choice)
{
	sql_append(sql, " FROM %s WHERE true", qualified_name(choice->source));
	if (choice->has_id_range)
	{
		sql_append(sql, " AND id >= %s",
				   sql_parameter(sql, INT8OID, Int64GetDatum(choice->first_id)));
		sql_append(sql, " AND id <= %s",
				   sql_parameter(sql, INT8OID, Int64GetDatum(choice->last_id)));
	}
	if (choice->ids != 0)
		sql_append(sql, " AND id = ANY (%s)", sql_parameter(sql, INT8ARRAYOID, choice->ids));
	if (OidIsValid(choice->table) && has_node_table_refs(choice->source))
		sql_append(sql, " AND table_name = ANY (%s)",
				   sql_parameter(sql, TEXTARRAYOID, choice->table_names));
	else if (OidIsValid(choice->table))
	{
		sql_append(sql, " AND (rel = %s",
				   sql_parameter(sql, OIDOID, ObjectIdGetDatum(choice->table)));
		sql_append(sql, " OR table_name = ANY (%s))",
				   sql_parameter(sql, TEXTARRAYOID, choice->table_names));
	}
	if (choice->spared_stamps != 0)
	{
		sql_append(sql, " AND stamp < %s",
				   sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(choice->before)));
		sql_append(sql, " AND stamp <> ALL (%s)",
				   sql_parameter(sql, TIMESTAMPTZARRAYOID, choice->spared_stamps));
	}
}

/* In the order of their ids. */
void
each_whole_entry(const EntryChoice *choice, WholeEntryVisitor visit, void *arg)
{
	Sql *sql = sql_new();

	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
	{
		const char *name = log_columns[field].name;

		/* Not by a cast, which the log's owner can define to say anything. */
		if (log_columns[field].full_type == TEXTOID &&
			get_atttype(choice->source, get_attnum(choice->source, name)) != TEXTOID)
			name = psprintf("CASE WHEN num_nulls(%s) = 0 THEN concat(%s) END", name, name);
		sql_append(sql, "%s %s", field == 0 ? "SELECT" : ",", name);
	}
	append_choice(sql, choice);
	sql_append(sql, " ORDER BY id");
	sql_each_slot(sql, visit_row, &(Visit){visit, arg});
}

/* Leaves its result in SPI_tuptable, for the caller to free. */
static uint64
run_query(Sql *sql)
{
	MemoryContext caller = CurrentMemoryContext;
	uint64 count = sql_run(sql, true);

	MemoryContextSwitchTo(caller);
	return count;
}

EntrySummary
summarize_entries(const EntryChoice *choice)
{
	Sql *sql = sql_new();
	EntrySummary summary;

	sql_append(sql, "SELECT count(*), min(id), max(id), max(stamp)");
	append_choice(sql, choice);
	run_query(sql);
	summary = (EntrySummary){DatumGetInt64(sql_value(0, 0).value)};
	if (summary.count > 0)
	{
		summary.first_id = DatumGetInt64(sql_value(0, 1).value);
		summary.last_id = DatumGetInt64(sql_value(0, 2).value);
		summary.newest_stamp = DatumGetTimestampTz(sql_value(0, 3).value);
	}
	SPI_freetuptable(SPI_tuptable);
	return summary;
}

/* The stamps of the transactions that began before a time and wrote after it, in order. */
Datum
stamps_writing_at(Oid log, TimestampTz time)
{
	Sql *sql = sql_new();

	if (get_attnum(log, "changed_at") == InvalidAttrNumber)
		return PointerGetDatum(construct_empty_array(TIMESTAMPTZOID));
	sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(time));
	sql_append(sql,
			   "SELECT ARRAY(SELECT DISTINCT stamp::timestamptz FROM %s"
			   " WHERE changed_at >= $1 AND stamp < $1 ORDER BY 1)",
			   qualified_name(log));
	run_query(sql);
	return sql_value(0, 0).value;
}

/*
 * Finds an entry with a lower id than the given one, from the same transaction or from one that
 * had ended when it began.  Removing entries from the log's old end leaves no such entry.
 */
bool
find_entry_older_than(Oid log, int64 id, TimestampTz stamp, int64 *older_id)
{
	Sql *sql = sql_new();

	sql_parameter(sql, INT8OID, Int64GetDatum(id));
	sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(stamp));
	sql_append(sql,
			   "SELECT min(id) FROM %s WHERE stamp <= $2 GROUP BY stamp HAVING min(id) < $1"
			   " AND (stamp = $2 OR max(coalesce(changed_at, stamp)) < $2) ORDER BY 1 LIMIT 1",
			   qualified_name(log));
	if (run_query(sql) == 0)
		return false;
	*older_id = DatumGetInt64(sql_value(0, 0).value);
	return true;
}
