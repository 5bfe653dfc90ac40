#ifndef ROWLOG_TABLE_STATE_H
#define ROWLOG_TABLE_STATE_H

#include "journal/journal.h"

typedef struct ColumnState
{
	const char *name;
	const char *type; /* the detail of its last ADD, RETYPE or REWRITE */
	bool monitored;
} ColumnState;

/* What a table's journal says about it now. */
typedef struct TableState
{
	Oid covering_log; /* InvalidOid unless every change is logged */
	bool was_ever_covered;
	const char *why_uncovered;
	const char *schema_name;
	const char *name;
	List *columns;	  /* of ColumnState */
	List *key;		  /* of char * */
	List *logs;		  /* of Oid, in the order of first use */
	List *partitions; /* of JournalRow */
} TableState;

extern TableState *state_replay(List *journal);
extern ColumnState *state_column(const TableState *state, const char *name);
extern char *key_detail(List *names);
extern List *key_from_detail(const char *detail);

#endif
