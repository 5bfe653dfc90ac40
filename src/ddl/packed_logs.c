/*
 * packed_logs.c
 *		Refuse the DDL after which packs would not serve their log whole.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_foreign_server.h"
#include "foreign/foreign.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "config/side_tables.h"
#include "ddl/logs.h"
#include "pack/fitness.h"
#include "pack/tables.h"
#include "util/catalog.h"

/* The logs of the foreign tables that use rowlog's server.  It locks none of them. */
static List *
packed_logs(void)
{
	Oid server = get_foreign_server_oid(PACK_SERVER, true);
	List *logs = NIL;
	Relation catalog;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	if (!OidIsValid(server))
		return NIL;
	catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(ForeignServerRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(server));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);
		Oid log = user->classid == RelationRelationId ? side_table_log(user->objid) : InvalidOid;

		/* Anyone can make such a table, but only a log that has packs may stop others' DDL. */
		if (OidIsValid(log) && has_pack_tables(log))
			logs = lappend_oid(logs, log);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return logs;
}

static void
refuse(Oid log, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot do this while log %s is packed", qualified_name(log)),
		errdetail("%s", detail),
		errhint("First run SELECT rowlog.unpack(%s);", quote_literal_cstr(qualified_name(log))));
}

#define PUBLISHED "A publication would include it, and would not send packed entries."

/* The server would check or rewrite only the entries that are rows. */
static bool
visits_entries(const AlterTableCmd *command)
{
	const Constraint *constraint =
		command->subtype == AT_AddConstraint ? (Constraint *) command->def : NULL;

	if (constraint != NULL)
		return (constraint->contype == CONSTR_CHECK || constraint->contype == CONSTR_NOTNULL) &&
			   !constraint->skip_validation;
	return command->subtype == AT_AlterColumnType || command->subtype == AT_SetNotNull ||
		   command->subtype == AT_ValidateConstraint;
}

/* After these a pack table is unreadable, or a crash empties it, or TOAST shows its values. */
static bool
harms_pack_table(const AlterTableCmd *command, Oid relid)
{
	if (command->subtype == AT_DropConstraint)
	{
		Oid constraint = get_relation_constraint_oid(relid, command->name, true);
		Oid index = OidIsValid(constraint) ? get_constraint_index(constraint) : InvalidOid;

		return is_needed_pack_index(side_table_log(relid), relid, index);
	}
	return command->subtype == AT_AddColumn || command->subtype == AT_DropColumn ||
		   command->subtype == AT_AlterColumnType || command->subtype == AT_SetUnLogged ||
		   command->subtype == AT_SetStorage;
}

static void
refuse_for_pack_table(Oid relid)
{
	refuse(side_table_log(relid),
		   psprintf("Its packs need table %s as rowlog made it.", qualified_name(relid)));
}

static void
check_dropped_indexes(const DropStmt *statement, List *logs)
{
	ListCell *cell;

	foreach(cell, statement->objects)
	{
		Oid index = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);
		Oid relid = IndexGetRelation(index, true);

		if (OidIsValid(relid) && list_member_oid(logs, side_table_log(relid)) &&
			owns_relation(relid, GetUserId()) &&
			is_needed_pack_index(side_table_log(relid), relid, index))
			refuse_for_pack_table(relid);
	}
}

static void
check_alter_table(const AlterTableStmt *statement, List *logs)
{
	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);
	ListCell *cell;

	if (!OidIsValid(relid) || !owns_relation(relid, GetUserId()))
		return;
	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (list_member_oid(logs, relid) && visits_entries(command))
			refuse(relid, "The command would not reach the packed entries.");
		if ((command->subtype == AT_DropInherit || command->subtype == AT_AddInherit) &&
			list_member_oid(logs, side_table_log(relid)))
			refuse(side_table_log(relid), "The log would lose its packed entries.");
		if (list_member_oid(logs, side_table_log(relid)) &&
			is_pack_table(side_table_log(relid), relid) && harms_pack_table(command, relid))
			refuse_for_pack_table(relid);
	}
}

static void
refuse_if_named(const RangeVar *name, List *logs, const char *detail)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (list_member_oid(logs, relid))
		refuse(relid, detail);
}

/* The server refuses these too, but in the foreign table's name. */
static void
check_published_tables(List *objects, List *logs)
{
	ListCell *cell;

	foreach(cell, objects)
		if (lfirst_node(PublicationObjSpec, cell)->pubtable != NULL)
			refuse_if_named(lfirst_node(PublicationObjSpec, cell)->pubtable->relation, logs,
							PUBLISHED);
}

static bool
drops_rowlog(const DropStmt *statement)
{
	return (statement->removeType == OBJECT_EXTENSION || statement->removeType == OBJECT_SCHEMA) &&
		   list_member(statement->objects, makeString("rowlog"));
}

/* A unique index is refused here, because CONCURRENTLY has committed it when the command ends. */
static void
check_start(Node *statement)
{
	List *logs = packed_logs();

	if (logs == NIL)
		return;
	if (IsA(statement, DropStmt) && drops_rowlog((DropStmt *) statement))
		refuse(linitial_oid(logs), "Its packed entries cannot be read without rowlog.");
	else if (IsA(statement, DropStmt) && ((DropStmt *) statement)->removeType == OBJECT_INDEX)
		check_dropped_indexes((DropStmt *) statement, logs);
	else if (IsA(statement, AlterTableStmt))
		check_alter_table((AlterTableStmt *) statement, logs);
	else if (IsA(statement, IndexStmt) && ((IndexStmt *) statement)->unique)
		refuse_if_named(((IndexStmt *) statement)->relation, logs,
						"A unique index would not see the packed entries.");
	else if (IsA(statement, CreatePublicationStmt))
		check_published_tables(((CreatePublicationStmt *) statement)->pubobjects, logs);
	else if (IsA(statement, AlterPublicationStmt) &&
			 ((AlterPublicationStmt *) statement)->action != AP_DropObjects)
		check_published_tables(((AlterPublicationStmt *) statement)->pubobjects, logs);
}

/* A command that changes a log's definition, under whatever name, leaves a strong lock on it. */
static void
check_end(Node *statement)
{
	bool publishes = IsA(statement, CreatePublicationStmt) || IsA(statement, AlterPublicationStmt);
	ListCell *cell;

	foreach(cell, packed_logs())
	{
		Oid log = lfirst_oid(cell);
		const char *reason = NULL;
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, log);
		if (publishes && log_is_published(log))
			reason = PUBLISHED;
		for (LOCKMODE mode = ShareUpdateExclusiveLock; !reason && mode <= AccessExclusiveLock;
			 mode++)
			if (lock_held_by_me(&tag, mode) && (reason = why_packs_cannot_serve(log)) == NULL)
				break;
		if (reason != NULL)
			refuse(log, reason);
	}
}

void
packed_logs_guard(const EventTriggerData *event)
{
	if (strcmp(event->event, "ddl_command_start") == 0)
		check_start(event->parsetree);
	else if (strcmp(event->event, "ddl_command_end") == 0)
		check_end(event->parsetree);
}
