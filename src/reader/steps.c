/*
 * steps.c
 *		Put the entries of one key in the order of the changes.
 *
 * Between transactions the ids are in order, because a writer holds its row or its
 * key until it commits.  Inside one they are not: a statement's entries are written
 * when it ends, after those of the statements that its triggers ran.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "reader/steps.h"
#include "util/catalog.h"

/* More than a clock that is kept in time would step back. */
#define MAX_CLOCK_STEP USECS_PER_MINUTE

/* What the entry does at one of its keys. */
Step
step_at(Entry *entry, Span key)
{
	if (entry_changes_key(entry))
		return (Step){entry, span_equal(key, entry->pk) ? MOVE_ENTER : MOVE_LEAVE};
	if (entry->operation == OP_UPDATE)
		return (Step){entry, MOVE_STAY};
	return (Step){entry, entry->operation == OP_INSERT ? MOVE_ENTER : MOVE_LEAVE};
}

/*
 * Takes two entries of one key, "higher" being the next by id.  Was it written first, because
 * the log's sequence was set back?  The clock alone does not prove it, since it can step back
 * a little; the transaction ids must agree with it.
 */
bool
ids_went_back(const Entry *lower, const Entry *higher)
{
	if (higher->changed_at >= lower->changed_at || same_transaction(lower, higher) ||
		lower->transaction_id == 0 || higher->transaction_id == 0)
		return false;

	/* A change before its own transaction's start shows that it was the clock. */
	if (higher->changed_at < higher->stamp)
		return false;
	return higher->transaction_id < lower->transaction_id ||
		   higher->changed_at < lower->changed_at - MAX_CLOCK_STEP;
}

void
refuse_ids_out_of_order(Oid log, const Entry *lower, const Entry *higher)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the ids of log %s are out of order, as when its sequence is set back",
				   qualified_name(log)),
			errdetail("Entry " INT64_FORMAT " was written after entry " INT64_FORMAT
					  " of the same row.",
					  lower->id, higher->id),
			errhint("Set the sequence past the log's highest id. To see this row's entries, "
					"query the log with ORDER BY changed_at."));
}

/* For the key of an uncertain step. */
void
refuse_shared_key(const char *table_name, Span key)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot follow a row of %s: two rows had key %s at once, and cannot be told "
				   "apart",
				   table_name, span_to_cstring(key)),
			errhint("For that key, rowlog.history() gives the entries of both."));
}

/* The time for which one row had the key, within one transaction. */
typedef struct RowLifetime
{
	int64 last_command;
	bool inferred; /* a step was matched to it across an update that has no entry */
	bool confused; /* a step may be this row's or another's */
	int rank;
} RowLifetime;

typedef struct RankedStep
{
	Step step;
	RowLifetime *lifetime;
	int position;
} RankedStep;

static int
compare_commands(const void *left, const void *right)
{
	const Step *a = left;
	const Step *b = right;

	if (a->entry->command != b->entry->command)
		return a->entry->command < b->entry->command ? -1 : 1;
	if (a->move != b->move)
		return a->move < b->move ? -1 : 1;
	return (a->entry->id > b->entry->id) - (a->entry->id < b->entry->id);
}

static int
compare_ranks(const void *left, const void *right)
{
	const RankedStep *a = left;
	const RankedStep *b = right;

	return a->lifetime->rank != b->lifetime->rank ? a->lifetime->rank - b->lifetime->rank
												  : a->position - b->position;
}

/*
 * The lifetime whose last version the step replaced.  An update of unmonitored columns
 * has no entry, so the version can be newer than the lifetime's last command.
 */
static RowLifetime *
lifetime_continued_by(List *open, Step *step)
{
	RowLifetime *best = NULL;
	int possible = 0;
	int exact = 0;
	bool doubt = false;
	ListCell *cell;

	/* A row that is older than the transaction continues none, however many share its key. */
	if (step->entry->prior_command == NO_COMMAND && step->entry->command != NO_COMMAND)
		return NULL;
	foreach(cell, open)
	{
		RowLifetime *lifetime = lfirst(cell);

		/* If that match was wrong, this step may be the lifetime's after all. */
		if (lifetime->last_command > step->entry->prior_command)
		{
			doubt |= lifetime->inferred && step->entry->prior_command != NO_COMMAND;
			continue;
		}
		if (best == NULL || lifetime->last_command > best->last_command)
			best = lifetime;
		possible++;
		exact += lifetime->last_command == step->entry->prior_command;
	}
	step->uncertain = (possible > 1 || doubt) && exact != 1;

	/* The rows that did not get the step are as much in doubt as the one that did. */
	foreach(cell, step->uncertain ? open : NIL)
		((RowLifetime *) lfirst(cell))->confused = true;
	if (best != NULL)
		best->inferred |= exact == 0;
	return best;
}

/*
 * One row's versions are made by ever later commands.  But a BEFORE trigger can free
 * a key for the earlier command that fired it, and a deferrable key can be held by two
 * rows at once.  So the steps are split by row, and the rows then take turns: first the
 * one that was there, last the one that stays.
 */
static void
order_transaction(Step *steps, int count)
{
	RankedStep *ranked = palloc(count * sizeof(RankedStep));
	List *open = NIL;
	ListCell *cell;

	qsort(steps, count, sizeof(Step), compare_commands);
	for (int i = 0; i < count; i++)
	{
		RowLifetime *lifetime =
			steps[i].move == MOVE_ENTER ? NULL : lifetime_continued_by(open, &steps[i]);

		CHECK_FOR_INTERRUPTS();
		if (lifetime == NULL)
		{
			lifetime = palloc0(sizeof(RowLifetime));
			lifetime->rank = steps[i].move == MOVE_ENTER ? i : -1;
			open = lappend(open, lifetime);
		}
		lifetime->last_command = steps[i].entry->command;
		if (steps[i].move == MOVE_LEAVE)
			open = list_delete_ptr(open, lifetime);
		ranked[i] = (RankedStep){steps[i], lifetime, i};
	}
	foreach(cell, open)
		((RowLifetime *) lfirst(cell))->rank += count + 1;
	qsort(ranked, count, sizeof(RankedStep), compare_ranks);
	for (int i = 0; i < count; i++)
	{
		steps[i] = ranked[i].step;
		steps[i].uncertain |= ranked[i].lifetime->confused;
	}
}

/* Takes one key's steps with the transactions in order, and orders each one's steps. */
void
order_steps(Step *steps, int count)
{
	for (int start = 0, end; start < count; start = end)
	{
		for (end = start + 1;
			 end < count && same_transaction(steps[start].entry, steps[end].entry);)
			end++;
		if (end - start > 1)
			order_transaction(steps + start, end - start);
	}
}
