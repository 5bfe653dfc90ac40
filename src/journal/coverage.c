/*
 * coverage.c
 *		Does the log get every change to a table?  Going back in time needs that.
 */
#include "postgres.h"

#include "access/transam.h"
#include "commands/trigger.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "config/args.h"
#include "journal/coverage.h"
#include "util/subtransaction.h"

#define ALL_ROW_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)

/* How often to read a table's catalog rows that others keep changing. */
#define MAX_UNLOCKED_READS 10

/* An enabled trigger, and what it logs. */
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

/* Is one of them enabled for the event, and of that name if one is given? */
static bool
has_trigger(List *triggers, Oid function, int16 event, const char *name)
{
	ListCell *cell;

	foreach(cell, triggers)
	{
		TriggerRow *trigger = lfirst(cell);

		if (trigger->function == function && (trigger->type & event) && enabled(trigger) &&
			(name == NULL || strcmp(trigger->name, name) == 0))
			return true;
	}
	return false;
}

/* Would a write in replica mode leave a gap?  Before the extension's update none can. */
static bool
notices_replica_writes(List *triggers, Oid function, int16 event)
{
	ListCell *cell;

	foreach(cell, triggers)
	{
		TriggerRow *trigger = lfirst(cell);

		if (trigger->function == function && (trigger->type & event) &&
			trigger_fires(trigger, SESSION_REPLICATION_ROLE_REPLICA))
			return true;
	}
	return !OidIsValid(function);
}

static const char *
partition_is_disabled(Oid partition)
{
	return psprintf("a trigger on partition %s is disabled", qualified_name(partition));
}

static const char *
why_not_durable(List *partitions)
{
	ListCell *cell;

	foreach(cell, partitions)
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_RELATION ||
			get_rel_persistence(lfirst_oid(cell)) != RELPERSISTENCE_PERMANENT)
			return psprintf("partition %s is unlogged or foreign",
							qualified_name(lfirst_oid(cell)));
	return NULL;
}

static const char *
why_not_partition_rows(List *partitions, const char *trigger_name)
{
	Oid function = extension_function(LOGGING_FUNCTION);
	ListCell *cell;

	foreach(cell, partitions)
	{
		Oid partition = lfirst_oid(cell);

		CHECK_FOR_INTERRUPTS();
		if (!has_trigger(triggers_on(partition, function), function, TRIGGER_TYPE_ROW,
						 trigger_name))
			return partition_is_disabled(partition);
	}
	return NULL;
}

/* For the triggers that ddl/helper_triggers.c adds. */
static const char *
why_not_helpers(Oid relid, List *partitions)
{
	Oid truncate = extension_function(LEAF_TRUNCATE_FUNCTION);
	Oid replica = extension_function(REPLICA_FUNCTION);
	List *own = triggers_on(relid, InvalidOid);
	ListCell *cell;

	if (get_rel_relkind(relid) == RELKIND_RELATION &&
		!(notices_replica_writes(own, replica, TRIGGER_TYPE_ROW) &&
		  notices_replica_writes(own, replica, TRIGGER_TYPE_TRUNCATE)))
		return "its triggers for replica mode are missing or disabled";
	foreach(cell, partitions)
	{
		List *triggers = triggers_on(lfirst_oid(cell), InvalidOid);

		CHECK_FOR_INTERRUPTS();
		if (!has_trigger(triggers, truncate, TRIGGER_TYPE_TRUNCATE, NULL) ||
			!notices_replica_writes(triggers, replica, TRIGGER_TYPE_ROW))
			return partition_is_disabled(lfirst_oid(cell));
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
why_not_rows(const Candidate *row, List *candidates, List *partitions)
{
	if (!row->plan->log->is_full)
		return psprintf("%s is not a full log", row->plan->log->name);
	if ((row->trigger->type & ALL_ROW_EVENTS) != ALL_ROW_EVENTS)
		return "its trigger is not on all of INSERT, UPDATE and DELETE";
	if (row->trigger->conditional)
		return "its trigger has WHEN or UPDATE OF";
	if (get_rel_relkind(row->plan->rel) == RELKIND_FOREIGN_TABLE)
		return "it is a foreign table, whose rows can change elsewhere";
	if (!keyed_by_monitored_primary_key(row->plan))
		return "its entries are not keyed by a monitored primary key";
	if (list_length(writing_to_same_log(candidates, row->plan, true)) > 1)
		return "several of its triggers write to the same log";
	if (get_rel_persistence(row->plan->rel) != RELPERSISTENCE_PERMANENT)
		return "it is temporary or unlogged";
	return why_not_durable(partitions);
}

/* Does the log, and each of its partitions, tell the journal when it loses entries? */
static bool
records_removals(Oid log)
{
	Oid removal = extension_function(REMOVAL_FUNCTION);
	ListCell *cell;

	foreach(cell, lcons_oid(log, leaves_of(log, NoLock)))
	{
		Oid table = lfirst_oid(cell);
		List *triggers = triggers_on(table, removal);

		if (has_trigger(triggers, removal, TRIGGER_TYPE_DELETE, NULL) &&
			has_trigger(triggers, removal, TRIGGER_TYPE_TRUNCATE, NULL))
			continue;

		/* Nothing keeps a partition from being dropped or detached meanwhile. */
		AcceptInvalidationMessages();
		if (table == log ||
			(get_rel_relispartition(table) && get_rel_relkind(table) == RELKIND_RELATION))
			return false;
	}
	return true;
}

static const char *
why_not_all(const LogPlan *plan, List *candidates, List *partitions)
{
	List *truncates = writing_to_same_log(candidates, plan, false);
	Candidate *truncate = list_length(truncates) == 1 ? linitial(truncates) : NULL;

	if (truncates == NIL)
		return "it has no enabled TRUNCATE trigger";
	if (truncate == NULL || truncate->trigger->conditional ||
		strcmp(key_detail(plan_key_names(truncate->plan)), key_detail(plan_key_names(plan))) != 0)
		return "its TRUNCATE trigger does not match its row trigger";
	if (plan->tenant != InvalidAttrNumber)
		return NULL; /* the other triggers serve only what Citus rules out */
	if (!records_removals(plan->log->relid))
		return psprintf("the triggers of log %s are missing or disabled", plan->log->name);
	return why_not_helpers(plan->rel, partitions);
}

/* The names of the columns that are there, in their order. */
static List *
column_names(TupleDesc desc)
{
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			names = lappend(names, NameStr(TupleDescAttr(desc, i)->attname));
	return names;
}

/*
 * Has this name left the column that the journal knows by it, through DDL that went unseen?
 * A dump renumbers columns but keeps their order, so a column is known by its position.  A
 * dump may reorder an inheritance child's columns, but those are renamed through the parent.
 */
static bool
name_has_moved(Oid relid, const TableState *state, const char *name)
{
	List *names = column_names(columns_of(relid));
	ColumnState *known = state_column(state, name);
	List *parents = parents_of(relid);
	bool lost_columns = list_length(names) < list_length(state->columns);
	ListCell *cell;

	check_stack_depth();
	foreach(cell, parents)
		if (name_has_moved(lfirst_oid(cell), state_replay(journal_read(lfirst_oid(cell), NULL)),
						   name))
			return true;
	foreach(cell, known ? names : NIL)
	{
		int position = foreach_current_index(cell);

		if (strcmp(lfirst(cell), name) == 0)
			return parents == NIL && (position >= list_length(state->columns) ||
									  list_nth(state->columns, position) != known);

		/* One column went and another has a new name: those after it may have shifted. */
		if (lost_columns && state_column(state, lfirst(cell)) == NULL)
			return true;
	}
	return known != NULL;
}

/* An argument that would store a masked or excluded column in clear, as it was renamed unseen. */
static Arg *
hidden_column_that_moved(Oid relid, List *args)
{
	TableState *state = arguments_hide(args, NULL) ? state_replay(journal_read(relid, NULL)) : NULL;
	ListCell *cell;

	foreach(cell, args)
	{
		Arg *arg = lfirst(cell);

		if ((arg->key == ARG_MASK || arg->key == ARG_EXCLUDE) &&
			name_has_moved(relid, state, arg->column))
			return arg;
	}
	return NULL;
}

/* plan_build(), and the one check that needs the journal. */
LogPlan *
plan_build_checked(TupleDesc desc, const TriggerRow *trigger, LOCKMODE log_lock)
{
	LogPlan *plan = plan_build(desc, trigger, log_lock);

	/* The plan may be cached, and the journal that the check reads must not stay with it. */
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog journal", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Arg *moved = hidden_column_that_moved(plan->rel, plan->args);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	if (moved != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of %s=> left %s while event triggers were off", moved->column,
					   arg_name(moved->key), qualified_name(plan->rel)),
				errdetail("If it was renamed, its values would now be logged in clear."),
				errhint("Call rowlog.enable() with today's column names."));
	return plan;
}

static Coverage *
read_coverage(Oid relid, TupleDesc desc, List *partitions, LOCKMODE log_lock)
{
	Coverage *coverage = palloc0(sizeof(Coverage));
	List *candidates = NIL;
	ListCell *cell;

	coverage->relid = relid;
	coverage->desc = desc;
	coverage->partitions = partitions;
	coverage->why_not_rows = "logging is disabled";
	foreach(cell, triggers_on(relid, extension_function(LOGGING_FUNCTION)))
	{
		TriggerRow *trigger = lfirst(cell);
		Candidate *candidate = palloc(sizeof(Candidate));

		if (OidIsValid(trigger->parent))
			coverage->why_not_rows = "it is a partition, which is logged under its parent";
		else if (!enabled(trigger) && TRIGGER_FOR_ROW(trigger->type))
			coverage->why_not_rows = "its trigger is disabled";
		if (OidIsValid(trigger->parent) || trigger->enabled == TRIGGER_DISABLED)
			continue;
		*candidate = (Candidate){trigger, plan_build_checked(desc, trigger, log_lock)};
		coverage->logs = list_append_unique_oid(coverage->logs, candidate->plan->log->relid);
		if (enabled(trigger))
			candidates = lappend(candidates, candidate);
		else if (TRIGGER_FOR_ROW(trigger->type))
			coverage->plan = candidate->plan;
	}
	coverage->why_not_logged = coverage->why_not_all = coverage->why_not_rows;

	/* Of several row triggers, take one that covers the table, or else one with a full log. */
	foreach(cell, candidates)
	{
		Candidate *row = lfirst(cell);
		const char *disabled;
		const char *why;

		if (!TRIGGER_FOR_ROW(row->trigger->type) || coverage->why_not_all == NULL)
			continue;
		disabled = why_not_partition_rows(partitions, row->trigger->name);
		if (coverage->why_not_logged != NULL)
			coverage->why_not_logged = disabled;
		why = why_not_rows(row, candidates, partitions);
		why = why ? why : disabled;
		if (why != NULL && coverage->plan != NULL &&
			(coverage->plan->log->is_full || !row->plan->log->is_full))
			continue;
		coverage->plan = row->plan;
		coverage->why_not_rows = why;
		coverage->why_not_all = why ? why : why_not_all(row->plan, candidates, partitions);
	}
	return coverage;
}

/* Raises the error that a write would, if an enabled trigger is wrong.  Locks the logs. */
Coverage *
coverage_of(Relation rel)
{
	Oid relid = RelationGetRelid(rel);

	return read_coverage(relid, RelationGetDescr(rel), leaves_of(relid, NoLock), AccessShareLock);
}

/* Enough to read the table's entries, but not to go back in it: it looks at no partition. */
Coverage *
coverage_without_partitions(Relation rel)
{
	return read_coverage(RelationGetRelid(rel), RelationGetDescr(rel), NIL, AccessShareLock);
}

/*
 * Runs work that reads the catalog rows of tables that it has not locked, and returns its error.
 * If another's DDL commits meanwhile, the work may see half of it and fail, and is then repeated.
 */
ErrorData *
read_unlocked(bool (*work)(void *), void *arg)
{
	for (int attempt = 1;; attempt++)
	{
		uint64 changes_seen = SharedInvalidMessageCounter;
		ErrorData *error = in_subtransaction(work, arg);

		if (error == NULL || attempt == MAX_UNLOCKED_READS)
			return error;

		/* A commit shows in the catalog just before its invalidations are sent. */
		if (attempt == 1)
			pg_usleep(1000);
		AcceptInvalidationMessages();
		if (attempt > 1 && changes_seen == SharedInvalidMessageCounter)
			return error;
	}
}

static bool
fill_coverage(void *arg)
{
	Coverage *coverage = arg;
	ListCell *cell;

	/* On a second attempt, some may have been dropped or detached. */
	foreach(cell, coverage->partitions)
		if (!get_rel_relispartition(lfirst_oid(cell)))
			coverage->partitions = foreach_delete_current(coverage->partitions, cell);
	*coverage =
		*read_coverage(coverage->relid, columns_of(coverage->relid), coverage->partitions, NoLock);
	return true;
}

/*
 * For DDL, which must wait for no table but its own.  Returns NULL, and in "error" what a write
 * would raise, if an enabled trigger is wrong.  It looks at the given partitions only.
 */
Coverage *
coverage_unlocked(Oid relid, List *partitions, ErrorData **error)
{
	Coverage *coverage = palloc0(sizeof(Coverage));

	coverage->relid = relid;
	coverage->partitions = partitions;
	*error = read_unlocked(fill_coverage, coverage);
	return *error ? NULL : coverage;
}

/* What stops as_of though every change has its entry, and so is no gap in the journal. */
void
require_all_rows_in_reach(const Coverage *coverage)
{
	List *children = inheritance_children_of(coverage->relid);
	Oid detached = partition_being_detached(coverage->plan->log->relid);

	if (children != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot go back in %s: it has inheritance children",
					   qualified_name(coverage->relid)),
				errdetail("Each child's rows are logged under its own name."),
				errhint("Ask for a child, such as %s.", qualified_name(linitial_oid(children))));
	if (coverage->partitions == NIL &&
		state_replay(journal_read(coverage->relid, NULL))->partitions != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot go back in %s: its partitions or inheritance children are gone",
					   qualified_name(coverage->relid)),
				errdetail("A dump left them out, or they went while event triggers were off."),
				errhint("Call rowlog.enable() to start afresh."));
	if (OidIsValid(detached))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot go back in %s: partition %s is being detached from its log",
					   qualified_name(coverage->relid), qualified_name(detached)),
				errhint("Wait for that command or, if it was interrupted, complete it with "
						"ALTER TABLE ... DETACH PARTITION ... FINALIZE."));
}

/* Has the table's journal a row that was written in this database, rather than restored into it? */
bool
was_recorded_here(Oid relid)
{
	ListCell *cell;

	foreach(cell, journal_read(relid, NULL))
		if (((JournalRow *) lfirst(cell))->written_here)
			return true;
	return false;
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

/* The arguments of all the table's logging triggers together, as a list of Arg. */
List *
all_arguments_of(Oid relid)
{
	List *args = NIL;
	ListCell *cell;

	foreach(cell, logging_triggers(relid))
		args = list_concat(args, args_parse(((TriggerRow *) lfirst(cell))->arguments));
	return args;
}

/* Would the journal have the columns in today's order, once the new ones are appended? */
static bool
knows_column_order(TupleDesc desc, const TableState *state)
{
	List *names = column_names(desc);
	int position = 0;
	ListCell *cell;

	foreach(cell, state->columns)
	{
		const char *name = ((ColumnState *) lfirst(cell))->name;

		if (column_spelled(desc, name) && strcmp(list_nth(names, position++), name) != 0)
			return false;
	}
	return true;
}

static List *
column_changes(const Coverage *coverage, const TableState *state)
{
	const LogPlan *plan = coverage->plan;
	List *args = all_arguments_of(coverage->relid);
	bool lost_column = false;
	List *changes = NIL;
	ListCell *cell;

	/* A hidden column stays on record, which fails writes once its trigger is enabled. */
	if (hidden_column_that_moved(coverage->relid, args) != NULL)
		return NIL;
	foreach(cell, state->columns)
	{
		const char *name = ((ColumnState *) lfirst(cell))->name;

		if (column_spelled(coverage->desc, name) != NULL)
			continue;
		lost_column = true;

		/* It may have been renamed, and then its successor is not a new column. */
		changes = add_change(changes, JOURNAL_DROP, name, NULL, InvalidOid);
		changes = add_change(
			changes, JOURNAL_GAP, NULL,
			psprintf("column %s left while event triggers were off", quote_identifier(name)),
			InvalidOid);
	}
	for (int i = 0; i < coverage->desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(coverage->desc, i);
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
	if (!knows_column_order(coverage->desc, state) && parents_of(coverage->relid) == NIL)
	{
		if (!lost_column)
			changes =
				add_change(changes, JOURNAL_GAP, NULL,
						   "columns changed places while event triggers were off", InvalidOid);
		changes = add_change(changes, JOURNAL_ORDER, NULL, key_detail(column_names(coverage->desc)),
							 InvalidOid);
	}
	return changes;
}

/*
 * enable() replaces one trigger and then the other.  In between the two do not match, which is
 * not the reason that a reader of the journal wants.
 */
static const char *
why_coverage_ended(const Coverage *coverage, const TableState *state, bool new_key)
{
	if (coverage->plan != NULL && coverage->plan->log->relid != state->covering_log)
		return psprintf("it was switched to log %s", coverage->plan->log->name);
	return new_key && coverage->why_not_rows == NULL ? "its key was redefined"
													 : coverage->why_not_all;
}

/* The rows that would bring the journal up to date with the table's logs, key and coverage. */
List *
unrecorded_coverage(const Coverage *coverage, const TableState *state)
{
	const LogPlan *plan = coverage->plan;
	Oid covering_log = coverage->why_not_all ? InvalidOid : plan->log->relid;
	const char *key = key_detail(plan ? plan_key_names(plan) : state->key);
	bool new_key = strcmp(key, key_detail(state->key)) != 0;
	List *changes = NIL;
	ListCell *cell;

	foreach(cell, list_difference_oid(coverage->logs, state->logs))
		changes = add_change(changes, JOURNAL_LOG, NULL, NULL, lfirst_oid(cell));
	if (new_key)
		changes = add_change(changes, JOURNAL_KEY, NULL, key, InvalidOid);
	if (OidIsValid(state->covering_log) && covering_log != state->covering_log)
		changes = add_change(changes, JOURNAL_UNCOVERED, NULL,
							 why_coverage_ended(coverage, state, new_key), InvalidOid);
	if (OidIsValid(covering_log) && covering_log != state->covering_log)
		changes = add_change(changes, JOURNAL_COVERED, NULL, NULL, covering_log);

	/* A table that was never covered, such as one without a key, has its gaps too. */
	else if (!state->was_ever_covered && state->logs != NIL &&
			 (coverage->why_not_logged == NULL) != (state->why_uncovered == NULL))
		changes =
			add_change(changes, coverage->why_not_logged ? JOURNAL_UNCOVERED : JOURNAL_RESUMED,
					   NULL, coverage->why_not_logged, InvalidOid);
	return changes;
}

/* Those, after the rows for its columns and its name.  Partitions are not compared. */
List *
unrecorded_changes(const Coverage *coverage, const TableState *state)
{
	List *changes = column_changes(coverage, state);
	const char *name = get_rel_name(coverage->relid);

	if (!span_equal(span_of(state->name), span_of(name)))
		changes = add_change(changes, JOURNAL_NAME, name, NULL, InvalidOid);
	return list_concat(changes, unrecorded_coverage(coverage, state));
}
