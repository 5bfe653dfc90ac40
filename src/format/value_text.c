/*
 * value_text.c
 *		A value's text, as "value::text" gives it under fixed settings.
 *
 * Common types are printed directly.  The rest go through their output
 * function with the settings pinned.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/array.h"
#include "utils/bytea.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/typcache.h"
#include "utils/uuid.h"
#include "utils/xml.h"

#include "format/value_text.h"
#include "util/owner.h"

/* Settings that are plain variables, and so cost nothing to swap. */
typedef struct Settings
{
	int date_style;
	int interval_style;
	int float_digits;
	int bytea_format;
	int xml_option;
	bool array_nulls;
	bool quote_all;
	pg_tz *zone;
} Settings;

static Settings
swap_settings(Settings wanted)
{
	Settings previous = {DateStyle, IntervalStyle, extra_float_digits,	  bytea_output,
						 xmloption, Array_nulls,   quote_all_identifiers, session_timezone};

	DateStyle = wanted.date_style;
	IntervalStyle = wanted.interval_style;
	extra_float_digits = wanted.float_digits;
	bytea_output = wanted.bytea_format;
	xmloption = wanted.xml_option;
	Array_nulls = wanted.array_nulls;
	quote_all_identifiers = wanted.quote_all;
	session_timezone = wanted.zone;
	return previous;
}

static Settings
canonical_settings(void)
{
	static pg_tz *utc;

	if (utc == NULL)
		utc = pg_tzset("GMT");
	return (Settings){
		USE_ISO_DATES, INTSTYLE_POSTGRES, 1, BYTEA_OUTPUT_HEX, XMLOPTION_CONTENT, true, false, utc};
}

/*
 * Does the type's text depend on search_path or lc_monetary?  A composite type
 * can gain attributes, so "any_composite" asks for an answer that stays true.
 */
static bool
reads_catalog_settings(Oid type, bool any_composite)
{
	TupleDesc desc;
	bool reads = false;

	check_stack_depth();
	switch (type)
	{
		case MONEYOID:
		case REGCLASSOID:
		case REGCOLLATIONOID:
		case REGCONFIGOID:
		case REGDICTIONARYOID:
		case REGOPERATOROID:
		case REGOPEROID:
		case REGPROCEDUREOID:
		case REGPROCOID:
		case REGTYPEOID:
			return true;
		default:
			break;
	}
	switch (get_typtype(type))
	{
		case TYPTYPE_DOMAIN:
			return reads_catalog_settings(getBaseType(type), any_composite);
		case TYPTYPE_RANGE:
			return reads_catalog_settings(get_range_subtype(type), any_composite);
		case TYPTYPE_MULTIRANGE:
			return reads_catalog_settings(get_multirange_range(type), any_composite);
		case TYPTYPE_COMPOSITE:
			if (any_composite)
				return true;
			desc = lookup_rowtype_tupdesc(type, -1);
			for (int i = 0; i < desc->natts && !reads; i++)
				reads = !TupleDescAttr(desc, i)->attisdropped &&
						reads_catalog_settings(TupleDescAttr(desc, i)->atttypid, false);
			ReleaseTupleDesc(desc);
			return reads;
		default:
			type = get_element_type(type);
			return OidIsValid(type) && reads_catalog_settings(type, any_composite);
	}
}

void
text_codec_init(TextCodec *codec, Oid type, int32 typmod)
{
	Oid output;
	bool is_varlena;

	codec->type = type;
	codec->typmod = typmod;
	codec->base_type = getBaseType(type);
	codec->may_read_catalog_settings = reads_catalog_settings(type, true);
	getTypeOutputInfo(type, &output, &is_varlena);
	fmgr_info(output, &codec->output);
	codec->input.fn_oid = InvalidOid;
}

/* Runs the type's input or output function under the canonical settings. */
static Datum
convert_pinned(TextCodec *codec, Datum value, bool is_input)
{
	int level = 0;
	Settings saved;
	volatile Datum result = 0;

	if (codec->may_read_catalog_settings && reads_catalog_settings(codec->type, false))
	{
		level = pin_search_path();
		if (strcmp(locale_monetary, "C") != 0)
			set_config_option("lc_monetary", "C", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							  0, false);
	}
	saved = swap_settings(canonical_settings());
	PG_TRY();
	{
		if (is_input)
			result = InputFunctionCall(&codec->input, DatumGetCString(value), codec->ioparam,
									   codec->typmod);
		else
			result = CStringGetDatum(OutputFunctionCall(&codec->output, value));
	}
	PG_FINALLY();
	{
		swap_settings(saved);
	}
	PG_END_TRY();
	if (level != 0)
		AtEOXact_GUC(true, level);
	return result;
}

/* A NULL text is passed on too, so that a domain can refuse it. */
Datum
value_from_text(TextCodec *codec, Span text)
{
	if (!OidIsValid(codec->input.fn_oid))
	{
		Oid input;

		getTypeInputInfo(codec->type, &input, &codec->ioparam);
		fmgr_info_cxt(input, &codec->input, codec->output.fn_mcxt);
	}
	return convert_pinned(codec, CStringGetDatum(span_to_cstring(text)), true);
}

static Span
uuid_text(const pg_uuid_t *uuid, char *scratch)
{
	static const int group_bytes[] = {4, 2, 2, 2, 6};
	const char *bytes = (const char *) uuid->data;
	char *out = scratch;

	for (size_t i = 0; i < lengthof(group_bytes); i++)
	{
		out += hex_encode(bytes, group_bytes[i], out);
		*out++ = '-';
		bytes += group_bytes[i];
	}
	return (Span){scratch, (int) (out - scratch) - 1};
}

static Span
timestamp_text(Timestamp value, bool with_zone, char *scratch)
{
	struct pg_tm tm;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(value))
		EncodeSpecialTimestamp(value, scratch);
	else if (timestamp2tm(value, NULL, &tm, &fraction, NULL, NULL) == 0)
	{
		tm.tm_isdst = 0; /* or no zone is printed */
		EncodeDateTime(&tm, fraction, with_zone, 0, NULL, USE_ISO_DATES, scratch);
	}
	else
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range"));
	return span_of(scratch);
}

static Span
date_text(DateADT value, char *scratch)
{
	struct pg_tm tm;

	if (DATE_NOT_FINITE(value))
		EncodeSpecialDate(value, scratch);
	else
	{
		j2date(value + POSTGRES_EPOCH_JDATE, &tm.tm_year, &tm.tm_mon, &tm.tm_mday);
		EncodeDateOnly(&tm, USE_ISO_DATES, scratch);
	}
	return span_of(scratch);
}

/* The result may point into the value, or into TEXT_SCRATCH_SIZE bytes of scratch. */
Span
value_to_text(TextCodec *codec, Datum value, char *scratch)
{
	Span span;

	switch (codec->base_type)
	{
		case INT2OID:
			return (Span){scratch, pg_itoa(DatumGetInt16(value), scratch)};
		case INT4OID:
			return (Span){scratch, pg_ltoa(DatumGetInt32(value), scratch)};
		case INT8OID:
			return (Span){scratch, pg_lltoa(DatumGetInt64(value), scratch)};
		case FLOAT4OID:
			return (Span){scratch, float_to_shortest_decimal_bufn(DatumGetFloat4(value), scratch)};
		case FLOAT8OID:
			return (Span){scratch, double_to_shortest_decimal_bufn(DatumGetFloat8(value), scratch)};
		case UUIDOID:
			return uuid_text(DatumGetUUIDP(value), scratch);
		case DATEOID:
			return date_text(DatumGetDateADT(value), scratch);
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return timestamp_text(DatumGetTimestamp(value), codec->base_type == TIMESTAMPTZOID,
								  scratch);
		case NUMERICOID:
		case JSONBOID:
			return span_of(OutputFunctionCall(&codec->output, value));
		case TEXTOID:
		case VARCHAROID:
		case JSONOID:
		case XMLOID:
			return span_of_text(value);

		/* The cast to text of these differs from their output function. */
		case BOOLOID:
			return DatumGetBool(value) ? span_of("true") : span_of("false");
		case BPCHAROID:
			span = span_of_text(value);
			span.len = bpchartruelen(unconstify(char *, span.data), span.len);
			return span;
		case INETOID:
		case CIDROID:
			return span_of_text(DirectFunctionCall1(network_show, value));
		default:
			return span_of(DatumGetCString(convert_pinned(codec, value, false)));
	}
}
