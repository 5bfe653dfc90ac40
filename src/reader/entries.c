/*
 * entries.c
 *		Read entries, and put those of one key in the order of the changes.
 *
 * Between transactions the ids are in order, because a writer holds its row or its
 * key until it commits.  Inside one they are not: a statement's entries are written
 * when it ends, after those of the statements that its triggers ran.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "format/pairs.h"
#include "reader/entries.h"

enum
{
	COL_ID,
	COL_TRANSACTION_ID,
	COL_STAMP,
	COL_CHANGED_AT,
	COL_OPERATION,
	COL_PK,
	COL_OLD_PK,
	COL_COMMAND_ID,
	COL_PRIOR_COMMAND_ID,
	COL_DATA_OLD,
	COL_DATA_NEW,
	COL_LAYOUT,
	NUM_COLUMNS
};

/* Call this once for each query whose rows go to entry_read(). */
void
check_entry_columns(TupleDesc desc)
{
	Oid hstore = pairs_type();
	const Oid types[NUM_COLUMNS] = {INT8OID, INT8OID, TIMESTAMPTZOID, TIMESTAMPTZOID,
									TEXTOID, TEXTOID, TEXTOID,		  INT4OID,
									INT4OID, hstore,  hstore,		  TEXTOID};

	for (int i = 0; i < NUM_COLUMNS; i++)
		if (i == desc->natts || TupleDescAttr(desc, i)->atttypid != types[i])
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("the log's columns do not have the types of a full log"),
					errhint("rowlog.create_log() completes a log."));
}

/* By the first letter, so that an edited entry still reads. */
static Operation
parse_operation(Span name)
{
	for (Operation operation = 0; name.len > 0 && operation < NUM_OPERATIONS; operation++)
		if ((char) pg_ascii_toupper(name.data[0]) == operation_name(operation)[0])
			return operation;
	return OP_UPDATE;
}

/* The entry points into the tuple, which starts with ENTRY_COLUMNS. */
Entry *
entry_read(HeapTuple tuple, TupleDesc desc)
{
	Entry *entry = palloc(sizeof(Entry));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *isnull = palloc(desc->natts * sizeof(bool));

#define COLUMN(column, getter, otherwise) (isnull[column] ? (otherwise) : getter(values[column]))
	heap_deform_tuple(tuple, desc, values, isnull);
	entry->id = COLUMN(COL_ID, DatumGetInt64, 0);
	entry->transaction_id = COLUMN(COL_TRANSACTION_ID, DatumGetInt64, 0);
	entry->stamp = COLUMN(COL_STAMP, DatumGetTimestampTz, 0);
	entry->changed_at = COLUMN(COL_CHANGED_AT, DatumGetTimestampTz, entry->stamp);
	entry->operation = parse_operation(COLUMN(COL_OPERATION, span_of_text, NULL_SPAN));
	entry->pk = COLUMN(COL_PK, span_of_text, NULL_SPAN);
	entry->old_pk = COLUMN(COL_OLD_PK, span_of_text, NULL_SPAN);
	entry->command = COLUMN(COL_COMMAND_ID, (int64) DatumGetCommandId, NO_COMMAND);
	entry->prior_command = COLUMN(COL_PRIOR_COMMAND_ID, (int64) DatumGetCommandId, NO_COMMAND);
#undef COLUMN
	entry->data_old = (NullableDatum){values[COL_DATA_OLD], isnull[COL_DATA_OLD]};
	entry->data_new = (NullableDatum){values[COL_DATA_NEW], isnull[COL_DATA_NEW]};
	entry->layout = (NullableDatum){values[COL_LAYOUT], isnull[COL_LAYOUT]};
	entry->tuple = tuple;
	if (entry->operation != OP_UPDATE || entry->pk.data == NULL ||
		span_equal(entry->old_pk, entry->pk))
		entry->old_pk = NULL_SPAN;
	pfree(values);
	pfree(isnull);
	return entry;
}

Step
step_at(Entry *entry, Span key)
{
	if (entry_changes_key(entry))
		return (Step){entry, span_equal(key, entry->pk) ? MOVE_ENTER : MOVE_LEAVE};
	if (entry->operation == OP_UPDATE)
		return (Step){entry, MOVE_STAY};
	return (Step){entry, entry->operation == OP_INSERT ? MOVE_ENTER : MOVE_LEAVE};
}

/* Ids repeat after a restore, but not together with the stamp. */
static bool
same_transaction(const Entry *a, const Entry *b)
{
	return a->transaction_id != 0 && a->transaction_id == b->transaction_id && a->stamp == b->stamp;
}

/* One row's stay at the key. */
typedef struct Stay
{
	int64 last_command;
	bool inferred; /* a step was matched to it across an update that has no entry */
	int rank;
} Stay;

typedef struct Placed
{
	Step step;
	Stay *stay;
	int position;
} Placed;

static int
compare_commands(const void *left, const void *right)
{
	const Step *a = left;
	const Step *b = right;

	if (a->entry->command != b->entry->command)
		return a->entry->command < b->entry->command ? -1 : 1;
	if (a->move != b->move)
		return a->move < b->move ? -1 : 1;
	return (a->entry->id > b->entry->id) - (a->entry->id < b->entry->id);
}

static int
compare_places(const void *left, const void *right)
{
	const Placed *a = left;
	const Placed *b = right;

	return a->stay->rank != b->stay->rank ? a->stay->rank - b->stay->rank
										  : a->position - b->position;
}

/*
 * The stay whose last version the step replaced.  An update of unmonitored columns
 * has no entry, so the version can be newer than the stay's last command.
 */
static Stay *
stay_continued_by(List *open, Step *step)
{
	Stay *best = NULL;
	int possible = 0;
	int exact = 0;
	bool doubt = false;
	ListCell *cell;

	foreach(cell, open)
	{
		Stay *stay = lfirst(cell);

		/* If that match was wrong, this step may be the stay's after all. */
		if (stay->last_command > step->entry->prior_command)
		{
			doubt |= stay->inferred && step->entry->prior_command != NO_COMMAND;
			continue;
		}
		if (best == NULL || stay->last_command > best->last_command)
			best = stay;
		possible++;
		exact += stay->last_command == step->entry->prior_command;
	}
	step->uncertain = (possible > 1 || doubt) && exact != 1;
	if (best != NULL)
		best->inferred |= exact == 0;
	return best;
}

/*
 * One row's versions are made by ever later commands.  But a BEFORE trigger can free
 * a key for the earlier command that fired it, and a deferrable key can be held by two
 * rows at once.  So the steps are split by row, and the rows then take turns: first the
 * one that was there, last the one that stays.
 */
static void
order_transaction(Step *steps, int count)
{
	Placed *placed = palloc(count * sizeof(Placed));
	List *open = NIL;
	ListCell *cell;

	qsort(steps, count, sizeof(Step), compare_commands);
	for (int i = 0; i < count; i++)
	{
		Stay *stay = steps[i].move == MOVE_ENTER ? NULL : stay_continued_by(open, &steps[i]);

		CHECK_FOR_INTERRUPTS();
		if (stay == NULL)
		{
			stay = palloc0(sizeof(Stay));
			stay->rank = steps[i].move == MOVE_ENTER ? i : -1;
			open = lappend(open, stay);
		}
		stay->last_command = steps[i].entry->command;
		if (steps[i].move == MOVE_LEAVE)
			open = list_delete_ptr(open, stay);
		placed[i] = (Placed){steps[i], stay, i};
	}
	foreach(cell, open)
		((Stay *) lfirst(cell))->rank += count + 1;
	qsort(placed, count, sizeof(Placed), compare_places);
	for (int i = 0; i < count; i++)
		steps[i] = placed[i].step;
}

/* Takes one key's steps in the order of their ids. */
void
order_steps(Step *steps, int count)
{
	for (int start = 0, end; start < count; start = end)
	{
		for (end = start + 1;
			 end < count && same_transaction(steps[start].entry, steps[end].entry);)
			end++;
		if (end - start > 1)
			order_transaction(steps + start, end - start);
	}
}

/* The steps of the key and transaction that each_key() is in. */
typedef struct Batch
{
	MemoryContext context;
	TupleDesc desc;
	Oid rel;
	List *steps;
	StepVisitor visit;
	void *arg;
} Batch;

static void
visit_batch(Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	int count = list_length(batch->steps);
	Step *steps = palloc(count * sizeof(Step));

	for (int i = 0; i < count; i++)
		steps[i] = *(Step *) list_nth(batch->steps, i);
	order_steps(steps, count);
	if (count > 0)
		batch->visit(batch->rel, steps, count, batch->desc, batch->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->context);
	batch->steps = NIL;
}

static void
add_to_batch(HeapTuple row, TupleDesc desc, void *arg)
{
	Batch *batch = arg;
	Step *first = batch->steps ? linitial(batch->steps) : NULL;
	Step *step;
	bool isnull;
	Oid rel = DatumGetObjectId(heap_getattr(row, NUM_COLUMNS + 1, desc, &isnull));
	Datum key_column = heap_getattr(row, NUM_COLUMNS + 2, desc, &isnull);
	Span key = isnull ? NULL_SPAN : span_of_text(key_column);

	if (batch->desc == NULL)
	{
		check_entry_columns(desc);
		MemoryContextSwitchTo(MemoryContextGetParent(batch->context));
		batch->desc = CreateTupleDescCopy(desc);
	}
	if (first != NULL &&
		(rel != batch->rel || key.data == NULL || !span_equal(key, step_key(first)) ||
		 !same_transaction(first->entry, entry_read(row, desc))))
		visit_batch(batch);

	MemoryContextSwitchTo(batch->context);
	step = palloc(sizeof(Step));
	*step = step_at(entry_read(heap_copytuple(row), desc), key);
	batch->rel = rel;
	batch->steps = lappend(batch->steps, step);
}

/*
 * Calls "visit" with the ordered steps of each key and transaction, key by key, for the
 * entries that meet the condition.  The server sorts them, so memory stays bounded.
 */
void
each_key(const char *log, Sql *condition, StepVisitor visit, void *arg)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog key", ALLOCSET_DEFAULT_SIZES);
	Batch batch = {context, .visit = visit, .arg = arg};
	Sql query = *condition;

	initStringInfo(&query.text);
	sql_append(&query,
			   "SELECT " ENTRY_COLUMNS
			   ", rel::oid, pk COLLATE \"C\" FROM %1$s WHERE %2$s UNION ALL "
			   "SELECT " ENTRY_COLUMNS ", rel::oid, old_pk COLLATE \"C\" FROM %1$s "
			   "WHERE old_pk <> pk AND operation = 'UPDATE' AND %2$s ORDER BY %3$d, %4$d, 1",
			   log, condition->text.data, NUM_COLUMNS + 2, NUM_COLUMNS + 1);
	sql_each_row(&query, add_to_batch, &batch);
	visit_batch(&batch);
	MemoryContextDelete(context);
}
