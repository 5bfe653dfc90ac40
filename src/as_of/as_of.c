/*
 * as_of.c
 *		rowlog.as_of(): its entry point, and one row as it was.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "as_of/row_delta.h"
#include "reader/row_chain.h"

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

/* Rows must take turns at the key, up to the one that is there now.  Returns that, or NULL. */
static NullableDatum *
check_key(const Past *past, const KeySteps *at)
{
	Span key = step_key(&at->steps[0]);
	NullableDatum *row = live_row(past, key);

	if (row != NULL && !span_equal(key_of_row(past->table, row), key))
		row = NULL;
	for (int i = 0; i < at->count; i++)
	{
		bool occupied = i + 1 < at->count ? at->steps[i + 1].move != MOVE_ENTER : row != NULL;

		if (occupied == (at->steps[i].move == MOVE_LEAVE))
			refuse_row(past, key, occupied ? ROW_BACK : ROW_GONE);
	}
	return row;
}

/* Returns false if no row had this very text as its key.  Else it is followed to its end. */
static bool
return_first_row(const Past *past, Trail *trail, KeySteps *at)
{
	Place place = {at};
	List *checked = list_make1(at);
	Fragment fragment;

	if (at->count == 0)
		return false;
	check_key(past, at);
	if (place_step(place)->move == MOVE_ENTER)
		return false;

	fragment = fragment_new(past, step_key(place_step(place)));
	do
	{
		if (!list_member_ptr(checked, place.at))
		{
			check_key(past, place.at);
			checked = lappend(checked, place.at);
		}
		fragment_add_step(past, &fragment, place_step(place));
	} while (!entry_removes_row(place_step(place)->entry) && trail_move(trail, &place, 1));

	if (!entry_removes_row(place_step(place)->entry))
	{
		NullableDatum *row = check_key(past, place.at);
		Fragment live;

		if (row == NULL)
			refuse_row(past, fragment.key, ROW_GONE);
		live = fragment_of_live_row(past, fragment.key, row);
		fragment_append(past, &fragment, &live);
	}
	return_past_row(past, &fragment);
	return true;
}

static Sql *
undone_entries(const Past *past)
{
	Sql *condition = trail_condition();

	append_undone_condition(condition, past->cutoff);
	return condition;
}

static void
return_row(const Past *past, Span key)
{
	Timeline *table = past->table;
	const char *log = table->coverage->plan->log->name;
	Trail *trail = trail_of_table(log, table->relid, undone_entries(past), "");
	NullableDatum *row;
	ListCell *cell;

	if (return_first_row(past, trail, trail_steps(trail, key)))
		return;
	row = live_row(past, key);
	if (row != NULL && trail_steps(trail, key_of_row(table, row))->count == 0)
	{
		return_live_row(past, row);
		return;
	}
	foreach(cell, other_spellings(table, key, log, undone_entries(past)))
		if (return_first_row(past, trail, trail_steps(trail, span_of(lfirst(cell)))))
			return;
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
	if (past.table->coverage->plan != NULL)
		leaves_of(past.table->coverage->plan->log->relid, AccessShareLock);

	/* One snapshot for the table and the log, taken after the locks. */
	PushActiveSnapshot(GetTransactionSnapshot());
	timeline_read_journal(past.table);
	past.cutoff = cutoff_at(past.table, PG_GETARG_TIMESTAMPTZ(1), past.partial);
	key = key_of_argument(past.table, fcinfo, 2);
	if (key.data == NULL)
		return_past_table(&past);
	else
		return_row(&past, key);
	if (past.table->rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		check_snapshot(past.table); /* ATTACH PARTITION does not wait for readers */
	PopActiveSnapshot();
	timeline_close(past.table);
	SPI_finish();
	return (Datum) 0;
}
