#ifndef ROWLOG_PACK_READER_H
#define ROWLOG_PACK_READER_H

#include "pack/format.h"

/* Gives a part of a pack's bytes, which lies within the size that its summary has. */
typedef const char *(*PackFetch)(void *source, int offset, int size);

/* One value of a stream, as a number or as text. */
typedef struct PackValue
{
	union
	{
		int64 number;
		const char *text;
	};
	int len; /* negative for NULL */
} PackValue;

/* A column's values, by the position of their entries.  A constant is kept once. */
typedef struct PackValues
{
	const PackValue *values;
	int mask;
} PackValues;

#define pack_value_at(column, position) (&(column).values[(position) & (column).mask])
#define pack_value_span(value) ((value)->len < 0 ? NULL_SPAN : (Span){(value)->text, (value)->len})

typedef struct PackReader PackReader;

extern PackReader *pack_reader_open(const PackSummary *summary, PackFetch fetch, void *source);
extern PackReader *pack_reader_open_bytes(const PackSummary *summary, const char *bytes);
extern PackValues pack_reader_values(PackReader *reader, LogField field);
extern bool pack_reader_is_constant(PackReader *reader, LogField field);
extern Datum pack_reader_datum(PackReader *reader, LogField field, int position, bool *isnull);
extern void pack_reader_entry(PackReader *reader, int position, NewEntry *entry);
extern void pack_report_damage(int64 last_id, const char *detail);

#endif
