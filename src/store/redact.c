/*
 * redact.c
 *		Report a failure to write an entry without showing the entry.
 *
 * The error was raised as the log's owner, so the server saw no reason to hide the
 * failing row.  The writer may have no right to read it.  Only the server's own messages are known
 * well enough to be passed on; any other goes to the server's log alone.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "store/redact.h"

/* Stands for the C function that raised an error, which SQL cannot forge. */
#define REDACTED_MARK "throw_redacted"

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
				   error->sqlerrcode == ERRCODE_DATA_CORRUPTED ||
				   error->sqlerrcode == ERRCODE_INDEX_CORRUPTED ||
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

/* Procedural languages have their own message domains, so no RAISE passes for the server's. */
static bool
is_from_server(const ErrorData *error)
{
	return strcmp(error->domain, PG_TEXTDOMAIN("postgres")) == 0 && error->message_id != NULL;
}

/* As much of the message as can show no value. */
static const char *
safe_message(const ErrorData *error)
{
	if (!is_from_server(error))
		return "code on the log raised an error, whose text is withheld";
	return server_message_is_safe(error) ? error->message : without_arguments(error->message_id);
}

/* The error's own hint may quote a value too. */
static const char *
safe_hint(const ErrorData *error)
{
	if (!is_from_server(error))
		return "It could quote the entry. The server's log has it.";
	if (error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
		strncmp(error->message_id, "index row", strlen("index row")) == 0)
		return "If the row's key is too long for the log's index, name a shorter one with pk=>column.";
	return NULL;
}

/* Unlike ReThrowError(), this collects the context anew, which is now the writer's alone. */
static void
throw_in_writers_context(ErrorData *error)
{
	error->funcname = REDACTED_MARK;
	error->context = error->internalquery = NULL;
	error->internalpos = error->cursorpos = 0;
	ThrowErrorData(error);
	pg_unreachable();
}

/* Call this first in PG_CATCH, with the memory context from before PG_TRY. */
ErrorData *
take_error(MemoryContext context)
{
	ErrorData *error;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	FlushErrorState();
	return error;
}

/* "unfit_column" is the log's column that refused its value, if that was the error. */
void
throw_redacted(ErrorData *error, const char *log_name, Form_pg_attribute unfit_column)
{
	const char *cause;

	/* Clients match on a cancel's message.  A batch or a nested write has been through here. */
	if ((error->funcname != NULL && strcmp(error->funcname, REDACTED_MARK) == 0) ||
		(is_from_server(error) && error->sqlerrcode == ERRCODE_QUERY_CANCELED))
		throw_in_writers_context(error);

	if (unfit_column != NULL)
	{
		error->column_name = NameStr(unfit_column->attname);
		cause = psprintf("the value does not fit its column \"%s\"", error->column_name);
		error->hint = "rowlog.create_log() retypes operation, author and pk to text.";
	}
	else
	{
		cause = safe_message(error);
		error->hint = unconstify(char *, safe_hint(error));
	}

	/* The server's log gets what the client does not. */
	if (cause != error->message)
		error->detail_log = error->message;
	else if (error->detail_log == NULL)
		error->detail_log = error->detail;
	error->detail = NULL;
	error->message = psprintf("could not write an entry to %s: %s", log_name, cause);
	throw_in_writers_context(error);
}
