/*
 * span_map.c
 *		The server's simplehash, instantiated once for text keys.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "util/span_map.h"

typedef struct Element
{
	Span key;
	void *value;
	uint32 hash;
	char status;
} Element;

#define SH_PREFIX spanmap
#define SH_ELEMENT_TYPE Element
#define SH_KEY_TYPE Span
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key).data, (key).len)
#define SH_EQUAL(table, a, b) span_equal(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, element) (element)->hash
#define SH_SCOPE static pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

SpanMap *
spanmap_new(int expected)
{
	return spanmap_create(CurrentMemoryContext, Max(expected, 2), NULL);
}

/* Holds NULL for a new key.  The address is good until the next call. */
void **
spanmap_slot(SpanMap *map, Span key)
{
	bool found;
	Element *element = spanmap_insert(map, key, &found);

	if (!found)
		element->value = NULL;
	return &element->value;
}

void *
spanmap_get(SpanMap *map, Span key)
{
	Element *element = spanmap_lookup(map, key);

	return element ? element->value : NULL;
}
