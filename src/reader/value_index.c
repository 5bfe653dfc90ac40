/*
 * value_index.c
 *		Find the entries by which rows left a parent, through an index on data_old -> 'column'.
 *
 * That compares texts, and sees no INSERT.  So it serves only if equal values have one text, and
 * if every row that left has an entry for it, which holds the foreign key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "format/pairs.h"
#include "reader/value_index.h"

/* For one name that one of the columns has had. */
typedef struct LookUp
{
	int index; /* in the foreign key */
	KeyQuery *query;
} LookUp;

struct ValueIndex
{
	ForeignKey *key;
	List *look_ups;
};

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Do a parent and the children that refer to it have the same text in these columns? */
static bool
has_one_text(const ColumnPair *pair, Oid child_type)
{
	Oid type = pair->codecs[PARENT_SIDE].type;

	if (is_integer(type))
		return is_integer(child_type);
	if (type == TEXTOID || type == BPCHAROID)
		return (child_type == type || (type == TEXTOID && child_type == VARCHAROID)) &&
			   get_collation_isdeterministic(pair->collation);
	return type == child_type &&
		   (type == UUIDOID || type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID ||
			type == BYTEAOID || type == BOOLOID || type_is_enum(type));
}

/* Is it data_old -> 'name'? */
static bool
is_old_value(Oid log, Node *expression, const char *name)
{
	OpExpr *call = (OpExpr *) expression;
	Var *store;
	Const *key;

	if (!IsA(call, OpExpr) || list_length(call->args) != 2 ||
		strcmp(get_opname(call->opno), "->") != 0)
		return false;
	store = linitial(call->args);
	key = lsecond(call->args);
	return IsA(store, Var) && store->varattno == get_attnum(log, log_columns[LOG_DATA_OLD].name) &&
		   IsA(key, Const) && key->consttype == TEXTOID && !key->constisnull &&
		   span_equal(span_of_text(key->constvalue), span_of(name));
}

/* Any condition but the documented one might keep the planner from using the index. */
static bool
covers_all_values(Oid log, List *predicate, const char *name)
{
	NullTest *test = list_length(predicate) == 1 ? linitial(predicate) : NULL;

	return predicate == NIL ||
		   (test != NULL && IsA(test, NullTest) && test->nulltesttype == IS_NOT_NULL &&
			is_old_value(log, (Node *) test->arg, name));
}

static bool
has_index_on(Oid log, const char *name)
{
	Relation rel = relation_open(log, AccessShareLock);
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		found |= index->rd_index->indisvalid && index->rd_index->indkey.values[0] == 0 &&
				 (index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == HASH_AM_OID) &&
				 is_old_value(log, linitial(RelationGetIndexExpressions(index)), name) &&
				 covers_all_values(log, RelationGetIndexPredicate(index), name);
		index_close(index, AccessShareLock);
	}
	relation_close(rel, NoLock);
	return found;
}

/*
 * No index reaches into packs, which lie in a child table.  And under row security the server
 * does not use this one, since hstore's operator is not marked as leakproof.
 */
static bool
log_can_use_index(Oid log)
{
	return (get_rel_relkind(log) == RELKIND_PARTITIONED_TABLE ||
			find_inheritance_children(log, NoLock) == NIL) &&
		   check_enable_rls(log, InvalidOid, true) != RLS_ENABLED &&
		   DatumGetBool(DirectFunctionCall2(has_schema_privilege_id,
											ObjectIdGetDatum(pairs_schema()),
											CStringGetTextDatum("USAGE")));
}

static List *
names_of_column(const Timeline *table, int column)
{
	List *names = list_make1(makeString(column_name(table, column)));
	ListCell *cell;

	foreach(cell, table->events[column])
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_RENAME)
			names = list_append_unique(names,
									   makeString(pstrdup(((JournalRow *) lfirst(cell))->subject)));
	return names;
}

/* NULL if the log lacks an index, or if one would not find every row. */
ValueIndex *
value_index_open(ForeignKey *key, const ColumnGroup *columns, const EntryFilter *filter)
{
	const Timeline *table = columns->table;
	ValueIndex *index = palloc(sizeof(ValueIndex));
	ListCell *cell;

	*index = (ValueIndex){key};
	if (table->coverage->why_not_all != NULL || !had_same_key(table, DT_NOBEGIN) ||
		!log_can_use_index(filter->log))
		return NULL;
	for (int i = 0; i < key->count; i++)
	{
		int column = columns->columns[i];

		if (!has_one_text(&key->pairs[i], table->codecs[column].base_type) ||
			column_had_event(table, column, JOURNAL_UNMONITOR, DT_NOBEGIN))
			return NULL;
		foreach(cell, names_of_column(table, column))
		{
			LookUp *look_up = palloc(sizeof(LookUp));

			if (!has_index_on(filter->log, strVal(lfirst(cell))))
				return NULL;

			/* A DELETE has all the columns, so the last one is enough to find it. */
			*look_up = (LookUp){
				i, old_value_query_prepare(filter, strVal(lfirst(cell)), i < key->count - 1)};
			index->look_ups = lappend(index->look_ups, look_up);
		}
	}
	return index;
}

/* Visits the entries that took one of the parent's KeyValues from a row, and those that hide it. */
void
value_index_search(ValueIndex *index, List *values, EntryVisitor visit, void *arg)
{
	ListCell *cell;
	ListCell *value;

	foreach(cell, index->look_ups)
	{
		LookUp *look_up = lfirst(cell);
		TextCodec *codec = &index->key->pairs[look_up->index].codecs[PARENT_SIDE];
		SpanMap *done = spanmap_new(0);

		key_query_run(look_up->query, span_of(MASKED_TEXT), visit, arg);
		foreach(value, values)
		{
			Span text = value_to_text(codec, ((KeyValue *) lfirst(value))->datums[look_up->index],
									  palloc(TEXT_SCRATCH_SIZE));
			void **slot = spanmap_slot(done, text);

			if (*slot != NULL)
				continue;
			*slot = index;
			key_query_run(look_up->query, text, visit, arg);
		}
	}
}

/* Visits the entries in which a former value of the foreign key was erased. */
void
value_index_search_erased(ValueIndex *index, EntryVisitor visit, void *arg)
{
	ListCell *cell;

	foreach(cell, index->look_ups)
		key_query_run(((LookUp *) lfirst(cell))->query, span_of(ERASED_TEXT), visit, arg);
}
