#ifndef ROWLOG_ROW_KEYS_H
#define ROWLOG_ROW_KEYS_H

#include "journal/timeline.h"
#include "reader/entry_scan.h"

extern char *table_reference(Oid relid);
extern bool column_is_monitored(const Timeline *table, int column);
extern bool column_is_masked(const Timeline *table, int column);
extern NullableDatum *row_of_values(const Timeline *table, const Datum *values, const bool *isnull);
extern NullableDatum *row_values(const Timeline *table, HeapTuple tuple, TupleDesc desc);
extern Span cell_text(Timeline *table, int column, NullableDatum value);
extern Datum cell_value(Timeline *table, int column, Span key, Span text);
extern Span key_of_row(Timeline *table, const NullableDatum *row);
extern Span key_of_argument(Timeline *table, FunctionCallInfo fcinfo, int number);
extern List *other_spellings(Timeline *table, Span key, const EntryFilter *entries);
extern void key_values(Timeline *table, Span key, Datum *values);
extern void append_key_condition(Sql *sql, const Timeline *table);

#endif
