/*
 * changes.c
 *		rowlog.changes(): how a table's rows at two times differ, key by key.
 *
 * One sorted pass over the entries in between folds each key's.  Only the first row at a key and
 * the last one count.  If they are one row, the answer has the columns that its entries changed.
 * If not, it needs all of each: an INSERT or DELETE has them, and moved_rows.c finds the rest.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "changes/moved_rows.h"
#include "json/field_json.h"
#include "reader/key_scan.h"

PG_FUNCTION_INFO_V1(rowlog_changes);

enum
{
	PARAM_TABLE,
	PARAM_SINCE,
	PARAM_UNTIL
};

/* A column of the answer. */
typedef struct ShownColumn
{
	int index;
	Field field; /* its name and tag */
	bool masked;
} ShownColumn;

typedef struct Changes
{
	const PastTime *span;
	ShownColumn *columns; /* in jsonb's order */
	int column_count;
	MovedRows *moved;
	MemoryContext context;
	MemoryContext per_key;
	MemoryContext per_row; /* for any but the first row at a key */
	MemoryContext per_step;
	ReturnSetInfo *result;
} Changes;

/* What one row did while it had the key. */
typedef struct RowAtKey
{
	RowDelta delta;
	Entry *key_change; /* by which it came or went, if so; without its columns */
} RowAtKey;

static int
compare_names(const void *a, const void *b)
{
	return span_compare(((const ShownColumn *) a)->field.name,
						((const ShownColumn *) b)->field.name);
}

static void
choose_columns(Changes *changes)
{
	const Timeline *table = changes->span->table;

	changes->columns = palloc(table->desc->natts * sizeof(ShownColumn));
	for (int i = 0; i < table->desc->natts; i++)
		if (changes->span->known[i])
			changes->columns[changes->column_count++] =
				(ShownColumn){i,
							  {span_of(column_name(table, i)),
							   .tag = tag_of_type(TupleDescAttr(table->desc, i)->atttypid)},
							  column_is_masked(table, i)};
	qsort(changes->columns, changes->column_count, sizeof(ShownColumn), compare_names);
}

/* Two hidden values may differ, unless they are one and the same.  An untouched cell is NULL. */
static bool
cells_differ(Cell old, Cell new)
{
	if (old.text.data == new.text.data)
		return false;
	return !span_equal(old.text, new.text) || old.state > CELL_KNOWN || new.state > CELL_KNOWN;
}

static void
put_cell(JsonBuilder *object, const ShownColumn *column, Cell cell)
{
	JsonbValue *value;

	if (cell.text.data == NULL)
		value = json_string(NULL_SPAN);
	else if (cell.state == CELL_ERASED)
		value = json_string(span_of(ERASED_TEXT));
	else if (cell.state == CELL_MASKED || column->masked)
		value = json_string(span_of(MASKED_TEXT));
	else
		value = field_json(&column->field, cell.text);
	json_put(object, column->field.name, value);
}

/* "old" and "new" are the rows at the key, or NULL where there was none. */
static void
return_change(const Changes *changes, Span key, const Cell *old, const Cell *new)
{
	JsonBuilder objects[2] = {NEW_OBJECT, NEW_OBJECT};
	bool any = old == NULL || new == NULL;
	Datum values[4];
	bool isnull[4] = {false, false, old == NULL, new == NULL};

	for (int i = 0; i < changes->column_count; i++)
	{
		const ShownColumn *column = &changes->columns[i];

		if (old != NULL && new != NULL && !cells_differ(old[column->index], new[column->index]))
			continue;
		any = true;
		if (old != NULL)
			put_cell(&objects[0], column, old[column->index]);
		if (new != NULL)
			put_cell(&objects[1], column, new[column->index]);
	}
	if (!any)
		return;
	values[0] = span_to_text(key);
	values[1] = CStringGetTextDatum(operation_name(!old	  ? OP_INSERT
												   : !new ? OP_DELETE
														  : OP_UPDATE));
	for (int side = 0; side < 2; side++)
		values[2 + side] =
			isnull[2 + side] ? 0 : JsonbPGetDatum(JsonbValueToJsonb(json_finish(&objects[side])));
	tuplestore_putvalues(changes->result->setResult, changes->result->setDesc, values, isnull);
}

/* The row's delta with every column, over the whole span. */
static RowDelta
whole_delta(Changes *changes, const RowAtKey *row)
{
	if (row->key_change == NULL)
		return row->delta;
	if (changes->moved == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(changes->context);

		changes->moved = moved_rows_new(changes->span);
		MemoryContextSwitchTo(caller);
	}
	return moved_row_delta(changes->moved, row->key_change);
}

/* For the rows that had the key at the span's start and at its end, or NULL. */
static void
return_rows(Changes *changes, Span key, const RowAtKey *first, const RowAtKey *last)
{
	RowDelta old = {0};
	RowDelta new = last ? whole_delta(changes, last) : old;

	/* A row that left the key and came back is one row, whose delta starts here. */
	if (last != NULL && last->key_change != NULL && span_equal(new.key, key) &&
		new.before[changes->span->table->key[0]].state != CELL_UNTOUCHED)
		old = new;
	else if (first != NULL)
		old = whole_delta(changes, first);
	return_change(changes, key, old.before, new.after);
}

static void
add_step(Changes *changes, RowAtKey *row, const Step *step)
{
	MemoryContext caller = MemoryContextSwitchTo(changes->per_step);

	row_delta_add_step(&row->delta, step);
	if (entry_changes_key(step->entry) && row->key_change == NULL)
	{
		MemoryContextSwitchTo(row->delta.context);
		row->key_change = palloc(sizeof(Entry));
		*row->key_change =
			(Entry){step->entry->id, .stamp = step->entry->stamp, .pk = span_copy(step->entry->pk)};
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(changes->per_step);
}

/* Folds the steps at one key, of which "group" has the first. */
static void
fold_key(Changes *changes, KeyScan *scan, StepGroup group)
{
	bool was_occupied = group.steps[0].move != MOVE_ENTER;
	bool occupied = was_occupied;
	RowAtKey first = {row_delta_new(changes->span, step_key(&group.steps[0]))};
	RowAtKey last;
	RowAtKey *current = &first;
	bool first_left = false;
	Span key = first.delta.key;

	do
	{
		for (const Step *step = group.steps; step < group.steps + group.count; step++)
		{
			CHECK_FOR_INTERRUPTS();
			if (occupied == (step->move == MOVE_ENTER))
				refuse_row(changes->span, key, occupied ? ROW_GONE : ROW_BACK);
			if (step->move == MOVE_ENTER && first_left)
			{
				MemoryContextReset(changes->per_row);
				MemoryContextSwitchTo(changes->per_row);
				last = (RowAtKey){row_delta_new(changes->span, key)};
				MemoryContextSwitchTo(changes->per_key);
				current = &last;
			}
			add_step(changes, current, step);
			occupied = step->move != MOVE_LEAVE;
			first_left |= !occupied;
		}
	} while (!group.ends_key && key_scan_next(scan, &group));

	if (was_occupied || occupied)
		return_rows(changes, key, was_occupied ? &first : NULL, occupied ? current : NULL);
}

static void
return_changes(const PastTime *span, ReturnSetInfo *result)
{
	MemoryContext context = CurrentMemoryContext;
	Changes changes = {span, .context = context, .result = result};
	EntryFilter filter = entries_after(span);
	KeyScan *scan = key_scan_begin(&filter, GROUPS_IN_ORDER);
	StepGroup group;

	choose_columns(&changes);
	changes.per_key = AllocSetContextCreate(context, "rowlog key", ALLOCSET_DEFAULT_SIZES);
	changes.per_row = AllocSetContextCreate(context, "rowlog row", ALLOCSET_DEFAULT_SIZES);
	changes.per_step = AllocSetContextCreate(context, "rowlog step", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(changes.per_key);
	for (; key_scan_next(scan, &group); MemoryContextReset(changes.per_key))
		fold_key(&changes, scan, group);
	MemoryContextSwitchTo(context);
	key_scan_end(scan);
}

static void
check_arguments(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(PARAM_TABLE) || PG_ARGISNULL(PARAM_SINCE))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", PG_ARGISNULL(PARAM_TABLE) ? "the table" : "since"));
	if (!PG_ARGISNULL(PARAM_UNTIL) &&
		PG_GETARG_TIMESTAMPTZ(PARAM_UNTIL) < PG_GETARG_TIMESTAMPTZ(PARAM_SINCE))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("until must not be earlier than since"));
}

Datum
rowlog_changes(PG_FUNCTION_ARGS)
{
	const PastTime *until = NULL;
	Timeline *table;

	check_arguments(fcinfo);
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	table = open_past(PG_GETARG_OID(PARAM_TABLE));
	require_coverage(table, table->coverage->why_not_all);
	if (!PG_ARGISNULL(PARAM_UNTIL))
		until = past_time(table, PG_GETARG_TIMESTAMPTZ(PARAM_UNTIL));
	return_changes(reachable_span(table, PG_GETARG_TIMESTAMPTZ(PARAM_SINCE), until),
				   (ReturnSetInfo *) fcinfo->resultinfo);
	close_past(table);
	SPI_finish();
	return (Datum) 0;
}
