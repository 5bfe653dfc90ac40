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

/* From a tuple that starts with "*" to values indexed like the table's columns. */
NullableDatum *
row_values(const Timeline *table, HeapTuple tuple, TupleDesc desc)
{
	NullableDatum *row = palloc(table->desc->natts * sizeof(NullableDatum));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *isnull = palloc(desc->natts * sizeof(bool));

	heap_deform_tuple(tuple, desc, values, isnull);
	for (int i = 0, next = 0; i < table->desc->natts; i++)
	{
		bool dropped = TupleDescAttr(table->desc, i)->attisdropped;

		row[i] =
			dropped ? (NullableDatum){.isnull = true} : (NullableDatum){values[next], isnull[next]};
		next += !dropped;
	}
	return row;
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
				errmsg("%s is not logged with a key", table->name));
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

typedef struct Search
{
	Timeline *table;
	Datum *values;
	MemoryContext context;
	List *found;
} Search;

static void
compare_spelling(HeapTuple row, TupleDesc desc, void *arg)
{
	Search *search = arg;
	Timeline *table = search->table;
	Datum *values = palloc(table->key_count * sizeof(Datum));
	bool isnull;
	Span key = span_of_text(SPI_getbinval(row, desc, 1, &isnull));

	if (!had_same_key(table, DatumGetTimestampTz(SPI_getbinval(row, desc, 2, &isnull))))
		return;
	key_values(table, key, values);
	for (int i = 0; i < table->key_count; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(table->desc, table->key[i]);
		TypeCacheEntry *cached = lookup_type_cache(attr->atttypid, TYPECACHE_EQ_OPR_FINFO);

		if (!DatumGetBool(FunctionCall2Coll(&cached->eq_opr_finfo, attr->attcollation, values[i],
											search->values[i])))
			return;
	}
	MemoryContextSwitchTo(search->context);
	search->found = lappend(search->found, span_to_cstring(key));
}

/* A number's spellings differ in trailing zeros, so they lie together in the key's index. */
static void
narrow_to_number(Sql *query, Datum number)
{
	char *shortest = DatumGetCString(
		DirectFunctionCall1(numeric_out, DirectFunctionCall1(numeric_trim_scale, number)));
	char *from = sql_parameter(query, TEXTOID, CStringGetTextDatum(shortest));
	char *to = sql_parameter(
		query, TEXTOID,
		CStringGetTextDatum(psprintf(strchr(shortest, '.') ? "%s1" : "%s.1", shortest)));

	sql_append(
		query,
		" AND (pk COLLATE \"C\" BETWEEN %1$s AND %2$s OR old_pk COLLATE \"C\" BETWEEN %1$s AND %2$s)",
		from, to);
}

/*
 * Equal keys can differ in text, as 1.0 and 1.00 do, or two cases of a citext.  This gives
 * the key's other texts in the entries that meet a trail's condition.  No index helps, but
 * for most types there is nothing to search for.
 */
List *
other_spellings(Timeline *table, Span key, const char *log, const Sql *condition)
{
	Search search = {table, palloc(table->key_count * sizeof(Datum)), CurrentMemoryContext};
	Sql query = *condition;
	bool exact = true;

	for (int i = 0; i < table->key_count; i++)
		exact &= has_one_spelling(TupleDescAttr(table->desc, table->key[i]));
	if (exact)
		return NIL;
	key_values(table, key, search.values);
	query.values[0] = span_to_text(key);
	initStringInfo(&query.text);
	sql_append(&query,
			   "SELECT spelling, max(coalesce(changed_at, stamp)) FROM %s, "
			   "LATERAL (VALUES (pk), (old_pk)) AS keys (spelling) "
			   "WHERE spelling <> $1 AND rel = %u::oid AND %s",
			   log, table->relid, condition->text.data);
	if (table->key_count == 1 && table->codecs[table->key[0]].base_type == NUMERICOID)
		narrow_to_number(&query, search.values[0]);
	sql_append(&query, " GROUP BY 1 ORDER BY 2");
	sql_each_row(&query, compare_spelling, &search);
	return search.found;
}
