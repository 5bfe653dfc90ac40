/*
 * rewrite.c
 *		Change or remove entries, whether they are rows of the log or lie in packs.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "store/rewrite.h"
#include "util/catalog.h"
#include "util/sql.h"

struct Rewriter
{
	MemoryContext context;
	Oid log;
	SPIPlanPtr update;
	bool replaces[NUM_LOG_FIELDS]; /* the columns that "update" sets */
};

Rewriter *
rewrite_begin(Oid log)
{
	Rewriter *rewriter = palloc0(sizeof(Rewriter));

	rewriter->context = CurrentMemoryContext;
	rewriter->log = log;
	return rewriter;
}

/* The parameters are the id, the stamp, and then the columns that the edit replaces. */
static void
prepare_update(Rewriter *rewriter, const EntryEdit *edit)
{
	Sql *sql = sql_new();

	sql_parameter(sql, INT8OID, 0);
	sql_parameter(sql, TIMESTAMPTZOID, 0);
	sql_append(sql, "UPDATE %s SET", qualified_name(rewriter->log));
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (edit->replaces[field])
		{
			const char *name = log_columns[field].name;
			const char *comma = sql->count > 2 ? "," : "";
			Oid type = get_atttype(rewriter->log, get_attnum(rewriter->log, name));

			sql_append(sql, "%s %s = %s", comma, name, sql_parameter(sql, type, 0));
		}
	sql_append(sql, " WHERE id OPERATOR(pg_catalog.=) $1 AND stamp OPERATOR(pg_catalog.=) $2");
	if (rewriter->update != NULL)
		SPI_freeplan(rewriter->update);
	rewriter->update = sql_prepare(sql, CURSOR_OPT_GENERIC_PLAN);
	memcpy(rewriter->replaces, edit->replaces, sizeof(edit->replaces));
}

/* False if the entry is no row of the log, or if a trigger or rule kept it as it was. */
static bool
update_row(Rewriter *rewriter, const EntryEdit *edit)
{
	MemoryContext caller = CurrentMemoryContext;
	Datum values[NUM_LOG_FIELDS + 2] = {Int64GetDatum(edit->id), TimestampTzGetDatum(edit->stamp)};
	char nulls[NUM_LOG_FIELDS + 2] = {' ', ' '};
	int count = 2;

	if (rewriter->update == NULL ||
		memcmp(rewriter->replaces, edit->replaces, sizeof(edit->replaces)) != 0)
		prepare_update(rewriter, edit);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (edit->replaces[field])
		{
			values[count] = edit->with.values[field];
			nulls[count++] = edit->with.isnull[field] ? 'n' : ' ';
		}
	SPI_execute_plan(rewriter->update, values, nulls, false, 0);
	MemoryContextSwitchTo(caller);
	return SPI_processed > 0;
}

/*
 * Copies what it needs.  Edits are cheapest in the order of their ids, and may not show before
 * rewrite_end().
 */
void
rewrite_entry(Rewriter *rewriter, const EntryEdit *edit)
{
	if (!update_row(rewriter, edit))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not erase entry " INT64_FORMAT, edit->id),
			errdetail(
				"Another transaction changed it, or a trigger or rule on the log kept it as it was."));
}

void
rewrite_end(Rewriter *rewriter)
{
	if (rewriter->update != NULL)
		SPI_freeplan(rewriter->update);
	pfree(rewriter);
}

/*
 * Removes the entries whose stamp is before a time and not in a timestamptz[], and tells the
 * journal.  It uses the active snapshot, under which the caller chose those stamps.
 */
RemovedEntries
remove_entries_before(Oid log, TimestampTz before, Datum spared_stamps)
{
	bool has_ids = get_atttype(log, get_attnum(log, "id")) == INT8OID;
	Sql *sql = sql_new();

	sql_parameter(sql, TIMESTAMPTZOID, TimestampTzGetDatum(before));
	sql_parameter(sql, TIMESTAMPTZARRAYOID, spared_stamps);
	sql_append(sql,
			   "%sDELETE FROM %s WHERE stamp OPERATOR(pg_catalog.<) $1 "
			   "AND stamp OPERATOR(pg_catalog.<>) ALL ($2)",
			   has_ids ? "WITH gone AS (" : "", qualified_name(log));
	if (has_ids)
		sql_append(sql,
				   " RETURNING id) SELECT pg_catalog.count(*), coalesce(pg_catalog.min(id), 0),"
				   " coalesce(pg_catalog.max(id), 0) FROM gone");
	SPI_execute_snapshot(sql_prepare(sql, 0), sql->values, NULL, GetActiveSnapshot(),
						 InvalidSnapshot, false, true, 0);
	if (!has_ids)
		return (RemovedEntries){(int64) SPI_processed};
	return (RemovedEntries){DatumGetInt64(sql_value(0, 0).value),
							DatumGetInt64(sql_value(0, 1).value),
							DatumGetInt64(sql_value(0, 2).value)};
}
