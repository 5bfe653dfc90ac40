/*
 * row_keys.c
 *		A table's live rows, and the keys that name them.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "format/key.h"
#include "reader/row_keys.h"

/* For FROM.  Triggers do not pass to inheritance children, so their rows do not count. */
char *
table_reference(Oid relid)
{
	return psprintf("%s%s", get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
					qualified_name(relid));
}

bool
column_is_masked(const Timeline *table, int column)
{
	const LogPlan *plan = table->coverage->plan;
	const Column *planned = plan ? plan_column(plan, span_of(column_name(table, column))) : NULL;

	return planned != NULL && planned->masked;
}

bool
column_is_monitored(const Timeline *table, int column)
{
	const LogPlan *plan = table->coverage->plan;
	const Column *planned = plan ? plan_column(plan, span_of(column_name(table, column))) : NULL;
	const ColumnState *recorded = state_column(table->state, column_name(table, column));

	return plan ? planned != NULL && planned->monitored : recorded != NULL && recorded->monitored;
}

/* From a row that starts with "*" to values indexed like the table's columns. */
NullableDatum *
row_of_values(const Timeline *table, const Datum *values, const bool *isnull)
{
	NullableDatum *row = palloc(table->desc->natts * sizeof(NullableDatum));

	for (int i = 0, next = 0; i < table->desc->natts; i++)
	{
		bool dropped = TupleDescAttr(table->desc, i)->attisdropped;

		row[i] =
			dropped ? (NullableDatum){.isnull = true} : (NullableDatum){values[next], isnull[next]};
		next += !dropped;
	}
	return row;
}

/* The same for a tuple. */
NullableDatum *
row_values(const Timeline *table, HeapTuple tuple, TupleDesc desc)
{
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *isnull = palloc(desc->natts * sizeof(bool));

	heap_deform_tuple(tuple, desc, values, isnull);
	return row_of_values(table, values, isnull);
}

Span
cell_text(Timeline *table, int column, NullableDatum value)
{
	if (value.isnull)
		return NULL_SPAN;
	return value_to_text(&table->codecs[column], value.value, palloc(TEXT_SCRATCH_SIZE));
}

typedef struct CellName
{
	const Timeline *table;
	int column;
	Span key;
} CellName;

static void
explain_cell(void *arg)
{
	CellName *cell = arg;

	errcontext("former value of column \"%s\" in row %s of %s",
			   column_name(cell->table, cell->column), span_to_cstring(cell->key),
			   cell->table->name);
}

/* It can fail, say for a domain that has gained a check. */
Datum
cell_value(Timeline *table, int column, Span key, Span text)
{
	ErrorContextCallback context = {error_context_stack, explain_cell,
									&(CellName){table, column, key}};
	Datum value;

	error_context_stack = &context;
	value = value_from_text(&table->codecs[column], text);
	error_context_stack = context.previous;
	return value;
}

Span
key_of_row(Timeline *table, const NullableDatum *row)
{
	Span *parts = palloc(table->key_count * sizeof(Span));

	for (int i = 0; i < table->key_count; i++)
		parts[i] = cell_text(table, table->key[i], row[table->key[i]]);
	return key_join(parts, table->key_count);
}

static void
check_part_count(const Timeline *table, int count)
{
	StringInfo names;

	if (count == table->key_count)
		return;
	names = makeStringInfo();
	for (int i = 0; i < table->key_count; i++)
		appendStringInfo(names, i > 0 ? ", %s" : "%s",
						 quote_identifier(column_name(table, table->key[i])));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the key of %s has %d part(s), not %d", table->name, table->key_count, count),
			errhint("Give it as ROW(%s).", names->data));
}

/* From the text in pk to one value for each of the key's columns. */
void
key_values(Timeline *table, Span key, Datum *values)
{
	List *parts = key_split(span_to_cstring(key), table->key_count);

	check_part_count(table, list_length(parts));
	for (int i = 0; i < table->key_count; i++)
		values[i] = value_from_text(&table->key_codecs[i], span_of(list_nth(parts, i)));
}

/* Adds one parameter for each of the key's columns, to be set by key_values(). */
void
append_key_condition(Sql *sql, const Timeline *table)
{
	for (int i = 0; i < table->key_count; i++)
	{
		Oid type = TupleDescAttr(table->desc, table->key[i])->atttypid;

		sql_append(sql, i > 0 ? " AND " : " WHERE ");
		generate_operator_clause(&sql->text, quote_identifier(column_name(table, table->key[i])),
								 type, lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr,
								 sql_parameter(sql, type, 0), type);
	}
}

static char *
text_of_any(Oid type, Datum value)
{
	TextCodec codec;

	text_codec_init(&codec, type, -1);
	return span_to_cstring(value_to_text(&codec, value, palloc(TEXT_SCRATCH_SIZE)));
}

static List *
parts_of_record(Datum record)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(record);
	TupleDesc desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header),
												 HeapTupleHeaderGetTypMod(header));
	List *parts = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		bool isnull;
		Datum value = GetAttributeByNum(header, (AttrNumber) (i + 1), &isnull);

		if (!TupleDescAttr(desc, i)->attisdropped)
			parts = lappend(parts,
							isnull ? NULL : text_of_any(TupleDescAttr(desc, i)->atttypid, value));
	}
	return parts;
}

/*
 * As the trigger would store it: ' 1' is 1, and a uuid may be in capitals.  A time without
 * a zone is in the caller's.
 */
static Span
canonical_part(Timeline *table, int column, char *typed)
{
	Form_pg_attribute attr = TupleDescAttr(table->desc, column);
	int32 typmod = attr->atttypmod;
	Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);
	Oid input;
	Oid ioparam;
	Datum value;

	if (typed == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the key must not be NULL"));
	getTypeInputInfo(type, &input, &ioparam);
	value = OidInputFunctionCall(input, typed, ioparam, -1);

	/* The column's scale pads 1.5 to 1.50, but must not round 1.504 to another row's key. */
	if (type == NUMERICOID)
	{
		Datum padded = OidInputFunctionCall(input, typed, ioparam, typmod);

		if (DatumGetBool(DirectFunctionCall2(numeric_eq, value, padded)))
			value = padded;
	}
	return cell_text(table, column, (NullableDatum){value});
}

/* A value of the key's type, a ROW(), or the text in pk.  NULL for the empty ROW(). */
Span
key_of_argument(Timeline *table, FunctionCallInfo fcinfo, int number)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, number);
	Span *canonical = palloc(table->key_count * sizeof(Span));
	List *parts;

	if (table->key_count == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not logged with a key", table->name),
				table->state->logs == NIL && table->coverage->logs == NIL
					? errhint("It has never been logged. rowlog.enable() starts logging a table.")
					: errhint("Give it a primary key, or query the log for its entries."));
	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the key must not be NULL"));

	if (!type_is_rowtype(type) || type == TupleDescAttr(table->desc, table->key[0])->atttypid)
		parts = key_split(text_of_any(type, PG_GETARG_DATUM(number)), table->key_count);
	else if ((parts = parts_of_record(PG_GETARG_DATUM(number))) == NIL)
		return NULL_SPAN;
	check_part_count(table, list_length(parts));
	for (int i = 0; i < table->key_count; i++)
		canonical[i] = canonical_part(table, table->key[i], list_nth(parts, i));
	return key_join(canonical, table->key_count);
}

/* Do equal values of the column have the same text?  That of a char(n) is unpadded. */
static bool
has_one_spelling(Form_pg_attribute attr)
{
	int32 typmod = attr->atttypmod;
	Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);
	TypeCacheEntry *cached = lookup_type_cache(type == BPCHAROID ? TEXTOID : type,
											   TYPECACHE_BTREE_OPFAMILY | TYPECACHE_EQ_OPR);
	Oid test = get_opfamily_proc(cached->btree_opf, cached->btree_opintype, cached->btree_opintype,
								 BTEQUALIMAGE_PROC);

	if (!OidIsValid(cached->eq_opr) || (type == NUMERICOID && typmod >= 0))
		return true;
	return OidIsValid(test) &&
		   DatumGetBool(OidFunctionCall1Coll(test, attr->attcollation,
											 ObjectIdGetDatum(cached->btree_opintype)));
}

/* A key's text in some entries. */
typedef struct Spelling
{
	char *text;
	TimestampTz last_used;
} Spelling;

typedef struct SpellingSearch
{
	Timeline *table;
	Span key;
	Datum *values; /* of the key */
	MemoryContext context;
	SpanMap *by_text;
	List *found; /* of Spelling */
} SpellingSearch;

static bool
equals_key(const SpellingSearch *search, Span text)
{
	Timeline *table = search->table;
	Datum *values = palloc(table->key_count * sizeof(Datum));

	key_values(table, text, values);
	for (int i = 0; i < table->key_count; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(table->desc, table->key[i]);
		TypeCacheEntry *cached = lookup_type_cache(attr->atttypid, TYPECACHE_EQ_OPR_FINFO);

		if (!DatumGetBool(FunctionCall2Coll(&cached->eq_opr_finfo, attr->attcollation, values[i],
											search->values[i])))
			return false;
	}
	return true;
}

static void
note_spelling(SpellingSearch *search, Span text, TimestampTz time)
{
	Spelling *spelling;

	if (text.data == NULL || is_token(text) || span_equal(text, search->key) ||
		!had_same_key(search->table, time))
		return;
	if ((spelling = spanmap_get(search->by_text, text)) != NULL)
		spelling->last_used = Max(spelling->last_used, time);
	else if (equals_key(search, text))
	{
		MemoryContext caller = MemoryContextSwitchTo(search->context);

		spelling = palloc(sizeof(Spelling));
		*spelling = (Spelling){span_to_cstring(text), time};
		*spanmap_slot(search->by_text, span_of(spelling->text)) = spelling;
		search->found = lappend(search->found, spelling);
		MemoryContextSwitchTo(caller);
	}
}

static bool
note_spellings(const Entry *entry, void *search)
{
	note_spelling(search, entry->pk, entry->changed_at);
	note_spelling(search, entry->old_pk, entry->changed_at);
	return true;
}

static int
compare_last_use(const ListCell *a, const ListCell *b)
{
	return timestamptz_cmp_internal(((Spelling *) lfirst(a))->last_used,
									((Spelling *) lfirst(b))->last_used);
}

/* A number's spellings differ in trailing zeros, so they lie together in the key's index. */
static void
narrow_to_number(EntryFilter *filter, Datum number)
{
	char *shortest = DatumGetCString(
		DirectFunctionCall1(numeric_out, DirectFunctionCall1(numeric_trim_scale, number)));

	filter->first_key = shortest;
	filter->last_key = psprintf(strchr(shortest, '.') ? "%s1" : "%s.1", shortest);
}

/*
 * Equal keys can differ in text, as 1.0 and 1.00 do, or two cases of a citext.  This gives
 * the key's other texts in the filter's entries, as C strings, the one used last at the end.
 * No index helps, but for most types there is nothing to search for.
 */
List *
other_spellings(Timeline *table, Span key, const EntryFilter *entries)
{
	SpellingSearch search = {table, key, palloc(table->key_count * sizeof(Datum)),
							 CurrentMemoryContext};
	EntryFilter filter = *entries;
	List *texts = NIL;
	bool exact = true;
	ListCell *cell;

	for (int i = 0; i < table->key_count; i++)
		exact &= has_one_spelling(TupleDescAttr(table->desc, table->key[i]));
	if (exact)
		return NIL;
	key_values(table, key, search.values);
	search.by_text = spanmap_new(0);
	filter.columns = 0;
	if (table->key_count == 1 && table->codecs[table->key[0]].base_type == NUMERICOID)
		narrow_to_number(&filter, search.values[0]);
	entries_scan(&filter, note_spellings, &search);
	list_sort(search.found, compare_last_use);
	foreach(cell, search.found)
		texts = lappend(texts, ((Spelling *) lfirst(cell))->text);
	return texts;
}
