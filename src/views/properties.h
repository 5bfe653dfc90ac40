#ifndef ROWLOG_PROPERTIES_H
#define ROWLOG_PROPERTIES_H

#include "json/field_json.h"
#include "reader/entry.h"

/* The net change of one column, or of one path in a JSON column. */
typedef struct Property
{
	Span name;
	JsonbValue *old; /* NULL if absent */
	JsonbValue *new;
	int entry; /* the last that changed it, as an index into the row's entries */
} Property;

extern List *properties_of_entry(const Entry *entry);
extern List *properties_of_entries(List *entries);

#endif
