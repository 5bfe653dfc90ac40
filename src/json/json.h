#ifndef ROWLOG_JSON_H
#define ROWLOG_JSON_H

#include "utils/jsonb.h"

#include "util/span.h"

/* A container that is read is a jbvBinary, and a NULL pointer is an absent value. */
#define json_is_object(value)                                                                      \
	((value) != NULL && (value)->type == jbvBinary &&                                              \
	 JsonContainerIsObject((value)->val.binary.data))
#define json_is_array(value)                                                                       \
	((value) != NULL && (value)->type == jbvBinary &&                                              \
	 JsonContainerIsArray((value)->val.binary.data))

/*
 * An object or array that is being built.  pushJsonbValue() would copy each nested one
 * again at every level, and costs more than the diff itself.
 */
typedef struct JsonBuilder
{
	JsonbValue value;
	int capacity;
} JsonBuilder;

#define NEW_OBJECT ((JsonBuilder){{jbvObject, .val.object = {0}}})
#define NEW_ARRAY ((JsonBuilder){{jbvArray, .val.array = {0}}})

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

/* Of a string, a number or a container. */
static inline Span
json_bytes(const JsonbValue *value)
{
	if (value->type == jbvString)
		return (Span){value->val.string.val, value->val.string.len};
	if (value->type == jbvNumeric)
		return (Span){(const char *) value->val.numeric, VARSIZE_ANY(value->val.numeric)};
	return (Span){(const char *) value->val.binary.data, value->val.binary.len};
}

extern JsonbValue *json_of(Jsonb *jsonb);
extern JsonbValue *json_string(Span text);
extern int json_length(const JsonbValue *array);
extern void json_items(const JsonbValue *array, JsonbValue *items);
extern void json_print(StringInfo out, const JsonbValue *value);
extern Span json_text(const JsonbValue *value);
extern bool json_equal(const JsonbValue *a, const JsonbValue *b);
extern void json_put(JsonBuilder *object, Span key, const JsonbValue *value);
extern void json_append(JsonBuilder *array, const JsonbValue *value);
extern JsonbValue *json_finish(JsonBuilder *builder);
extern void key_walk_start(KeyWalk *walk, const JsonbValue *old, const JsonbValue *new);
extern bool key_walk_next(KeyWalk *walk);

#endif
