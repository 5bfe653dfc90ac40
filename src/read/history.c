/*
 * history.c
 *		rowlog.history(): one row's entries, in the order of the changes.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "read/history.h"

PG_FUNCTION_INFO_V1(rowlog_history);

#define CONTEXT_COLUMNS ", author::text, op_type, op_note, revision_id"

typedef struct Ranked
{
	Entry *entry;
	int64 rank; /* the highest id so far on its row's trail */
	int position;
} Ranked;

static int
compare_ranks(const ListCell *left, const ListCell *right)
{
	const Ranked *a = lfirst(left);
	const Ranked *b = lfirst(right);

	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return a->position - b->position;
}

/* Every row that ever had the key, with what it did under other keys. */
static List *
entries_of_key(const Timeline *table, Trail *trail, Span key)
{
	Place place = {trail_steps(trail, key)};
	SpanMap *seen = spanmap_new(place.at->count);
	List *ranked = NIL;
	List *entries = NIL;
	ListCell *cell;

	for (; place.index < place.at->count; place.index++)
	{
		int64 rank = PG_INT64_MIN;

		if (spanmap_get(seen, SPAN_OF_VARIABLE(place_step(place)->entry->id)))
			continue;
		foreach(cell, trail_through(trail, place))
		{
			Entry *entry = lfirst(cell);
			Ranked *item = palloc(sizeof(Ranked));

			rank = Max(rank, entry->id);
			*item = (Ranked){entry, rank, list_length(ranked)};
			*spanmap_slot(seen, SPAN_OF_VARIABLE(entry->id)) = item;
			if (had_same_key(table, entry->changed_at))
				ranked = lappend(ranked, item);
		}
	}
	list_sort(ranked, compare_ranks);
	foreach(cell, ranked)
		entries = lappend(entries, ((Ranked *) lfirst(cell))->entry);
	return entries;
}

static void
report_key_change(const Timeline *table, int elevel)
{
	ListCell *cell;

	foreach(cell, table->keys)
	{
		JournalRow *row = lfirst(cell);

		if (*row->detail != '\0' && !had_same_key(table, row->at))
		{
			ereport(
				elevel,
				errmsg("entries of %s from before its key was redefined are left out", table->name),
				errdetail(
					"Their pk holds the key of that time, which cannot be matched to today's."));
			return;
		}
	}
}

static History *
history_in(const Timeline *table, Oid log, Span key)
{
	History *history = palloc(sizeof(History));
	Trail *trail =
		trail_of_table(open_full_log(log)->name, table->relid, trail_condition(), CONTEXT_COLUMNS);

	history->log = log;
	history->entries = entries_of_key(table, trail, key);
	history->desc = trail->desc;
	return history;
}

/*
 * For a call whose first arguments are a table and a key: a History for each log that the
 * table has written to.  "elevel" is for saying that some entries cannot be found.
 */
List *
histories_of_call(FunctionCallInfo fcinfo, Timeline **table, int elevel)
{
	List *histories = NIL;
	Span key;
	ListCell *cell;

	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be NULL"));
	*table = timeline_open(PG_GETARG_OID(0), AccessShareLock);
	timeline_read_journal(*table);
	if ((key = key_of_argument(*table, fcinfo, 1)).data == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the key must not be empty"));
	foreach(cell, list_union_oid((*table)->state->logs, (*table)->coverage->logs))
		histories = lappend(histories, history_in(*table, lfirst_oid(cell), key));
	if (histories == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the log of %s was dropped", (*table)->name));
	report_key_change(*table, elevel);
	timeline_close(*table);
	return histories;
}

static void
return_entry(ReturnSetInfo *result, const Entry *entry, TupleDesc desc)
{
	Fields fields = entry_fields(entry);
	Datum *values = palloc(result->setDesc->natts * sizeof(Datum));
	bool *isnull = palloc0(result->setDesc->natts * sizeof(bool));
	int last = result->setDesc->natts - 1;

	/* All but the last two columns are the log's own. */
	for (int i = 0; i < last - 1; i++)
	{
		int column = SPI_fnumber(desc, NameStr(TupleDescAttr(result->setDesc, i)->attname));

		values[i] = SPI_getbinval(entry->tuple, desc, column, &isnull[i]);
	}
	values[1] = TimestampTzGetDatum(entry->changed_at);
	isnull[1] = false;
	values[last - 1] = fields_to_jsonb(&fields, false);
	isnull[last - 1] = entry->operation == OP_INSERT;
	values[last] = fields_to_jsonb(&fields, true);
	isnull[last] = entry_removes_row(entry);
	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

Datum
rowlog_history(PG_FUNCTION_ARGS)
{
	Timeline *table;
	MemoryContext per_entry;
	ListCell *history;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();
	per_entry = AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	foreach(history, histories_of_call(fcinfo, &table, NOTICE))
		foreach(cell, ((History *) lfirst(history))->entries)
		{
			CHECK_FOR_INTERRUPTS();
			MemoryContextSwitchTo(per_entry);
			return_entry((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell),
						 ((History *) lfirst(history))->desc);
			MemoryContextReset(per_entry);
		}
	SPI_finish();
	return (Datum) 0;
}
