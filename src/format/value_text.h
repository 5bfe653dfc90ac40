#ifndef ROWLOG_VALUE_TEXT_H
#define ROWLOG_VALUE_TEXT_H

#include "fmgr.h"

#include "util/span.h"

/* Room for the text of any integer, float, uuid, date or timestamp. */
#define TEXT_SCRATCH_SIZE 48

/* How to turn one type's values into settings-free text and back. */
typedef struct TextCodec
{
	Oid type;
	int32 typmod;
	Oid base_type;
	bool may_read_catalog_settings;
	FmgrInfo output;
	FmgrInfo input;
	Oid ioparam;
} TextCodec;

extern void text_codec_init(TextCodec *codec, Oid type, int32 typmod);
extern Span value_to_text(TextCodec *codec, Datum value, char *scratch);
extern Datum value_from_text(TextCodec *codec, Span text);

#endif
