#ifndef ROWLOG_INPUT_H
#define ROWLOG_INPUT_H

#include "util/span.h"

extern bool try_input(PGFunction input, Span text, Datum *result);

#endif
