/*
 * events.c
 *		The event triggers: see what a command touched, and have it checked,
 *		followed and recorded.
 *
 * They run for all DDL in the database, so a table that was never logged must cost
 * no more than a few index probes.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "tcop/deparse_utility.h"
#include "utils/aclchk_internal.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "common/sql.h"
#include "ddl/ddl.h"
#include "write/plan.h"

PG_FUNCTION_INFO_V1(rowlog_ddl);

/* Every dump turns off both; a hand-written migration at most the first. */
static bool
restoring(void)
{
	return !check_function_bodies && !row_security;
}

static bool
is_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
		   kind == RELKIND_FOREIGN_TABLE;
}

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
record_with_ancestors(Oid relid)
{
	ListCell *cell;

	foreach(cell, lcons_oid(relid, ancestors_of(relid)))
		record_table(lfirst_oid(cell));
}

/* The table, its ancestors, and the tables that have it as their log. */
static List *
affected_by(Oid relid)
{
	List *tables = lcons_oid(relid, ancestors_of(relid));
	ListCell *cell;

	foreach(cell, journal_read_about(relid))
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_LOG && is_table(row->rel))
			tables = lappend_oid(tables, row->rel);
	}
	return tables;
}

/* Refuses the command if it would make writes fail, and records what it changed. */
static void
review(Oid relid)
{
	ListCell *cell;

	if (!is_table(relid))
		return;
	fit_leaf_triggers(relid);
	foreach(cell, affected_by(relid))
		record_table(lfirst_oid(cell));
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
	sql_append(sql, "SELECT rowlog.build_log($1, $2, $3)");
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
		foreach(cell, tables_under(object.objectId))
			follow_column_rename(lfirst_oid(cell), statement->subname, statement->newname);
		foreach(cell, tables_under(object.objectId))
			record_table(lfirst_oid(cell));
		review(object.objectId);
	}
	else if (object.classId == RelationRelationId && is_table(object.objectId))
	{
		follow_move(object.objectId, get_namespace_name(get_rel_namespace(object.objectId)),
					statement->relation->relname);
		record_table(object.objectId);
	}
}

/* The partition that the command attaches or detaches, if it does. */
static Oid
partition_named_by(const AlterTableStmt *statement)
{
	AlterTableCmd *first = statement->cmds ? linitial(statement->cmds) : NULL;

	if (first == NULL || first->def == NULL || !IsA(first->def, PartitionCmd))
		return InvalidOid;
	return RangeVarGetRelid(((PartitionCmd *) first->def)->name, NoLock, true);
}

static void
altered(const AlterTableStmt *statement, Oid relid)
{
	Oid partition = partition_named_by(statement);
	ListCell *table;
	ListCell *cell;

	if (OidIsValid(partition))
	{
		fit_leaf_triggers(partition);
		record_with_ancestors(relid);
		return;
	}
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
	else if (IsA(statement, RenameStmt))
		renamed((RenameStmt *) statement, object);
	else if (IsA(statement, AlterObjectSchemaStmt) && object.classId == RelationRelationId)
		follow_move(object.objectId, get_namespace_name(command->d.simple.secondaryObject.objectId),
					get_rel_name(object.objectId));
	else if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
		review(object.objectId);
}

/* Listing a command's objects costs more than telling that none of them can matter. */
static bool
may_matter(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			return ((CreateStmt *) statement)->partbound != NULL;
		case T_GrantStmt:
			return !((GrantStmt *) statement)->is_grant;
		case T_AlterObjectSchemaStmt:
		case T_AlterTableStmt:
		case T_CreateSchemaStmt:
		case T_CreateTrigStmt:
		case T_RenameStmt:
			return true;
		default:
			return false;
	}
}

/* The rows of one of the server's functions for event triggers, without a query's cost. */
static List *
rows_of(Oid function, TupleDesc *desc)
{
	ReturnSetInfo result = {T_ReturnSetInfo, CreateStandaloneExprContext(), NULL, SFRM_Materialize};
	LOCAL_FCINFO(call, 0);
	FmgrInfo info;
	TupleTableSlot *slot;
	List *rows = NIL;

	fmgr_info(function, &info);
	InitFunctionCallInfoData(*call, &info, 0, InvalidOid, NULL, (Node *) &result);
	FunctionCallInvoke(call);
	*desc = result.setDesc;
	slot = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(result.setResult, true, false, slot))
		rows = lappend(rows, ExecCopySlotHeapTuple(slot));
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(result.setResult);
	return rows;
}

static Datum
field_of(HeapTuple row, TupleDesc desc, const char *name)
{
	bool isnull;

	return SPI_getbinval(row, desc, SPI_fnumber(desc, name), &isnull);
}

static void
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

static void
refuse_dropping_log(Oid table)
{
	RangeVar *name;
	ListCell *cell;

	foreach(cell, logging_triggers(table))
		if (!OidIsValid(plan_log(lfirst(cell), &name)))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot drop log %s, because %s is logged to it",
						   quote_qualified_identifier(name->schemaname, name->relname),
						   qualified_name(table)),
					errhint("First SELECT rowlog.disable(%s);",
							quote_literal_cstr(qualified_name(table))));
}

static void
table_dropped(Oid relid)
{
	List *journal = journal_read(relid, NULL);
	List *about = journal_read_about(relid);
	ListCell *cell;

	foreach(cell, about)
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_LOG)
			refuse_dropping_log(row->rel);
		if (is_table(row->rel))
			record_table(row->rel);
	}
	if (about != NIL)
		journal_forget(InvalidOid, relid);
	if (journal != NIL)
	{
		disown_entries(relid, journal);
		journal_forget(relid, InvalidOid);
	}
}

/* Dropping a trigger makes no write fail, so nothing here is refused for that. */
static void
trigger_dropped_from(Oid relid)
{
	ListCell *cell;

	if (!is_table(relid))
		return;
	fit_leaf_triggers(relid);
	foreach(cell, affected_by(relid))
		record_table_leniently(lfirst_oid(cell));
}

static void
objects_dropped(Node *statement)
{
	TupleDesc desc;
	List *gone = NIL;
	List *lost_column = NIL;
	List *lost_trigger = NIL;
	ListCell *cell;

	foreach(cell, rows_of(F_PG_EVENT_TRIGGER_DROPPED_OBJECTS, &desc))
	{
		HeapTuple row = lfirst(cell);
		Oid class = DatumGetObjectId(field_of(row, desc, "classid"));
		Oid relid = DatumGetObjectId(field_of(row, desc, "objid"));
		List *names;

		if (class != RelationRelationId && class != TriggerRelationId)
			continue;
		if (class == RelationRelationId && DatumGetInt32(field_of(row, desc, "objsubid")) == 0)
		{
			gone = lappend_oid(gone, relid);
			continue;
		}

		/* A column or a trigger: its schema, its table and its own name. */
		names = text_array_to_list(field_of(row, desc, "address_names"));
		if (list_length(names) != 3)
			continue;
		if (class == RelationRelationId)
		{
			follow_column_drop(relid, lthird(names));
			lost_column = list_append_unique_oid(lost_column, relid);
		}
		else
			lost_trigger = list_append_unique_oid(
				lost_trigger, log_lookup(makeRangeVar(linitial(names), lsecond(names), -1)));
	}

	foreach(cell, gone)
		table_dropped(lfirst_oid(cell));
	foreach(cell, lost_trigger)
		trigger_dropped_from(lfirst_oid(cell));

	/* ALTER TABLE is reviewed at its end, when all that it did is known. */
	foreach(cell, IsA(statement, AlterTableStmt) ? NIL : lost_column)
		review(lfirst_oid(cell));
}

/* Afterwards it is too late to learn how recent the partition's entries were. */
static void
before_partition_leaves(Oid partition)
{
	List *ancestors = OidIsValid(partition) ? ancestors_of(partition) : NIL;
	ListCell *cell;

	if (ancestors == NIL || !looks_like_log(partition) ||
		!(owns_relation(partition, GetUserId()) ||
		  owns_relation(linitial_oid(ancestors), GetUserId())))
		return;
	foreach(cell, lcons_oid(partition, leaves_of(partition, NoLock)))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION &&
			journal_read_about(lfirst_oid(cell)) != NIL)
		{
			record_entries_of(lfirst_oid(cell));
			journal_forget(llast_oid(ancestors), lfirst_oid(cell));
		}
}

/* A rename or a drop can be followed only from a journal that knew the table before it. */
static void
before_change(Oid relid)
{
	ListCell *cell;

	if (!OidIsValid(relid) || !is_table(relid) || !owns_relation(relid, GetUserId()))
		return;
	if (!looks_like_log(relid))
		foreach(cell, find_all_inheritors(relid, NoLock, NULL))
			record_if_unknown(lfirst_oid(cell));
	else if (!get_rel_relispartition(relid))
		foreach(cell, logging_triggers(InvalidOid))
			record_if_unknown(((TriggerRow *) lfirst(cell))->relid);
}

static void
before_schema_drop(Oid schema)
{
	ListCell *cell;

	foreach(cell, logging_triggers(InvalidOid))
		if (get_rel_namespace(((TriggerRow *) lfirst(cell))->relid) == schema)
			before_change(((TriggerRow *) lfirst(cell))->relid);
}

static void
before_drop(const DropStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->objects)
		if (statement->removeType == OBJECT_SCHEMA && statement->behavior == DROP_CASCADE)
			before_schema_drop(get_namespace_oid(strVal(lfirst(cell)), true));
		else if (statement->removeType == OBJECT_TABLE)
		{
			Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);

			before_change(relid);
			before_partition_leaves(relid);
		}
}

static void
command_starts(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) statement;

		if (OidIsValid(partition_named_by(alter)))
			before_partition_leaves(partition_named_by(alter));
		else
			before_change(RangeVarGetRelid(alter->relation, NoLock, true));
	}
	else if (IsA(statement, RenameStmt) && ((RenameStmt *) statement)->relation != NULL)
		before_change(RangeVarGetRelid(((RenameStmt *) statement)->relation, NoLock, true));
	else if (IsA(statement, DropStmt))
		before_drop((DropStmt *) statement);
}

Datum
rowlog_ddl(PG_FUNCTION_ARGS)
{
	EventTriggerData *data = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog.t_rowlog_ddl must be called as an event trigger"));
	if (restoring())
		PG_RETURN_VOID();

	SPI_connect();
	if (strcmp(data->event, "ddl_command_start") == 0)
		command_starts(data->parsetree);
	else if (strcmp(data->event, "sql_drop") == 0)
		objects_dropped(data->parsetree);
	else if (may_matter(data->parsetree))
		commands_ended();
	SPI_finish();
	PG_RETURN_VOID();
}
