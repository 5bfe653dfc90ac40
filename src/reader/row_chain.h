#ifndef ROWLOG_ROW_CHAIN_H
#define ROWLOG_ROW_CHAIN_H

#include "reader/entry_scan.h"
#include "reader/steps.h"
#include "util/span_map.h"

/* Follows one table's rows from key to key, reading each key's entries when it gets there. */
typedef struct RowChain RowChain;

/* How the transactions at one key relate. */
typedef enum ChainOrder
{
	CHAIN_BY_ID,		  /* by id; an error if the log's sequence was set back */
	CHAIN_BY_ID_OR_CLOCK, /* in that case, by the clock */
	CHAIN_BY_TRANSACTION  /* not at all: a chain ends where its transaction does */
} ChainOrder;

/* The steps at one key, in order. */
typedef struct KeySteps
{
	Step *steps;
	int count;
	bool visited; /* for the caller's use */
} KeySteps;

/* One step of a chain. */
typedef struct Place
{
	KeySteps *at;
	int index;
} Place;

#define place_step(place) (&(place).at->steps[(place).index])

extern RowChain *row_chain_open(const EntryFilter *filter, ChainOrder order);
extern void row_chain_reset(RowChain *chain);
extern void row_chain_trim(RowChain *chain);
extern KeySteps *row_chain_steps(RowChain *chain, Span key);
extern KeySteps *row_chain_few_steps(RowChain *chain, Span key, int64 most);
extern bool row_chain_find(RowChain *chain, const Entry *entry, Place *place);
extern bool row_chain_move(RowChain *chain, Place *place, int direction);
extern List *row_chain_entries(RowChain *chain, Place place, List **uncertain);

#endif
