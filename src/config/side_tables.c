/*
 * side_tables.c
 *		Make and find the tables beside a log.
 *
 * A side table is tied to its log by a constraint trigger that never fires, and whose FROM
 * clause names the log.  That is a link between OIDs which pg_dump carries, and which takes no
 * lock that would stop the log's writers.  Its function is one of the server's, so that the link
 * outlives DROP EXTENSION.  The foreign table, which can have no such trigger, is tied to the log
 * by inheriting from it.
 *
 * ddl/side_tables.c makes them follow their log.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "config/side_tables.h"
#include "util/catalog.h"
#include "util/owner.h"
#include "util/sql.h"

PG_FUNCTION_INFO_V1(rowlog_side_table);
PG_FUNCTION_INFO_V1(rowlog_side_table_log);

/* The link's name is this, and then the kind. */
#define LINK_PREFIX "t_rowlog_side_"

/* The side table that is being made, which event triggers see before it has its link. */
static struct
{
	Oid log;
	const char *name;
} unlinked;

/* A copy of the first link among the triggers that have this value in an indexed column. */
static Form_pg_trigger
find_link(Oid index, AttrNumber column, Oid value)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	Form_pg_trigger link = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(catalog, index, true, NULL, 1, &key);
	while (link == NULL && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

		if (OidIsValid(trigger->tgconstrrelid) &&
			strncmp(NameStr(trigger->tgname), LINK_PREFIX, strlen(LINK_PREFIX)) == 0)
			link = (Form_pg_trigger) GETSTRUCT(heap_copytuple(tuple));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return link;
}

static bool
shows_packs(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE && !get_rel_relispartition(relid) &&
		   GetForeignServer(GetForeignServerIdByRelId(relid))->fdwid ==
			   get_foreign_data_wrapper_oid(PACK_WRAPPER, true);
}

/* What an object that depends on the log says about its side tables, or NULL. */
static SideTable *
side_table_behind(Oid log, Form_pg_depend dependent)
{
	SideTable found;
	Form_pg_trigger link;

	if (dependent->classid == RelationRelationId && dependent->deptype == DEPENDENCY_NORMAL &&
		shows_packs(dependent->objid))
		found = (SideTable){dependent->objid, PACKED_ROWS_KIND};
	else if (dependent->classid == TriggerRelationId &&
			 (link = find_link(TriggerOidIndexId, Anum_pg_trigger_oid, dependent->objid)) &&
			 link->tgconstrrelid == log)
		found = (SideTable){link->tgrelid, NameStr(link->tgname) + strlen(LINK_PREFIX)};
	else
		return NULL;
	return memcpy(palloc(sizeof(SideTable)), &found, sizeof(SideTable));
}

/* A list of SideTable.  It reads the latest catalog, and locks nothing. */
List *
side_tables_of(Oid log)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *tables = NIL;
	ScanKeyData keys[3];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(log));
	ScanKeyInit(&keys[2], Anum_pg_depend_refobjsubid, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(0));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		SideTable *table = side_table_behind(log, (Form_pg_depend) GETSTRUCT(tuple));

		if (table != NULL)
			tables = lappend(tables, table);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tables;
}

/* InvalidOid if the log has none of that kind yet. */
Oid
side_table_find(Oid log, const char *kind)
{
	ListCell *cell;

	foreach(cell, side_tables_of(log))
		if (strcmp(((SideTable *) lfirst(cell))->kind, kind) == 0)
			return ((SideTable *) lfirst(cell))->relid;
	return InvalidOid;
}

static Oid
first_parent(Oid relid)
{
	List *rows = catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
							  Anum_pg_inherits_inhrelid, relid);

	return rows ? ((Form_pg_inherits) linitial(rows))->inhparent : InvalidOid;
}

/* The log that a side table belongs to; InvalidOid for any other table. */
Oid
side_table_log(Oid relid)
{
	Form_pg_trigger link;

	if (OidIsValid(unlinked.log) &&
		get_relname_relid(unlinked.name, get_rel_namespace(unlinked.log)) == relid)
		return unlinked.log;
	if (shows_packs(relid))
		return first_parent(relid);
	link = find_link(TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, relid);
	return link ? link->tgconstrrelid : InvalidOid;
}

/* A name that is free in the log's schema, shortened or numbered if it must be. */
char *
side_table_name(Oid log, const char *kind)
{
	return ChooseRelationName(get_rel_name(log), NULL, kind, get_rel_namespace(log), false);
}

static void
read_row_security(Oid relid, bool *enabled, bool *forced)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	*enabled = ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;
	*forced = ((Form_pg_class) GETSTRUCT(tuple))->relforcerowsecurity;
	ReleaseSysCache(tuple);
}

/*
 * A side table has no policy, so it shows nothing to a role whose view of the log is filtered.
 * While the log has no row security it has none either, since that would stop pg_dump.
 */
void
side_table_copy_row_security(Oid log, Oid side_table)
{
	bool enabled, forced, was_enabled, was_forced;
	Sql *sql = sql_new();

	read_row_security(log, &enabled, &forced);
	read_row_security(side_table, &was_enabled, &was_forced);
	if (get_rel_relkind(side_table) == RELKIND_FOREIGN_TABLE ||
		(enabled == was_enabled && forced == was_forced))
		return;
	sql_append(sql, "ALTER TABLE %s %s ROW LEVEL SECURITY, %s ROW LEVEL SECURITY",
			   qualified_name(side_table), enabled ? "ENABLE" : "DISABLE",
			   forced ? "FORCE" : "NO FORCE");
	sql_run(sql, false);
}

/* Runs as a role that may create it, under a pinned search_path. */
static Oid
create_side_table(Oid log, const char *name, const char *kind, const char *definition)
{
	Oid schema = get_rel_namespace(log);
	Sql *sql = sql_new();
	Oid relid;

	sql_append(sql, definition,
			   quote_qualified_identifier(get_namespace_name_or_temp(schema), name),
			   qualified_name(log));
	sql_run(sql, false);
	relid = get_relname_relid(name, schema);
	Assert(shows_packs(relid) == (strcmp(kind, PACKED_ROWS_KIND) == 0));

	sql = sql_new();
	if (!shows_packs(relid))
		sql_append(sql,
				   "CREATE CONSTRAINT TRIGGER " LINK_PREFIX "%s AFTER UPDATE ON %s FROM %s"
				   " FOR EACH ROW WHEN (false)"
				   " EXECUTE FUNCTION suppress_redundant_updates_trigger();",
				   kind, qualified_name(relid), qualified_name(log));
	sql_append(sql, "SELECT rowlog_internal.make_private(%u, %u)", relid, relation_owner(log));
	sql_run(sql, false);
	side_table_copy_row_security(log, relid);
	return relid;
}

/*
 * The log's side table of that kind, made if it is missing.  "definition" is the SQL that makes
 * it, as a format in which %1$s, which must occur, is its name, and %2$s the log's.
 *
 * It checks no right: the caller has authorised what needs the table.  So the definition must be
 * a constant of rowlog's.
 */
Oid
side_table_ensure(Oid log, const char *kind, const char *definition)
{
	volatile Oid relid;
	Oid maker;
	OwnerScope scope;

	LockRelationOid(log, AccessShareLock); /* fixes its name, owner and row security */
	relid = side_table_find(log, kind);
	if (OidIsValid(relid))
		return relid;

	/* Of two who miss it at once, the second waits here and then finds it. */
	LockDatabaseObject(RelationRelationId, log, PG_UINT16_MAX, ExclusiveLock);
	relid = side_table_find(log, kind);
	if (OidIsValid(relid))
		return relid;

	/* A log can have been made for an owner who may not create tables beside it. */
	maker = relation_owner(log);
	if (!may_create_in(get_rel_namespace(log), maker))
		maker = BOOTSTRAP_SUPERUSERID;

	/* The server makes no temporary table for a borrowed role. */
	if (get_rel_persistence(log) == RELPERSISTENCE_TEMP)
		scope = owner_stay_caller();
	else
		scope = owner_begin(maker, 0);
	SPI_connect();
	unlinked.name = side_table_name(log, kind);
	unlinked.log = log;
	PG_TRY();
	{
		relid = create_side_table(log, unlinked.name, kind, definition);
	}
	PG_FINALLY();
	{
		unlinked.log = InvalidOid;
	}
	PG_END_TRY();
	SPI_finish();
	owner_end(scope);
	return relid;
}

/* Drops it if it is there, which DROP TABLE refuses.  It checks no right. */
void
side_table_drop(Oid log, const char *kind)
{
	ObjectAddress table;

	ObjectAddressSet(table, RelationRelationId, side_table_find(log, kind));
	if (OidIsValid(table.objectId))
		performDeletion(&table, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

static Datum
table_or_null(FunctionCallInfo fcinfo, Oid relid)
{
	fcinfo->isnull = !OidIsValid(relid);
	PG_RETURN_OID(relid);
}

Datum
rowlog_side_table(PG_FUNCTION_ARGS)
{
	return table_or_null(fcinfo,
						 side_table_find(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1))));
}

Datum
rowlog_side_table_log(PG_FUNCTION_ARGS)
{
	return table_or_null(fcinfo, side_table_log(PG_GETARG_OID(0)));
}
