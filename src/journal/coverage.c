/*
 * coverage.c
 *		Does the log get every change to a table?  Going back in time needs that.
 */
#include "postgres.h"

#include "access/transam.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"

#include "config/args.h"
#include "journal/coverage.h"

#define ALL_ROW_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)

typedef struct Candidate
{
	TriggerRow *trigger;
	LogPlan *plan;
} Candidate;

static bool
enabled(const TriggerRow *trigger)
{
	return trigger_fires(trigger, SESSION_REPLICATION_ROLE_ORIGIN);
}

/* Is there an enabled trigger for the event, and of that name if one is given? */
static bool
has_trigger(Oid relid, Oid function, int16 event, const char *name)
{
	ListCell *cell;

	foreach(cell, triggers_on(relid, function))
	{
		TriggerRow *trigger = lfirst(cell);

		if ((trigger->type & event) && enabled(trigger) &&
			(name == NULL || strcmp(trigger->name, name) == 0))
			return true;
	}
	return false;
}

static const char *
why_not_leaves(List *leaves, const char *function_name, int16 event, const char *name)
{
	Oid function = extension_function(function_name);
	ListCell *cell;

	foreach(cell, leaves)
	{
		if (get_rel_persistence(lfirst_oid(cell)) != RELPERSISTENCE_PERMANENT ||
			get_rel_relkind(lfirst_oid(cell)) != RELKIND_RELATION)
			return psprintf("partition %s is unlogged or foreign",
							qualified_name(lfirst_oid(cell)));
		if (!has_trigger(lfirst_oid(cell), function, event, name))
			return psprintf("a trigger on partition %s is disabled",
							qualified_name(lfirst_oid(cell)));
	}
	return NULL;
}

static bool
keyed_by_monitored_primary_key(const LogPlan *plan)
{
	List *names = primary_key_names(plan->rel);
	ListCell *cell;

	foreach(cell, names)
	{
		Column *column = plan_column(plan, span_of(lfirst(cell)));
		bool in_key = false;

		for (int i = 0; column != NULL && i < plan->key_count; i++)
			in_key |= plan->key[i]->index == column->index;
		if (!in_key || !column->monitored)
			return false;
	}
	return names != NIL && list_length(names) == plan->key_count;
}

/* The row or TRUNCATE triggers that write to the same log as this plan. */
static List *
writing_to_same_log(List *candidates, const LogPlan *plan, bool for_row)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, candidates)
	{
		Candidate *other = lfirst(cell);

		if (other->plan->log->relid == plan->log->relid &&
			(TRIGGER_FOR_ROW(other->trigger->type) != 0) == for_row)
			found = lappend(found, other);
	}
	return found;
}

static const char *
why_not_rows(const Candidate *row, List *candidates, List *leaves)
{
	if (!row->plan->log->is_full)
		return psprintf("%s is not a full log", row->plan->log->name);
	if ((row->trigger->type & ALL_ROW_EVENTS) != ALL_ROW_EVENTS)
		return "its trigger is not on all of INSERT, UPDATE and DELETE";
	if (row->trigger->conditional)
		return "its trigger has WHEN or UPDATE OF";
	if (!keyed_by_monitored_primary_key(row->plan))
		return "its entries are not keyed by a monitored primary key";
	if (list_length(writing_to_same_log(candidates, row->plan, true)) > 1)
		return "several of its triggers write to the same log";
	if (get_rel_persistence(row->plan->rel) != RELPERSISTENCE_PERMANENT)
		return "it is temporary or unlogged";
	return why_not_leaves(leaves, LOGGING_FUNCTION, TRIGGER_TYPE_ROW, row->trigger->name);
}

static const char *
why_not_all(const LogPlan *plan, List *candidates, List *leaves)
{
	List *truncates = writing_to_same_log(candidates, plan, false);
	Candidate *truncate = list_length(truncates) == 1 ? linitial(truncates) : NULL;
	Oid removal = extension_function(REMOVAL_FUNCTION);

	if (truncates == NIL)
		return "it has no enabled TRUNCATE trigger";
	if (truncate == NULL || truncate->trigger->conditional ||
		strcmp(key_detail(plan_key_names(truncate->plan)), key_detail(plan_key_names(plan))) != 0)
		return "its TRUNCATE trigger does not match its row trigger";
	if (!has_trigger(plan->log->relid, removal, TRIGGER_TYPE_DELETE, NULL) ||
		!has_trigger(plan->log->relid, removal, TRIGGER_TYPE_TRUNCATE, NULL))
		return psprintf("the triggers of log %s are missing or disabled", plan->log->name);
	return why_not_leaves(leaves, LEAF_TRUNCATE_FUNCTION, TRIGGER_TYPE_TRUNCATE, NULL);
}

/*
 * plan_build(), and the one check that needs the journal: a masked or excluded column that is
 * gone, though no DDL was seen to drop it, may have been renamed.  Its values would then be
 * stored in clear.
 */
LogPlan *
plan_build_checked(Relation rel, const TriggerRow *trigger, LOCKMODE log_lock)
{
	LogPlan *plan = plan_build(rel, trigger, log_lock);
	ListCell *cell;

	foreach(cell, plan->args)
	{
		Arg *arg = lfirst(cell);

		if ((arg->key == ARG_MASK || arg->key == ARG_EXCLUDE) &&
			find_column(RelationGetDescr(rel), arg->column) == NULL &&
			state_column(state_replay(journal_read(plan->rel, NULL)), arg->column))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of %s=> left %s while event triggers were off",
						   arg->column, arg_name(arg->key), qualified_name(plan->rel)),
					errhint("Call rowlog.enable() with today's column names."));
	}
	return plan;
}

/* Raises the error that a write would, if an enabled trigger is wrong. */
Coverage *
coverage_of(Relation rel)
{
	Coverage *coverage = palloc0(sizeof(Coverage));
	List *leaves = leaves_of(RelationGetRelid(rel), NoLock);
	List *candidates = NIL;
	ListCell *cell;

	coverage->why_not_rows = "logging is disabled";
	foreach(cell, triggers_on(RelationGetRelid(rel), extension_function(LOGGING_FUNCTION)))
	{
		TriggerRow *trigger = lfirst(cell);
		Candidate *candidate = palloc(sizeof(Candidate));

		if (OidIsValid(trigger->parent))
			coverage->why_not_rows = "it is a partition, which is logged under its parent";
		else if (!enabled(trigger) && TRIGGER_FOR_ROW(trigger->type))
			coverage->why_not_rows = "its trigger is disabled";
		if (OidIsValid(trigger->parent) || trigger->enabled == TRIGGER_DISABLED)
			continue;
		*candidate = (Candidate){trigger, plan_build_checked(rel, trigger, AccessShareLock)};
		coverage->logs = list_append_unique_oid(coverage->logs, candidate->plan->log->relid);
		if (enabled(trigger))
			candidates = lappend(candidates, candidate);
		else if (TRIGGER_FOR_ROW(trigger->type))
			coverage->plan = candidate->plan;
	}
	coverage->why_not_all = coverage->why_not_rows;

	foreach(cell, candidates)
	{
		Candidate *row = lfirst(cell);
		const char *why;

		if (!TRIGGER_FOR_ROW(row->trigger->type) || coverage->why_not_all == NULL)
			continue;
		why = why_not_rows(row, candidates, leaves);
		if (why != NULL && coverage->plan != NULL &&
			(coverage->plan->log->is_full || !row->plan->log->is_full))
			continue;
		coverage->plan = row->plan;
		coverage->why_not_rows = why;
		coverage->why_not_all = why ? why : why_not_all(row->plan, candidates, leaves);
	}
	return coverage;
}

/* A built-in type's OID and modifier, which a dump keeps; NULL for any other type. */
const char *
type_detail(Form_pg_attribute attr)
{
	return attr->atttypid < FirstGenbkiObjectId ? psprintf("%u %d", attr->atttypid, attr->atttypmod)
												: NULL;
}

static List *
add_change(List *changes, JournalEvent event, const char *subject, const char *detail, Oid other)
{
	JournalRow *row = palloc(sizeof(JournalRow));

	*row = (JournalRow){.event = event, .subject = subject, .detail = detail, .other = other};
	return lappend(changes, row);
}

static bool
hidden_by_a_trigger(Oid relid, const char *column)
{
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
	{
		List *args = args_parse(((TriggerRow *) lfirst(cell))->arguments);

		if (args_find(args, ARG_MASK, column) || args_find(args, ARG_EXCLUDE, column))
			return true;
	}
	return false;
}

static List *
column_changes(List *changes, Relation rel, const LogPlan *plan, const TableState *state)
{
	ListCell *cell;

	foreach(cell, state->columns)
	{
		const char *name = ((ColumnState *) lfirst(cell))->name;

		/* A hidden column stays on record, which fails writes once its trigger is enabled. */
		if (get_attnum(RelationGetRelid(rel), name) != InvalidAttrNumber ||
			hidden_by_a_trigger(RelationGetRelid(rel), name))
			continue;

		/* It may have been renamed, and then its successor is not a new column. */
		changes = add_change(changes, JOURNAL_DROP, name, NULL, InvalidOid);
		changes = add_change(
			changes, JOURNAL_GAP, NULL,
			psprintf("column %s left while event triggers were off", quote_identifier(name)),
			InvalidOid);
	}
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
		const char *name = pstrdup(NameStr(attr->attname));
		ColumnState *known = state_column(state, name);
		Column *column = plan ? plan_column(plan, span_of(name)) : NULL;
		bool monitored = column != NULL && column->monitored;

		if (attr->attisdropped)
			continue;
		if (known == NULL)
			changes = add_change(changes, JOURNAL_ADD, name, type_detail(attr), InvalidOid);
		else if (!span_equal(span_of(known->type), span_of(type_detail(attr))))
			changes = add_change(changes, JOURNAL_REWRITE, name, type_detail(attr), InvalidOid);
		if (plan != NULL && monitored != (known != NULL && known->monitored))
			changes = add_change(changes, monitored ? JOURNAL_MONITOR : JOURNAL_UNMONITOR, name,
								 NULL, InvalidOid);
	}
	return changes;
}

/* The rows that would bring the journal up to date with the catalog, partitions aside. */
List *
unrecorded_changes(Relation rel, const Coverage *coverage, const TableState *state)
{
	const LogPlan *plan = coverage->plan;
	Oid covering_log = coverage->why_not_all ? InvalidOid : plan->log->relid;
	const char *key = key_detail(plan ? plan_key_names(plan) : state->key);
	List *changes = column_changes(NIL, rel, plan, state);
	ListCell *cell;

	if (!span_equal(span_of(state->name), span_of(RelationGetRelationName(rel))))
		changes = add_change(changes, JOURNAL_NAME, RelationGetRelationName(rel), NULL, InvalidOid);
	foreach(cell, list_difference_oid(coverage->logs, state->logs))
		changes = add_change(changes, JOURNAL_LOG, NULL, NULL, lfirst_oid(cell));
	if (strcmp(key, key_detail(state->key)) != 0)
		changes = add_change(changes, JOURNAL_KEY, NULL, key, InvalidOid);
	if (OidIsValid(state->covering_log) && covering_log != state->covering_log)
		changes = add_change(
			changes, JOURNAL_UNCOVERED, NULL,
			OidIsValid(covering_log) ? "it has another log" : coverage->why_not_all, InvalidOid);
	if (OidIsValid(covering_log) && covering_log != state->covering_log)
		changes = add_change(changes, JOURNAL_COVERED, NULL, NULL, covering_log);
	return changes;
}
