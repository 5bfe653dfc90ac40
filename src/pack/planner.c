/*
 * planner.c
 *		Plan a scan of the foreign table that shows a log's packs as its rows.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "config/side_tables.h"
#include "pack/planner.h"
#include "pack/pushdown.h"
#include "pack/tables.h"
#include "util/catalog.h"

/* The foreign table has no statistics, which would show its values past the log's policies. */
#define ENTRIES_PER_PACK 400
#define ENTRIES_PER_KEY 4
#define ENTRIES_PER_TRANSACTION 50
#define VALUES_PER_ARRAY 10

/* Of finding and decompressing a pack, in the units of seq_page_cost. */
#define PACK_COST 4.0

/*
 * The log that the query names.  The foreign table has no grants or policies to match the log's,
 * so it is read only as part of it.
 */
static Oid
log_scanned(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	AppendRelInfo *member = root->append_rel_array ? root->append_rel_array[rel->relid] : NULL;
	Oid log = side_table_log(relid);

	if (member == NULL || !OidIsValid(member->parent_reloid) || !OidIsValid(log))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s can be read only through its log", qualified_name(relid)),
				OidIsValid(log) ? errhint("Select from %s.", qualified_name(log)) : 0);
	if (member->parent_reloid != log)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("packed log %s cannot be read through another table", qualified_name(log)));
	return log;
}

/* How many entries a clause finds through an index of few packs, or -1 if it cannot. */
static double
entries_found_by(const PushedClause *pushed)
{
	double values = 1;
	Const *array = pushed->is_array ? (Const *) ((RelabelType *) pushed->value)->arg : NULL;

	if (pushed->strategy != BTEqualStrategyNumber)
		return -1;
	if (array != NULL)
		values = IsA(array, Const) && !array->constisnull
					 ? ArrayGetNItems(ARR_NDIM(DatumGetArrayTypeP(array->constvalue)),
									  ARR_DIMS(DatumGetArrayTypeP(array->constvalue)))
					 : VALUES_PER_ARRAY;
	if (pushed->field == LOG_ID || pushed->field == LOG_OLD_PK)
		return values;
	if (pushed->field == LOG_PK)
		return values * ENTRIES_PER_KEY;
	return pushed->field == LOG_TRANSACTION_ID ? values * ENTRIES_PER_TRANSACTION : -1;
}

typedef struct Estimate
{
	double rows;
	double packs;
	Cost row_cost; /* of all the rows that are made and tested */
} Estimate;

/* "joins" are the clauses that a nested loop would pass down. */
static Estimate
estimate(PlannerInfo *root, RelOptInfo *rel, List *joins)
{
	List *clauses = list_concat_copy(rel->baserestrictinfo, joins);
	List *pushed_clauses = NIL;
	double found = rel->tuples;
	double made;
	QualCost tests;
	ListCell *cell;

	foreach(cell, clauses)
	{
		PushedClause pushed;

		if (!push_down(root, rel, lfirst_node(RestrictInfo, cell)->clause, &pushed))
			continue;
		pushed_clauses = lappend(pushed_clauses, lfirst(cell));
		if (entries_found_by(&pushed) >= 0)
			found = Min(found, entries_found_by(&pushed));
	}
	made = Min(found, rel->tuples * clauselist_selectivity(root, pushed_clauses, (int) rel->relid,
														   JOIN_INNER, NULL));
	cost_qual_eval(&tests, clauses, root);
	return (Estimate){clamp_row_est(Min(made, rel->tuples * clauselist_selectivity(
																root, clauses, (int) rel->relid,
																JOIN_INNER, NULL))),
					  Min(found < rel->tuples ? found / ENTRIES_PER_KEY : made / ENTRIES_PER_PACK,
						  rel->tuples / ENTRIES_PER_PACK),
					  made * (cpu_tuple_cost + tests.per_tuple + rel->reltarget->cost.per_tuple)};
}

static void
get_size(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	Oid log = log_scanned(root, rel, relid);
	Relation summaries = table_open(pack_table_of(log, PACK_SUMMARIES), AccessShareLock);
	BlockNumber pages;
	double packs;
	double all_visible;

	/* The server would ignore the clause for a foreign table, and return every packed entry. */
	if (planner_rt_fetch(rel->relid, root)->tablesample != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot use TABLESAMPLE on packed log %s", qualified_name(log)),
				errhint("Sample it with a condition, such as WHERE random() < 0.01."));
	estimate_rel_size(summaries, NULL, &pages, &packs, &all_visible);
	table_close(summaries, NoLock);
	rel->fdw_private = list_make1_oid(log);
	rel->tuples = Max(packs, 1) * ENTRIES_PER_PACK;
	rel->pages = (BlockNumber) Min(packs * PACK_COST, MaxBlockNumber);
	rel->rows = estimate(root, rel, NIL).rows;
}

static Path *
make_path(PlannerInfo *root, RelOptInfo *rel, Estimate size, List *pathkeys, ScanDirection order,
		  Relids outer)
{
	Cost startup = PACK_COST * seq_page_cost;
	Cost total = startup + size.packs * PACK_COST * seq_page_cost + size.row_cost +
				 (pathkeys != NIL ? size.rows * 2 * cpu_operator_cost : 0);

	return (Path *) foreign_scan_path(root, rel, size.rows, startup, total, pathkeys, outer,
									  list_make1(makeInteger(order)));
}

static void
add_ordered_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid, Estimate size)
{
	Expr *id =
		(Expr *) makeVar((int) rel->relid, get_attnum(relid, "id"), INT8OID, -1, InvalidOid, 0);
	List *up = expression_pathkey(root, id, Int8LessOperator, rel->relids);
	List *down = expression_pathkey(root, id, get_commutator(Int8LessOperator), rel->relids);

	if ((up = truncate_useless_pathkeys(root, rel, up)) != NIL)
		add_path(rel, make_path(root, rel, size, up, ForwardScanDirection, rel->lateral_relids));
	if ((down = truncate_useless_pathkeys(root, rel, down)) != NIL)
		add_path(rel, make_path(root, rel, size, down, BackwardScanDirection, rel->lateral_relids));
}

static bool
is_column(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class, EquivalenceMember *member,
		  void *attnum)
{
	Expr *expression = member->em_expr;

	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return IsA(expression, Var) && ((Var *) expression)->varattno == *(AttrNumber *) attnum;
}

/* The join clauses on the columns that packs are indexed by. */
static List *
join_clauses(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	static const LogField indexed[] = {LOG_ID,	  LOG_PK,  LOG_OLD_PK,	   LOG_TRANSACTION_ID,
									   LOG_STAMP, LOG_REL, LOG_TABLE_NAME, LOG_CHANGED_AT};
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, rel->joininfo)
		if (join_clause_is_movable_to(lfirst(cell), rel))
			clauses = lappend(clauses, lfirst(cell));
	for (size_t i = 0; rel->has_eclass_joins && i < lengthof(indexed); i++)
	{
		AttrNumber attnum = get_attnum(relid, log_columns[indexed[i]].name);

		clauses =
			list_concat(clauses, generate_implied_equalities_for_column(
									 root, rel, is_column, &attnum, rel->lateral_referencers));
	}
	return clauses;
}

/* Without these, a nested loop could not use the indexes of the log's own rows either. */
static void
add_parameterized_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	List *done = NIL;
	ListCell *cell;

	foreach(cell, join_clauses(root, rel, relid))
	{
		RestrictInfo *clause = lfirst(cell);
		Relids outer =
			bms_difference(bms_union(clause->clause_relids, rel->lateral_relids), rel->relids);
		PushedClause pushed;
		ParamPathInfo *parameters;
		Estimate size;

		if (bms_is_empty(outer) || !push_down(root, rel, clause->clause, &pushed))
			continue;
		parameters = get_baserel_parampathinfo(root, rel, outer);
		if (list_member_ptr(done, parameters))
			continue;
		done = lappend(done, parameters);
		size = estimate(root, rel, parameters->ppi_clauses);
		parameters->ppi_rows = size.rows = Min(size.rows, rel->rows);
		add_path(rel, make_path(root, rel, size, NIL, NoMovementScanDirection, outer));
	}
}

static void
add_shared_path(PlannerInfo *root, RelOptInfo *rel, Estimate size)
{
	int workers =
		compute_parallel_worker(rel, size.packs * PACK_COST, -1, max_parallel_workers_per_gather);
	double share = 1 / (workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0));
	Path *path;

	if (workers == 0 || !rel->consider_parallel || rel->lateral_relids != NULL)
		return;
	size = (Estimate){clamp_row_est(size.rows * share), size.packs, size.row_cost * share};
	path = make_path(root, rel, size, NIL, NoMovementScanDirection, NULL);
	path->parallel_aware = true;
	path->parallel_workers = workers;
	add_partial_path(rel, path);
}

static void
get_paths(PlannerInfo *root, RelOptInfo *rel, Oid relid)
{
	Estimate size = estimate(root, rel, NIL);

	add_path(rel, make_path(root, rel, size, NIL, NoMovementScanDirection, rel->lateral_relids));
	add_ordered_paths(root, rel, relid, size);
	add_parameterized_paths(root, rel, relid);
	add_shared_path(root, rel, size);
}

/* Lists the columns that the query needs.  Event triggers keep them as packs have them. */
static void
list_columns(RelOptInfo *rel, Oid relid, List *clauses, List **columns, List **fields)
{
	Relation table = table_open(relid, NoLock);
	Bitmapset *used = NULL;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &used);
	pull_varattnos((Node *) clauses, rel->relid, &used);
	for (AttrNumber attnum = 1; attnum <= RelationGetNumberOfAttributes(table); attnum++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(table), attnum - 1);
		int field;

		if (attr->attisdropped ||
			!(bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, used) ||
			  bms_is_member(InvalidAttrNumber - FirstLowInvalidHeapAttributeNumber, used)))
			continue;
		field = log_field_named(NameStr(attr->attname));
		if (field < 0 || attr->atttypid != full_log_type(field))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("packs have no column \"%s\" of type %s", NameStr(attr->attname),
						   format_type_be(attr->atttypid)));
		*columns = lappend_int(*columns, attnum);
		*fields = lappend_int(*fields, field);
	}
	table_close(table, NoLock);
}

static ForeignScan *
get_plan(PlannerInfo *root, RelOptInfo *rel, Oid relid, ForeignPath *path, List *targets,
		 List *restrictions, Plan *outer)
{
	List *clauses = extract_actual_clauses(restrictions, false);
	List *tested = NIL;
	List *rechecked = NIL;
	List *pushed_clauses = NIL;
	List *values = NIL;
	List *columns = NIL;
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		PushedClause pushed;
		bool is_pushed = push_down(root, rel, lfirst(cell), &pushed);

		/* The executor would search an array from its start for every row. */
		if (is_pushed && pushed.is_array)
			rechecked = lappend(rechecked, lfirst(cell));
		else
			tested = lappend(tested, lfirst(cell));
		if (!is_pushed)
			continue;
		pushed_clauses = lappend(pushed_clauses, pushed_clause_to_list(&pushed));
		values = lappend(values, pushed.value ? pushed.value : (Expr *) makeBoolConst(true, false));
	}
	list_columns(rel, relid, clauses, &columns, &fields);
	return make_foreignscan(
		targets, tested, rel->relid, values,
		list_make5(rel->fdw_private, linitial(path->fdw_private), columns, fields, pushed_clauses),
		NIL, rechecked, outer);
}

static bool
is_parallel_safe(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
	return true;
}

/* The planner calls this first for every UPDATE, DELETE and MERGE that reaches the table. */
static void
refuse_change(PlannerInfo *root, Index index, RangeTblEntry *entry, Relation table)
{
	Oid log = side_table_log(RelationGetRelid(table));

	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot update or delete the entries of packed log %s",
			   qualified_name(OidIsValid(log) ? log : RelationGetRelid(table))),
		errhint("Use rowlog.erase_entries() or rowlog.prune(), or call rowlog.unpack() first."));
}

void
pack_planner_init(FdwRoutine *routine)
{
	routine->GetForeignRelSize = get_size;
	routine->GetForeignPaths = get_paths;
	routine->GetForeignPlan = get_plan;
	routine->IsForeignScanParallelSafe = is_parallel_safe;
	routine->AddForeignUpdateTargets = refuse_change;
}
