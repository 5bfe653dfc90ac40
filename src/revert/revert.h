/*
 * revert.h
 *		What the parts of rowlog.revert() share.
 */
#ifndef ROWLOG_REVERT_H
#define ROWLOG_REVERT_H

#include "lib/bloomfilter.h"

#include "reader/row_chain.h"
#include "reader/row_keys.h"
#include "util/record_sort.h"

/* One table that has entries to undo. */
typedef struct Undoer
{
	Timeline *table;
	MemoryContext context; /* lasts for the whole call */
	bool deferrable_key;
	bool has_before_triggers;
	SpanMap *statements;
	Trail *trail;	  /* made when first needed */
	List *references; /* the foreign keys that point at the table */
} Undoer;

/* In the order of revert()'s parameters. */
typedef enum Scope
{
	SCOPE_ENTRY,
	SCOPE_TRANSACTION,
	SCOPE_REVISION
} Scope;

/* The entries to undo. */
typedef struct Selection
{
	LogTable *log;
	List *undoers;
	Tuplesortstate *entries; /* newest first */
	TupleDesc desc;
} Selection;

typedef struct Selected
{
	Undoer *undoer;
	Entry *entry;
	bool uncertain;
	bool earliest; /* surely the last of its row's entries to be undone */
} Selected;

/* One attempt at undoing them all, in a subtransaction of its own. */
typedef struct Attempt
{
	MemoryContext context;
	CommandId first_command;
	Bitmapset *own_commands;	 /* counted from the first; the rest are triggers' */
	SpanMap *restored;			 /* rows put back, by ctid, where a later step needs to know */
	List *overridden;			 /* of Form_pg_attribute: values that a BEFORE trigger replaced */
	List *referenced;			 /* deleted rows that were still referenced at the time */
	bool actions_wait;			 /* foreign keys' ON DELETE and ON UPDATE, in the trigger queue */
	bloom_filter *action_values; /* the values that those act on */
	bool cascade_undone;		 /* back to the statement that set it off */
	int64 last_command;			 /* of the entry undone last */
	bool abandoned;				 /* halfway */
} Attempt;

/* select.c */
extern Selection *select_entries(Oid log, Sql *condition, const char *description, Scope scope);
extern bool next_selected(Selection *selection, Selected *selected);

/* undo.c */
extern Undoer *undoer_new(Timeline *table);
extern const char *undo_entry(Attempt *attempt, const Selected *selected);

/* references.c */
extern List *references_to(const Timeline *table);
extern void note_deletion(Attempt *attempt, const Selected *selected, const NullableDatum *row);
extern void note_update(Attempt *attempt, const Undoer *undoer, int column, Span from, Span to);
extern bool meets_waiting_action(const Attempt *attempt, const Selected *selected);
extern bool any_still_referenced(Attempt *attempt);
extern bool next_still_referenced(Attempt *attempt, Selected *selected, const char **why);

/* trigger_effects.c */
extern void check_aftermath(const Selection *selection, const Attempt *attempt,
							int64 last_id_before);

#endif
