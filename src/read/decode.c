/*
 * decode.c
 *		From an entry's hstores and layout to its columns, and from their text to JSON.
 *
 * Nothing here fails on what is stored, or runs user-defined code: a text that does
 * not parse as its kind is a JSON string.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/numeric.h"

#include "common/pairs.h"
#include "read/decode.h"

#define DIGITS "0123456789"

/* Deeper documents show as strings, so that nothing downstream runs out of stack. */
#define MAX_JSON_DEPTH 1000

/* So do those whose exponents add up to more: jsonb writes 1e9999 out, and holds 256 MB. */
#define MAX_EXPONENT_SUM 10000000

static void
apply_layout(Fields *fields, NullableDatum layout_column)
{
	Span layout = layout_column.isnull ? NULL_SPAN : span_of_text(layout_column.value);

	fields->tagged = layout.data != NULL;
	for (int i = 0; fields->tagged && i < fields->count; i++)
		fields->tagged = tag_parse(&layout, &fields->items[i].tag);
	if ((fields->tagged = fields->tagged && layout.len == 0))
		return;

	for (int i = 0; i < fields->count; i++)
	{
		Field *field = &fields->items[i];
		Span value = field->old.data ? field->old : field->new;

		field->tag = (Tag){KIND_STRING, .masked = span_equal(value, span_of(MASKED_TEXT)),
						   .erased = span_equal(value, span_of(ERASED_TEXT))};
	}
}

Fields
decode_fields(NullableDatum data_old, NullableDatum data_new, NullableDatum layout)
{
	HStore *old = data_old.isnull ? NULL : pairs_from_datum(data_old.value);
	HStore *new = data_new.isnull ? NULL : pairs_from_datum(data_new.value);
	int old_count = old ? (int) HS_COUNT(old) : 0;
	int new_count = new ? (int) HS_COUNT(new) : 0;
	Fields fields = {palloc0((old_count + new_count) * sizeof(Field))};

	for (int i = 0, j = 0; i < old_count || j < new_count;)
	{
		Field *field = &fields.items[fields.count++];
		int order = i == old_count ? 1 : -1;

		if (i < old_count && j < new_count)
			order = span_compare(pairs_key(old, i), pairs_key(new, j));
		field->name = order <= 0 ? pairs_key(old, i) : pairs_key(new, j);
		if ((field->has_old = order <= 0))
			field->old = pairs_value(old, i++);
		if ((field->has_new = order >= 0))
			field->new = pairs_value(new, j++);
	}
	apply_layout(&fields, layout);
	return fields;
}

bool
field_changed(const Field *field)
{
	if (field_is_hidden(field) && field->old.data != NULL && field->new.data != NULL)
		return !field->tag.unchanged;
	return !span_equal(field->old, field->new);
}

/*
 * PostgreSQL 15 has no soft input errors.  The input functions called here hold no
 * resource but memory when they reject a text, so no subtransaction is needed.
 */
static bool
try_input(FmgrInfo *input, Span text, Oid ioparam, Datum *result)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool parsed = true;

	PG_TRY();
	{
		*result = InputFunctionCall(input, span_to_cstring(text), ioparam, -1);
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		MemoryContextSwitchTo(caller);
		if (category != ERRCODE_DATA_EXCEPTION && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
			category != ERRCODE_FEATURE_NOT_SUPPORTED && geterrcode() != ERRCODE_SYNTAX_ERROR)
			PG_RE_THROW();
		FlushErrorState();
		parsed = false;
	}
	PG_END_TRY();
	return parsed;
}

bool
try_builtin_input(Oid function, Span text, Datum *result)
{
	FmgrInfo input;

	fmgr_info(function, &input);
	return try_input(&input, text, InvalidOid, result);
}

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
	bool in_string = false;

	for (int i = 0; i < json.len && depth <= MAX_JSON_DEPTH; i++)
	{
		char c = json.data[i];

		if (c == '\\')
			i++;
		else if (c == '"')
			in_string = !in_string;
		else if (in_string)
			continue;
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
	bool truth;

	if (text.len == 0)
		return value;
	switch (kind)
	{
		case KIND_NUMBER:
			if (try_builtin_input(F_NUMERIC_IN, text, &parsed) &&
				!numeric_is_nan(DatumGetNumeric(parsed)) &&
				!numeric_is_inf(DatumGetNumeric(parsed)))
				*value = (JsonbValue){jbvNumeric, .val.numeric = DatumGetNumeric(parsed)};
			break;
		case KIND_BOOLEAN:
			if (parse_bool(span_to_cstring(text), &truth))
				*value = (JsonbValue){jbvBool, .val.boolean = truth};
			break;
		case KIND_JSON:
			if (fits_jsonb(text, exponent_sum) && try_builtin_input(F_JSONB_IN, text, &parsed))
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

/* As text[], so that the elements' own input function does not run.  NULL if malformed. */
static ArrayType *
parse_array(Span text, char delimiter)
{
	ArrayMetaState elements = {TEXTOID, -1, false, TYPALIGN_INT, delimiter, TEXTOID, F_TEXTIN};
	bool array_nulls = Array_nulls;
	volatile bool parsed = false;
	FmgrInfo input;
	Datum array;

	fmgr_info(F_TEXTIN, &elements.proc);
	fmgr_info(F_ARRAY_IN, &input);
	input.fn_extra = &elements;
	Array_nulls = true;
	PG_TRY();
	{
		parsed = try_input(&input, text, TEXTOID, &array);
	}
	PG_FINALLY();
	{
		Array_nulls = array_nulls;
	}
	PG_END_TRY();
	return parsed ? DatumGetArrayTypeP(array) : NULL;
}

static JsonbValue *
push_dimension(JsonbParseState **state, ArrayType *array, int dimension, ArrayIterator elements,
			   JsonKind kind, double *exponent_sum)
{
	pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
	for (int i = 0; dimension < ARR_NDIM(array) && i < ARR_DIMS(array)[dimension]; i++)
	{
		Datum element;
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		if (dimension + 1 < ARR_NDIM(array))
			push_dimension(state, array, dimension + 1, elements, kind, exponent_sum);
		else if (array_iterate(elements, &element, &isnull))
			pushJsonbValue(
				state, WJB_ELEM,
				scalar_json(kind, isnull ? NULL_SPAN : span_of_text(element), exponent_sum));
	}
	return pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

/* One side of the field as JSON; a NULL pointer for SQL NULL. */
JsonbValue *
field_json(const Field *field, Span text)
{
	JsonbParseState *state = NULL;
	double exponent_sum = 0;
	ArrayType *array;

	if (text.data == NULL)
		return NULL;
	if (field_is_hidden(field))
		return json_string(text);
	if (field->tag.delimiter == '\0')
		return scalar_json(field->tag.kind, text, &exponent_sum);
	if ((array = parse_array(text, field->tag.delimiter)) == NULL)
		return json_string(text);
	return json_of(JsonbValueToJsonb(push_dimension(
		&state, array, 0, array_create_iterator(array, 0, NULL), field->tag.kind, &exponent_sum)));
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
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < fields->count; i++)
	{
		const Field *field = &fields->items[i];
		Span text = new_side ? field->new : field->old;

		if (new_side ? field->has_new : field->has_old)
			json_push(&state, field->name,
					  text.data ? field_json(field, text) : json_string(NULL_SPAN));
	}
	return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}
