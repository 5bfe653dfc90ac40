#ifndef ROWLOG_DECODE_H
#define ROWLOG_DECODE_H

#include "format/layout.h"

/* One column of an entry. */
typedef struct Field
{
	Span name;
	Span old; /* NULL also where the side lacks the column */
	Span new;
	bool has_old;
	bool has_new;
	Tag tag;
} Field;

typedef struct Fields
{
	Field *items; /* in hstore's key order */
	int count;
	bool tagged; /* false for an entry that is older than its layout column, or was edited */
} Fields;

#define field_is_hidden(field) ((field)->tag.masked || (field)->tag.erased)

extern Fields decode_fields(NullableDatum data_old, NullableDatum data_new, NullableDatum layout);
extern bool field_changed(const Field *field);

#endif
