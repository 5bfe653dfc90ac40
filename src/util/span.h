/*
 * span.h
 *		A piece of text that is not copied and not terminated.
 */
#ifndef ROWLOG_SPAN_H
#define ROWLOG_SPAN_H

#include "utils/builtins.h"

#include "compat.h"

typedef struct Span
{
	const char *data; /* NULL stands for SQL NULL */
	int len;
} Span;

#define NULL_SPAN ((Span){NULL, 0})
#define SPAN_OF_VARIABLE(variable) ((Span){(const char *) &(variable), sizeof(variable)})

static inline Span
span_of(const char *string)
{
	return string ? (Span){string, (int) strlen(string)} : NULL_SPAN;
}

static inline Span
span_of_text(Datum value)
{
	text *flat = DatumGetTextPP(value);

	return (Span){VARDATA_ANY(flat), VARSIZE_ANY_EXHDR(flat)};
}

static inline char *
span_to_cstring(Span span)
{
	return span.data ? pnstrdup(span.data, span.len) : NULL;
}

static inline Span
span_copy(Span span)
{
	return span.data ? (Span){memcpy(palloc(span.len), span.data, span.len), span.len} : span;
}

static inline Datum
span_to_text(Span span)
{
	return PointerGetDatum(cstring_to_text_with_len(span.data, span.len));
}

/* NULL equals NULL. */
static inline bool
span_equal(Span a, Span b)
{
	if (a.data == NULL || b.data == NULL)
		return a.data == b.data;
	return a.len == b.len && memcmp(a.data, b.data, a.len) == 0;
}

/* The order of keys in both hstore and jsonb: by length, then by bytes. */
static inline int
span_compare(Span a, Span b)
{
	if (a.len != b.len)
		return a.len < b.len ? -1 : 1;
	return memcmp(a.data, b.data, a.len);
}

#endif
