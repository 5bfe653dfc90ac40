/*
 * key.c
 *		The text of a key, and other lists whose separator is escaped by "\".
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"

#include "format/key.h"

#define INCREMENT_SIGN "\xE2\x88\x86" /* U+2206 in UTF-8 */

static const char *
key_separator(void)
{
	static char separator[sizeof(INCREMENT_SIGN) * MAX_CONVERSION_GROWTH];
	int encoding = GetDatabaseEncoding();
	Oid conversion;

	if (encoding == PG_UTF8)
		return INCREMENT_SIGN;
	if (separator[0] != '\0')
		return separator;

	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	if (OidIsValid(conversion))
		pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding,
									  (unsigned char *) INCREMENT_SIGN, strlen(INCREMENT_SIGN),
									  (unsigned char *) separator, sizeof(separator), true);
	if (separator[0] == '\0')
		separator[0] = '\x1F';
	return separator;
}

/* Steps by characters: in the EUC encodings a separator's bytes can straddle two. */
void
append_escaped(StringInfo out, Span part, const char *separator)
{
	int separator_len = (int) strlen(separator);
	int copied = 0;

	for (int i = 0; i < part.len;)
	{
		const char *here = part.data + i;

		if (*here == '\\' || (*here == *separator && separator_len <= part.len - i &&
							  memcmp(here, separator, separator_len) == 0))
		{
			appendBinaryStringInfo(out, part.data + copied, i - copied);
			appendStringInfoChar(out, '\\');
			copied = i;
		}
		i += IS_HIGHBIT_SET(*here) ? pg_encoding_mblen(GetDatabaseEncoding(), here) : 1;
	}
	appendBinaryStringInfo(out, part.data + copied, part.len - copied);
}

char *
join_escaped(List *parts, const char *separator)
{
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	foreach(cell, parts)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoString(&out, separator);
		append_escaped(&out, span_of(lfirst(cell)), separator);
	}
	return out.data;
}

List *
split_escaped(const char *joined, const char *separator)
{
	size_t separator_len = strlen(separator);
	char *out = palloc(strlen(joined) + 1);
	List *parts = list_make1(out);

	while (*joined != '\0')
	{
		int len;

		if (strncmp(joined, separator, separator_len) == 0)
		{
			*out++ = '\0';
			parts = lappend(parts, out);
			joined += separator_len;
			continue;
		}
		if (joined[0] == '\\' && joined[1] != '\0')
			joined++;
		len = (int) strnlen(joined, pg_encoding_mblen(GetDatabaseEncoding(), joined));
		memcpy(out, joined, len);
		out += len;
		joined += len;
	}
	*out = '\0';
	return parts;
}

/* A one-column key is its value, unescaped.  A NULL part makes the key NULL. */
Span
key_join(const Span *parts, int count)
{
	StringInfoData out;

	if (count <= 1)
		return count == 1 ? parts[0] : NULL_SPAN;

	initStringInfo(&out);
	for (int i = 0; i < count; i++)
	{
		if (parts[i].data == NULL)
			return NULL_SPAN;
		if (i > 0)
			appendStringInfoString(&out, key_separator());
		append_escaped(&out, parts[i], key_separator());
	}
	return (Span){out.data, out.len};
}

/* The parts of a key of "count" columns.  The caller checks how many came back. */
List *
key_split(const char *key, int count)
{
	return count == 1 ? list_make1(pstrdup(key)) : split_escaped(key, key_separator());
}

bool
is_token(Span key)
{
	int prefix = (int) strlen(TOKEN_PREFIX);

	return key.len == prefix + 2 * TOKEN_BYTES + 1 && memcmp(key.data, TOKEN_PREFIX, prefix) == 0 &&
		   key.data[key.len - 1] == ']' &&
		   strspn(key.data + prefix, "0123456789abcdef") == (size_t) 2 * TOKEN_BYTES;
}
