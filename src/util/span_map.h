#ifndef ROWLOG_SPAN_MAP_H
#define ROWLOG_SPAN_MAP_H

#include "util/span.h"

/* A hash table from text to a pointer.  It keeps the keys' pointers, and copies nothing. */
typedef struct spanmap_hash SpanMap;

extern SpanMap *spanmap_new(int expected);
extern void **spanmap_slot(SpanMap *map, Span key);
extern void *spanmap_get(SpanMap *map, Span key);

#endif
