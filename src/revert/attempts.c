/*
 * attempts.c
 *		Undo the chosen entries, newest first, all or nothing.
 *
 * Reverse order is always right for unique constraints, but not for foreign keys: a cascade
 * deletes the parent first.  So the statements' AFTER triggers, and with them the foreign
 * key checks, wait in one queue, as if all were a single statement.
 *
 * An attempt runs in one subtransaction, and mostly there is only one.  An attempt that learns
 * something, such as rows to skip, carries on to learn all that it can, and is then rolled back.
 * The next one starts out with that knowledge, so the attempts come to an end.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "revert/references.h"
#include "util/owner.h"
#include "util/subtransaction.h"

#define NOWHERE (-1)

/* What the running attempt is doing, which says how to find the row behind an error. */
typedef enum Phase
{
	PHASE_WRITING,
	PHASE_FIRING,
	PHASE_DEFERRED,
	PHASE_OTHER
} Phase;

typedef struct Revert
{
	const RevertRequest *request;
	Selection *selection;
	ReturnSetInfo *result;
	Phase phase;
	Selected current; /* in PHASE_WRITING */
	int entries_done;

	/* What the attempts have learned */
	int attempts;
	SkippedRows skipped;
	bool in_stages;			 /* triggers fire between the original statements */
	bool rehearse_next;		 /* because a write broke a constraint */
	int search_at;			 /* the number of entries after which the queue failed */
	bool deferred_failed;	 /* on a deferred constraint */
	bool leaves_deferred;	 /* to the commit, because the search found no row at fault */
	bool cannot_skip_queued; /* likewise, so the queue's error goes to the caller */
	uint64 skipped_before;	 /* this attempt */
	bool must_retry;
} Revert;

static bool
is_doomed(const Revert *revert)
{
	return revert->must_retry || revert->skipped.count > revert->skipped_before;
}

static void
report_conflict(Revert *revert, const Selected *selected, const char *why, Remedy remedy)
{
	static const char *const other_ways[] = {
		[REMEDY_SKIP] = "",
		[REMEDY_FILL] = "Give a value with fill => '{\"column\": \"value\"}'. ",
		[REMEDY_IGNORE] = "To keep a column as it is, pass ignore => '{column}'. "};
	const Entry *entry = selected->entry;

	if (!revert->request->skips_conflicts)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot revert row %s of %s: %s",
				   entry->pk.data ? span_to_cstring(entry->pk) : "NULL",
				   selected->undoer->table->name, why),
			errdetail("The entry has id " INT64_FORMAT ". Nothing was reverted.", entry->id),
			errhint("%sWith on_conflict => 'skip', such rows are left alone.", other_ways[remedy]));
	skip_row(&revert->skipped, selected, why);
}

/* Takes the place of firing the queue that failed in the attempt before. */
static void
search_for_violations(Revert *revert, Attempt *attempt)
{
	skip_violating_rows(attempt, revert->selection, &revert->skipped);
	attempt->abandoned = true;
	if (is_doomed(revert))
		return;

	/* No row is at fault.  A deferred check can be the caller's own, who may yet put it right. */
	if (revert->deferred_failed)
		revert->leaves_deferred = true;
	else
		revert->cannot_skip_queued = true;
	revert->must_retry = true;
}

static void
fire_queue(void)
{
	EState *estate = CreateExecutorState();

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	AfterTriggerEndQuery(estate);
	PopActiveSnapshot();
	ExecCloseResultRelations(estate);
	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
}

/* Ends the "statement".  An attempt that will be rolled back keeps its triggers unfired. */
static void
fire_triggers(Revert *revert, Attempt *attempt, bool more_to_come)
{
	bool referenced = false;
	Selected selected;
	const char *why;

	for (; next_still_referenced(attempt, &selected, &why); referenced = true)
		report_conflict(revert, &selected, why, REMEDY_SKIP);
	forget_waiting_actions(attempt);

	/* Each row that stays keeps its parent referenced.  A search follows a long chain at once. */
	if (revert->search_at == revert->entries_done || (referenced && revert->attempts > 2))
		search_for_violations(revert, attempt);
	if (is_doomed(revert))
		return;
	revert->phase = revert->cannot_skip_queued ? PHASE_OTHER : PHASE_FIRING;
	fire_queue();
	revert->phase = PHASE_OTHER;
	if (more_to_come)
		AfterTriggerBeginQuery();
}

/*
 * Where a referenced key was freed and taken again, a waiting ON DELETE or ON UPDATE would
 * hit the wrong rows.  By the time that shows, other rows may be waiting for their parents.
 * So the revert starts over, and fires the queue wherever a cascade has been undone whole.
 */
static void
fire_if_needed(Revert *revert, Attempt *attempt, const Selected *selected)
{
	if (revert->in_stages && attempt->cascade_undone && selected->entry->operation != OP_INSERT &&
		selected->entry->command != attempt->last_command)
	{
		attempt->cascade_undone = false;
		if (!any_still_referenced(attempt))
			fire_triggers(revert, attempt, true);
	}
	attempt->last_command = selected->entry->command;
	if (!meets_waiting_action(attempt, selected))
		return;
	if (revert->in_stages)
		fire_triggers(revert, attempt, true);
	else
		revert->in_stages = revert->must_retry = attempt->abandoned = true;
}

static void
explain_entry(void *arg)
{
	const Selected *selected = arg;

	errcontext("reverting entry " INT64_FORMAT ", row %s of %s", selected->entry->id,
			   selected->entry->pk.data ? span_to_cstring(selected->entry->pk) : "NULL",
			   selected->undoer->table->name);
}

/* Returns the outcome. */
static const char *
undo_current_entry(Revert *revert, Attempt *attempt)
{
	Selected *selected = &revert->current;
	ErrorContextCallback context = {error_context_stack, explain_entry, selected};
	bool left_out = false;
	const char *why;

	error_context_stack = &context;
	revert->phase = PHASE_WRITING;
	why = undo_entry(attempt, selected, &left_out);
	revert->phase = PHASE_OTHER;
	error_context_stack = context.previous;

	if (why != NULL)
		report_conflict(revert, selected, why, attempt->remedy);
	else if (!left_out && revert->request->skips_conflicts)
	{
		MemoryContext caller = MemoryContextSwitchTo(attempt->context);

		attempt->undone = bms_add_member(attempt->undone, selected->position);
		MemoryContextSwitchTo(caller);
	}
	return left_out ? "ignored: it changed none of the chosen columns" : "reverted";
}

static void
revert_current_entry(Revert *revert, Attempt *attempt)
{
	const Entry *entry = revert->current.entry;
	const char *why;
	Datum values[4];
	bool isnull[4] = {false, false, entry->pk.data == NULL, false};

	skip_both_halves_of_move(&revert->skipped, &revert->current);
	if ((why = why_row_is_skipped(&revert->skipped, &revert->current)) == NULL)
		fire_if_needed(revert, attempt, &revert->current);
	if (attempt->abandoned)
		return;

	values[0] = Int64GetDatum(entry->id);
	values[1] = ObjectIdGetDatum(revert->current.undoer->table->relid);
	values[2] = entry->pk.data ? span_to_text(entry->pk) : 0;
	values[3] = CStringGetTextDatum(why ? psprintf("skipped: %s", why)
										: undo_current_entry(revert, attempt));
	tuplestore_putvalues(revert->result->setResult, revert->result->setDesc, values, isnull);
	skip_both_halves_of_move(&revert->skipped, &revert->current);
	revert->entries_done++;
}

/* What the commit would meet must show in a dry run, and where rows are to be skipped for it. */
static void
check_commit(Revert *revert)
{
	bool skips = revert->request->skips_conflicts && !revert->leaves_deferred;
	ErrorData *error;

	if (!skips && !revert->request->dry_run)
		return;
	if ((error = check_deferred_constraints()) == NULL)
		return;
	revert->phase = skips ? PHASE_DEFERRED : PHASE_OTHER;
	ReThrowError(error);
}

static void
finish_attempt(Revert *revert, const Attempt *attempt)
{
	int settings_level;
	ListCell *cell;

	check_commit(revert);
	settings_level = pin_search_path();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	check_trigger_effects(revert->selection, attempt);
	PopActiveSnapshot();
	AtEOXact_GUC(true, settings_level);

	foreach(cell, attempt->replaced_columns)
		ereport(WARNING,
				errmsg("column \"%s\" of %s was set by a BEFORE trigger, not to its former value",
					   NameStr(((Form_pg_attribute) lfirst(cell))->attname),
					   qualified_name(((Form_pg_attribute) lfirst(cell))->attrelid)));
}

/* Returns whether to keep the work.  A dry run is a real run that is rolled back. */
static bool
revert_all(void *arg)
{
	Revert *revert = arg;
	MemoryContext per_entry =
		AllocSetContextCreate(CurrentMemoryContext, "rowlog entry", ALLOCSET_DEFAULT_SIZES);
	Attempt attempt = {.context = CurrentMemoryContext,
					   .rehearses = revert->rehearse_next,
					   .rolls_back_updates = revert->rehearse_next || revert->search_at != NOWHERE,
					   .commands = revert_commands_new()};

	running_revert = attempt.commands;
	tuplestore_clear(revert->result->setResult);
	rewind_selection(revert->selection);
	AfterTriggerBeginQuery();
	for (MemoryContextSwitchTo(per_entry); next_selected(revert->selection, &revert->current, true);
		 MemoryContextReset(per_entry))
	{
		revert_current_entry(revert, &attempt);
		if (attempt.abandoned)
			return false;
	}
	fire_triggers(revert, &attempt, false);
	if (is_doomed(revert))
		return false;
	finish_attempt(revert, &attempt);
	return !revert->request->dry_run;
}

/* A constraint has failed the attempt.  Arranges for the next one to find every row at fault. */
static void
learn_from_violation(Revert *revert, ErrorData *error, bool rehearsed)
{
	revert->must_retry = true;
	if (revert->phase == PHASE_WRITING)
	{
		/* It can pass the rehearsal and still lose a race. */
		if (rehearsed)
			skip_row(&revert->skipped, &revert->current, error->message);
		revert->rehearse_next = true;
		return;
	}
	revert->search_at = revert->entries_done;
	revert->deferred_failed = revert->phase == PHASE_DEFERRED;
}

static void
run_attempt(Revert *revert)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(caller, "rowlog attempt", ALLOCSET_DEFAULT_SIZES);
	bool rehearses = revert->rehearse_next;
	ErrorData *error;

	revert->attempts++;
	revert->phase = PHASE_OTHER;
	revert->entries_done = 0;
	revert->skipped_before = revert->skipped.count;
	revert->must_retry = false;
	MemoryContextSwitchTo(context);
	error = in_subtransaction(revert_all, revert);
	revert->rehearse_next = false;
	revert->search_at = NOWHERE;
	if (error != NULL)
	{
		if (!revert->request->skips_conflicts || revert->phase == PHASE_OTHER ||
			!breaks_constraint(error))
			ReThrowError(error);
		learn_from_violation(revert, error, rehearses);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

/* Puts a row for each entry in the result.  Runs under the caller's search_path. */
void
revert_selection(const RevertRequest *request, Selection *selection, ReturnSetInfo *result)
{
	RevertCommands *outer_revert = running_revert; /* one whose trigger has called this one */
	Revert revert = {request, selection, result, .skipped = {CurrentMemoryContext, spanmap_new(0)},
					 .search_at = NOWHERE};

	PG_TRY();
	{
		do
		{
			run_attempt(&revert);
		} while (is_doomed(&revert));
	}
	PG_FINALLY();
	{
		running_revert = outer_revert;
	}
	PG_END_TRY();
}
