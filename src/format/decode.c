/*
 * decode.c
 *		From an entry's hstores and layout to its columns.
 */
#include "postgres.h"

#include "format/decode.h"
#include "format/pairs.h"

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
	Fields fields = {palloc((old_count + new_count) * sizeof(Field))};

	for (int i = 0, j = 0; i < old_count || j < new_count;)
	{
		Field *field = &fields.items[fields.count++];
		int order = i == old_count ? 1 : -1;

		if (i < old_count && j < new_count)
			order = span_compare(pairs_key(old, i), pairs_key(new, j));
		field->name = order <= 0 ? pairs_key(old, i) : pairs_key(new, j);
		field->has_old = order <= 0;
		field->has_new = order >= 0;
		field->old = field->has_old ? pairs_value(old, i++) : NULL_SPAN;
		field->new = field->has_new ? pairs_value(new, j++) : NULL_SPAN;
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
