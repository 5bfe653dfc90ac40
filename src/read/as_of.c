/*
 * as_of.c
 *		rowlog.as_of(): its entry point, and one row as it was.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "read/fragment.h"
#include "read/trail.h"

PG_FUNCTION_INFO_V1(rowlog_as_of);

/* NULL if there is none. */
static NullableDatum *
live_row(const Past *past, Span key)
{
	Sql *sql = sql_new();

	sql_append(sql, "SELECT * FROM %s", table_reference(past->table->relid));
	append_key_condition(sql, past->table);
	key_values(past->table, key, sql->values);
	if (sql_run(sql, true) == 0)
		return NULL;
	return row_values(past->table, SPI_tuptable->vals[0], SPI_tuptable->tupdesc);
}

/* Folds the steps of the row at "place", up to its DELETE or its live version. */
static Fragment
follow_row(const Past *past, Trail *trail, Place place)
{
	Fragment fragment = fragment_new(past, step_key(place_step(place)));
	Fragment live;
	NullableDatum *row;
	Span key;
	bool deleted;

	do
	{
		Step *step = place_step(place);

		fragment_add_step(past, &fragment, step);
		deleted = entry_removes_row(step->entry);
		if (place.index + 1 < place.at->count &&
			(step[0].move == MOVE_LEAVE) != (step[1].move == MOVE_ENTER))
			refuse_row(past, fragment.key, step->move == MOVE_LEAVE ? ROW_BACK : ROW_GONE);
	} while (!deleted && trail_move(trail, &place, 1));
	if (deleted && place.index + 1 < place.at->count)
		return fragment;

	key = step_key(place_step(place));
	row = live_row(past, key);
	if (row != NULL && !span_equal(key_of_row(past->table, row), key))
		row = NULL;
	if (deleted == (row != NULL))
		refuse_row(past, key, deleted ? ROW_BACK : ROW_GONE);
	if (row != NULL)
	{
		live = fragment_of_live_row(past, key, row);
		fragment_append(past, &fragment, &live);
	}
	return fragment;
}

static void
return_row(const Past *past, Span key)
{
	Timeline *table = past->table;
	NullableDatum *row = live_row(past, key);
	Sql *undone = trail_condition();
	Trail *trail;
	Place first = {0};
	Fragment fragment;

	append_undone_condition(undone, past->cutoff);
	trail = trail_of_table(table->coverage->plan->log->name, table->relid, undone, "");
	first.at = trail_steps(trail, key);

	/* Equal keys can differ in text, as 1.0 and 1.00 do. */
	if (first.at->count == 0 && row != NULL)
		first.at = trail_steps(trail, key_of_row(table, row));
	if (first.at->count == 0 && row != NULL)
		return_live_row(past, row);
	else if (first.at->count > 0 && place_step(first)->move != MOVE_ENTER)
	{
		fragment = follow_row(past, trail, first);
		return_past_row(past, &fragment);
	}
}

Datum
rowlog_as_of(PG_FUNCTION_ARGS)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	Oid relid = get_typ_typrelid(type);
	Past past = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	Span key;

	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("type %s is not the row type of a table", format_type_be(type)),
				errhint("Name the table as in as_of(NULL::users, ...)."));
	if (PG_ARGISNULL(1) || PG_ARGISNULL(3))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the time and partial must not be NULL"));

	/* Errors name keys, so the check cannot wait for the table's scan. */
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));

	SPI_connect();
	past.table = timeline_open(relid, AccessShareLock);
	past.partial = PG_GETARG_BOOL(3);
	InitMaterializedSRF(fcinfo, 0);

	/* One snapshot for the table, the log and the journal, taken after the locks. */
	PushActiveSnapshot(GetTransactionSnapshot());
	timeline_read_journal(past.table);
	past.cutoff = cutoff_at(past.table, PG_GETARG_TIMESTAMPTZ(1), past.partial);
	key = key_of_argument(past.table, fcinfo, 2);
	if (key.data == NULL)
		return_past_table(&past);
	else
		return_row(&past, key);
	PopActiveSnapshot();
	timeline_close(past.table);
	SPI_finish();
	return (Datum) 0;
}
