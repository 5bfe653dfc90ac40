/*
 * id_scan.c
 *		Go through a log's ids, reading no more of each entry than its transaction.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "reader/id_scan.h"
#include "util/catalog.h"
#include "util/sql.h"

typedef struct IdScan
{
	IdVisitor visit;
	void *arg;
} IdScan;

static bool
visit_row(TupleTableSlot *row, void *arg)
{
	const IdScan *scan = arg;

	return scan->visit(DatumGetInt64(row->tts_values[0]),
					   row->tts_isnull[1] ? 0 : DatumGetInt64(row->tts_values[1]),
					   row->tts_isnull[2] ? 0 : DatumGetTimestampTz(row->tts_values[2]), scan->arg);
}

/*
 * In the order of the ids.  It is planned as a look-up, and with a LIMIT that limits nothing, so
 * that it walks the index and costs only as much as the visitor takes.
 */
void
each_id_from(Oid log, int64 first_id, IdVisitor visit, void *arg)
{
	Sql *sql = sql_new();

	sql_parameter(sql, INT8OID, Int64GetDatum(first_id));
	sql_parameter(sql, INT8OID, Int64GetDatum(PG_INT64_MAX));
	sql_append(sql,
			   "SELECT id::bigint, transaction_id::bigint, stamp::timestamptz FROM %s"
			   " WHERE id >= $1 ORDER BY id LIMIT $2",
			   qualified_name(log));
	sql_prepare_look_up(sql);
	sql_each_slot(sql, visit_row, &(IdScan){visit, arg});
}

static bool
note_number(TupleTableSlot *row, void *number)
{
	*(int64 *) number = DatumGetInt64(row->tts_values[0]);
	return true;
}

/* Of any table with a log's id, or 0 if it is empty. */
int64
highest_id(Oid log)
{
	Sql *sql = sql_new();
	int64 id = 0;

	sql_append(sql, "SELECT coalesce(max(id), 0)::bigint FROM %s", qualified_name(log));
	sql_each_slot(sql, note_number, &id);
	return id;
}

/* How many entries there are past one id, and up to another. */
int64
count_ids_after(Oid log, int64 after, int64 last_id)
{
	Sql *sql = sql_new();
	int64 count = 0;

	sql_parameter(sql, INT8OID, Int64GetDatum(after));
	sql_parameter(sql, INT8OID, Int64GetDatum(last_id));
	sql_append(sql, "SELECT count(*) FROM %s WHERE id > $1 AND id <= $2", qualified_name(log));
	sql_each_slot(sql, note_number, &count);
	return count;
}
