/*
 * filter.c
 *		Test a list of conditions on a pack's summary, and on its entries before they become rows.
 */
#include "postgres.h"

#include "lib/qunique.h"

#include "pack/filter.h"

/* Up to this many texts are compared one by one. */
#define FEW_TEXTS 4

/* For a column of text, ALL_NUMBERS asks only that it is not NULL. */
PackCondition *
condition_within(LogField field, Bounds bounds)
{
	PackCondition *condition = palloc(sizeof(PackCondition));

	*condition = (PackCondition){.field = field, .bounds = bounds, .count = -1};
	return condition;
}

static int
compare_numbers(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) - (*(const int64 *) a < *(const int64 *) b);
}

/* Returns how many are left. */
int
sort_distinct_numbers(int64 *numbers, int count)
{
	qsort(numbers, count, sizeof(int64), compare_numbers);
	return (int) qunique(numbers, count, sizeof(int64), compare_numbers);
}

PackCondition *
condition_among_numbers(LogField field, int64 *numbers, int count)
{
	PackCondition *condition;

	count = sort_distinct_numbers(numbers, count);
	condition =
		condition_within(field, count ? (Bounds){numbers[0], numbers[count - 1]} : EMPTY_BOUNDS);
	condition->numbers = numbers;
	condition->count = count;
	return condition;
}

PackCondition *
condition_among_texts(LogField field, Span *texts, int count)
{
	PackCondition *condition = condition_within(field, count ? ALL_NUMBERS : EMPTY_BOUNDS);

	condition->texts = texts;
	condition->count = count;
	if (count > FEW_TEXTS)
	{
		condition->text_set = spanmap_new(count);
		for (int i = 0; i < count; i++)
			*spanmap_slot(condition->text_set, texts[i]) = condition;
	}
	return condition;
}

/* What all conditions on the column leave of it. */
Bounds
filter_bounds(List *filter, LogField field)
{
	Bounds bounds = ALL_NUMBERS;
	ListCell *cell;

	foreach(cell, filter)
	{
		const PackCondition *condition = lfirst(cell);

		if (condition->field == field)
			bounds = (Bounds){Max(bounds.low, condition->bounds.low),
							  Min(bounds.high, condition->bounds.high)};
	}
	return bounds;
}

/* The condition that allows the column the fewest values, or NULL if none lists any. */
const PackCondition *
filter_values(List *filter, LogField field)
{
	const PackCondition *best = NULL;
	ListCell *cell;

	foreach(cell, filter)
	{
		const PackCondition *condition = lfirst(cell);

		if (condition->field == field && condition->count >= 0 &&
			(best == NULL || condition->count < best->count))
			best = condition;
	}
	return best;
}

bool
filter_is_impossible(List *filter)
{
	ListCell *cell;

	foreach(cell, filter)
	{
		Bounds bounds = filter_bounds(filter, ((PackCondition *) lfirst(cell))->field);

		if (bounds.low > bounds.high)
			return true;
	}
	return false;
}

/* The position of the first of some sorted numbers that is at least "wanted", or else "count". */
int
first_not_below(const int64 *numbers, int count, int64 wanted)
{
	int low = 0;

	while (low < count)
	{
		int middle = low + (count - low) / 2;

		if (numbers[middle] < wanted)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* Whether a number within "range" can meet the condition. */
static inline bool
allows_numbers(const PackCondition *condition, Bounds range)
{
	if (range.low > range.high || condition->count == 0 || range.high < condition->bounds.low ||
		range.low > condition->bounds.high)
		return false;
	return condition->count <= 1 ||
		   condition->numbers[first_not_below(condition->numbers, condition->count, range.low)] <=
			   range.high;
}

static inline bool
allows_text(const PackCondition *condition, Span text)
{
	if (text.data == NULL || condition->count < 0)
		return text.data != NULL;
	if (condition->text_set != NULL)
		return spanmap_get(condition->text_set, text) != NULL;
	for (int i = 0; i < condition->count; i++)
		if (span_equal(text, condition->texts[i]))
			return true;
	return false;
}

bool
filter_allows_table(List *filter, Oid rel, Span name)
{
	ListCell *cell;

	foreach(cell, filter)
	{
		const PackCondition *condition = lfirst(cell);

		if ((condition->field == LOG_REL && !allows_numbers(condition, (Bounds){rel, rel})) ||
			(condition->field == LOG_TABLE_NAME && !allows_text(condition, name)))
			return false;
	}
	return true;
}

static bool
allows_any_rel(const PackCondition *condition, const PackSummary *summary)
{
	for (int i = 0; i < summary->table_count; i++)
		if (allows_numbers(condition, (Bounds){summary->rels[i], summary->rels[i]}))
			return true;
	return false;
}

/* False if surely none of its entries meets the conditions. */
bool
filter_allows_pack(List *filter, const PackSummary *summary)
{
	ListCell *cell;

	foreach(cell, filter)
	{
		const PackCondition *condition = lfirst(cell);
		int position = pack_bounds_position(condition->field);

		if ((position >= 0 && !allows_numbers(condition, summary->bounds[position])) ||
			(condition->field == LOG_REL && !allows_any_rel(condition, summary)))
			return false;
	}
	return true;
}

static inline bool
allows_value(const PackCondition *condition, bool is_number, const PackValue *value)
{
	if (value->len < 0)
		return false;
	return is_number ? allows_numbers(condition, (Bounds){value->number, value->number})
					 : allows_text(condition, pack_value_span(value));
}

/* Keeps the positions of the entries that meet the condition, and returns their number. */
static int
narrow(const PackCondition *condition, PackReader *reader, uint16 *positions, int count)
{
	bool is_number = packed_as_number(pack_columns[condition->field].as);
	PackValues values = pack_reader_values(reader, condition->field);
	PackValues others = condition->or_old_pk ? pack_reader_values(reader, LOG_OLD_PK) : values;
	int kept = 0;

	if (values.mask == 0 && !condition->or_old_pk)
		return allows_value(condition, is_number, values.values) ? count : 0;
	for (int i = 0; i < count; i++)
		if (allows_value(condition, is_number, pack_value_at(values, positions[i])) ||
			(condition->or_old_pk &&
			 allows_value(condition, is_number, pack_value_at(others, positions[i]))))
			positions[kept++] = positions[i];
	return kept;
}

/* Lists the positions of the entries that meet the conditions, in order; returns their number. */
int
filter_entries(List *filter, PackReader *reader, int entries, uint16 *positions)
{
	ListCell *cell;

	for (int i = 0; i < entries; i++)
		positions[i] = i;
	foreach(cell, filter)
		if (entries > 0)
			entries = narrow(lfirst(cell), reader, positions, entries);
	return entries;
}
