/*
 * references.h
 *		The foreign keys that point at a table whose entries are undone.
 */
#ifndef ROWLOG_REFERENCES_H
#define ROWLOG_REFERENCES_H

#include "revert/revert.h"

/* How to tell, from their texts, that two values may be equal as the foreign key compares them. */
typedef enum Likeness
{
	LIKE_SAME_TEXT,
	LIKE_SAME_HASH, /* 1.0 and 1.00, or two cases under a collation that ignores case */
	LIKE_ANY		/* there is no telling */
} Likeness;

typedef struct ReferenceColumn
{
	int column; /* of the referenced table */
	const char *child_name;
	Likeness likeness;
	TextCodec codec; /* these three for LIKE_SAME_HASH */
	FmgrInfo *hash;
	Oid collation;
} ReferenceColumn;

typedef struct Reference
{
	Oid child;
	Oid child_root; /* of its partition tree */
	int count;
	ReferenceColumn *columns;
	Sql *query;		 /* for a row of the child that has the given values */
	SPIPlanPtr plan; /* prepared when first needed */
} Reference;

/* references.c */
extern List *references_to(const Timeline *table);
extern const char *why_referenced(const Undoer *undoer, const NullableDatum *row);
extern void note_deleted_row(Attempt *attempt, const Selected *selected, const NullableDatum *row);
extern bool any_still_referenced(Attempt *attempt);
extern bool next_still_referenced(Attempt *attempt, Selected *selected, const char **why);

/* waiting_actions.c */
extern void choose_likeness(ReferenceColumn *column, Oid parent_type, Oid child_type,
							Oid collation);
extern void note_delete_actions(Attempt *attempt, const Undoer *undoer, const NullableDatum *row);
extern void note_update_actions(Attempt *attempt, const Undoer *undoer, int column,
								NullableDatum from, Span to);
extern bool meets_waiting_action(const Attempt *attempt, const Selected *selected);
extern void forget_waiting_actions(Attempt *attempt);

#endif
