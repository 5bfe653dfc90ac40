/*
 * eraser.c
 *		Take values out of one log's entries, and leave a receipt for it.
 *
 * Entries are read, changed and forgotten one at a time, so memory holds one entry's values.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "config/log_table.h"
#include "erase/column_choice.h"
#include "erase/eraser.h"
#include "evidence/log_argument.h"
#include "format/pairs.h"
#include "reader/final.h"
#include "util/catalog.h"

/* The rights are checked even if no entry will match, since there will be a receipt. */
static void
take_turn_to_erase(Oid log)
{
	require_log_right(log, ACL_SELECT);
	require_log_right(log, ACL_UPDATE);
	log_take_turn(root_of(log));
}

/* Call this first: opening a table's timeline locks its logs, which should follow the turn. */
void
take_turns_for_tables(List *relids)
{
	List *logs = NIL;
	ListCell *cell;

	foreach(cell, relids)
		logs =
			list_concat_unique_oid(logs, state_replay(journal_read(lfirst_oid(cell), NULL))->logs);
	list_sort(logs, list_oid_cmp);
	foreach(cell, logs)
		if (table_exists(lfirst_oid(cell)))
			take_turn_to_erase(lfirst_oid(cell));
}

/*
 * Finds a log in a list of ErasedLog, or adds it.  That replaces the active snapshot.  A table can
 * log straight to a partition, but the seals and receipts are the whole log's.
 */
ErasedLog *
erased_log(List **logs, Oid log)
{
	ErasedLog *erased;
	ListCell *cell;

	log = root_of(log);
	foreach(cell, *logs)
		if (((ErasedLog *) lfirst(cell))->evidence->log == log)
			return lfirst(cell);
	take_turn_to_erase(log);
	open_full_log(log);

	/* If the turn is only now ours, as for a predecessor's log, a seal may just have committed. */
	PopActiveSnapshot();
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	erased = palloc(sizeof(ErasedLog));
	*erased = (ErasedLog){evidence_open(log), rewrite_begin(log)};
	*logs = lappend(*logs, erased);
	return erased;
}

/* A packed log's edits wait until now, so that rows which share a pack rewrite it once. */
void
close_erased_logs(List *logs)
{
	ListCell *cell;

	foreach(cell, logs)
	{
		rewrite_end(((ErasedLog *) lfirst(cell))->rewriter);
		evidence_close(((ErasedLog *) lfirst(cell))->evidence);
	}
}

KeyTokens *
key_tokens_new(void)
{
	KeyTokens *tokens = palloc(sizeof(KeyTokens));

	*tokens = (KeyTokens){CurrentMemoryContext, spanmap_new(0), .newest_entry = DT_NOBEGIN};
	return tokens;
}

void
key_tokens_next_row(KeyTokens *tokens)
{
	list_free(tokens->of_row);
	tokens->of_row = NIL;
	tokens->row++;
}

/* The same key gets the same token, so a row's entries still belong together. */
Span
key_token(KeyTokens *tokens, Span key)
{
	MemoryContext caller;
	KeyToken *known;

	if (key.data == NULL || is_token(key))
		return key;
	caller = MemoryContextSwitchTo(tokens->context);
	if ((known = spanmap_get(tokens->by_key, key)) == NULL)
	{
		known = palloc(sizeof(KeyToken));
		*known = (KeyToken){span_copy(key), token_new()};
		*spanmap_slot(tokens->by_key, known->key) = known;
	}
	if (known->last_row != tokens->row)
		tokens->of_row = lappend(tokens->of_row, known);
	known->last_row = tokens->row;
	MemoryContextSwitchTo(caller);
	return known->token;
}

/* Returns the receipt, for the caller to add the table and the key. */
Record *
eraser_begin(Eraser *eraser)
{
	ErasedLog *log = eraser->log;
	Record *receipt;

	/* An entry that is reached twice, through a log and its partition, must be read as it now is.
	 */
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	eraser->erasure = erasure_begin(log->evidence, eraser->action, log->first_receipt);
	if (log->first_receipt == 0)
		log->first_receipt = eraser->erasure->receipt->number;
	receipt = eraser->erasure->receipt->record;
	if (!eraser->all_columns)
		record_set(receipt, RECEIPT_COLUMNS, text_array(eraser->columns));
	record_set(receipt, RECEIPT_WITH_KEY, BoolGetDatum(eraser->tokens != NULL));
	return receipt;
}

void
describe_table(Record *receipt, const Timeline *table)
{
	record_set_span(receipt, RECEIPT_SCHEMA_NAME, span_of(schema_of(table->relid)));
	record_set_span(receipt, RECEIPT_TABLE_NAME, span_of(get_rel_name(table->relid)));
	if (table->journal != NIL)
		record_set_number(receipt, RECEIPT_TABLE_ID,
						  ((JournalRow *) linitial(table->journal))->table_id);
}

static NullableDatum
column_of(const WholeEntry *entry, LogField field)
{
	return (NullableDatum){entry->values[field], entry->isnull[field]};
}

EntrySource
source_of(const WholeEntry *entry)
{
	return (EntrySource){
		entry->isnull[LOG_REL] ? InvalidOid : DatumGetObjectId(entry->values[LOG_REL]),
		whole_entry_text(entry, LOG_SCHEMA_NAME), whole_entry_text(entry, LOG_TABLE_NAME),
		DatumGetTimestampTz(
			entry->values[entry->isnull[LOG_CHANGED_AT] ? LOG_STAMP : LOG_CHANGED_AT])};
}

Fields
fields_of(const WholeEntry *entry)
{
	return decode_fields(column_of(entry, LOG_DATA_OLD), column_of(entry, LOG_DATA_NEW),
						 column_of(entry, LOG_LAYOUT));
}

static bool
is_wanted(const Eraser *eraser, const EntrySource *source, Span name)
{
	if (eraser->all_columns)
		return true;
	if (eraser->table != NULL)
		return list_has_name(eraser->columns, last_name_in_lineage(eraser->table, source, name));
	return list_has_name(eraser->columns, name) ||
		   list_has_name(eraser->columns,
						 last_name_in_journal(eraser->journal, name, source->changed_at));
}

static bool
shows_nothing(Span value)
{
	return value.data == NULL || span_equal(value, span_of(MASKED_TEXT)) ||
		   span_equal(value, span_of(ERASED_TEXT));
}

/* Returns whether that changed it.  An entry without a layout can pass for hidden on one side. */
static bool
erase_field(Field *field)
{
	if (field_is_hidden(field) && shows_nothing(field->old) && shows_nothing(field->new))
		return false;
	field->tag.masked = field->tag.erased = false;
	field->tag.unchanged = field->has_old && field->has_new && !field_changed(field);
	field->tag.erased = true;
	if (field->old.data != NULL)
		field->old = span_of(ERASED_TEXT);
	if (field->new.data != NULL)
		field->new = span_of(ERASED_TEXT);
	return true;
}

static NullableDatum
encode_side(const Fields *fields, bool new_side)
{
	Pairs *pairs = palloc(fields->count * sizeof(Pairs));
	int count = 0;

	for (int i = 0; i < fields->count; i++)
	{
		const Field *field = &fields->items[i];

		if (new_side ? field->has_new : field->has_old)
			pair_set(&pairs[count++], field->name, new_side ? field->new : field->old);
	}
	return (NullableDatum){pairs_to_datum(pairs, count)};
}

/* False if the entry is to stay as it is. */
static bool
edit_values(const Eraser *eraser, const WholeEntry *entry, EntryEdit *edit)
{
	const NullableDatum null = {0, true};
	EntrySource source = source_of(entry);
	Fields fields = fields_of(entry);
	StringInfo layout = makeStringInfo();
	bool has_column = eraser->all_columns || eraser->tokens != NULL;
	bool had_value = false;

	for (int i = 0; i < fields.count; i++)
	{
		if (is_wanted(eraser, &source, fields.items[i].name))
		{
			has_column = true;
			had_value |= erase_field(&fields.items[i]);
		}
		tag_print(layout, &fields.items[i].tag);
	}
	if (!has_column ||
		(eraser->action == ACTION_ERASE_COLUMN && !had_value && entry->isnull[LOG_QUERY]))
		return false;

	edit_set(edit, LOG_DATA_OLD, encode_side(&fields, false));
	edit_set(edit, LOG_DATA_NEW, encode_side(&fields, true));
	edit_set(edit, LOG_LAYOUT, (NullableDatum){CStringGetTextDatum(layout->data)});
	edit_set(edit, LOG_QUERY, null);

	/* Notes may speak of a person.  But losing one column must not cost a table all its notes. */
	if (eraser->action != ACTION_ERASE_COLUMN)
	{
		edit_set(edit, LOG_OP_NOTE, null);
		edit_set(edit, LOG_META, null);
	}
	return true;
}

static void
edit_key(KeyTokens *tokens, const WholeEntry *entry, LogField field, EntryEdit *edit)
{
	Span token = key_token(tokens, whole_entry_text(entry, field));

	edit_set(edit, field,
			 (NullableDatum){token.data ? span_to_text(token) : 0, token.data == NULL});
}

/* A WholeEntryVisitor, for entries in the order of their ids. */
void
erase_entry(const WholeEntry *entry, void *eraser)
{
	const Eraser *self = eraser;
	EntryEdit edit = {whole_entry_id(entry), whole_entry_stamp(entry)};
	NewEntry after;

	if (!edit_values(self, entry, &edit))
		return;
	if (self->tokens != NULL)
	{
		edit_key(self->tokens, entry, LOG_PK, &edit);
		edit_key(self->tokens, entry, LOG_OLD_PK, &edit);
		self->tokens->newest_entry = Max(self->tokens->newest_entry, source_of(entry).changed_at);
	}
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
	{
		after.values[field] = edit.replaces[field] ? edit.with.values[field] : entry->values[field];
		after.isnull[field] = edit.replaces[field] ? edit.with.isnull[field] : entry->isnull[field];
	}
	erasure_add(self->erasure, entry, &(WholeEntry){after.values, after.isnull});
	rewrite_entry(self->log->rewriter, &edit);
}

void
erase_ids(Eraser *eraser, const int64 *ids, int count)
{
	if (count > 0)
		each_whole_entry(
			&(EntryChoice){eraser->log->evidence->log, .ids = bigint_array(ids, count)},
			erase_entry, eraser);
}

/* Returns the number of entries. */
int64
eraser_end(Eraser *eraser)
{
	erasure_end(eraser->erasure);
	return eraser->erasure->entries;
}

/* The names in a text[] that is not NULL. */
List *
column_list_argument(FunctionCallInfo fcinfo, int number)
{
	if (array_contains_nulls(PG_GETARG_ARRAYTYPE_P(number)))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the name of a column must not be NULL"));
	return text_array_to_list(PG_GETARG_DATUM(number));
}
