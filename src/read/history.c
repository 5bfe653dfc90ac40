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

/* Adds every row that ever had the key, with what it did under other keys. */
static List *
add_rows(List *ranked, SpanMap *seen, const Timeline *table, Trail *trail, Span key)
{
	ListCell *cell;

	for (Place place = {trail_steps(trail, key)}; place.index < place.at->count; place.index++)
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
	return ranked;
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
history_in(Timeline *table, Oid log, Span key, bool exhaustive)
{
	History *history = palloc0(sizeof(History));
	const char *name = open_full_log(log)->name;
	Trail *trail = trail_of_table(name, table->relid, trail_condition(), CONTEXT_COLUMNS);
	SpanMap *seen = spanmap_new(0);
	List *ranked = add_rows(NIL, seen, table, trail, key);
	ListCell *cell;

	if (ranked == NIL || exhaustive)
		foreach(cell, other_spellings(table, key, name, trail_condition()))
			ranked = add_rows(ranked, seen, table, trail, span_of(lfirst(cell)));
	list_sort(ranked, compare_ranks);
	foreach(cell, ranked)
		history->entries = lappend(history->entries, ((Ranked *) lfirst(cell))->entry);
	history->log = log;
	history->desc = trail->desc;
	return history;
}

/*
 * For a call whose first arguments are a table and a key: a History for each log that the
 * table has written to.  "exhaustive" is for a caller to whom a missed entry is worse than
 * a scan of the log.
 */
List *
histories_of_call(FunctionCallInfo fcinfo, Timeline **table, bool exhaustive)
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
		histories = lappend(histories, history_in(*table, lfirst_oid(cell), key, exhaustive));
	if (histories == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the log of %s was dropped", (*table)->name));
	report_key_change(*table, exhaustive ? WARNING : NOTICE);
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
	foreach(history, histories_of_call(fcinfo, &table, false))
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
