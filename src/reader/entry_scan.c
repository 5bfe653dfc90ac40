/*
 * entry_scan.c
 *		From a filter to a query on a log, and from its rows to entries.
 *
 * The queries run with the caller's rights, under the active snapshot, and the same under any
 * search_path; the caller has connected to SPI.  They are conditions on bare columns, joined
 * by AND, because that is what the foreign table of a packed log can answer from few packs.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "citus/citus.h"
#include "format/pairs.h"
#include "reader/entry_scan.h"
#include "util/catalog.h"

/* What fills the fixed fields of an Entry. */
#define FIXED_COLUMNS                                                                              \
	(LOG_COLUMN(LOG_ID) | LOG_COLUMN(LOG_TRANSACTION_ID) | LOG_COLUMN(LOG_STAMP) |                 \
	 LOG_COLUMN(LOG_CHANGED_AT) | LOG_COLUMN(LOG_COMMAND_ID) | LOG_COLUMN(LOG_PRIOR_COMMAND_ID) |  \
	 LOG_COLUMN(LOG_REL) | LOG_COLUMN(LOG_OPERATION) | LOG_COLUMN(LOG_PK) |                        \
	 LOG_COLUMN(LOG_OLD_PK))

typedef struct EntryScan
{
	EntryFilter filter;
	Sql *sql;
	LogField fields[NUM_LOG_FIELDS]; /* that the query selects */
	int field_count;
	EntryShape shape;
	bool has_shape;
	bool is_distributed; /* its rel can be compared only once it is read; see node_table_ref.c */
	EntryVisitor visit;
	void *arg;
} EntryScan;

struct KeyQuery
{
	EntryScan scan;
};

static void
append_condition(Sql *sql, LogField field, const char *operator, Oid type, Datum value)
{
	sql_append(sql, " AND %s OPERATOR(pg_catalog.%s) %s", log_columns[field].name, operator,
			   sql_parameter(sql, type, value));
}

static void
append_text(Sql *sql, LogField field, const char *text)
{
	if (text != NULL)
		append_condition(sql, field, "=", TEXTOID, CStringGetTextDatum(text));
}

static void
append_bounds(Sql *sql, LogField field, Oid type, Bounds bounds)
{
	if (bounds.given && bounds.first == bounds.last)
		append_condition(sql, field, "=", type, Int64GetDatum(bounds.first));
	else if (bounds.given)
	{
		if (bounds.first > PG_INT64_MIN)
			append_condition(sql, field, ">=", type, Int64GetDatum(bounds.first));
		if (bounds.last < PG_INT64_MAX)
			append_condition(sql, field, "<=", type, Int64GetDatum(bounds.last));
	}
}

static void
append_any_table(Sql *sql, List *tables)
{
	sql_append(sql, " AND rel OPERATOR(pg_catalog.=) ANY (%s)",
			   sql_parameter(sql, OIDARRAYOID, oid_array(tables)));
}

/* The one place that says which entries are a table's. */
static void
append_table(Sql *sql, const EntryFilter *filter, bool by_rel)
{
	if (by_rel && filter->other_tables != NIL)
		append_any_table(sql, lcons_oid(filter->table, list_copy(filter->other_tables)));
	else if (by_rel && OidIsValid(filter->table))
		append_condition(sql, LOG_REL, "=", OIDOID, ObjectIdGetDatum(filter->table));
	append_text(sql, LOG_SCHEMA_NAME, filter->schema_name);
	append_text(sql, LOG_TABLE_NAME, filter->table_name);
}

static void
append_ids(Sql *sql, const int64 *ids, int count)
{
	Datum *elements = palloc(count * sizeof(Datum));
	ArrayType *array;

	for (int i = 0; i < count; i++)
		elements[i] = Int64GetDatum(ids[i]);
	array =
		construct_array(elements, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
	sql_append(sql, " AND id OPERATOR(pg_catalog.=) ANY (%s)",
			   sql_parameter(sql, INT8ARRAYOID, PointerGetDatum(array)));
}

static void
append_key_range(Sql *sql, const char *first, const char *last)
{
	const char *from = sql_parameter(sql, TEXTOID, CStringGetTextDatum(first));
	const char *to = sql_parameter(sql, TEXTOID, CStringGetTextDatum(last));

	for (int i = 0; i < 2; i++)
		sql_append(sql,
				   "%1$s COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.>=) %3$s AND "
				   "%2$s COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.<=) %4$s",
				   i == 0 ? " AND (pk" : " OR old_pk", i == 0 ? "pk" : "old_pk", from, to);
	sql_append(sql, ")");
}

/* Appends a SELECT of the filter's entries, to which more conditions can be added. */
static void
append_select(EntryScan *scan)
{
	const EntryFilter *filter = &scan->filter;
	Sql *sql = scan->sql;

	scan->field_count = 0;
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if ((FIXED_COLUMNS | filter->columns) & LOG_COLUMN(field))
		{
			sql_append(sql, "%s %s%s", scan->field_count == 0 ? "SELECT" : ",",
					   log_columns[field].name,
					   field == LOG_AUTHOR || field == LOG_OPERATION ? "::pg_catalog.text" : "");
			scan->fields[scan->field_count++] = field;
		}
	sql_append(sql, " FROM %s WHERE true", qualified_name(filter->log));
	scan->is_distributed = has_node_table_refs(filter->log);
	append_table(sql, filter, !scan->is_distributed);
	append_bounds(sql, LOG_ID, INT8OID, filter->id);
	append_bounds(sql, LOG_TRANSACTION_ID, INT8OID, filter->transaction_id);
	append_bounds(sql, LOG_STAMP, TIMESTAMPTZOID, filter->stamp);
	append_bounds(sql, LOG_CHANGED_AT, TIMESTAMPTZOID, filter->changed_at);
	append_text(sql, LOG_REVISION_ID, filter->revision_id);
	if (filter->ids != NULL)
		append_ids(sql, filter->ids, filter->id_count);
	if (filter->first_key != NULL)
		append_key_range(sql, filter->first_key, filter->last_key);
}

static bool
visit_row(TupleTableSlot *row, void *arg)
{
	EntryScan *scan = arg;
	const Entry *entry;

	if (!scan->has_shape)
		scan->shape = entry_shape(row->tts_tupleDescriptor, scan->fields, scan->field_count,
								  scan->filter.columns);
	scan->has_shape = true;
	entry = entry_from_row(&scan->shape, row->tts_values, row->tts_isnull);
	if (scan->is_distributed && OidIsValid(scan->filter.table) &&
		entry->rel != scan->filter.table && !list_member_oid(scan->filter.other_tables, entry->rel))
		return true;
	if (scan->filter.accept != NULL && !scan->filter.accept(entry, scan->filter.accept_arg))
		return true;
	return scan->visit(entry, scan->arg);
}

/* Streams the filter's entries to "visit".  Returns false if that ended the scan. */
bool
entries_scan(const EntryFilter *filter, EntryVisitor visit, void *arg)
{
	EntryScan scan = {*filter, sql_new(), .visit = visit, .arg = arg};

	append_select(&scan);
	if (filter->order != IN_ANY_ORDER)
		sql_append(scan.sql, " ORDER BY id%s", filter->order == IN_ID_ORDER ? "" : " DESC");
	if (filter->limit > 0)
		sql_append(scan.sql, " LIMIT %s",
				   sql_parameter(scan.sql, INT8OID, Int64GetDatum(filter->limit)));
	if (filter->walks_index)
		sql_prepare_look_up(scan.sql);
	return sql_each_slot(scan.sql, visit_row, &scan);
}

static bool
note_id(const Entry *entry, void *id)
{
	*(int64 *) id = entry->id;
	return false;
}

/* The highest id that the snapshot shows, or 0 in an empty log. */
int64
last_entry_id(Oid log)
{
	int64 id = 0;

	entries_scan(&(EntryFilter){log, .order = IN_REVERSE_ID_ORDER, .limit = 1}, note_id, &id);
	return id;
}

/* Takes a bigint[] and a timestamptz[]: is there an entry for each id, with that changed_at? */
bool
log_has_entries(Oid log, Datum ids, Datum times)
{
	Sql *sql = sql_new();

	sql_parameter(sql, INT8ARRAYOID, ids);
	sql_parameter(sql, TIMESTAMPTZARRAYOID, times);
	sql_append(
		sql,
		"SELECT FROM ROWS FROM (pg_catalog.unnest($1), pg_catalog.unnest($2)) wanted (id, at)"
		" WHERE NOT EXISTS (SELECT FROM %s e WHERE e.id OPERATOR(pg_catalog.=) wanted.id"
		" AND e.changed_at OPERATOR(pg_catalog.=) wanted.at) LIMIT 1",
		qualified_name(log));
	return sql_run(sql, true) == 0;
}

/*
 * Every look-up by key goes through this query, which lasts as long as the current memory
 * context.  An entry that changes a row's key belongs to the old key too.
 */
KeyQuery *
key_query_prepare(const EntryFilter *filter)
{
	KeyQuery *query = palloc(sizeof(KeyQuery));
	EntryScan *scan = &query->scan;

	*scan = (EntryScan){*filter, sql_new()};
	sql_parameter(scan->sql, TEXTOID, 0);
	append_select(scan);
	sql_append(scan->sql, " AND pk OPERATOR(pg_catalog.=) $1 UNION ALL ");
	append_select(scan);
	sql_append(scan->sql, " AND old_pk OPERATOR(pg_catalog.=) $1 AND pk OPERATOR(pg_catalog.<>) $1"
						  " AND operation OPERATOR(pg_catalog.=) 'UPDATE'");

	/* Citus makes no generic plan for a query of several shards. */
	if (!citus_manages(filter->log))
		sql_prepare_look_up(scan->sql);
	return query;
}

/* The same for the entries whose data_old has a given text in this column.  It needs an index. */
KeyQuery *
old_value_query_prepare(const EntryFilter *filter, const char *column, bool updates_only)
{
	KeyQuery *query = palloc(sizeof(KeyQuery));
	EntryScan *scan = &query->scan;

	*scan = (EntryScan){*filter, sql_new()};
	sql_parameter(scan->sql, TEXTOID, 0);
	append_select(scan);
	sql_append(scan->sql,
			   " AND (data_old OPERATOR(%s.->) %s::pg_catalog.text) OPERATOR(pg_catalog.=) $1",
			   quote_identifier(get_namespace_name(pairs_schema())), quote_literal_cstr(column));
	if (updates_only)
		sql_append(scan->sql, " AND operation OPERATOR(pg_catalog.=) 'UPDATE'");
	sql_prepare_look_up(scan->sql);
	return query;
}

/* As entries_scan(), in no order. */
bool
key_query_run(KeyQuery *query, Span key, EntryVisitor visit, void *arg)
{
	EntryScan *scan = &query->scan;
	bool whole;

	scan->visit = visit;
	scan->arg = arg;
	scan->sql->values[0] = span_to_text(key);
	whole = sql_each_slot(scan->sql, visit_row, scan);
	pfree(DatumGetPointer(scan->sql->values[0]));
	return whole;
}
