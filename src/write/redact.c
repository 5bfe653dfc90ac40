/*
 * redact.c
 *		Report a failure to write an entry without showing the entry.
 *
 * The error was raised as the log's owner, so the server saw no reason to hide the
 * failing row.  The writer may have no right to read it.
 */
#include "postgres.h"

#include "common/pairs.h"
#include "write/redact.h"

static bool
mentions(const char *message, Span value)
{
	return value.len > 0 && strstr(message, span_to_cstring(value)) != NULL;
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
	if (strcmp(error->domain, PG_TEXTDOMAIN("postgres")) != 0)
		return false;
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

/* Call this in PG_CATCH.  "unfit_column" is the log's column that refused its value, if any. */
void
rethrow_redacted(const NewEntry *entry, const char *log_name, Form_pg_attribute unfit_column)
{
	ErrorData *error = CopyErrorData();
	const char *original = error->message ? error->message : "";
	const char *cause = original;

	FlushErrorState();

	/* Clients match on the message of a cancel. */
	if (error->sqlerrcode != ERRCODE_QUERY_CANCELED)
	{
		if (unfit_column != NULL)
		{
			cause = psprintf("the value does not fit its column \"%s\"",
							 NameStr(unfit_column->attname));
			error->column_name = NameStr(unfit_column->attname);
		}
		else if (!server_message_is_safe(error) && mentions_entry(original, entry))
			cause = "the error's text is withheld, because it quotes the entry";
		error->message = psprintf("could not write an entry to %s: %s", log_name, cause);
	}

	error->detail_log = cause != original ? unconstify(char *, original) : error->detail;
	error->detail = error->context = error->internalquery = NULL;
	error->hint =
		unfit_column ? "rowlog.create_log() retypes operation, author and pk to text." : NULL;
	error->internalpos = error->cursorpos = 0;
	ReThrowError(error);
}
