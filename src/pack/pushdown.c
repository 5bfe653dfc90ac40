/*
 * pushdown.c
 *		Recognise the clauses that a scan of packs can test, and turn them into conditions.
 *
 * Only the server's own comparisons are taken.  They are leakproof, so they may run before a
 * policy's clauses do.
 */
#include "postgres.h"

#include "catalog/pg_opfamily.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "pack/pushdown.h"

/* The type as which a column is compared, or InvalidOid if its clauses are not pushed down. */
static Oid
comparison_type(int field)
{
	switch (field)
	{
		case LOG_ID:
		case LOG_TRANSACTION_ID:
			return INT8OID;
		case LOG_STAMP:
		case LOG_CHANGED_AT:
			return TIMESTAMPTZOID;
		case LOG_REL:
			return OIDOID;
		case LOG_PK:
		case LOG_OLD_PK:
		case LOG_TABLE_NAME:
		case LOG_OPERATION:
			return TEXTOID;
		default:
			return InvalidOid;
	}
}

static int
field_in(PlannerInfo *root, RelOptInfo *rel, Node *node)
{
	Var *var;

	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	var = (Var *) node;
	if (!IsA(node, Var) || var->varno != rel->relid || var->varlevelsup != 0 || var->varattno <= 0)
		return -1;
	return log_field_named(
		get_attname(planner_rt_fetch(rel->relid, root)->relid, var->varattno, false));
}

/* Whether pushed_condition() can read a value of the type. */
static bool
is_readable(Oid type, bool in_array)
{
	return type == INT8OID || type == INT4OID || type == INT2OID || type == OIDOID ||
		   type == TEXTOID || type == NAMEOID || type == TIMESTAMPTZOID ||
		   (!in_array && (type == TIMESTAMPOID || type == DATEOID));
}

/* For "column operator value". */
static bool
push_comparison(PlannerInfo *root, RelOptInfo *rel, Node *column, Oid operator, Oid collation,
				Node *value, bool is_array, PushedClause *pushed)
{
	int field = field_in(root, rel, column);
	Oid type = comparison_type(field);
	Oid left, right;
	int strategy;

	if (!OidIsValid(type) || !OidIsValid(operator) ||
		bms_overlap(pull_varnos(root, value), rel->relids) || contain_volatile_functions(value))
		return false;
	strategy =
		get_op_opfamily_strategy(operator,
								 lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	op_input_types(operator, & left, &right);
	if (strategy == InvalidStrategy || left != type || !is_readable(right, is_array) ||
		(strategy != BTEqualStrategyNumber && (is_array || pack_bounds_position(field) < 0)) ||
		(type == TEXTOID && (!OidIsValid(collation) || !get_collation_isdeterministic(collation))))
		return false;

	/* Say what the value is read as, which a binary cast may have left open. */
	if (is_array)
		right = get_array_type(right);
	*pushed = (PushedClause){field, strategy, is_array, false,
							 (Expr *) makeRelabelType((Expr *) value, right, -1,
													  exprCollation(value), COERCE_IMPLICIT_CAST)};
	return true;
}

static bool
push_operator(PlannerInfo *root, RelOptInfo *rel, const OpExpr *clause, PushedClause *pushed)
{
	if (list_length(clause->args) != 2)
		return false;
	if (push_comparison(root, rel, linitial(clause->args), clause->opno, clause->inputcollid,
						lsecond(clause->args), false, pushed) ||
		push_comparison(root, rel, lsecond(clause->args), get_commutator(clause->opno),
						clause->inputcollid, linitial(clause->args), false, pushed))
		return true;

	/* Few entries have an old key, and "old_pk <> pk" needs one. */
	*pushed = (PushedClause){LOG_OLD_PK, InvalidStrategy};
	return op_strict(clause->opno) && (field_in(root, rel, linitial(clause->args)) == LOG_OLD_PK ||
									   field_in(root, rel, lsecond(clause->args)) == LOG_OLD_PK);
}

/* For "pk = x OR old_pk = x". */
static bool
push_either_key(PlannerInfo *root, RelOptInfo *rel, List *choices, PushedClause *pushed)
{
	PushedClause other;

	if (list_length(choices) != 2 || !push_down(root, rel, linitial(choices), pushed) ||
		!push_down(root, rel, lsecond(choices), &other) || pushed->value == NULL ||
		!equal(pushed->value, other.value) ||
		!((pushed->field == LOG_PK && other.field == LOG_OLD_PK) ||
		  (pushed->field == LOG_OLD_PK && other.field == LOG_PK)))
		return false;
	pushed->field = LOG_PK;
	pushed->or_old_pk = true;
	return true;
}

/* The condition is exact for an array.  Otherwise the executor must test the clause too. */
bool
push_down(PlannerInfo *root, RelOptInfo *rel, Expr *clause, PushedClause *pushed)
{
	check_stack_depth();
	if (IsA(clause, OpExpr))
		return push_operator(root, rel, (OpExpr *) clause, pushed);
	if (IsA(clause, ScalarArrayOpExpr))
	{
		ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;

		return any->useOr && push_comparison(root, rel, linitial(any->args), any->opno,
											 any->inputcollid, lsecond(any->args), true, pushed);
	}
	if (is_orclause(clause))
		return push_either_key(root, rel, ((BoolExpr *) clause)->args, pushed);
	*pushed = (PushedClause){LOG_OLD_PK, InvalidStrategy};
	return IsA(clause, NullTest) && ((NullTest *) clause)->nulltesttype == IS_NOT_NULL &&
		   field_in(root, rel, (Node *) ((NullTest *) clause)->arg) == LOG_OLD_PK;
}

/* A plan holds only what the server can copy, and keeps the values apart. */
List *
pushed_clause_to_list(const PushedClause *pushed)
{
	return list_make4_int(pushed->field, pushed->strategy, pushed->is_array, pushed->or_old_pk);
}

PushedClause
pushed_clause_from_list(List *list, Expr *value)
{
	return (PushedClause){linitial_int(list), lsecond_int(list), lthird_int(list),
						  lfourth_int(list), value};
}

/* "overflow" is set for a date that no timestamptz can stand for. */
static int64
number_of(Datum value, Oid type, int *overflow)
{
	*overflow = 0;
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case OIDOID:
			return DatumGetObjectId(value);
		case DATEOID:
			return date2timestamptz_opt_overflow(DatumGetDateADT(value), overflow);
		case TIMESTAMPOID:
			return timestamp2timestamptz_opt_overflow(DatumGetTimestamp(value), overflow);
		default:
			return DatumGetInt64(value);
	}
}

static PackCondition *
condition_among(const PushedClause *pushed, Oid type, const Datum *values, const bool *isnull,
				int count)
{
	bool is_text = comparison_type(pushed->field) == TEXTOID;
	Span *texts = is_text ? palloc_extended(count * sizeof(Span), MCXT_ALLOC_HUGE) : NULL;
	int64 *numbers = is_text ? NULL : palloc(count * sizeof(int64));
	PackCondition *condition;
	int kept = 0;
	int overflow;

	for (int i = 0; i < count; i++)
		if (!isnull[i] && is_text)
			texts[kept++] = span_copy(type == NAMEOID ? span_of(NameStr(*DatumGetName(values[i])))
													  : span_of_text(values[i]));
		else if (!isnull[i])
			numbers[kept++] = number_of(values[i], type, &overflow);
	condition = is_text ? condition_among_texts(pushed->field, texts, kept)
						: condition_among_numbers(pushed->field, numbers, kept);
	condition->or_old_pk = pushed->or_old_pk;
	return condition;
}

/* The condition for the value that the clause has now.  It keeps no pointer into the value. */
PackCondition *
pushed_condition(const PushedClause *pushed, Datum value, bool isnull)
{
	Bounds bounds = ALL_NUMBERS;
	int64 number;
	int overflow;

	if (pushed->strategy == InvalidStrategy || isnull)
		return condition_within(pushed->field,
								pushed->strategy == InvalidStrategy ? ALL_NUMBERS : EMPTY_BOUNDS);
	if (pushed->is_array)
	{
		ArrayType *array = DatumGetArrayTypeP(value);
		TypeCacheEntry *type = lookup_type_cache(ARR_ELEMTYPE(array), 0);
		Datum *values;
		bool *nulls;
		int count;

		deconstruct_array(array, type->type_id, type->typlen, type->typbyval, type->typalign,
						  &values, &nulls, &count);
		return condition_among(pushed, get_element_type(exprType((Node *) pushed->value)), values,
							   nulls, count);
	}
	if (pushed->strategy == BTEqualStrategyNumber)
		return condition_among(pushed, exprType((Node *) pushed->value), &value, &isnull, 1);

	number = number_of(value, exprType((Node *) pushed->value), &overflow);
	if (overflow == 0 && pushed->strategy < BTEqualStrategyNumber)
		bounds.high = number - (pushed->strategy == BTLessStrategyNumber && number > PG_INT64_MIN);
	else if (overflow == 0)
		bounds.low =
			number + (pushed->strategy == BTGreaterStrategyNumber && number < PG_INT64_MAX);
	return condition_within(pushed->field, bounds);
}
