/*
 * context.c
 *		Who and why: the parts of an entry that do not come from the row.
 *
 * The context lives in settings, so the server's own machinery ties it to
 * transactions and savepoints.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "capture/context.h"
#include "capture/temp_op_meta.h"
#include "format/key.h"
#include "format/value_text.h"
#include "journal/removed_revisions.h"
#include "util/transaction.h"

#define MAX_QUERY_BYTES 1024

PG_FUNCTION_INFO_V1(rowlog_set_context);

/* In the order of set_context()'s arguments. */
static struct
{
	const char *name;
	const char *description;
	LogField field;
	char *value;
} settings[] = {
	{"rowlog.author", "Who makes the logged changes.", LOG_AUTHOR},
	{"rowlog.op_type", "The kind of operation that the logged changes belong to.", LOG_OP_TYPE},
	{"rowlog.op_note", "Why the logged changes are made.", LOG_OP_NOTE},
	{"rowlog.revision_id", "An id that groups the logged changes.", LOG_REVISION_ID},
	{"rowlog.is_bot", "Whether a program makes the logged changes.", LOG_IS_BOT},
	{"rowlog.meta", "JSON to store with the logged changes.", LOG_META},
};

static char *author_from;

uint64 context_version;

static void
setting_changed(const char *value, void *extra)
{
	context_version++;
}

/*
 * The values are checked when an entry is written.  A check hook would lose, with
 * only a warning, a bad value that was set before the module was loaded.  So would a module
 * that is first loaded inside a parallel query, but for the flag.
 */
void
context_init(void)
{
	for (size_t i = 0; i < lengthof(settings); i++)
		DefineCustomStringVariable(settings[i].name, settings[i].description, NULL,
								   &settings[i].value, "", PGC_USERSET, GUC_ALLOW_IN_PARALLEL, NULL,
								   setting_changed, NULL);
	DefineCustomStringVariable(
		"rowlog.author_from", "Settings to take the author from, each as name or name:json_key.",
		NULL, &author_from, "", PGC_USERSET, GUC_ALLOW_IN_PARALLEL, NULL, setting_changed, NULL);
	MarkGUCPrefixReserved("rowlog");
}

static Span
unless_empty(const char *value)
{
	return value != NULL && *value != '\0' ? span_of(value) : NULL_SPAN;
}

static void
explain_setting(void *name)
{
	errcontext("setting %s, read by rowlog", (const char *) name);
}

/* Parses a setting's value so that an error names the setting. */
static Datum
parse_setting(PGFunction input, const char *name, const char *value)
{
	ErrorContextCallback context = {error_context_stack, explain_setting, unconstify(char *, name)};
	Datum result;

	error_context_stack = &context;
	result = DirectFunctionCall1(input, CStringGetDatum(value));
	error_context_stack = context.previous;
	return result;
}

static char *
trim(const char *string)
{
	return TextDatumGetCString(
		DirectFunctionCall2(btrim, CStringGetTextDatum(string), CStringGetTextDatum(" \t\r\n\"")));
}

static Span
json_field(const char *setting, const char *json, const char *key)
{
	LOCAL_FCINFO(call, 2);
	Datum field;

	InitFunctionCallInfoData(*call, NULL, 2, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){parse_setting(jsonb_in, setting, json)};
	call->args[1] = (NullableDatum){CStringGetTextDatum(key)};
	field = jsonb_object_field_text(call);
	return call->isnull ? NULL_SPAN : span_of_text(field);
}

static Span
author_from_sources(void)
{
	ListCell *cell;

	foreach(cell, split_escaped(author_from, ","))
	{
		char *source = lfirst(cell);
		char *key = strchr(source, ':');
		Span author;

		if (key != NULL)
			*key++ = '\0';
		source = trim(source);
		author = unless_empty(GetConfigOption(source, true, true));
		if (author.data != NULL && key != NULL)
			author = json_field(source, author.data, trim(key));
		if (author.len > 0)
			return author;
	}
	return NULL_SPAN;
}

static void
fill_reasons(NewEntry *entry)
{
	for (size_t i = 0; i < lengthof(settings); i++)
	{
		LogField field = settings[i].field;
		Span value = unless_empty(settings[i].value);

		if (value.data != NULL && (field == LOG_IS_BOT || field == LOG_META))
			entry_set(
				entry, field,
				parse_setting(field == LOG_META ? jsonb_in : boolin, settings[i].name, value.data));
		else
			entry_set_text(entry, field, value);
	}
	if (entry->isnull[LOG_AUTHOR] && *author_from != '\0')
		entry_set_text(entry, LOG_AUTHOR, author_from_sources());
	temp_op_meta_fill(entry);
}

static Datum
role_name(Cache *cache, Oid role)
{
	void **slot = cache_slot(cache, CACHED_ROLE_NAME, role, InvalidOid);

	if (*slot == NULL)
	{
		char *name = GetUserNameFromId(role, false);
		MemoryContext caller = MemoryContextSwitchTo(cache->context);

		*slot = cstring_to_text(name);
		MemoryContextSwitchTo(caller);
	}
	return PointerGetDatum(*slot);
}

static NullableDatum
call_once(PGFunction function)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	LOCAL_FCINFO(call, 0);
	Datum value;

	InitFunctionCallInfoData(*call, NULL, 0, InvalidOid, NULL, NULL);
	value = function(call);
	MemoryContextSwitchTo(caller);
	return (NullableDatum){value, call->isnull};
}

static void
fill_client(NewEntry *entry)
{
	static bool known;
	static NullableDatum address;
	static NullableDatum port;

	if (!known)
	{
		address = call_once(inet_client_addr);
		port = call_once(inet_client_port);
		known = true;
	}
	entry->values[LOG_CLIENT_ADDR] = address.value;
	entry->isnull[LOG_CLIENT_ADDR] = address.isnull;
	entry->values[LOG_CLIENT_PORT] = port.value;
	entry->isnull[LOG_CLIENT_PORT] = port.isnull;
	entry_set_text(entry, LOG_APPLICATION_NAME, unless_empty(application_name));
}

/* The values live in the current memory context, or in the cache. */
void
context_fill(NewEntry *entry, Cache *cache, Oid active_role, bool with_query)
{
	Span query = with_query ? span_of(debug_query_string) : NULL_SPAN;

	if (query.len > MAX_QUERY_BYTES)
		query.len = pg_mbcliplen(query.data, query.len, MAX_QUERY_BYTES);
	entry_set_text(entry, LOG_QUERY, query);
	entry_set(entry, LOG_STAMP, TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()));
	entry_set(entry, LOG_STATEMENT_AT, TimestampTzGetDatum(GetCurrentStatementStartTimestamp()));
	entry_set(entry, LOG_TRANSACTION_ID, Int64GetDatum(top_transaction_id()));
	entry_set(entry, LOG_LOGIN_ROLE, role_name(cache, GetSessionUserId()));
	entry_set(entry, LOG_ACTIVE_ROLE, role_name(cache, active_role));
	fill_client(entry);
	fill_reasons(entry);
}

/* context_fill() for a statement whose entries other servers will write. */
void
context_of_client(NewEntry *entry)
{
	Cache *cache = cache_pin();

	PG_TRY();
	{
		context_fill(entry, cache, GetUserId(), false);
	}
	PG_FINALLY();
	{
		cache_unpin(cache);
	}
	PG_END_TRY();
}

/* Is this call all that its transaction does? */
static bool
called_alone(FunctionCallInfo fcinfo)
{
	QueryDesc *query = ActivePortal ? ActivePortal->queryDesc : NULL;
	Plan *top;

	/* A portal with a name is a cursor, unless it is the hidden one of an EXECUTE. */
	if (IsTransactionBlock() || query == NULL || query->estate == NULL ||
		query->estate->es_query_cxt != fcinfo->flinfo->fn_mcxt || SPI_inside_nonatomic_context() ||
		(ActivePortal->name[0] != '\0' && ActivePortal->visible))
		return false;
	top = query->plannedstmt->planTree;
	return list_length(top->targetlist) == 1 &&
		   (IsA(top, FunctionScan) ||
			(Node *) linitial_node(TargetEntry, top->targetlist)->expr == fcinfo->flinfo->fn_expr);
}

static void
set_until_commit(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

/* A NULL argument leaves its field as it is. */
Datum
rowlog_set_context(PG_FUNCTION_ARGS)
{
	NewEntry entry;
	char scratch[TEXT_SCRATCH_SIZE];
	Span revision = NULL_SPAN;

	if (called_alone(fcinfo))
		ereport(WARNING, errcode(ERRCODE_NO_ACTIVE_SQL_TRANSACTION),
				errmsg("rowlog.set_context() has no effect outside a transaction"),
				errhint("Call it after BEGIN, in the transaction that makes the changes."));

	for (int i = 0; i < (int) lengthof(settings); i++)
	{
		TextCodec codec;

		if (!PG_ARGISNULL(i))
		{
			text_codec_init(&codec, get_fn_expr_argtype(fcinfo->flinfo, i), -1);
			set_until_commit(settings[i].name,
							 span_to_cstring(value_to_text(&codec, PG_GETARG_DATUM(i), scratch)));
		}
		if (settings[i].field == LOG_REVISION_ID)
			revision = unless_empty(settings[i].value);
	}
	if (revision.data != NULL)
		return span_to_text(revision);

	memset(&entry, 0, sizeof(entry));
	entry.isnull[LOG_REVISION_ID] = true;
	temp_op_meta_fill(&entry);
	if (!entry.isnull[LOG_REVISION_ID])
		return entry.values[LOG_REVISION_ID];

	revision = span_of(new_revision_id());
	set_until_commit("rowlog.revision_id", revision.data);
	return span_to_text(revision);
}
