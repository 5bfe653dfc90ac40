/*
 * side_tables.c
 *		Make a log's side tables follow its name, schema, owner, row security, REVOKE and drop.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "config/side_tables.h"
#include "ddl/logs.h"
#include "pack/tables.h"
#include "util/catalog.h"
#include "util/sql.h"

static void
alter_side_table(Oid relid, const char *action, const char *name)
{
	Sql *sql = sql_new();

	sql_append(sql, "ALTER TABLE %s %s %s", qualified_name(relid), action, quote_identifier(name));
	sql_run(sql, false);
}

/* The caller, who could alter the log, may do the same to the tables of the same owner. */
static void
follow_log(RangeVar *name, bool renamed)
{
	Oid log = RangeVarGetRelid(name, NoLock, true);
	List *tables = OidIsValid(log) ? side_tables_of(log) : NIL;
	ListCell *cell;

	if (tables == NIL)
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();
	foreach(cell, tables)
	{
		SideTable *table = lfirst(cell);

		if (get_rel_namespace(table->relid) != get_rel_namespace(log))
			alter_side_table(table->relid, "SET SCHEMA", schema_of(log));
		if (renamed && strcmp(get_rel_name(table->relid),
							  psprintf("%s_%s", get_rel_name(log), table->kind)) != 0)
			alter_side_table(table->relid, "RENAME TO", side_table_name(log, table->kind));
		side_table_copy_row_security(log, table->relid);
		if (relation_owner(table->relid) != relation_owner(log))
			alter_side_table(table->relid, "OWNER TO",
							 GetUserNameFromId(relation_owner(log), false));
	}
	SPI_finish();
	PopActiveSnapshot();
}

/*
 * GRANT ON ALL TABLES reaches the side tables too, and whoever then revokes a right on the log
 * means all its entries.  The owner keeps its rights there, which rowlog and pg_dump use.
 */
static void
follow_revoke(const GrantStmt *statement, Oid log)
{
	GrantStmt *revoke = (GrantStmt *) copyObjectImpl(statement);
	ListCell *cell;

	revoke->objects = NIL;
	foreach(cell, side_tables_of(log))
	{
		Oid relid = ((SideTable *) lfirst(cell))->relid;

		if (owns_relation(relid, GetUserId()))
			revoke->objects = lappend(
				revoke->objects, makeRangeVar(pstrdup(schema_of(relid)), get_rel_name(relid), -1));
	}
	if (revoke->objects == NIL)
		return;
	foreach(cell, revoke->grantees)
		if (lfirst_node(RoleSpec, cell)->roletype != ROLESPEC_PUBLIC &&
			get_rolespec_oid(lfirst(cell), false) == relation_owner(log))
			revoke->grantees = foreach_delete_current(revoke->grantees, cell);
	foreach(cell, revoke->privileges)
		if (lfirst_node(AccessPriv, cell)->cols != NIL)
			revoke->privileges = foreach_delete_current(revoke->privileges, cell);

	/* An empty list of privileges would mean all. */
	if (revoke->grantees == NIL || (revoke->privileges == NIL && statement->privileges != NIL))
		return;
	ExecuteGrantStmt(revoke);
	CommandCounterIncrement();
}

static bool
changes_access(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
		switch (lfirst_node(AlterTableCmd, cell)->subtype)
		{
			case AT_ChangeOwner:
			case AT_EnableRowSecurity:
			case AT_DisableRowSecurity:
			case AT_ForceRowSecurity:
			case AT_NoForceRowSecurity:
				return true;
			default:
				break;
		}
	return false;
}

/*
 * A dump cannot carry a dependency of one table on another, so that is recorded only now, for
 * the drop to follow.  If the drop fails, it is rolled back too.  DROP SCHEMA and DROP OWNED need
 * nothing, since side tables share the log's schema and owner.
 */
static void
prepare_drop(const DropStmt *statement)
{
	List *doomed = NIL;
	ListCell *cell;
	ListCell *side;

	foreach(cell, statement->objects)
	{
		Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);

		if (OidIsValid(relid))
			doomed = lappend_oid(doomed, relid);
	}
	foreach(cell, doomed)
	{
		ObjectAddress table = {RelationRelationId, lfirst_oid(cell), 0};
		Oid log = side_table_log(table.objectId);

		/* pg_restore --clean unlinks the packs, and then drops the foreign table by itself. */
		if (OidIsValid(log) && !list_member_oid(doomed, log) &&
			(get_rel_relkind(table.objectId) != RELKIND_FOREIGN_TABLE || has_pack_tables(log)))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot drop %s, because it is a part of log %s",
						   qualified_name(table.objectId), qualified_name(log)),
					errhint("Dropping the log drops it too."));
		foreach(side, side_tables_of(table.objectId))
		{
			ObjectAddress part = {RelationRelationId, ((SideTable *) lfirst(side))->relid, 0};

			recordDependencyOn(&part, &table, DEPENDENCY_AUTO);
		}
	}
}

/* It runs in a restore too, where it finds nothing to do that the dump would not. */
void
side_tables_follow(const EventTriggerData *event)
{
	Node *statement = event->parsetree;

	if (IsA(statement, DropStmt))
	{
		DropStmt *drop = (DropStmt *) statement;

		if (strcmp(event->event, "ddl_command_start") == 0 &&
			(drop->removeType == OBJECT_TABLE || drop->removeType == OBJECT_FOREIGN_TABLE))
			prepare_drop(drop);
	}
	else if (strcmp(event->event, "ddl_command_end") != 0)
		return;
	else if (IsA(statement, AlterTableStmt) && changes_access((AlterTableStmt *) statement))
		follow_log(((AlterTableStmt *) statement)->relation, false);
	else if (IsA(statement, GrantStmt))
	{
		GrantStmt *grant = (GrantStmt *) statement;
		ListCell *cell;

		if (!grant->is_grant && grant->targtype == ACL_TARGET_OBJECT &&
			grant->objtype == OBJECT_TABLE)
			foreach(cell, grant->objects)
				follow_revoke(grant, RangeVarGetRelid(lfirst(cell), NoLock, true));
	}
	else if (IsA(statement, RenameStmt))
	{
		RenameStmt *rename = (RenameStmt *) statement;

		if (rename->renameType == OBJECT_TABLE)
			follow_log(makeRangeVar(rename->relation->schemaname, rename->newname, -1), true);
	}
	else if (IsA(statement, AlterObjectSchemaStmt))
	{
		AlterObjectSchemaStmt *move = (AlterObjectSchemaStmt *) statement;

		if (move->objectType == OBJECT_TABLE)
			follow_log(makeRangeVar(move->newschema, move->relation->relname, -1), false);
	}
}
