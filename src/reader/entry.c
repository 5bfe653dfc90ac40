/*
 * entry.c
 *		One entry in memory: from a query's row, to and from a record, and put aside.
 *
 * Ordering entries needs only their few fixed fields.  Their values can be large, so code
 * that holds many entries puts those aside, and they are fetched for one entry at a time.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "port/pg_bitutils.h"
#include "utils/timestamp.h"

#include "citus/citus.h"
#include "format/pairs.h"
#include "format/table_ref.h"
#include "reader/entry.h"
#include "util/record_sort.h"

StaticAssertDecl(NUM_LOG_FIELDS < 32, "a LogColumnSet is too narrow");

#define FIXED_PART_SIZE offsetof(Entry, pk)

/* Runs over the members of a LogColumnSet. */
#define foreach_column(field, set)                                                                 \
	for (LogColumnSet rest = (set), field;                                                         \
		 rest != 0 && ((field) = pg_rightmost_one_pos32(rest), true); rest &= rest - 1)

/* A full log narrows the types that log_columns leaves open. */
static bool
has_readable_type(LogField field, Oid type)
{
	if (field == LOG_REL)
		return type == REGCLASSOID || type == TEXTOID || type == table_ref_type() ||
			   is_node_table_ref(type);
	if (field == LOG_ID)
		return type == INT8OID;
	if (log_columns[field].type == ANY_TYPE || log_columns[field].type == LABEL_TYPE)
		return type == TEXTOID;
	return type ==
		   (log_columns[field].type == HSTORE_TYPE ? pairs_type() : log_columns[field].type);
}

/* For rows that start with these fields.  Raises an error unless they have the right types. */
EntryShape
entry_shape(TupleDesc desc, const LogField *fields, int count, LogColumnSet asked_for)
{
	EntryShape shape = {.asked_for = asked_for};

	for (int i = 0; i < NUM_LOG_FIELDS; i++)
		shape.position[i] = -1;
	for (int i = 0; i < count; i++)
	{
		if (i == desc->natts || !has_readable_type(fields[i], TupleDescAttr(desc, i)->atttypid))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("the log's columns do not have the types of a full log"),
					errhint("rowlog.create_log() completes a log."));
		shape.position[fields[i]] = i;
		if (TupleDescAttr(desc, i)->attbyval)
			shape.by_value |= LOG_COLUMN(fields[i]);
	}
	return shape;
}

/* By the first letter, so that an edited entry still reads. */
static Operation
parse_operation(Span name)
{
	char letter = name.len > 0 ? (char) pg_ascii_toupper(name.data[0]) : '\0';

	for (Operation operation = 0; operation < NUM_OPERATIONS; operation++)
		if (letter == operation_name(operation)[0])
			return operation;
	return OP_UPDATE;
}

/* The entry points into the row. */
Entry *
entry_from_row(const EntryShape *shape, const Datum *values, const bool *isnull)
{
	Entry *entry = palloc(sizeof(Entry) + NUM_LOG_FIELDS * sizeof(Datum));

#define HAS(field) (shape->position[field] >= 0 && !isnull[shape->position[field]])
#define GET(field, getter, otherwise)                                                              \
	(HAS(field) ? getter(values[shape->position[field]]) : (otherwise))
	entry->id = GET(LOG_ID, DatumGetInt64, 0);
	entry->transaction_id = GET(LOG_TRANSACTION_ID, DatumGetInt64, 0);
	entry->stamp = GET(LOG_STAMP, DatumGetTimestampTz, 0);
	entry->changed_at = GET(LOG_CHANGED_AT, DatumGetTimestampTz, entry->stamp);
	entry->command = GET(LOG_COMMAND_ID, (int64) DatumGetCommandId, NO_COMMAND);
	entry->prior_command = GET(LOG_PRIOR_COMMAND_ID, (int64) DatumGetCommandId, NO_COMMAND);
	entry->rel = shape->by_value & LOG_COLUMN(LOG_REL) ? GET(LOG_REL, DatumGetObjectId, InvalidOid)
													   : InvalidOid;
	entry->operation = parse_operation(GET(LOG_OPERATION, span_of_text, NULL_SPAN));
	entry->pk = GET(LOG_PK, span_of_text, NULL_SPAN);
	entry->old_pk = GET(LOG_OLD_PK, span_of_text, NULL_SPAN);
	if (entry->operation != OP_UPDATE || entry->pk.data == NULL ||
		span_equal(entry->old_pk, entry->pk))
		entry->old_pk = NULL_SPAN;

	entry->by_value = shape->by_value;
	entry->non_null = 0;
	entry->values = (Datum *) (entry + 1);
	entry->spill = NULL;
	foreach_column(field, shape->asked_for)
	{
		if (!HAS(field))
			continue;
		entry->non_null |= LOG_COLUMN(field);
		entry->values[field] = values[shape->position[field]];
	}
	entry->table_hash = entry->rel;
	foreach_column(field, entry->non_null & ~entry->by_value & TABLE_COLUMNS)
	{
		Span name = span_of_text(entry->values[field]);

		entry->table_hash =
			hash_bytes_extended((const unsigned char *) name.data, name.len, entry->table_hash);
	}
#undef GET
#undef HAS
	return entry;
}

/*
 * The entry with its columns in memory: itself, or a copy in the current memory context.
 * The functions below do this by themselves, so it only saves fetching them repeatedly.
 */
const Entry *
entry_load(const Entry *entry)
{
	StringInfoData record;

	if (entry->values != NULL)
		return entry;
	record = record_of_bytes(spill_get(entry->spill, entry->place));
	return record_get_entry(&record);
}

/* As the log has it, but author and operation are text.  NULL if it was not asked for. */
NullableDatum
entry_column(const Entry *entry, LogField field)
{
	if (!(entry->non_null & LOG_COLUMN(field)))
		return (NullableDatum){.isnull = true};
	return (NullableDatum){entry_load(entry)->values[field]};
}

/* For a column of type text. */
Span
entry_text(const Entry *entry, LogField field)
{
	NullableDatum column = entry_column(entry, field);

	return column.isnull ? NULL_SPAN : span_of_text(column.value);
}

/* The old and new values.  They take memory in the current context, perhaps much. */
Fields
entry_fields(const Entry *entry)
{
	entry = entry_load(entry);
	return decode_fields(entry_column(entry, LOG_DATA_OLD), entry_column(entry, LOG_DATA_NEW),
						 entry_column(entry, LOG_LAYOUT));
}

/* A small copy in the current memory context, whose columns lie in the spill. */
Entry *
entry_put_aside(const Entry *entry, Spill *spill)
{
	Entry *copy = memcpy(palloc(sizeof(Entry)), entry, sizeof(Entry));
	StringInfo record = record_new();

	record_put_entry(record, entry);
	copy->pk = span_copy(entry->pk);
	copy->old_pk = span_copy(entry->old_pk);
	copy->values = NULL;
	copy->spill = spill;
	copy->place = spill_put(spill, record_bytes(record));
	pfree(record->data);
	pfree(record);
	return copy;
}

/* A value that lies in a TOAST table stays there, so the record needs the same snapshot. */
void
record_put_entry(StringInfo record, const Entry *entry)
{
	entry = entry_load(entry);
	appendBinaryStringInfoNT(record, (const char *) entry, FIXED_PART_SIZE);
	record_put_span(record, entry->pk);
	record_put_span(record, entry->old_pk);
	foreach_column(field, entry->non_null & entry->by_value)
	{
		pq_sendint64(record, entry->values[field]);
	}
	foreach_column(field, entry->non_null & ~entry->by_value)
	{
		const char *value = DatumGetPointer(entry->values[field]);

		/* The padding is that of a heap tuple: zeros, before a long header only. */
		while (!VARATT_IS_1B(value) && record->len != INTALIGN(record->len))
			pq_sendbyte(record, 0);
		appendBinaryStringInfoNT(record, value, VARSIZE_ANY(value));
	}
}

/* The entry points into the record. */
Entry *
record_get_entry(StringInfo record)
{
	Entry *entry = palloc(sizeof(Entry) + NUM_LOG_FIELDS * sizeof(Datum));

	Assert(record->data == (char *) INTALIGN(record->data));
	memcpy(entry, pq_getmsgbytes(record, FIXED_PART_SIZE), FIXED_PART_SIZE);
	entry->pk = record_get_span(record);
	entry->old_pk = record_get_span(record);
	entry->values = (Datum *) (entry + 1);
	entry->spill = NULL;
	foreach_column(field, entry->non_null & entry->by_value)
	{
		entry->values[field] = (Datum) pq_getmsgint64(record);
	}
	foreach_column(field, entry->non_null & ~entry->by_value)
	{
		if (!VARATT_IS_1B(record->data + record->cursor))
			record->cursor = INTALIGN(record->cursor);
		entry->values[field] = PointerGetDatum(record->data + record->cursor);
		record->cursor += VARSIZE_ANY(record->data + record->cursor);
	}
	return entry;
}
