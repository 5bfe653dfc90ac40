/*
 * helper_triggers.c
 *		Keep the triggers that rowlog adds beside a user's logging triggers.
 *
 * The server does not copy TRUNCATE triggers to partitions, so each partition gets t_rowlog_leaf.
 * And it fires no ordinary trigger in replica mode, so each table that stores logged rows gets
 * triggers that fire only then, and record the gap.  They are ordinary triggers, which a dump and
 * pg_upgrade carry, and follow from the logging triggers alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "citus/citus.h"
#include "config/log_table.h"
#include "ddl/ddl.h"
#include "util/owner.h"

#define LEAF_TRIGGER "t_rowlog_leaf"
#define REPLICA_TRIGGER "t_rowlog_replica"
#define REPLICA_TRUNCATE_TRIGGER "t_rowlog_replica_truncate"

#define ROW_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)

/* One helper trigger, as a table should have it. */
typedef struct Helper
{
	const char *name;
	Oid function;
	int events; /* 0 if the table should not have it */
	char mode;
} Helper;

/* The events that any of the triggers that call the function is for. */
static int
events_of(List *triggers, Oid function)
{
	int events = 0;
	ListCell *cell;

	foreach(cell, triggers)
		if (((TriggerRow *) lfirst(cell))->function == function)
			events |= ((TriggerRow *) lfirst(cell))->type & TRIGGER_TYPE_EVENT_MASK;
	return events;
}

static void
create_helper(Oid relid, const Helper *helper, bool replace)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	/* Like the server's own copies of row triggers, it needs no right on the table. */
	OwnerScope scope = owner_begin(BOOTSTRAP_SUPERUSERID, 0);

	statement->replace = replace;
	statement->trigname = pstrdup(helper->name);
	statement->funcname =
		list_make2(makeString(INTERNAL_SCHEMA), makeString(get_func_name(helper->function)));
	statement->row = helper->events != TRIGGER_TYPE_TRUNCATE;
	statement->timing = statement->row ? TRIGGER_TYPE_AFTER : TRIGGER_TYPE_BEFORE;
	statement->events = (int16) helper->events;
	CreateTriggerFiringOn(statement, NULL, relid, InvalidOid, InvalidOid, InvalidOid,
						  helper->function, InvalidOid, NULL, false, false, helper->mode);
	owner_end(scope);
	CommandCounterIncrement();
}

static void
fit_helper(Oid relid, List *triggers, Helper helper)
{
	TriggerRow *present = NULL;
	ListCell *cell;

	foreach(cell, triggers)
		if (((TriggerRow *) lfirst(cell))->function == helper.function &&
			strcmp(((TriggerRow *) lfirst(cell))->name, helper.name) == 0)
			present = lfirst(cell);
	if (helper.events == (present ? present->type & TRIGGER_TYPE_EVENT_MASK : 0))
		return;
	if (helper.events != 0)
		create_helper(relid, &helper, present != NULL);
	else
		performDeletion(&(ObjectAddress){TriggerRelationId, present->oid}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
}

static void
fit_storage_table(Oid relid)
{
	Oid logging = extension_function(LOGGING_FUNCTION);
	Oid removal = extension_function(REMOVAL_FUNCTION);
	Oid replica = extension_function(REPLICA_FUNCTION);
	List *own = triggers_on(relid, InvalidOid);
	List *inherited = NIL;
	int logged = events_of(own, logging);
	ListCell *cell;

	/* Citus would copy them to a shard that moves, and replica mode is refused there. */
	if (citus_manages(relid) || citus_is_repeating_command())
		return;
	foreach(cell, ancestors_of(relid))
		inherited = list_concat(inherited, triggers_on(lfirst_oid(cell), InvalidOid));
	fit_helper(relid, own,
			   (Helper){LEAF_TRIGGER, extension_function(LEAF_TRUNCATE_FUNCTION),
						events_of(inherited, logging) & TRIGGER_TYPE_TRUNCATE,
						TRIGGER_FIRES_ALWAYS});
	fit_helper(relid, own,
			   (Helper){LEAF_TRIGGER, removal,
						events_of(inherited, removal) & TRIGGER_TYPE_TRUNCATE,
						TRIGGER_FIRES_ALWAYS});

	/* A temporary table has no journal, and a database that awaits its update no such function. */
	if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP || !OidIsValid(replica))
		return;
	fit_helper(relid, own,
			   (Helper){REPLICA_TRIGGER, replica, logged & ROW_EVENTS, TRIGGER_FIRES_ON_REPLICA});
	fit_helper(relid, own,
			   (Helper){REPLICA_TRUNCATE_TRIGGER, replica, logged & TRIGGER_TYPE_TRUNCATE,
						TRIGGER_FIRES_ON_REPLICA});
}

/* For the table and its partitions.  It locks only those that lack a trigger or have one too many.
 */
void
fit_helper_triggers(Oid relid)
{
	ListCell *cell;

	foreach(cell, storage_tables_of(relid))
	{
		CHECK_FOR_INTERRUPTS();
		fit_storage_table(lfirst_oid(cell));
	}
	restore_firing_modes(relid);
}

/*
 * ENABLE TRIGGER ALL, which pg_restore and test fixtures use, leaves every trigger firing on the
 * origin only.  A replica trigger does nothing unless a logging trigger is enabled, so there is no
 * reason to disable it either.
 */
void
restore_firing_modes(Oid relid)
{
	Oid replica = extension_function(REPLICA_FUNCTION);
	Oid leaf_truncate = extension_function(LEAF_TRUNCATE_FUNCTION);
	Oid removal = extension_function(REMOVAL_FUNCTION);
	ListCell *table;
	ListCell *cell;

	foreach(table, with_partitions(relid))
		foreach(cell, triggers_on(lfirst_oid(table), InvalidOid))
		{
			TriggerRow *trigger = lfirst(cell);

			if (trigger->function == replica && trigger->enabled != TRIGGER_FIRES_ON_REPLICA)
				trigger_set_mode(trigger, TRIGGER_FIRES_ON_REPLICA);
			else if ((trigger->function == leaf_truncate || trigger->function == removal) &&
					 trigger->enabled == TRIGGER_FIRES_ON_ORIGIN)
				trigger_set_mode(trigger, TRIGGER_FIRES_ALWAYS);
		}
	CommandCounterIncrement();
}

static bool
is_helper_name(const char *name)
{
	return strcmp(name, LEAF_TRIGGER) == 0 || strcmp(name, REPLICA_TRIGGER) == 0 ||
		   strcmp(name, REPLICA_TRUNCATE_TRIGGER) == 0;
}

/*
 * A dump or a schema diff creates and drops each trigger by itself, when a helper may have come or
 * gone with its logging trigger already.  So such a command gains OR REPLACE or IF EXISTS.
 */
void
tolerate_helper_command(Node *statement)
{
	if (IsA(statement, CreateTrigStmt))
	{
		CreateTrigStmt *create = (CreateTrigStmt *) statement;

		create->replace |= is_helper_name(create->trigname) && !create->isconstraint;
	}
	else if (IsA(statement, DropStmt) && ((DropStmt *) statement)->removeType == OBJECT_TRIGGER)
	{
		DropStmt *drop = (DropStmt *) statement;

		drop->missing_ok |= is_helper_name(strVal(llast(linitial(drop->objects))));
	}
}
