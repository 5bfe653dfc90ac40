#ifndef ROWLOG_COLUMN_VALUES_H
#define ROWLOG_COLUMN_VALUES_H

#include "reader/live_texts.h"
#include "reader/table_rows.h"

typedef enum Knowledge
{
	VALUE_NOT_STORED,
	VALUE_KNOWN,
	VALUE_MASKED,
	VALUE_ERASED
} Knowledge;

/* What an entry says about a column, on one side. */
typedef struct StoredValue
{
	Knowledge knowledge;
	Span text;
} StoredValue;

/* Some columns of a table, whose values are followed through time. */
typedef struct ColumnGroup
{
	Timeline *table;
	int count;
	int columns[INDEX_MAX_KEYS];
	int key_part[INDEX_MAX_KEYS]; /* which part of the key each is, or NO_COLUMN */

	/* Earlier entries say nothing about today's values: */
	TimestampTz added_at;
	TimestampTz rewritten_at;
	TimestampTz monitored_at; /* if that came later than the column and its logging */
	int monitored_last;		  /* which column that was */

	bool met_erased; /* an erasure hid which value some row had */

	MemoryContext context;
	LiveTexts *live;
} ColumnGroup;

/* A time for which a row had one value, with no NULL, in each column of a group. */
typedef struct ValueRun
{
	Span *texts;
	Period period;
	int first; /* the row's entries in that time, with those that began and ended it */
	int last;
} ValueRun;

extern ColumnGroup *column_group_new(Timeline *table, List *names);
extern TimestampTz column_group_since(const ColumnGroup *group);
extern const char *column_name_at(const Timeline *table, int column, TimestampTz time);
extern const Field *field_named(const Fields *fields, Span name);
extern StoredValue field_value(const Field *field, bool new_side);
extern uint32 stored_values(const ColumnGroup *group, const Entry *entry, StoredValue *old,
							StoredValue *new);
extern List *value_runs(ColumnGroup *group, const LoggedRow *row);
extern void refuse_unknown_column(const ColumnGroup *group, int index, const char *why);

#endif
