/*
 * input.c
 *		Call a type's input function on a text that it may reject.
 */
#include "postgres.h"

#include "util/input.h"

/* A cancel or a lack of memory does not.  On 15, hstore gives its syntax errors no code. */
static bool
blames_text(int code)
{
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   code == ERRCODE_FEATURE_NOT_SUPPORTED || code == ERRCODE_SYNTAX_ERROR ||
		   code == ERRCODE_INTERNAL_ERROR;
}

/*
 * False if the function rejects the text.  It does so by raising an error on 15, and for size
 * limits on every version.  There is no subtransaction, so it must hold nothing but memory then.
 */
bool
try_input(PGFunction input, Span text, Datum *result)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool parsed = false;

	PG_TRY();
	{
		parsed = call_input_softly(input, span_to_cstring(text), result);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (!blames_text(geterrcode()))
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	return parsed;
}
