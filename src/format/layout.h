#ifndef ROWLOG_LAYOUT_H
#define ROWLOG_LAYOUT_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "util/span.h"

#define MASKED_TEXT "[masked]"
#define ERASED_TEXT "[erased]"

/* What a stored text is in JSON.  The values are stored in entries. */
typedef enum JsonKind
{
	KIND_STRING = 's',
	KIND_NUMBER = 'n',
	KIND_BOOLEAN = 'b',
	KIND_JSON = 'j',
	KIND_TIMESTAMP = 't'
} JsonKind;

typedef enum DiffType
{
	DIFF_UNDECLARED,
	DIFF_OBJECT,
	DIFF_ARRAY,
	DIFF_OBJECT_ARRAY,
	DIFF_OTHER
} DiffType;

extern const char *const diff_type_names[];

/* How json_diff compares two values. */
typedef struct DiffRule
{
	DiffType type;
	List *key_fields; /* of char *; NIL means "id" */
} DiffRule;

/* What an entry says about one of its columns. */
typedef struct Tag
{
	JsonKind kind;
	char delimiter; /* of an array of that kind; 0 for a single value */
	bool masked;
	bool erased;
	bool unchanged; /* a masked or erased value that an UPDATE left alone */
	bool no_diff;
	bool with;
	DiffRule rule;
} Tag;

#define TAG_UNCHANGED '~'

extern Tag tag_of_type(Oid type);
extern void tag_print(StringInfo out, const Tag *tag);
extern bool tag_parse(Span *layout, Tag *tag);
extern bool layout_is_plain(Span layout);
extern DiffRule diff_rule(const char *type_name, List *key_fields);

#endif
