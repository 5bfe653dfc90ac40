/*
 * redact.c
 *		Report a failure to write an entry without showing the entry.
 *
 * The error was raised as the log's owner, so the server saw no reason to hide the
 * failing row.  The writer may have no right to read it.
 */
#include "postgres.h"

#include "format/pairs.h"
#include "store/redact.h"

/* A shorter text turns up inside ordinary words, so it counts only as a word of its own. */
#define MIN_TELLING_LENGTH 4

/* What quoting as SQL, hstore or JSON changes. */
#define ESCAPED_CHARACTERS "\"'\\\b\f\n\r\t"

static bool
in_word(char c)
{
	return IS_HIGHBIT_SET(c) || isalnum((unsigned char) c);
}

static bool
mentions_piece(const char *message, const char *piece)
{
	size_t length = strlen(piece);

	for (const char *found = message; (found = strstr(found, piece)) != NULL; found++)
		if (length >= MIN_TELLING_LENGTH ||
			((found == message || !in_word(found[-1])) && !in_word(found[length])))
			return true;
	return false;
}

/* Piece by piece, since the message may hold the value in quoted form. */
static bool
mentions(const char *message, Span value)
{
	char *rest;

	if (value.len == 0)
		return false;
	for (char *piece = strtok_r(span_to_cstring(value), ESCAPED_CHARACTERS, &rest); piece != NULL;
		 piece = strtok_r(NULL, ESCAPED_CHARACTERS, &rest))
		if (mentions_piece(message, piece))
			return true;
	return false;
}

static bool
mentions_entry(const char *message, const NewEntry *entry)
{
	static const LogField texts[] = {LOG_PK, LOG_OLD_PK, LOG_AUTHOR};
	static const LogField stores[] = {LOG_DATA_OLD, LOG_DATA_NEW};

	for (size_t i = 0; i < lengthof(texts); i++)
		if (!entry->isnull[texts[i]] && mentions(message, span_of_text(entry->values[texts[i]])))
			return true;
	for (size_t i = 0; i < lengthof(stores); i++)
	{
		HStore *store = (HStore *) DatumGetPointer(entry->values[stores[i]]);

		for (int pair = 0; pair < (int) HS_COUNT(store); pair++)
			if (mentions(message, pairs_value(store, pair)))
				return true;
	}
	return false;
}

/* In these classes the server puts values in the detail, never in the message. */
static bool
server_message_is_safe(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
		case ERRCODE_INVALID_TRANSACTION_STATE:
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_TRIGGERED_ACTION_EXCEPTION:
			return true;
		default:
			return error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
				   error->sqlerrcode == ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED;
	}
}

/* A message's format string, with dots for whatever was put into it. */
static const char *
without_arguments(const char *format)
{
	StringInfo out = makeStringInfo();

	for (const char *c = format; *c != '\0'; c++)
		if (*c != '%' || c[1] == '\0' || *++c == '%')
			appendStringInfoChar(out, *c);
		else
		{
			c += strspn(c, "0123456789.*$+-lz");
			appendStringInfoString(out, "...");
			if (*c == '\0')
				break;
		}
	return out->data;
}

/* As much of the message as shows no value. */
static const char *
safe_message(const ErrorData *error, const char *message, const NewEntry *entry)
{
	bool from_server =
		strcmp(error->domain, PG_TEXTDOMAIN("postgres")) == 0 && error->message_id != NULL;

	if (entry == NULL || (from_server && server_message_is_safe(error)))
		return message;

	/* A data exception may quote a mere part of a value, which no search would find. */
	if (from_server && (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION ||
						mentions_entry(message, entry)))
		return without_arguments(error->message_id);
	return mentions_entry(message, entry)
			   ? "the error's text is withheld, because it quotes the entry"
			   : message;
}

/* Call this in PG_CATCH.  "unfit_column" is the log's column that refused its value, if any.  A
 * batch, which runs no code of the user's, has no "entry". */
void
rethrow_redacted(const NewEntry *entry, const char *log_name, Form_pg_attribute unfit_column)
{
	ErrorData *error = CopyErrorData();
	const char *original = error->message ? error->message : "";
	const char *cause = original;

	FlushErrorState();

	/* Clients match on the message of a cancel.  A batch's has been through here. */
	if (error->sqlerrcode != ERRCODE_QUERY_CANCELED &&
		!span_equal(span_of(error->funcname), span_of(__func__)))
	{
		if (unfit_column != NULL)
		{
			cause = psprintf("the value does not fit its column \"%s\"",
							 NameStr(unfit_column->attname));
			error->column_name = NameStr(unfit_column->attname);
		}
		else
			cause = safe_message(error, original, entry);
		error->message = psprintf("could not write an entry to %s: %s", log_name, cause);
	}

	/* The server's log gets what the client does not. */
	if (cause != original)
		error->detail_log = unconstify(char *, original);
	else if (error->detail_log == NULL)
		error->detail_log = error->detail;
	error->detail = error->context = error->internalquery = NULL;
	error->hint =
		unfit_column ? "rowlog.create_log() retypes operation, author and pk to text." : NULL;
	if (entry == NULL)
		error->funcname = __func__;
	error->internalpos = error->cursorpos = 0;

	/* Unlike ReThrowError(), this collects the context anew, which is now the writer's alone. */
	ThrowErrorData(error);
	pg_unreachable();
}
