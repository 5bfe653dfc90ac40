/*
 * step_places.c
 *		Put one transaction's entries in the order of the changes, across keys.
 *
 * Commands give the order, except where a BEFORE trigger freed a key for the command that fired
 * it.  The steps at that key show it, and those entries go ahead of the command.  If one of them is
 * a key change, it takes along the earlier steps at the key that it enters.  A scan may have passed
 * that key already, and is then repeated.
 */
#include "postgres.h"

#include "reader/step_places.h"

/* Takes the step of a key change at either key, and returns "latest" for the steps before it. */
static int64
link_both_keys(EarlyMoves *moves, const Step *step, bool is_first, int64 latest)
{
	const Entry *entry = step->entry;
	int64 *known = spanmap_get(moves->latest, SPAN_OF_VARIABLE(entry->id));

	if (step->move == MOVE_ENTER)
	{
		moves->enter_used_key |= !is_first;
		return known != NULL ? Min(latest, *known) : latest;
	}
	if (latest < (known != NULL ? *known : entry->command))
	{
		if (known == NULL)
			*spanmap_slot(moves->latest, span_copy(SPAN_OF_VARIABLE(entry->id))) = known =
				palloc(sizeof(int64));
		*known = latest;
		moves->found_more = true;
	}
	return latest;
}

/*
 * Where a step stands among its transaction's: sort by this, the command and the id.  Call it for a
 * group's steps from the last to the first, with "latest" at first PG_INT64_MAX, in a memory
 * context that lasts as long as "moves".
 */
int64
step_place(EarlyMoves *moves, const StepGroup *group, int index, bool deferrable_key, int64 *latest)
{
	const Step *step = &group->steps[index];
	int64 command = step->entry->command;
	int64 place;

	*latest = deferrable_key ? command : Min(*latest, command);
	place = *latest * 2 - (*latest < command);
	if (entry_changes_key(step->entry))
		*latest = link_both_keys(moves, step, index == 0, *latest);
	return place;
}

/* Call this after each pass over the groups.  If it is true, that pass's places are void. */
bool
places_need_another_pass(EarlyMoves *moves)
{
	bool needed = moves->found_more && moves->enter_used_key;

	moves->found_more = false;
	return needed;
}
