/*
 * after.c
 *		At the end of a command: follow what it created, renamed or altered.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "tcop/deparse_utility.h"
#include "utils/aclchk_internal.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "config/plan.h"
#include "ddl/ddl.h"
#include "util/sql.h"

/* The tables that DDL on a table, or on a composite type, also reaches. */
static List *
tables_under(Oid relid)
{
	List *tables = NIL;
	Sql *sql;

	if (get_rel_relkind(relid) != RELKIND_COMPOSITE_TYPE)
		return is_table(relid) ? find_all_inheritors(relid, NoLock, NULL) : NIL;

	sql = sql_new();
	sql_append(sql, "SELECT oid FROM pg_catalog.pg_class WHERE reloftype OPERATOR(pg_catalog.=) %s",
			   sql_parameter(sql, OIDOID, ObjectIdGetDatum(get_rel_type_id(relid))));
	for (uint64 i = 0, count = sql_run(sql, false); i < count; i++)
		tables = list_concat(tables, tables_under(DatumGetObjectId(sql_value(i, 0).value)));
	return tables;
}

static void
create_default_log(const TriggerRow *trigger)
{
	RangeVar *name;
	Sql *sql = sql_new();

	if (OidIsValid(plan_log(trigger, &name)) || strcmp(name->relname, DEFAULT_LOG_NAME) != 0 ||
		LookupNamespaceNoError(name->schemaname) != get_rel_namespace(trigger->relid))
		return;
	sql_parameter(sql, TEXTOID, CStringGetTextDatum(name->schemaname));
	sql_parameter(sql, TEXTOID, CStringGetTextDatum(name->relname));
	sql_parameter(sql, REGROLEOID, ObjectIdGetDatum(relation_owner(trigger->relid)));
	sql_append(sql, "SELECT %s.build_log($1, $2, $3)",
			   extension_is_current() ? INTERNAL_SCHEMA : "rowlog");
	sql_run(sql, false);
	ereport(NOTICE, errmsg("created log %s", qualified_name(log_lookup(name))));
}

static void
trigger_created(Oid oid)
{
	TriggerRow *trigger = trigger_by_oid(oid);
	ListCell *cell;

	foreach(cell, logging_triggers(trigger->relid))
		if (((TriggerRow *) lfirst(cell))->oid == oid)
		{
			check_trigger_kind(trigger->name, trigger->type);
			follow_spelling(trigger->relid);
			create_default_log(trigger);
		}
	review(trigger->relid);
}

static void
renamed(const RenameStmt *statement, ObjectAddress object)
{
	ListCell *cell;

	if (statement->renameType == OBJECT_SCHEMA)
		follow_schema_rename(statement->subname, statement->newname);
	else if (object.classId == RelationRelationId && object.objectSubId != 0)
	{
		List *tables = tables_under(object.objectId);

		foreach(cell, tables)
			follow_column_rename(lfirst_oid(cell), statement->subname, statement->newname);
		foreach(cell, tables)
			record_table(lfirst_oid(cell));
		review(object.objectId);
	}
	else if (object.classId == RelationRelationId && is_table(object.objectId))
	{
		follow_move(object.objectId, schema_of(object.objectId), statement->relation->relname);
		record_table(object.objectId);
	}
}

static void
altered(const AlterTableStmt *statement, Oid relid)
{
	Oid partition = partition_named_by(statement);
	ListCell *table;
	ListCell *cell;

	if (OidIsValid(partition))
	{
		review_partition(relid, partition);
		return;
	}
	if (changes_columns(statement))
		foreach(table, list_append_unique_oid(tables_under(relid), relid))
			record_type_change(get_rel_type_id(lfirst_oid(table)));
	foreach(table, tables_under(relid))
	{
		foreach(cell, statement->cmds)
		{
			AlterTableCmd *command = lfirst(cell);

			if (command->subtype == AT_AddColumn)
				follow_spelling(lfirst_oid(table));
			else if (command->subtype == AT_AlterColumnType)
				record_retype(lfirst_oid(table), command->name,
							  ((ColumnDef *) command->def)->raw_default != NULL);
			else if (rewrites_generated_column(command))
				record_retype(lfirst_oid(table), command->name, true);
		}
		if (lfirst_oid(table) != relid)
			record_table(lfirst_oid(table));
	}
	review(relid);
}

static void
command_ended(const CollectedCommand *command)
{
	ObjectAddress object = command->d.simple.address;
	Node *statement = command->parsetree;
	ListCell *cell;

	if (command->type == SCT_AlterTable && IsA(statement, AlterTableStmt))
		altered((AlterTableStmt *) statement, command->d.alterTable.objectId);
	else if (command->type == SCT_Grant && command->d.grant.istmt->objtype == OBJECT_TABLE)
	{
		foreach(cell, command->d.grant.istmt->objects)
			review(lfirst_oid(cell));
	}
	else if (command->type != SCT_Simple || !OidIsValid(object.objectId))
		return;
	else if (IsA(statement, CreateTrigStmt) && check_function_bodies)
		trigger_created(object.objectId);
	else if (IsA(statement, AlterEnumStmt))
		record_type_change(object.objectId);
	else if (IsA(statement, RenameStmt))
		renamed((RenameStmt *) statement, object);
	else if (IsA(statement, AlterObjectSchemaStmt) && object.classId == RelationRelationId)
		follow_move(object.objectId, get_namespace_name(command->d.simple.secondaryObject.objectId),
					get_rel_name(object.objectId));
	else if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		review(object.objectId);
}

void
commands_ended(void)
{
	TupleDesc desc;
	List *alterations = NIL;
	ListCell *cell;

	foreach(cell, rows_of(F_PG_EVENT_TRIGGER_DDL_COMMANDS, &desc))
	{
		CollectedCommand *command =
			(CollectedCommand *) DatumGetPointer(field_of(lfirst(cell), desc, "command"));

		/* An ALTER TABLE that runs other commands on its way is listed once for each stretch. */
		if (command->type == SCT_AlterTable && list_member(alterations, command->parsetree))
			continue;
		if (command->type == SCT_AlterTable)
			alterations = lappend(alterations, command->parsetree);
		command_ended(command);
	}
}
