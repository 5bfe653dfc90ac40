#ifndef ROWLOG_FOREIGN_KEYS_H
#define ROWLOG_FOREIGN_KEYS_H

#include "format/value_text.h"
#include "nodes/pg_list.h"

typedef enum KeySide
{
	PARENT_SIDE,
	CHILD_SIDE
} KeySide;

/* How a foreign key compares one pair of columns.  The arrays are indexed by KeySide. */
typedef struct ColumnPair
{
	Oid operator;
	Oid collation;
	FmgrInfo equals;
	TextCodec codecs[2]; /* of the operator's operands */
	bool hashable;
	FmgrInfo hashes[2];
} ColumnPair;

typedef struct ForeignKey
{
	const char *name;
	Oid child;		/* the table that has the constraint, or the logged one that stands for it */
	List *names[2]; /* of the columns on each side */
	int count;
	ColumnPair *pairs;
	bool acts_on_update; /* a change of the parent's value changes the children */
	bool is_equality;	 /* false for one with PERIOD */
} ForeignKey;

/* A value for each pair of columns. */
typedef struct KeyValue
{
	uint32 hash; /* equal values have the same, on either side */
	Datum datums[FLEXIBLE_ARRAY_MEMBER];
} KeyValue;

extern List *foreign_keys_to(Oid parent);
extern bool table_has_entries(Oid relid);
extern uint32 column_hash(ColumnPair *pair, KeySide side, Datum value);
extern KeyValue *key_value(ForeignKey *key, KeySide side, const Span *texts);
extern bool key_values_match(ForeignKey *key, const KeyValue *parent, const KeyValue *child);

#endif
