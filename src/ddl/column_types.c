/*
 * column_types.c
 *		Record a column's new type, and whether its values may have changed with it.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "parser/parse_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ddl/ddl.h"
#include "journal/coverage.h"

/* Numeric keeps its scale in the low half of the modifier, and its precision above. */
#define NUMERIC_SCALE_BITS 0xFFFF

/* The length of the longest bigint. */
#define MAX_INTEGER_LENGTH 20

typedef struct ColumnType
{
	Oid oid; /* InvalidOid if unknown */
	int32 typmod;
} ColumnType;

/* The reverse of type_detail(). */
static ColumnType
type_from_detail(const char *detail)
{
	char *rest;
	Oid oid = detail ? (Oid) strtoul(detail, &rest, 10) : InvalidOid;

	return (ColumnType){oid, detail ? (int32) strtol(rest, NULL, 10) : -1};
}

/*
 * Does the cast keep every value's text, if it succeeds?  When in doubt, no.  Where a string is too
 * long an implicit cast fails, but a written one cuts it.
 */
static bool
cast_keeps_text(ColumnType from, ColumnType to, bool is_written)
{
	bool was_integer = from.oid == INT2OID || from.oid == INT4OID || from.oid == INT8OID;
	bool was_string = from.oid == TEXTOID || from.oid == VARCHAROID;
	bool widened = to.typmod < 0 || (from.typmod >= 0 && to.typmod >= from.typmod);
	int32 old_scale = was_integer ? VARHDRSZ : from.typmod & NUMERIC_SCALE_BITS;

	switch (to.oid)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return was_integer;
		case TEXTOID:
		case VARCHAROID:
			if (was_integer)
				return !is_written || to.typmod < 0 || to.typmod >= MAX_INTEGER_LENGTH + VARHDRSZ;
			return was_string && widened;
		case NUMERICOID:
			return (was_integer || (from.oid == NUMERICOID && widened)) &&
				   (to.typmod < 0 || (to.typmod & NUMERIC_SCALE_BITS) == old_scale);
		default:
			return from.oid == to.oid && from.typmod == to.typmod;
	}
}

/* Is the expression of USING the column itself, under casts that keep its text?  Updates "type". */
static bool
expression_keeps_text(Node *expression, const char *column, ColumnType *type)
{
	check_stack_depth();
	if (IsA(expression, ColumnRef))
	{
		Node *last = llast(((ColumnRef *) expression)->fields);

		return IsA(last, String) && strcmp(strVal(last), column) == 0;
	}
	if (IsA(expression, CollateClause))
		return expression_keeps_text(((CollateClause *) expression)->arg, column, type);
	if (IsA(expression, TypeCast) &&
		expression_keeps_text(((TypeCast *) expression)->arg, column, type))
	{
		ColumnType from = *type;

		typenameTypeIdAndMod(NULL, ((TypeCast *) expression)->typeName, &type->oid, &type->typmod);
		return cast_keeps_text(from, *type, true);
	}
	return false;
}

/* "using" is the raw expression of USING, if any.  "is_rewrite" settles the matter. */
static void
record_new_type(Oid relid, const char *name, Node *using, bool is_rewrite)
{
	ColumnState *known = state_column(state_replay(journal_read(relid, NULL)), name);
	HeapTuple tuple = known ? SearchSysCacheCopyAttName(relid, name) : NULL;
	Form_pg_attribute attr;
	ColumnType type;

	if (!HeapTupleIsValid(tuple))
		return;
	attr = (Form_pg_attribute) GETSTRUCT(tuple);
	type = type_from_detail(known->type);
	is_rewrite = is_rewrite || (using != NULL && !expression_keeps_text(using, name, &type)) ||
				 !cast_keeps_text(type, (ColumnType){attr->atttypid, attr->atttypmod}, false);
	journal_append((JournalRow){.rel = relid,
								.event = is_rewrite ? JOURNAL_REWRITE : JOURNAL_RETYPE,
								.subject = name,
								.detail = type_detail(attr)});
}

/* For one part of an ALTER TABLE; most have nothing to do with types. */
void
record_retype(Oid relid, const AlterTableCmd *command)
{
	if (command->subtype == AT_AlterColumnType)
		record_new_type(relid, command->name, ((ColumnDef *) command->def)->raw_default, false);
	else if (rewrites_generated_column(command))
		record_new_type(relid, command->name, NULL, true);
}

/* The type's values have another text now, and so have the columns that hold any. */
void
record_type_change(Oid type)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			record_type_change(user->objid);
		else if (user->classid == RelationRelationId && user->objsubid > 0 &&
				 OidIsValid(get_rel_type_id(user->objid)))
		{
			record_new_type(user->objid,
							get_attname(user->objid, (AttrNumber) user->objsubid, false), NULL,
							true);
			record_type_change(get_rel_type_id(user->objid));
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}
