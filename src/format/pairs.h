#ifndef ROWLOG_PAIRS_H
#define ROWLOG_PAIRS_H

#include "hstore/hstore.h"

#include "util/span.h"

extern Oid pairs_type(void);
extern Oid pairs_schema(void);
extern HStore *pairs_parse(const char *literal);
extern HStore *pairs_from_datum(Datum value);
extern Datum pairs_to_datum(Pairs *sorted, int count);

static inline void
pair_set(Pairs *pair, Span key, Span value)
{
	pair->key = unconstify(char *, key.data);
	pair->keylen = key.len;
	pair->val = unconstify(char *, value.data);
	pair->vallen = value.len;
	pair->isnull = value.data == NULL;
}

static inline Span
pairs_key(HStore *store, int i)
{
	return (Span){HSTORE_KEY(ARRPTR(store), STRPTR(store), (Size) i),
				  HSTORE_KEYLEN(ARRPTR(store), (Size) i)};
}

static inline Span
pairs_value(HStore *store, int i)
{
	if (HSTORE_VALISNULL(ARRPTR(store), i))
		return NULL_SPAN;
	return (Span){HSTORE_VAL(ARRPTR(store), STRPTR(store), i), HSTORE_VALLEN(ARRPTR(store), i)};
}

#endif
