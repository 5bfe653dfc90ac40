#ifndef ROWLOG_KEY_H
#define ROWLOG_KEY_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "util/span.h"

/* What stands for an erased key: the prefix, that many random bytes in hex, and "]". */
#define TOKEN_PREFIX "[erased:"
#define TOKEN_BYTES 16

extern bool is_token(Span key);
extern Span key_join(const Span *parts, int count);
extern List *key_split(const char *key, int count);

extern void append_escaped(StringInfo out, Span part, const char *separator);
extern char *join_escaped(List *parts, const char *separator);
extern List *split_escaped(const char *joined, const char *separator);

#endif
