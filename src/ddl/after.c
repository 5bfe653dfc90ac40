/*
 * after.c
 *		At the end of a command: follow what it created, renamed or altered.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "tcop/deparse_utility.h"
#include "utils/aclchk_internal.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "citus/citus.h"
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

	if (OidIsValid(plan_log(trigger, &name)))
		return;

	/* Whatever its name, since create_log() cannot know which table to distribute it with. */
	if (citus_manages(trigger->relid))
	{
		citus_create_log(trigger->relid, name->schemaname, name->relname);
		return;
	}
	if (strcmp(name->relname, DEFAULT_LOG_NAME) != 0 ||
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

/* A rename or a drop of the log must wait, since it cannot see the new trigger yet. */
static void
lock_log(const TriggerRow *trigger)
{
	RangeVar *name;
	Oid log = plan_log(trigger, &name);

	if (OidIsValid(log))
		LockRelationOid(log, AccessShareLock);
}

/* In a restore, and on a node that Citus is setting up, the log or columns may be yet to come. */
static void
trigger_created(Oid oid)
{
	TriggerRow *trigger = trigger_by_oid(oid);
	bool is_checked = check_function_bodies && !citus_is_repeating_command();

	if (citus_is_shard_trigger(trigger->relid, trigger->name))
		return;
	if (is_checked && trigger->function == extension_function(LOGGING_FUNCTION))
	{
		check_trigger_kind(trigger->name, trigger->type);
		follow_spelling(trigger->relid);
		create_default_log(trigger);
		lock_log(trigger_by_oid(oid));
		exposure_after_trigger(trigger_by_oid(oid));
	}
	if (is_table(trigger->relid))
		recheck_logging(trigger->relid, is_checked ? REFUSE_COMMAND : RECORD_GAP);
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
			if (lfirst_oid(cell) != object.objectId)
				record_table(lfirst_oid(cell));
		recheck_table(object.objectId, REFUSE_COMMAND);
	}
	else if (object.classId == RelationRelationId && is_table(object.objectId))
	{
		follow_move(object.objectId, schema_of(object.objectId), statement->relation->relname);
		record_table(object.objectId);
	}
}

static void
gained_parent(Oid child, Oid parent, OnBroken on_broken)
{
	recheck_new_child(parent, child, on_broken);

	/* A dump creates the child's triggers itself, after its rows. */
	if (!get_rel_relispartition(child) && on_broken == REFUSE_COMMAND)
		enable_new_child(parent, child);
}

static void
follow_inheritance(const AlterTableStmt *statement, Oid relid, OnBroken on_broken)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AddInherit)
			gained_parent(relid, RangeVarGetRelid((RangeVar *) command->def, NoLock, false),
						  on_broken);
		else if (command->subtype == AT_DropInherit)
			recheck_former_child(RangeVarGetRelid((RangeVar *) command->def, NoLock, false), relid,
								 on_broken);
	}
}

/* "tables" are all that the command reached.  A table's row type can be another's column type. */
static void
follow_columns(const AlterTableStmt *statement, Oid relid, List *tables)
{
	ListCell *table;
	ListCell *cell;

	if (!is_table(relid))
		record_type_change(get_rel_type_id(relid));
	foreach(table, tables)
		record_type_change(get_rel_type_id(lfirst_oid(table)));
	foreach(table, tables)
	{
		CHECK_FOR_INTERRUPTS();
		if (has_subcommand(statement, AT_AddColumn))
			follow_spelling(lfirst_oid(table));
		foreach(cell, statement->cmds)
			record_retype(lfirst_oid(table), lfirst(cell));
	}
}

static void
altered(const AlterTableStmt *statement, Oid relid, OnBroken on_broken)
{
	Oid partition = partition_named_by(statement);
	List *tables;
	ListCell *cell;

	if (OidIsValid(partition) && has_subcommand(statement, AT_AttachPartition))
		gained_parent(partition, relid, on_broken);
	else if (OidIsValid(partition))
		recheck_former_child(relid, partition, on_broken);
	if (OidIsValid(partition) || !blocks_writers(statement))
		return;

	tables = tables_under(relid);
	if (changes_columns(statement))
		follow_columns(statement, relid, tables);
	foreach(cell, tables)
		if (lfirst_oid(cell) != relid &&
			(changes_columns(statement) || get_rel_relispartition(lfirst_oid(cell))))
			record_table_as(lfirst_oid(cell), on_broken);
	if (changes_triggers_or_persistence(statement) && is_table(relid))
		recheck_logging(relid, on_broken);
	else
		recheck_table(relid, on_broken);
	follow_inheritance(statement, relid, on_broken);
}

static void
moved_to_schema(const AlterObjectSchemaStmt *statement, ObjectAddress object, Oid old_schema)
{
	if (object.classId == RelationRelationId)
		follow_move(object.objectId, get_namespace_name(old_schema), get_rel_name(object.objectId));
	else if (object.classId == ExtensionRelationId && OidIsValid(old_schema))
		follow_extension_move(object.objectId, get_namespace_name(old_schema),
							  get_namespace_oid(statement->newschema, false));
}

/* REVOKE locks no table, and changes nothing that the journal has. */
static void
revoked(List *tables)
{
	List *concerned = NIL;
	ListCell *cell;

	foreach(cell, tables)
		concerned = list_concat(lappend_oid(concerned, lfirst_oid(cell)),
								tables_logged_to(lfirst_oid(cell)));
	refuse_if_writes_fail(without_repeats(concerned));
}

static void
command_ended(const CollectedCommand *command, OnBroken on_broken)
{
	ObjectAddress object = command->d.simple.address;
	Node *statement = command->parsetree;
	ListCell *cell;

	if (command->type == SCT_AlterTable && IsA(statement, AlterTableStmt))
		altered((AlterTableStmt *) statement, command->d.alterTable.objectId, on_broken);
	else if (command->type == SCT_Grant && command->d.grant.istmt->objtype == OBJECT_TABLE)
		revoked(command->d.grant.istmt->objects);
	else if (command->type != SCT_Simple || !OidIsValid(object.objectId))
		return;
	else if (IsA(statement, CreateTrigStmt))
		trigger_created(object.objectId);
	else if (IsA(statement, AlterEnumStmt))
		record_type_change(object.objectId);
	else if (IsA(statement, RenameStmt))
		renamed((RenameStmt *) statement, object);
	else if (IsA(statement, AlterObjectSchemaStmt))
		moved_to_schema((AlterObjectSchemaStmt *) statement, object,
						command->d.simple.secondaryObject.objectId);
	else if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		foreach(cell, parents_of(object.objectId))
			gained_parent(object.objectId, lfirst_oid(cell), on_broken);
}

void
commands_ended(OnBroken on_broken)
{
	TupleDesc desc;
	List *alterations = NIL;
	ListCell *cell;

	foreach(cell, event_trigger_rows(F_PG_EVENT_TRIGGER_DDL_COMMANDS, &desc))
	{
		CollectedCommand *command = (CollectedCommand *) DatumGetPointer(
			event_trigger_field(lfirst(cell), desc, "command"));

		/* An ALTER TABLE that runs other commands on its way is listed once for each stretch. */
		if (command->type == SCT_AlterTable && list_member(alterations, command->parsetree))
			continue;
		if (command->type == SCT_AlterTable)
			alterations = lappend(alterations, command->parsetree);

		/* The coordinator has checked what Citus repeats on a worker. */
		command_ended(command, citus_is_repeating_command() ? RECORD_GAP : on_broken);
	}
}
