/*
 * field_json.c
 *		From the stored text of an entry's columns to JSON.
 *
 * Nothing here fails on what is stored, or runs user-defined code: a text that does
 * not parse as its kind is a JSON string.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/numeric.h"

#include "json/field_json.h"
#include "util/input.h"

#define DIGITS "0123456789"

/* Deeper documents show as strings, so that nothing downstream runs out of stack. */
#define MAX_JSON_DEPTH 1000

/* So do those whose exponents add up to more: jsonb writes 1e9999 out, and holds 256 MB. */
#define MAX_EXPONENT_SUM 10000000

/* Without its sign. */
static double
exponent_at(Span json, int start)
{
	double exponent = 0;

	if (start < json.len && (json.data[start] == '+' || json.data[start] == '-'))
		start++;
	for (int i = start; i < json.len && isdigit((unsigned char) json.data[i]); i++)
		exponent = exponent * 10 + (json.data[i] - '0');
	return exponent;
}

/* The elements of an array share one "exponent_sum". */
static bool
fits_jsonb(Span json, double *exponent_sum)
{
	int depth = 0;
	bool suspect = json.len > MAX_JSON_DEPTH;

	/* This loop has no branch to mispredict, and clears most documents. */
	for (int i = 1; i < Min(json.len, MAX_JSON_DEPTH); i++)
		suspect |= ((json.data[i] | 0x20) == 'e') & ((unsigned) (json.data[i - 1] - '0') < 10);
	for (int i = 0; suspect && i < json.len && depth <= MAX_JSON_DEPTH; i++)
	{
		char c = json.data[i];

		if (c == '"')
			while (++i < json.len && json.data[i] != '"')
				i += json.data[i] == '\\';
		else if ((c == 'e' || c == 'E') && i > 0 && isdigit((unsigned char) json.data[i - 1]))
			*exponent_sum += exponent_at(json, i + 1);
		else
			depth += (c == '[' || c == '{') - (c == ']' || c == '}');
	}
	return depth <= MAX_JSON_DEPTH && *exponent_sum <= MAX_EXPONENT_SUM;
}

/* The length of the "2024-05-06" that the text starts with, or 0. */
int
iso_date_length(const char *text)
{
	int year = (int) strspn(text, DIGITS);

	if (year < 4 || text[year] != '-' || strspn(text + year + 1, DIGITS) != 2 ||
		text[year + 3] != '-' || strspn(text + year + 4, DIGITS) != 2)
		return 0;
	return year + 6;
}

/* From "2024-05-06 07:08:09+00" to "2024-05-06T07:08:09+00:00". */
static Span
iso_8601(Span text)
{
	char *copy = span_to_cstring(text);
	char *space = copy + iso_date_length(copy);
	char *zone;

	if (space == copy || *space != ' ' || !isdigit((unsigned char) space[1]))
		return text;
	*space = 'T';
	zone = strpbrk(space, "+-");
	if (zone == NULL || strcspn(zone, " ") != strlen("+00"))
		return span_of(copy);
	return span_of(psprintf("%.*s:00%s", (int) (zone + 3 - copy), copy, zone + 3));
}

static JsonbValue *
scalar_json(JsonKind kind, Span text, double *exponent_sum)
{
	JsonbValue *value = json_string(text);
	Datum parsed;

	if (text.len == 0)
		return value;
	switch (kind)
	{
		case KIND_NUMBER:
			if (try_input(numeric_in, text, &parsed) && !numeric_is_nan(DatumGetNumeric(parsed)) &&
				!numeric_is_inf(DatumGetNumeric(parsed)))
				*value = (JsonbValue){jbvNumeric, .val.numeric = DatumGetNumeric(parsed)};
			break;
		case KIND_BOOLEAN:
			/* "t" and "f" are how an array has them. */
			if (span_equal(text, span_of("true")) || span_equal(text, span_of("t")))
				*value = (JsonbValue){jbvBool, .val.boolean = true};
			else if (span_equal(text, span_of("false")) || span_equal(text, span_of("f")))
				*value = (JsonbValue){jbvBool, .val.boolean = false};
			break;
		case KIND_JSON:
			if (fits_jsonb(text, exponent_sum) && try_input(jsonb_in, text, &parsed))
				value = json_of(DatumGetJsonbP(parsed));
			break;
		case KIND_TIMESTAMP:
			value = json_string(iso_8601(text));
			break;
		case KIND_STRING:
			break;
	}
	return value;
}

/*
 * Reads what array_out() prints.  array_in() would want the elements' type, obey the
 * reader's array_nulls, and take most of the time of a diff.
 */
typedef struct ArrayReader
{
	char *next; /* in a copy, in which elements lose their escapes */
	const Tag *tag;
	double exponent_sum;
} ArrayReader;

static bool
read_char(ArrayReader *reader, char wanted)
{
	if (*reader->next != wanted)
		return false;
	reader->next++;
	return true;
}

/* NULL if malformed. */
static JsonbValue *
read_element(ArrayReader *reader)
{
	bool quoted = read_char(reader, '"');
	const char ends[] = {'}', '{', '"', '\\', reader->tag->delimiter, '\0'};
	char *start = reader->next;
	Span text = {start, 0};

	if (!quoted)
	{
		reader->next += text.len = (int) strcspn(start, ends);
		if (text.len == 0)
			return NULL;
		if (span_equal(text, span_of("NULL")))
			text = NULL_SPAN;
	}
	while (quoted && !read_char(reader, '"'))
	{
		read_char(reader, '\\');
		if (*reader->next == '\0')
			return NULL;
		start[text.len++] = *reader->next++;
	}
	return scalar_json(reader->tag->kind, text, &reader->exponent_sum);
}

static bool
read_array(ArrayReader *reader, JsonBuilder *array, int dimension)
{
	*array = NEW_ARRAY;
	if (dimension > MAXDIM || !read_char(reader, '{'))
		return false;
	if (read_char(reader, '}'))
		return true;
	do
	{
		JsonBuilder inner;
		JsonbValue *item;

		CHECK_FOR_INTERRUPTS();
		if (*reader->next == '{')
			item = read_array(reader, &inner, dimension + 1) ? json_finish(&inner) : NULL;
		else
			item = read_element(reader);
		if (item == NULL)
			return false;
		json_append(array, item);
	} while (read_char(reader, reader->tag->delimiter));
	return read_char(reader, '}');
}

/* One side of the field as JSON; a NULL pointer for SQL NULL. */
JsonbValue *
field_json(const Field *field, Span text)
{
	ArrayReader reader = {.tag = &field->tag};
	JsonBuilder array;

	if (text.data == NULL)
		return NULL;
	if (field_is_hidden(field))
		return json_string(text);
	if (field->tag.delimiter == '\0')
		return scalar_json(field->tag.kind, text, &reader.exponent_sum);

	/* JSON has no place for bounds such as "[0:1]=". */
	reader.next = span_to_cstring(text);
	if (*reader.next == '[')
		reader.next += strspn(reader.next, "[:]=-" DIGITS);
	if (!read_array(&reader, &array, 1) || *reader.next != '\0')
		return json_string(text);
	return json_of(JsonbValueToJsonb(json_finish(&array)));
}

/* Digits and at most one point, which is how JSON would print the number anyway. */
static bool
is_plain_number(Span text)
{
	int first = text.len > 0 && text.data[0] == '-';
	int point = -1;

	for (int i = first; i < text.len; i++)
		if (text.data[i] == '.' && point < 0 && i > first && i < text.len - 1)
			point = i;
		else if (!isdigit((unsigned char) text.data[i]))
			return false;
	return text.len > first &&
		   (text.data[first] != '0' || text.len == first + 1 || point == first + 1);
}

/* One side of the field as compact JSON. */
void
field_print(StringInfo out, const Field *field, Span text)
{
	if (field->tag.kind == KIND_NUMBER && is_plain_number(text))
		appendBinaryStringInfo(out, text.data, text.len);
	else
		json_print(out, text.data ? field_json(field, text) : json_string(NULL_SPAN));
}

/* The old or the new side of an entry as an object. */
Datum
fields_to_jsonb(const Fields *fields, bool new_side)
{
	JsonBuilder object = NEW_OBJECT;

	for (int i = 0; i < fields->count; i++)
	{
		const Field *field = &fields->items[i];
		Span text = new_side ? field->new : field->old;

		if (new_side ? field->has_new : field->has_old)
			json_put(&object, field->name,
					 text.data ? field_json(field, text) : json_string(NULL_SPAN));
	}
	return JsonbPGetDatum(JsonbValueToJsonb(json_finish(&object)));
}
