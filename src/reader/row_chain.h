#ifndef ROWLOG_ROW_CHAIN_H
#define ROWLOG_ROW_CHAIN_H

#include "reader/entries.h"
#include "util/span_map.h"

/* Follows rows from key to key, reading each key's entries when it gets there. */
typedef struct Trail
{
	Sql *query; /* $1 is the key */
	SPIPlanPtr plan;
	TupleDesc desc; /* of the entries' tuples */
	bool checked;
	SpanMap *keys;
	SpanMap *moves;
} Trail;

/* The steps at one key, in order. */
typedef struct KeySteps
{
	Step *steps;
	int count;
} KeySteps;

typedef struct Place
{
	KeySteps *at;
	int index;
} Place;

#define place_step(place) (&(place).at->steps[(place).index])

extern Sql *trail_condition(void);
extern Trail *trail_of_table(const char *log, Oid rel, Sql *condition, const char *more_columns);
extern Trail *trail_prepare(const char *log, Sql *condition);
extern void trail_reset(Trail *trail);
extern KeySteps *trail_steps(Trail *trail, Span key);
extern bool trail_find(Trail *trail, const Entry *entry, Place *place);
extern bool trail_move(Trail *trail, Place *place, int direction);
extern List *trail_through(Trail *trail, Place place);

#endif
