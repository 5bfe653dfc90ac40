#ifndef ROWLOG_JSON_DIFF_H
#define ROWLOG_JSON_DIFF_H

#include "common/layout.h"
#include "read/json.h"

#define DIFF_TYPE_KEY "diffType"
#define ARROW " -> "

extern JsonbValue *json_diff(const JsonbValue *old, const JsonbValue *new, DiffRule rule);
extern void diff_open(JsonbParseState **state, const char *type);
extern void diff_push(JsonbParseState **state, Span key, const char *reserved, Span change);

#endif
