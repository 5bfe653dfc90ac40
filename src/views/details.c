/*
 * details.c
 *		The rows of the view transaction_details.
 *
 * The view calls this for each entry, and gets the properties which that entry was the
 * last in its transaction to change.  So the columns that a query filters or sorts by
 * are plain columns of the log, and its indexes work.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "reader/row_chain.h"
#include "util/catalog.h"
#include "views/properties.h"

PG_FUNCTION_INFO_V1(rowlog_entry_details);

/* After the log and the entry come the values that the entry shares with its siblings. */
#define FIRST_SHARED_ARGUMENT 2
#define NUM_SHARED_ARGUMENTS 5

/*
 * The transaction is a range so that the planner keeps to the key's index.  Where most
 * transactions are small it would take an index on transaction_id, and read a large
 * transaction once for each of its entries.
 */
#define SHARED_CONDITION                                                                            \
	" AND transaction_id BETWEEN $2 AND $2 AND stamp = $3 AND schema_name = $4 AND table_name = $5" \
	" AND rel = $6"

/* Lasts for one query. */
typedef struct Reader
{
	Oid log;
	Trail *trail;
	TupleDesc entry_desc;
	bool rel_is_text; /* as in a central log; else it is a regclass */

	/* A row changed n times in one transaction would otherwise be worked out n times. */
	MemoryContext memo_context;
	SpanMap *memo; /* from a memo_name() to a Rows */
} Reader;

typedef struct Row
{
	int64 entry;
	HeapTuple tuple;
} Row;

typedef struct Rows
{
	List *rows;
} Rows;

static Reader *
make_reader(FunctionCallInfo fcinfo, HeapTupleHeader entry)
{
	MemoryContext owner = fcinfo->flinfo->fn_mcxt;
	MemoryContext caller = MemoryContextSwitchTo(owner);
	Reader *reader = palloc0(sizeof(Reader));
	Sql *condition = trail_condition();

	reader->log = PG_GETARG_OID(0);
	reader->entry_desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(entry),
													 HeapTupleHeaderGetTypMod(entry));
	check_entry_columns(reader->entry_desc);
	reader->memo_context = AllocSetContextCreate(owner, "rowlog details", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < NUM_SHARED_ARGUMENTS; i++)
		sql_parameter(condition, get_fn_expr_argtype(fcinfo->flinfo, FIRST_SHARED_ARGUMENT + i), 0);
	reader->rel_is_text = get_typlen(condition->types[NUM_SHARED_ARGUMENTS]) == -1;
	sql_append(condition, SHARED_CONDITION);
	reader->trail = trail_prepare(qualified_name(reader->log), condition);
	sql_keep(reader->trail->plan, owner);
	MemoryContextSwitchTo(caller);
	return reader;
}

/* Sets the trail to the entry's table and transaction.  False if the entry stands alone. */
static bool
aim_trail(Reader *reader, const Entry *entry, FunctionCallInfo fcinfo)
{
	for (int i = 0; i < NUM_SHARED_ARGUMENTS; i++)
	{
		if (PG_ARGISNULL(FIRST_SHARED_ARGUMENT + i))
			return false;
		reader->trail->query->values[i + 1] = PG_GETARG_DATUM(FIRST_SHARED_ARGUMENT + i);
	}
	return entry->pk.data != NULL;
}

static HeapTuple
property_tuple(const Property *property, TupleDesc desc)
{
	const char *action = property->old == NULL ? "create" : "update";
	Datum values[] = {span_to_text(property->name),
					  CStringGetTextDatum(property->new ? action : "delete"),
					  property->old ? JsonbPGetDatum(JsonbValueToJsonb(property->old)) : 0,
					  property->new ? JsonbPGetDatum(JsonbValueToJsonb(property->new)) : 0};
	bool isnull[] = {false, false, property->old == NULL, property->new == NULL};

	return heap_form_tuple(desc, values, isnull);
}

/* Names one entry of the trail's table and transaction, or all those at its key. */
static Span
memo_name(const Reader *reader, const Entry *entry, bool whole_key)
{
	const Datum *shared = reader->trail->query->values + 1;
	int64 numbers[] = {entry->transaction_id, entry->stamp, whole_key, whole_key ? 0 : entry->id};
	Span parts[] = {SPAN_OF_VARIABLE(numbers), entry->pk, span_of_text(shared[2]),
					span_of_text(shared[3]),
					reader->rel_is_text ? span_of_text(shared[4]) : SPAN_OF_VARIABLE(shared[4])};
	int length = 0;
	char *name;

	for (size_t i = 0; i < lengthof(parts); i++)
		length += parts[i].len + 1;
	name = palloc0(length);
	for (int i = 0, at = 0; at < length; at += parts[i++].len + 1)
		memcpy(name + at, parts[i].data, parts[i].len);
	return (Span){name, length};
}

static Rows *
recall(const Reader *reader, const Entry *entry)
{
	Rows *rows = reader->memo ? spanmap_get(reader->memo, memo_name(reader, entry, true)) : NULL;

	if (rows == NULL && reader->memo != NULL)
		rows = spanmap_get(reader->memo, memo_name(reader, entry, false));
	return rows;
}

static void
add_row(Rows *rows, const Property *property, TupleDesc desc)
{
	Row *row = palloc(sizeof(Row));

	*row = (Row){property->last_entry->id, property_tuple(property, desc)};
	rows->rows = lappend(rows->rows, row);
}

static void
memorize(Reader *reader, List *entries, bool whole_key, TupleDesc desc)
{
	List *properties = changed_properties(entries);
	MemoryContext caller;
	ListCell *cell;

	if (MemoryContextMemAllocated(reader->memo_context, false) > work_mem * (Size) 1024)
	{
		MemoryContextReset(reader->memo_context);
		reader->memo = NULL;
	}
	caller = MemoryContextSwitchTo(reader->memo_context);
	if (reader->memo == NULL)
		reader->memo = spanmap_new(0);
	for (int i = 0; i < (whole_key ? 1 : list_length(entries)); i++)
		*spanmap_slot(reader->memo, memo_name(reader, list_nth(entries, i), whole_key)) =
			palloc0(sizeof(Rows));
	foreach(cell, properties)
		add_row(spanmap_get(reader->memo,
							memo_name(reader, ((Property *) lfirst(cell))->last_entry, whole_key)),
				lfirst(cell), desc);
	MemoryContextSwitchTo(caller);
}

/* Whether the row's entries are just those at one key, so that one memo serves them all. */
static bool
fills_key(List *entries, const KeySteps *at)
{
	ListCell *cell;

	foreach(cell, entries)
		if (entry_changes_key((Entry *) lfirst(cell)))
			return false;
	return list_length(entries) == at->count;
}

/* The entry's rows, and perhaps those of its siblings. */
static Rows *
rows_around(Reader *reader, Entry *entry, FunctionCallInfo fcinfo)
{
	TupleDesc desc = ((ReturnSetInfo *) fcinfo->resultinfo)->setDesc;
	List *entries;
	Rows *rows;
	Place place;
	ListCell *cell;

	if (aim_trail(reader, entry, fcinfo))
	{
		if ((rows = recall(reader, entry)) != NULL)
			return rows;
		trail_reset(reader->trail);
		entries =
			trail_find(reader->trail, entry, &place) ? trail_through(reader->trail, place) : NIL;
		if (list_length(entries) > 1)
			memorize(reader, entries, fills_key(entries, place.at), desc);
		if (list_length(entries) > 1 && (rows = recall(reader, entry)) != NULL)
			return rows;
	}
	rows = palloc0(sizeof(Rows));
	entries = changed_properties(list_make1(entry));
	foreach(cell, entries)
		add_row(rows, lfirst(cell), desc);
	return rows;
}

Datum
rowlog_entry_details(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Reader *reader = fcinfo->flinfo->fn_extra;
	HeapTupleData row = {0};
	Entry *entry;
	Rows *rows;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return (Datum) 0;
	row.t_data = PG_GETARG_HEAPTUPLEHEADER(1);
	row.t_len = HeapTupleHeaderGetDatumLength(row.t_data);

	SPI_connect();
	if (reader == NULL || reader->log != PG_GETARG_OID(0) ||
		reader->entry_desc->tdtypeid != HeapTupleHeaderGetTypeId(row.t_data) ||
		reader->entry_desc->tdtypmod != HeapTupleHeaderGetTypMod(row.t_data))
		fcinfo->flinfo->fn_extra = reader = make_reader(fcinfo, row.t_data);
	entry = entry_read(&row, reader->entry_desc);
	rows = rows_around(reader, entry, fcinfo);
	foreach(cell, rows->rows)
		if (((Row *) lfirst(cell))->entry == entry->id)
			tuplestore_puttuple(result->setResult, ((Row *) lfirst(cell))->tuple);
	SPI_finish();
	return (Datum) 0;
}
