/*
 * op_log.c
 *		The computed columns of the view data_op_log, and row_diff().
 */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"

#include "config/args.h"
#include "config/triggers.h"
#include "json/field_json.h"
#include "json/json_diff.h"
#include "util/span_map.h"
#include "util/input.h"

PG_FUNCTION_INFO_V1(rowlog_entry_raw_data);
PG_FUNCTION_INFO_V1(rowlog_entry_diff);
PG_FUNCTION_INFO_V1(rowlog_entry_json_diff);
PG_FUNCTION_INFO_V1(rowlog_entry_time);
PG_FUNCTION_INFO_V1(rowlog_row_diff);

static bool
goes_to_json_diff(const Field *field)
{
	return field->tag.kind == KIND_JSON || field->tag.delimiter != '\0' ||
		   field->tag.rule.type != DIFF_UNDECLARED;
}

static bool
is_shown(const Field *field, bool in_json_diff)
{
	return !field->tag.no_diff && goes_to_json_diff(field) == in_json_diff && field_changed(field);
}

static Span
field_change(StringInfo scratch, const Field *field)
{
	resetStringInfo(scratch);
	field_print(scratch, field, field->old);
	appendStringInfoString(scratch, ARROW);
	field_print(scratch, field, field->new);
	return span_copy((Span){scratch->data, scratch->len});
}

static Datum
plain_diff(const Fields *fields)
{
	JsonBuilder diff = diff_new("normal");
	StringInfoData scratch;

	initStringInfo(&scratch);
	for (int i = 0; i < fields->count; i++)
		if (is_shown(&fields->items[i], false))
			diff_put(&diff, fields->items[i].name, DIFF_TYPE_KEY,
					 field_change(&scratch, &fields->items[i]));
	pfree(scratch.data);
	return JsonbPGetDatum(JsonbValueToJsonb(json_finish(&diff)));
}

static bool
field_diff(JsonBuilder *diff, const Field *field)
{
	if (!field_is_hidden(field))
		return json_diff(diff, field_json(field, field->old), field_json(field, field->new),
						 field->tag.rule);

	/* The two sides of a masked change look alike, but it is a change all the same. */
	*diff = diff_new(diff_type_names[DIFF_OTHER]);
	json_put(diff, span_of("content"), json_string(field_change(makeStringInfo(), field)));
	return true;
}

static NullableDatum
structured_diff(const Fields *fields)
{
	JsonBuilder diffs = NEW_OBJECT;
	JsonBuilder diff;

	for (int i = 0; i < fields->count; i++)
		if (is_shown(&fields->items[i], true) && field_diff(&diff, &fields->items[i]))
			json_put(&diffs, fields->items[i].name, json_finish(&diff));
	if (diffs.value.val.object.nPairs == 0)
		return (NullableDatum){.isnull = true};
	return (NullableDatum){JsonbPGetDatum(JsonbValueToJsonb(json_finish(&diffs)))};
}

/* Each of the three takes data_old, data_new and layout. */
static Fields
fields_of_call(FunctionCallInfo fcinfo)
{
	return decode_fields(fcinfo->args[0], fcinfo->args[1], fcinfo->args[2]);
}

Datum
rowlog_entry_raw_data(PG_FUNCTION_ARGS)
{
	Fields fields = fields_of_call(fcinfo);

	return fields_to_jsonb(&fields, fields.count > 0 && fields.items[0].has_new);
}

Datum
rowlog_entry_diff(PG_FUNCTION_ARGS)
{
	Fields fields = fields_of_call(fcinfo);

	return plain_diff(&fields);
}

Datum
rowlog_entry_json_diff(PG_FUNCTION_ARGS)
{
	Fields fields;
	NullableDatum diff;

	/* Most updates have no such column, which the layout alone shows. */
	if (PG_ARGISNULL(2) || layout_is_plain(span_of_text(PG_GETARG_DATUM(2))))
		PG_RETURN_NULL();
	fields = fields_of_call(fcinfo);
	diff = structured_diff(&fields);
	fcinfo->isnull = diff.isnull;
	return diff.value;
}

/* A stored modified_at as a time, or NULL.  Only ISO text counts: "now" must not. */
Datum
rowlog_entry_time(PG_FUNCTION_ARGS)
{
	Span text = span_of_text(PG_GETARG_DATUM(0));
	bool is_iso = iso_date_length(span_to_cstring(text)) > 0;
	Datum time;

	if (!(is_iso || span_equal(text, span_of("infinity")) ||
		  span_equal(text, span_of("-infinity"))) ||
		!try_input(timestamptz_in, text, &time))
		PG_RETURN_NULL();
	return time;
}

/* From column name to Tag, by the table's types and options of today. */
static SpanMap *
tags_of_table(Oid relid)
{
	SpanMap *tags = spanmap_new(0);
	Relation rel = try_relation_open(relid, AccessShareLock);
	List *triggers = rel ? logging_triggers(relid) : NIL;
	List *args = triggers ? args_parse(((TriggerRow *) linitial(triggers))->arguments) : NIL;

	for (int i = 0; rel != NULL && i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), i);
		char *name = pstrdup(NameStr(attr->attname));
		Arg *json = args_find(args, ARG_JSON, name);
		Tag *tag = palloc(sizeof(Tag));

		if (attr->attisdropped)
			continue;
		*tag = tag_of_type(attr->atttypid);
		tag->no_diff = args_find(args, ARG_NODIFF, name) != NULL;
		if (json != NULL)
			tag->rule = json->rule;
		*spanmap_slot(tags, span_of(name)) = tag;
	}
	if (rel != NULL)
		relation_close(rel, AccessShareLock);
	return tags;
}

/* Remembered for the rest of the query. */
static SpanMap *
cached_tags(FmgrInfo *call, Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(call->fn_mcxt);
	SpanMap *tags;

	if (call->fn_extra == NULL)
		call->fn_extra = spanmap_new(0);
	if ((tags = spanmap_get(call->fn_extra, SPAN_OF_VARIABLE(relid))) == NULL)
	{
		tags = tags_of_table(relid);
		*spanmap_slot(call->fn_extra, span_copy(SPAN_OF_VARIABLE(relid))) = tags;
	}
	MemoryContextSwitchTo(caller);
	return tags;
}

Datum
rowlog_row_diff(PG_FUNCTION_ARGS)
{
	SpanMap *tags = cached_tags(fcinfo->flinfo, PG_GETARG_OID(0));
	Fields fields =
		decode_fields(fcinfo->args[1], fcinfo->args[2], (NullableDatum){.isnull = true});
	NullableDatum structured;
	Datum values[2];
	bool isnull[2] = {0};
	TupleDesc desc;

	for (int i = 0; i < fields.count; i++)
	{
		Field *field = &fields.items[i];
		Tag *today = spanmap_get(tags, field->name);
		bool hidden = field_is_hidden(field);

		if (today != NULL)
			field->tag = *today;
		field->tag.masked = hidden;
	}
	structured = structured_diff(&fields);
	values[0] = plain_diff(&fields);
	values[1] = structured.value;
	isnull[1] = structured.isnull;
	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, isnull));
}
