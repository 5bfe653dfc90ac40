/*
 * foreign_keys.c
 *		The foreign keys that refer to a table, and their way of comparing values.
 *
 * Texts cannot be compared instead: 1.0 refers to 1.00, and under some collations "a" to "A".
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "config/triggers.h"
#include "journal/table_state.h"
#include "reader/foreign_keys.h"
#include "util/sql.h"

/* Is it logged under its own name, or was it once? */
bool
table_has_entries(Oid relid)
{
	return logging_triggers(relid) != NIL || state_replay(journal_read(relid, NULL))->logs != NIL;
}

/* The partitions that are logged under their own names, and those that are not logged at all. */
static List *
split_partitions(Oid relid, bool *any_logged)
{
	List *tables = NIL;
	bool below = false;
	ListCell *cell;

	check_stack_depth();
	if (table_has_entries(relid))
		*any_logged = true;
	else if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		foreach(cell, find_inheritance_children(relid, NoLock))
			tables = list_concat(tables, split_partitions(lfirst_oid(cell), &below));
	*any_logged |= below;
	return below ? tables : list_make1_oid(relid);
}

/* The tables under whose names the log has this one's rows.  Some may not be logged. */
static List *
tables_standing_for(Oid relid)
{
	bool any_logged = false;
	ListCell *cell;

	foreach(cell, ancestors_of(relid))
		if (table_has_entries(lfirst_oid(cell)))
			return list_make1_oid(lfirst_oid(cell));
	return split_partitions(relid, &any_logged);
}

/* A column's text is read as the operator's operand, which stands in for an implicit cast. */
static void
prepare_pair(ColumnPair *pair, Oid operator, const Oid * types, Oid collation)
{
	Oid operands[2];
	RegProcedure hashes[2] = {InvalidOid, InvalidOid};

	*pair = (ColumnPair){operator, collation };
	op_input_types(operator, & operands[PARENT_SIDE], &operands[CHILD_SIDE]);
	fmgr_info(get_opcode(operator), &pair->equals);
	pair->hashable = op_hashjoinable(operator, getBaseType(types[PARENT_SIDE])) &&
					 get_op_hash_functions(operator, & hashes[PARENT_SIDE], &hashes[CHILD_SIDE]);
	for (KeySide side = PARENT_SIDE; side <= CHILD_SIDE; side++)
	{
		bool generic = get_typtype(operands[side]) == TYPTYPE_PSEUDO;

		text_codec_init(&pair->codecs[side], generic ? getBaseType(types[side]) : operands[side],
						-1);
		if (pair->hashable)
			fmgr_info(hashes[side], &pair->hashes[side]);
	}
}

static ForeignKey *
read_foreign_key(HeapTuple tuple, Oid child)
{
	Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(tuple);
	ForeignKey *key = palloc(sizeof(ForeignKey));
	const Oid tables[2] = {[PARENT_SIDE] = form->confrelid, [CHILD_SIDE] = form->conrelid};
	AttrNumber columns[2][INDEX_MAX_KEYS];
	Oid operators[INDEX_MAX_KEYS];

	*key = (ForeignKey){NameStr(form->conname), child, .is_equality = true};
	key->acts_on_update = form->confupdtype != FKCONSTR_ACTION_NOACTION &&
						  form->confupdtype != FKCONSTR_ACTION_RESTRICT;
	DeconstructFkConstraintRow(tuple, &key->count, columns[CHILD_SIDE], columns[PARENT_SIDE],
							   operators, NULL, NULL, NULL, NULL);
	key->pairs = palloc(key->count * sizeof(ColumnPair));
	for (int i = 0; i < key->count; i++)
	{
		Oid types[2];
		Oid collations[2];
		int32 typmod;

		for (KeySide side = PARENT_SIDE; side <= CHILD_SIDE; side++)
		{
			key->names[side] =
				lappend(key->names[side], get_attname(tables[side], columns[side][i], false));
			get_atttypetypmodcoll(tables[side], columns[side][i], &types[side], &typmod,
								  &collations[side]);
		}
		key->is_equality &= get_mergejoin_opfamilies(operators[i]) != NIL;
		prepare_pair(&key->pairs[i], operators[i], types, collations[PARENT_SIDE]);
	}
	return key;
}

static bool
same_names(List *a, List *b)
{
	return strcmp(key_detail(a), key_detail(b)) == 0;
}

/* Each partition of a logged table may have a constraint of its own, on the same columns. */
static bool
has_same_key(List *keys, const ForeignKey *key)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		ForeignKey *other = lfirst(cell);

		if (other->child == key->child &&
			same_names(other->names[PARENT_SIDE], key->names[PARENT_SIDE]) &&
			same_names(other->names[CHILD_SIDE], key->names[CHILD_SIDE]))
			return true;
	}
	return false;
}

/* Today's foreign keys to the table, to its partitions, or to a table that it is a partition of. */
List *
foreign_keys_to(Oid parent)
{
	MemoryContext caller = CurrentMemoryContext;
	Sql *sql = sql_new();
	List *constraints = NIL;
	List *keys = NIL;
	uint64 count;
	ListCell *cell;
	ListCell *child;

	sql_parameter(sql, OIDOID, ObjectIdGetDatum(parent));
	sql_append(sql, "SELECT oid FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 "
					"AND confrelid IN (SELECT $1 UNION SELECT relid FROM pg_partition_tree($1) "
					"UNION SELECT relid FROM pg_partition_ancestors($1)) ORDER BY conname, oid");
	count = sql_run(sql, true);
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < count; i++)
		constraints = lappend_oid(constraints, DatumGetObjectId(sql_value(i, 0).value));

	foreach(cell, constraints)
	{
		HeapTuple tuple = SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (!HeapTupleIsValid(tuple))
			continue;
		foreach(child, tables_standing_for(((Form_pg_constraint) GETSTRUCT(tuple))->conrelid))
		{
			ForeignKey *key = read_foreign_key(tuple, lfirst_oid(child));

			if (!has_same_key(keys, key))
				keys = lappend(keys, key);
		}
	}
	return keys;
}

/* Values of a type that has no hash all get the same. */
uint32
column_hash(ColumnPair *pair, KeySide side, Datum value)
{
	return pair->hashable
			   ? DatumGetUInt32(FunctionCall1Coll(&pair->hashes[side], pair->collation, value))
			   : 0;
}

/* From one side's texts, none of which is NULL. */
KeyValue *
key_value(ForeignKey *key, KeySide side, const Span *texts)
{
	KeyValue *value = palloc0(offsetof(KeyValue, datums) + key->count * sizeof(Datum));

	for (int i = 0; i < key->count; i++)
	{
		value->datums[i] = value_from_text(&key->pairs[i].codecs[side], texts[i]);
		value->hash =
			hash_combine(value->hash, column_hash(&key->pairs[i], side, value->datums[i]));
	}
	return value;
}

bool
key_values_match(ForeignKey *key, const KeyValue *parent, const KeyValue *child)
{
	for (int i = 0; i < key->count; i++)
		if (!DatumGetBool(FunctionCall2Coll(&key->pairs[i].equals, key->pairs[i].collation,
											parent->datums[i], child->datums[i])))
			return false;
	return true;
}
