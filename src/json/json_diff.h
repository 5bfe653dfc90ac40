#ifndef ROWLOG_JSON_DIFF_H
#define ROWLOG_JSON_DIFF_H

#include "format/layout.h"
#include "json/json.h"

#define DIFF_TYPE_KEY "diffType"
#define ARROW " -> "

extern bool json_diff(JsonBuilder *diff, const JsonbValue *old, const JsonbValue *new,
					  DiffRule rule);
extern JsonBuilder diff_new(const char *type);
extern void diff_put(JsonBuilder *diff, Span key, const char *reserved, Span change);

#endif
