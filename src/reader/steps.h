#ifndef ROWLOG_STEPS_H
#define ROWLOG_STEPS_H

#include "reader/entry.h"

/* What an entry does at one key.  One that changes the key leaves one and enters another. */
typedef enum Move
{
	MOVE_LEAVE,
	MOVE_STAY,
	MOVE_ENTER
} Move;

/* An entry, as seen from one key. */
typedef struct Step
{
	Entry *entry;
	Move move;
	bool uncertain; /* the log does not prove which row at this key it belongs to */
} Step;

static inline Span
step_key(const Step *step)
{
	return step->move == MOVE_LEAVE && entry_changes_key(step->entry) ? step->entry->old_pk
																	  : step->entry->pk;
}

extern Step step_at(Entry *entry, Span key);
extern bool ids_went_back(const Entry *lower, const Entry *higher);
extern void refuse_ids_out_of_order(Oid log, const Entry *lower, const Entry *higher);
extern void refuse_shared_key(const char *table_name, Span key);
extern void order_steps(Step *steps, int count);

#endif
