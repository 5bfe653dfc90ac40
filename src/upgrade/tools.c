/*
 * tools.c
 *		What the upgrade script needs and SQL cannot do.  Their SQL functions exist only while the
 *		script runs.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "commands/view.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "ddl/ddl.h"
#include "ddl/logs.h"
#include "format/table_ref.h"
#include "journal/coverage.h"
#include "util/owner.h"

PG_FUNCTION_INFO_V1(rowlog_upgrade_lock);
PG_FUNCTION_INFO_V1(rowlog_upgrade_add_helper_triggers);
PG_FUNCTION_INFO_V1(rowlog_upgrade_recheck_table);
PG_FUNCTION_INFO_V1(rowlog_upgrade_protect_logs_of);
PG_FUNCTION_INFO_V1(rowlog_upgrade_redefine_view);

/* LOCK TABLE refuses a materialized view, and locks all that a plain one reads. */
Datum
rowlog_upgrade_lock(PG_FUNCTION_ARGS)
{
	char *name = text_to_cstring(PG_GETARG_TEXT_PP(1));
	LOCKMODE mode = AccessShareLock;

	while (strcmp(GetLockmodeName(DEFAULT_LOCKMETHOD, mode), name) != 0)
		if (++mode > AccessExclusiveLock)
			elog(ERROR, "unknown lock mode \"%s\"", name);
	LockRelationOid(PG_GETARG_OID(0), mode);
	PG_RETURN_VOID();
}

/*
 * Gives a logged table its helper triggers, and gives the lock back.  That lock would only make
 * sure that no statement runs without them after the commit, and one that is under way then is
 * merely treated as 1.0 treated it.  locks.sql sees to it that the table is not dropped meanwhile.
 */
Datum
rowlog_upgrade_add_helper_triggers(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner own = ResourceOwnerCreate(caller, "rowlog upgrade");
	bool exists;

	/* Under an owner of its own, so that the transaction keeps the locks that it had before. */
	CurrentResourceOwner = own;
	LockRelationOid(relid, ShareRowExclusiveLock);
	exists = is_table(relid);
	if (exists)
		fit_helper_triggers(relid);
	LockReleaseCurrentOwner(NULL, 0);
	CurrentResourceOwner = caller;
	PG_RETURN_BOOL(exists);
}

/* What the event triggers, which are off, would do.  The script's locks keep other DDL away. */
Datum
rowlog_upgrade_recheck_table(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);

	fit_helper_triggers(relid);
	record_table_as(relid, RECORD_GAP);

	/* The script has rewritten the journal's rows, which makes them look restored. */
	if (logging_triggers(relid) != NIL && journal_last_row(relid) != NULL &&
		!was_recorded_here(relid))
		record_name(relid);
	PG_RETURN_VOID();
}

Datum
rowlog_upgrade_protect_logs_of(PG_FUNCTION_ARGS)
{
	bool was_creating = creating_extension;

	/* The script ends on an error, and the server then resets this itself. */
	creating_extension = false;
	protect_logs_of(PG_GETARG_OID(0));
	creating_extension = was_creating;
	PG_RETURN_VOID();
}

/* Makes a regclass column a table_ref, which is stored alike.  Returns false for other types. */
static bool
retype_column(Oid view, AttrNumber attnum, Oid new_type)
{
	Oid old_type = get_atttype(view, attnum);
	ObjectAddress column = {RelationRelationId, view, attnum};
	ObjectAddress type = {TypeRelationId, new_type, 0};
	Relation catalog;
	HeapTuple tuple;

	/* An array holds its element type's OID, so only a view without rows can change one. */
	if (!(old_type == REGCLASSOID && new_type == table_ref_type()) &&
		!(old_type == REGCLASSARRAYOID && get_element_type(new_type) == table_ref_type() &&
		  OidIsValid(table_ref_type()) && get_rel_relkind(view) == RELKIND_VIEW))
		return false;

	catalog = table_open(AttributeRelationId, RowExclusiveLock);
	tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(view), Int16GetDatum(attnum));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for attribute %d of relation %u", attnum, view);
	((Form_pg_attribute) GETSTRUCT(tuple))->atttypid = new_type;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	recordDependencyOn(&column, &type, DEPENDENCY_NORMAL);
	CommandCounterIncrement();
	return true;
}

/*
 * CREATE OR REPLACE VIEW that also takes a materialized view, and lets a regclass column become a
 * table_ref; it returns whether one did.  Nothing is dropped, so the view keeps its OID and with
 * it every grant, comment, trigger, index, stored row and dependent object.
 */
Datum
rowlog_upgrade_redefine_view(PG_FUNCTION_ARGS)
{
	Oid view = PG_GETARG_OID(0);
	char *source = text_to_cstring(PG_GETARG_TEXT_PP(1));
	OwnerScope scope = owner_switch_user(PG_GETARG_OID(2), 0);
	Query *query;
	bool retyped = false;
	ListCell *cell;

	/* The given role reads the query, under the caller's search_path. */
	scope.settings_level = NewGUCNestLevel();
	query = parse_analyze_fixedparams(linitial(pg_parse_query(source)), source, NULL, 0, NULL);
	owner_end(scope);

	LockRelationOid(view, AccessExclusiveLock);
	foreach(cell, query->targetList)
	{
		TargetEntry *output = lfirst(cell);

		if (!output->resjunk && retype_column(view, output->resno, exprType((Node *) output->expr)))
			retyped = true;
	}
	StoreViewQuery(view, query, true);
	CommandCounterIncrement();
	PG_RETURN_BOOL(retyped);
}
