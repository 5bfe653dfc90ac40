#ifndef ROWLOG_ROW_DELTA_H
#define ROWLOG_ROW_DELTA_H

#include "as_of/reachability.h"
#include "reader/entries.h"

#define ROW_GONE "The row is gone, but no entry removed it."
#define ROW_BACK "The row is there, though an entry removed it."

typedef enum CellState
{
	CELL_UNTOUCHED,
	CELL_KNOWN,
	CELL_MASKED,
	CELL_ERASED
} CellState;

typedef struct Cell
{
	CellState state;
	Span text;
} Cell;

/* The net effect of a run of one row's steps. */
typedef struct Fragment
{
	Span key;	  /* where the run begins */
	Cell *before; /* indexed like the table's columns */
	Cell *after;
} Fragment;

/* What the fragments of one call of as_of() share. */
typedef struct Past
{
	Timeline *table;
	Cutoff *cutoff;
	bool partial;
	ReturnSetInfo *result;
} Past;

extern Fragment fragment_new(const Past *past, Span key);
extern void fragment_add_step(const Past *past, Fragment *fragment, const Step *step);
extern void fragment_append(const Past *past, Fragment *fragment, const Fragment *next);
extern Fragment fragment_of_live_row(const Past *past, Span key, const NullableDatum *row);
extern void fragment_write(const Past *past, StringInfo record, const Fragment *fragment);
extern Fragment fragment_read(const Past *past, StringInfo record);
extern void return_live_row(const Past *past, const NullableDatum *row);
extern void return_past_row(const Past *past, const Fragment *fragment);
extern void refuse_row(const Past *past, Span key, const char *why);

/* whole_table.c */
extern void return_past_table(Past *past);

#endif
