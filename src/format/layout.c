/*
 * layout.c
 *		The "layout" column of an entry: one tag for each stored column, in the
 *		hstores' key order.  docs/architecture.md has the grammar.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "format/key.h"
#include "format/layout.h"

const char *const diff_type_names[] = {NULL, "object", "array", "objectArray", "other"};

static const char diff_type_letters[] = "?oakx";

static const struct
{
	char mark;
	size_t offset;
} flags[] = {
	{TAG_UNCHANGED, offsetof(Tag, unchanged)},
	{'*', offsetof(Tag, masked)},
	{'!', offsetof(Tag, erased)},
	{'-', offsetof(Tag, no_diff)},
	{'=', offsetof(Tag, with)},
};

static JsonKind
kind_of_type(Oid type)
{
	switch (getBaseType(type))
	{
		case BOOLOID:
			return KIND_BOOLEAN;
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case NUMERICOID:
			return KIND_NUMBER;
		case JSONOID:
		case JSONBOID:
			return KIND_JSON;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return KIND_TIMESTAMP;
		default:
			return KIND_STRING;
	}
}

Tag
tag_of_type(Oid type)
{
	Oid element = get_base_element_type(type);
	Tag tag = {.kind = kind_of_type(OidIsValid(element) ? element : type)};
	int16 length;
	bool by_value;
	char align;
	Oid ioparam;
	Oid output;

	if (OidIsValid(element))
		get_type_io_data(element, IOFunc_output, &length, &by_value, &align, &tag.delimiter,
						 &ioparam, &output);
	return tag;
}

DiffRule
diff_rule(const char *type_name, List *key_fields)
{
	for (DiffType type = DIFF_OBJECT; type <= DIFF_OTHER; type++)
	{
		if (pg_strcasecmp(type_name, diff_type_names[type]) != 0)
			continue;
		if (key_fields != NIL && type != DIFF_OBJECT_ARRAY)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("diff type \"%s\" takes no key fields", diff_type_names[type]),
					errhint("Only objectArray matches items by key."));
		return (DiffRule){type, key_fields};
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown diff type \"%s\"", type_name),
			errhint("The types are object, array, objectArray and other."));
}

void
tag_print(StringInfo out, const Tag *tag)
{
	ListCell *cell;

	for (size_t i = 0; i < lengthof(flags); i++)
		if (*(const bool *) ((const char *) tag + flags[i].offset))
			appendStringInfoChar(out, flags[i].mark);
	if (tag->rule.type != DIFF_UNDECLARED)
		appendStringInfo(out, "@%c", diff_type_letters[tag->rule.type]);
	foreach(cell, tag->rule.key_fields)
	{
		appendStringInfoChar(out, '"');
		append_escaped(out, span_of(lfirst(cell)), "\"");
		appendStringInfoChar(out, '"');
	}
	if (tag->delimiter != '\0' && tag->delimiter != ',')
		appendStringInfo(out, "/%c", tag->delimiter);
	appendStringInfoChar(out, (char) (tag->delimiter ? pg_ascii_toupper(tag->kind) : tag->kind));
}

/* The next character, or 0 at the end. */
static char
take(Span *layout)
{
	if (layout->len == 0)
		return '\0';
	layout->len--;
	return *layout->data++;
}

static char *
take_quoted(Span *layout)
{
	const char *start = layout->data;

	for (char c; (c = take(layout)) != '"';)
		if (c == '\0' || (c == '\\' && take(layout) == '\0'))
			return NULL;
	return linitial(split_escaped(pnstrdup(start, layout->data - start - 1), "\""));
}

static bool
set_flag(Tag *tag, char mark)
{
	for (size_t i = 0; i < lengthof(flags); i++)
		if (flags[i].mark == mark)
			return *(bool *) ((char *) tag + flags[i].offset) = true;
	return false;
}

/* Takes one tag off the front of the layout.  False if there is none, or it is malformed. */
bool
tag_parse(Span *layout, Tag *tag)
{
	char delimiter = ',';

	*tag = (Tag){0};
	for (;;)
	{
		char c = take(layout);
		char lower = (char) (c | 0x20);
		const char *found;
		char *key;

		switch (c >= 'A' ? lower : c)
		{
			case KIND_STRING:
			case KIND_NUMBER:
			case KIND_BOOLEAN:
			case KIND_JSON:
			case KIND_TIMESTAMP:
				tag->kind = (JsonKind) lower;
				if (c != lower)
					tag->delimiter = delimiter;
				return true;
			case '/':
				delimiter = take(layout);
				if (IS_HIGHBIT_SET(delimiter))
					return false;
				break;
			case '@':
				c = take(layout);
				if (c == '\0' || (found = strchr(diff_type_letters, c)) == NULL)
					return false;
				tag->rule.type = (DiffType) (found - diff_type_letters);
				break;
			case '"':
				if ((key = take_quoted(layout)) == NULL)
					return false;
				tag->rule.key_fields = lappend(tag->rule.key_fields, key);
				break;
			default:
				if (!set_flag(tag, c))
					return false;
		}
	}
}

/* Are all its tags single values other than JSON, without any mark? */
bool
layout_is_plain(Span layout)
{
	for (int i = 0; i < layout.len; i++)
		if (layout.data[i] != KIND_STRING && layout.data[i] != KIND_NUMBER &&
			layout.data[i] != KIND_BOOLEAN && layout.data[i] != KIND_TIMESTAMP)
			return false;
	return true;
}
