#ifndef ROWLOG_FIELD_JSON_H
#define ROWLOG_FIELD_JSON_H

#include "format/decode.h"
#include "json/json.h"

extern JsonbValue *field_json(const Field *field, Span text);
extern void field_print(StringInfo out, const Field *field, Span text);
extern Datum fields_to_jsonb(const Fields *fields, bool new_side);
extern int iso_date_length(const char *text);

#endif
