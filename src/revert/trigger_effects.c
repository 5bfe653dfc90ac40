/*
 * trigger_effects.c
 *		See that triggers did not change again what a revert put back.
 *
 * A trigger that keeps a total, say, counts a restored row a second time.  The revert's own
 * entries tell: no entry of another command may leave a restored value different.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"

#include "revert/revert.h"
#include "util/transaction.h"

typedef struct Review
{
	const Attempt *attempt;
	bool others_wrote;
} Review;

typedef struct Value
{
	Span column;
	Span restored;
	Span now;
} Value;

static bool
is_own(const Attempt *attempt, int64 command)
{
	return command >= attempt->first_command &&
		   bms_is_member((int) (command - attempt->first_command), attempt->own_commands);
}

static void
note_command(HeapTuple row, TupleDesc desc, void *arg)
{
	Review *review = arg;
	bool isnull;

	review->others_wrote |=
		!is_own(review->attempt, DatumGetCommandId(SPI_getbinval(row, desc, 1, &isnull)));
}

static void
refuse(Oid rel, Span key, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
		errmsg("cannot revert: a trigger or foreign key %s row %s of %s after it was put back",
			   what, span_to_cstring(key), qualified_name(rel)),
		errhint("Disable that trigger in the transaction that reverts, or revert entry by entry."));
}

static List *
apply_entry(List *values, SpanMap *by_column, const Entry *entry, bool own)
{
	Fields fields = entry_fields(entry);

	for (int i = 0; i < fields.count; i++)
	{
		const Field *field = &fields.items[i];
		Value **slot = (Value **) spanmap_slot(by_column, field->name);

		if (field->tag.with || !field->has_new || (field->has_old && !field_changed(field)))
			continue;
		if (*slot == NULL && own)
			values = lappend(values, *slot = palloc(sizeof(Value)));
		if (own)
			**slot = (Value){field->name, field->new, field->new};
		else if (*slot != NULL)
			(*slot)->now = field->new;
	}
	return values;
}

static void
review_key(Oid rel, Step *steps, int count, TupleDesc desc, void *arg)
{
	SpanMap *by_column = spanmap_new(0);
	List *values = NIL;
	Step *last_own = NULL;
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		if (is_own(((Review *) arg)->attempt, steps[i].entry->command))
			last_own = &steps[i];
		values = apply_entry(values, by_column, steps[i].entry, last_own == &steps[i]);
	}
	if (last_own == NULL)
		return;
	if ((last_own->move == MOVE_LEAVE) != (steps[count - 1].move == MOVE_LEAVE))
		refuse(rel, step_key(last_own), last_own->move == MOVE_LEAVE ? "inserted" : "removed");
	foreach(cell, last_own->move == MOVE_LEAVE ? NIL : values)
	{
		Value *value = lfirst(cell);

		if (!span_equal(value->restored, value->now))
			refuse(rel, step_key(last_own),
				   psprintf("changed column \"%s\" in", span_to_cstring(value->column)));
	}
}

/* Reads under the active snapshot, with a safe search_path. */
void
check_aftermath(const Selection *selection, const Attempt *attempt, int64 last_id_before)
{
	Review review = {attempt};
	Sql *condition = sql_new();
	Sql commands;

	sql_parameter(condition, INT8OID, Int64GetDatum(last_id_before));
	sql_parameter(condition, INT8OID, Int64GetDatum(top_transaction_id()));
	sql_append(condition, "id > $1 AND transaction_id = $2 AND pk IS NOT NULL");
	commands = *condition;
	initStringInfo(&commands.text);
	sql_append(&commands, "SELECT command_id FROM %s WHERE %s", selection->log->name,
			   condition->text.data);
	sql_each_row(&commands, note_command, &review);
	if (review.others_wrote)
		each_key(selection->log->name, condition, review_key, &review);
}
