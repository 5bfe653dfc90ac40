/*
 * revert.h
 *		What the parts of rowlog.revert() share.
 */
#ifndef ROWLOG_REVERT_H
#define ROWLOG_REVERT_H

#include "utils/jsonb.h"

#include "capture/reverting.h"
#include "reader/row_chain.h"
#include "reader/row_keys.h"
#include "util/record_sort.h"

#define SHARED_KEY_CONFLICT "two rows had this key at once, and cannot be told apart"

/* The ways to choose entries. */
typedef enum Scope
{
	SCOPE_ENTRY,
	SCOPE_TRANSACTION,
	SCOPE_REVISION,
	SCOPE_ENTRIES
} Scope;

/* The arguments of a call. */
typedef struct RevertRequest
{
	Oid log;
	Scope scope;
	Datum chosen; /* the argument that the scope names */
	NullableDatum stamp;
	bool skips_conflicts;
	bool dry_run;
	List *columns; /* of char *, as typed */
	List *ignore;
	Jsonb *fill;
} RevertRequest;

/* What the call wants for one column. */
typedef struct ColumnRule
{
	Timeline *table;
	int column;
	bool undone;  /* by the undoing of an UPDATE */
	bool ignored; /* and not compared either before an inserted row is deleted */
	bool has_fill;
	Span fill;
	bool has_default;
	bool backfill_known;
	const char *backfill;
} ColumnRule;

/* One table that has entries to undo. */
typedef struct Undoer
{
	Timeline *table;
	MemoryContext context; /* lasts for the whole call */
	Oid root;			   /* of its partition tree */
	int partition_count;
	bool deferrable_key;
	bool has_before_triggers;
	List *references; /* the foreign keys that point at the table */

	ColumnRule *columns;
	bool undoes_some_columns; /* "columns" or "ignore" was given */
	bool undoes_whole_key;

	SpanMap *plans;	 /* by the statement's shape */
	RowChain *chain; /* opened when first needed */
} Undoer;

/* The entries to undo. */
typedef struct Selection
{
	LogTable *log;
	int64 last_id_before; /* the newest entry that the log had */
	List *undoers;
	Tuplesortstate *entries; /* newest first */
	int count;
	int position; /* of the one read last */
} Selection;

typedef struct Selected
{
	Undoer *undoer;
	Entry *entry;
	int position;	/* counted from the newest */
	bool uncertain; /* the log does not prove which of two rows at its key it belongs to */
	bool earliest;	/* surely the last of its row's entries to be undone */
} Selected;

/* The INSERT into a partitioned table that was read last. */
typedef struct LastInsert
{
	char *name; /* its row_name() */
	const Undoer *undoer;
	int position;
	int64 transaction_id;
	int64 command;
} LastInsert;

typedef struct SkippedRows
{
	MemoryContext context;
	SpanMap *reasons; /* by row_name() */
	uint64 count;
	LastInsert insert;
} SkippedRows;

/* The argument that would get past a conflict, for the error's hint. */
typedef enum Remedy
{
	REMEDY_SKIP,
	REMEDY_FILL,
	REMEDY_IGNORE
} Remedy;

typedef struct RecentVersion RecentVersion;
typedef struct WaitingActions WaitingActions;

/* One attempt at undoing them all, in a subtransaction of its own. */
typedef struct Attempt
{
	MemoryContext context;
	bool rehearses;			 /* each write is tried first, to see whether a constraint refuses it */
	bool rolls_back_updates; /* in rehearsals, replays or trials of triggers */
	bool abandoned;			 /* halfway */
	Remedy remedy;			 /* for the last entry's conflict */
	RevertCommands *commands; /* its own; the others are triggers' */
	Bitmapset *undone;		  /* the positions of the entries, when conflicts are skipped */
	List *replaced_columns;	  /* of Form_pg_attribute: a BEFORE trigger replaced the former value */

	/* row_tracking.c */
	RecentVersion *recent_versions;
	SpanMap *restored_versions;
	SpanMap *kept_keys;

	/* references.c and waiting_actions.c */
	List *referenced;		 /* deleted rows that were still referenced at the time */
	WaitingActions *actions; /* foreign keys' ON DELETE and ON UPDATE, in the trigger queue */
	bool cascade_undone;	 /* the parent row whose change started a cascade is back */
	int64 last_command;		 /* of the entry undone last */
} Attempt;

/* arguments.c */
extern RevertRequest read_revert_arguments(FunctionCallInfo fcinfo);

/* select.c */
extern Selection *select_entries(const RevertRequest *request);
extern void rewind_selection(Selection *selection);
extern bool next_selected(Selection *selection, Selected *selected, bool newest_first);

/* tables.c */
extern Undoer *open_undoer(const LogTable *log, Oid relid, TimestampTz oldest);

/* columns.c */
extern void set_column_rules(List *undoers, const RevertRequest *request);
extern const char *column_backfill(Undoer *undoer, int column);

/* attempts.c */
extern void revert_selection(const RevertRequest *request, Selection *selection,
							 ReturnSetInfo *result);

/* undo.c */
extern const char *undo_entry(Attempt *attempt, const Selected *selected, bool *left_out);

/* later_changes.c */
extern const Field *next_change(Undoer *undoer, const Entry *entry, int column);

/* skipped_rows.c */
extern Span row_name(const Undoer *undoer, Span key);
extern void skip_row(SkippedRows *skipped, const Selected *selected, const char *why);
extern const char *why_row_is_skipped(const SkippedRows *skipped, const Selected *selected);
extern void skip_both_halves_of_move(SkippedRows *skipped, const Selected *selected);

/* constraints.c */
extern bool breaks_constraint(const ErrorData *error);
extern ErrorData *check_deferred_constraints(void);
extern void skip_violating_rows(Attempt *attempt, Selection *selection, SkippedRows *skipped);

/* trigger_effects.c */
extern void check_trigger_effects(const Selection *selection, const Attempt *attempt);

#endif
