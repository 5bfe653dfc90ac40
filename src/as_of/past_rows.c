/*
 * past_rows.c
 *		Make the rows that as_of() returns.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"

#include "as_of/as_of.h"
#include "format/key.h"

/* A virtual generated column.  It is never stored, so it is computed from the past row. */
typedef struct VirtualColumn
{
	int column;
	Bitmapset *inputs; /* indexes of columns */
	ExprState *expression;
	ExprContext *context;
} VirtualColumn;

static VirtualColumn *
prepare_virtual(const Timeline *table, int column)
{
	VirtualColumn *virtual = palloc0(sizeof(VirtualColumn));
	Node *expression = build_column_default(table->rel, column + 1);
	Bitmapset *attnums = NULL;

	pull_varattnos(expression, 1, &attnums);
	for (int i = -1; (i = bms_next_member(attnums, i)) >= 0;)
	{
		int input = i + FirstLowInvalidHeapAttributeNumber - 1;

		if (input < 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot go back in %s: column \"%s\" is computed from a system column",
						   table->name, column_name(table, column)));
		virtual->inputs = bms_add_member(virtual->inputs, input);
	}
	virtual->column = column;
	virtual->expression = ExecInitExpr(expression_planner((Expr *) expression), NULL);
	virtual->context = CreateStandaloneExprContext();
	virtual->context->ecxt_scantuple = MakeSingleTupleTableSlot(table->desc, &TTSOpsVirtual);
	return virtual;
}

/* Call this once past->time is set, before the first row. */
void
prepare_past_rows(Past *past)
{
	ListCell *cell;

	foreach(cell, past->time->computed)
		past->virtuals = lappend(past->virtuals, prepare_virtual(past->table, lfirst_int(cell)));
}

static NullableDatum
compute(const VirtualColumn *virtual, const Datum *values, const bool *isnull)
{
	TupleTableSlot *slot = ExecClearTuple(virtual->context->ecxt_scantuple);
	NullableDatum result;

	memcpy(slot->tts_values, values, slot->tts_tupleDescriptor->natts * sizeof(Datum));
	memcpy(slot->tts_isnull, isnull, slot->tts_tupleDescriptor->natts * sizeof(bool));
	ExecStoreVirtualTuple(slot);
	result.value = ExecEvalExpr(virtual->expression, virtual->context, &result.isnull);
	return result;
}

/* "unknown" has the columns that are unknown in this row alone. */
static void
return_values(const Past *past, const NullableDatum *row, Bitmapset *unknown)
{
	int count = past->table->desc->natts;
	Datum *values = palloc(count * sizeof(Datum));
	bool *isnull = palloc(count * sizeof(bool));
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		values[i] = row[i].value;
		isnull[i] = row[i].isnull || !past->time->known[i];
		if (!past->time->known[i] && past->virtuals != NIL)
			unknown = bms_add_member(unknown, i);
	}
	foreach(cell, past->virtuals)
	{
		VirtualColumn *virtual = lfirst(cell);

		if (!bms_overlap(virtual->inputs, unknown))
		{
			NullableDatum result = compute(virtual, values, isnull);

			values[virtual->column] = result.value;
			isnull[virtual->column] = result.isnull;
		}
	}
	tuplestore_putvalues(past->result->setResult, past->result->setDesc, values, isnull);
}

/* A row that no entry has touched since. */
void
return_live_row(const Past *past, const NullableDatum *row)
{
	return_values(past, row, NULL);
}

/* erase() keeps pk, so the key is known even where its columns were erased. */
static Span
past_text(const Past *past, const RowDelta *delta, int column)
{
	static const char *const reasons[] = {[CELL_UNTOUCHED] = "was not stored",
										  [CELL_MASKED] = "is masked",
										  [CELL_ERASED] = "was erased"};
	Timeline *table = past->table;
	Cell cell = delta->before[column];

	if (cell.state == CELL_KNOWN)
		return cell.text;
	for (int i = 0; i < table->key_count; i++)
	{
		List *parts = key_split(span_to_cstring(delta->key), table->key_count);

		if (table->key[i] == column && list_length(parts) == table->key_count)
			return span_of(list_nth(parts, i));
	}
	if (!past->partial)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot go back in %s: column \"%s\" of row %s %s", table->name,
					   column_name(table, column), span_to_cstring(delta->key),
					   reasons[cell.state]),
				errhint("With partial => true, unknown values are NULL."));
	return NULL_SPAN;
}

/*
 * For a delta that reaches from the past time to the live row, which has the columns that it
 * did not touch.  "live" is NULL if the delta ends in a DELETE, or has taken in the live row.
 */
void
return_past_row(const Past *past, const RowDelta *delta, const NullableDatum *live)
{
	Timeline *table = past->table;
	NullableDatum *row = palloc(table->desc->natts * sizeof(NullableDatum));
	Bitmapset *unknown = NULL;

	for (int i = 0; i < table->desc->natts; i++)
	{
		Span text;

		if (live != NULL && delta->before[i].state == CELL_UNTOUCHED)
		{
			row[i] = live[i];
			continue;
		}
		text = past->time->known[i] ? past_text(past, delta, i) : NULL_SPAN;
		row[i] = (NullableDatum){text.data ? cell_value(table, i, delta->key, text) : 0,
								 text.data == NULL};
		if (text.data == NULL && delta->before[i].state != CELL_KNOWN)
			unknown = bms_add_member(unknown, i);
	}
	return_values(past, row, unknown);
}
