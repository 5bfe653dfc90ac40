/*
 * partition_triggers.c
 *		Give each partition the TRUNCATE trigger that its ancestors call for.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "config/log_table.h"
#include "ddl/ddl.h"
#include "util/owner.h"

#define LEAF_TRIGGER_NAME "t_rowlog_leaf"

static bool
has_truncate_trigger(List *tables, Oid function)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, tables)
		foreach(cell, triggers_on(lfirst_oid(table), function))
			if (TRIGGER_FOR_TRUNCATE(((TriggerRow *) lfirst(cell))->type))
				return true;
	return false;
}

static void
create_leaf_trigger(Oid leaf, Oid function)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	/* Like the server's own copies of row triggers, it needs no right on the leaf. */
	OwnerScope scope = owner_begin(BOOTSTRAP_SUPERUSERID, 0);

	statement->trigname = LEAF_TRIGGER_NAME;
	statement->funcname =
		list_make2(makeString(INTERNAL_SCHEMA), makeString(get_func_name(function)));
	statement->timing = TRIGGER_TYPE_BEFORE;
	statement->events = TRIGGER_TYPE_TRUNCATE;
	CreateTriggerFiringOn(statement, NULL, leaf, InvalidOid, InvalidOid, InvalidOid, function,
						  InvalidOid, NULL, false, false, TRIGGER_FIRES_ALWAYS);
	owner_end(scope);
	CommandCounterIncrement();
}

static void
fit_leaf(Oid leaf, Oid ancestor_function, Oid leaf_function)
{
	bool wanted = has_truncate_trigger(ancestors_of(leaf), ancestor_function);
	ObjectAddress present = {TriggerRelationId, InvalidOid};
	ListCell *cell;

	foreach(cell, triggers_on(leaf, leaf_function))
		if (strcmp(((TriggerRow *) lfirst(cell))->name, LEAF_TRIGGER_NAME) == 0)
			present.objectId = ((TriggerRow *) lfirst(cell))->oid;
	if (wanted && !OidIsValid(present.objectId))
		create_leaf_trigger(leaf, leaf_function);
	else if (!wanted && OidIsValid(present.objectId))
		performDeletion(&present, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

/* For the table's leaves, or the table itself if it is not partitioned. */
void
fit_leaf_triggers(Oid relid)
{
	Oid logging = extension_function(LOGGING_FUNCTION);
	Oid leaf_truncate = extension_function(LEAF_TRUNCATE_FUNCTION);
	Oid removal = extension_function(REMOVAL_FUNCTION);
	ListCell *cell;

	foreach(cell, lcons_oid(relid, leaves_of(relid, NoLock)))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
		{
			fit_leaf(lfirst_oid(cell), logging, leaf_truncate);
			fit_leaf(lfirst_oid(cell), removal, removal);
		}
}
