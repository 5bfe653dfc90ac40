#ifndef ROWLOG_JSON_H
#define ROWLOG_JSON_H

#include "utils/jsonb.h"

#include "common/span.h"

/* Here a container is always a jbvBinary, and a NULL pointer is an absent value. */
#define json_is_object(value)                                                                      \
	((value) != NULL && (value)->type == jbvBinary &&                                              \
	 JsonContainerIsObject((value)->val.binary.data))
#define json_is_array(value)                                                                       \
	((value) != NULL && (value)->type == jbvBinary &&                                              \
	 JsonContainerIsArray((value)->val.binary.data))

/* Walks the keys of two objects side by side. */
typedef struct KeyWalk
{
	JsonbIterator *iterator[2];
	JsonbValue next_key[2];
	bool has_next[2];
	JsonbValue storage[2];

	Span key;
	JsonbValue *old;
	JsonbValue *new;
} KeyWalk;

extern JsonbValue *json_of(Jsonb *jsonb);
extern JsonbValue *json_string(Span text);
extern JsonbValue *json_items(const JsonbValue *array, int *count);
extern void json_print(StringInfo out, const JsonbValue *value);
extern Span json_text(const JsonbValue *value);
extern bool json_equal(const JsonbValue *a, const JsonbValue *b);
extern void json_push(JsonbParseState **state, Span key, const JsonbValue *value);
extern void key_walk_start(KeyWalk *walk, const JsonbValue *old, const JsonbValue *new);
extern bool key_walk_next(KeyWalk *walk);

#endif
