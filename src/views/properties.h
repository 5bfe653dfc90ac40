#ifndef ROWLOG_PROPERTIES_H
#define ROWLOG_PROPERTIES_H

#include "reader/entries.h"

/* The net change of one column, or of one path in a JSON column. */
typedef struct Property
{
	Span name;
	JsonbValue *old; /* NULL if absent */
	JsonbValue *new;
	const Entry *last_entry;
} Property;

extern List *changed_properties(List *entries);

#endif
