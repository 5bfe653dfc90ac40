/*
 * client_context.c
 *		Carry who and why from the client's connection to the workers.
 *
 * Before a write, the client's node packs its context into one setting, and has Citus pass that
 * on as a SET LOCAL.  A shard that is written without it refuses, so no entry lacks its author.
 * The active role is not sent: Citus connects as that role.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "citus/internal.h"

#define SETTING "rowlog.client_context"

/* With the client's stamp and transaction id, a transaction is one whatever nodes it writes to. */
static const LogField sent_fields[] = {
	LOG_STAMP,		 LOG_TRANSACTION_ID, LOG_LOGIN_ROLE, LOG_APPLICATION_NAME,
	LOG_CLIENT_ADDR, LOG_CLIENT_PORT,	 LOG_AUTHOR,	 LOG_OP_TYPE,
	LOG_OP_NOTE,	 LOG_REVISION_ID,	 LOG_IS_BOT,	 LOG_META};

static char *client_context; /* a text[] of those */
static ContextReader context_reader;
static bool is_sending;
static SubTransactionId sent_in;

/* It holds the login role, which a client must not choose. */
static bool
check_sender(char **value, void **extra, GucSource source)
{
	GUC_check_errdetail("Only rowlog sets it.");
	return **value == '\0' || is_sending || citus_opened_connection();
}

void
client_context_init(ContextReader read_context)
{
	context_reader = read_context;
	DefineCustomStringVariable(SETTING, "The context of a write, on its way to Citus's workers.",
							   NULL, &client_context, "", PGC_USERSET,
							   GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_ALLOW_IN_PARALLEL,
							   check_sender, NULL, NULL);
}

/* A time goes as a number, whose text depends on no setting. */
static Oid
type_on_wire(LogField field)
{
	return field == LOG_STAMP ? INT8OID : full_log_type(field);
}

static char *
pack_context(void)
{
	Datum texts[lengthof(sent_fields)] = {0};
	bool isnull[lengthof(sent_fields)];
	NewEntry entry;

	memset(entry.isnull, true, sizeof(entry.isnull));
	context_reader(&entry);
	for (size_t i = 0; i < lengthof(sent_fields); i++)
	{
		Oid output;
		bool is_varlena;

		if ((isnull[i] = entry.isnull[sent_fields[i]]))
			continue;
		getTypeOutputInfo(type_on_wire(sent_fields[i]), &output, &is_varlena);
		texts[i] = CStringGetTextDatum(OidOutputFunctionCall(output, entry.values[sent_fields[i]]));
	}
	return OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(construct_md_array(
												  texts, isnull, 1, (int[]){lengthof(texts)},
												  (int[]){1}, TEXTOID, -1, false, TYPALIGN_INT)));
}

void
set_until_transaction_end(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
}

/* Citus passes it to the connections that the transaction has, and to those that it opens later. */
static void
set_on_all_nodes(const char *value)
{
	const char *command = psprintf("SET LOCAL " SETTING " = %s;", quote_literal_cstr(value));
	const char *propagation =
		pstrdup(GetConfigOption("citus.propagate_set_commands", false, false));
	PlannedStmt *plan = makeNode(PlannedStmt);

	plan->commandType = CMD_UTILITY;
	plan->utilityStmt = linitial_node(RawStmt, pg_parse_query(command))->stmt;
	set_until_transaction_end("citus.propagate_set_commands", "local");
	is_sending = true;
	PG_TRY();
	{
		ProcessUtility(plan, command, false, PROCESS_UTILITY_QUERY, NULL, NULL, None_Receiver,
					   NULL);
	}
	PG_FINALLY();
	{
		is_sending = false;
	}
	PG_END_TRY();
	set_until_transaction_end("citus.propagate_set_commands", propagation);
}

/* Call this in a transaction block.  Citus forgets what was set under a released savepoint. */
void
send_client_context(void)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "rowlog client context",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	char *value = pack_context();

	Assert(IsTransactionBlock());
	if (strcmp(value, client_context) != 0 || sent_in != GetCurrentSubTransactionId())
		set_on_all_nodes(value);
	sent_in = GetCurrentSubTransactionId();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* For an entry of a shard: replaces what this connection says by what the client's did. */
void
citus_use_client_context(NewEntry *entry)
{
	Datum *texts;
	bool *isnull;
	int count = 0;

	if (*client_context != '\0')
		deconstruct_array(
			DatumGetArrayTypeP(OidInputFunctionCall(F_ARRAY_IN, client_context, TEXTOID, -1)),
			TEXTOID, -1, false, TYPALIGN_INT, &texts, &isnull, &count);
	if (count != lengthof(sent_fields))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a change reached a logged shard without its client's context"),
				errdetail("The client's node had not loaded rowlog, or the change came from a "
						  "distributed function, or from distributing a logged table."),
				errhint("On every node, set shared_preload_libraries = 'citus, rowlog'."));
	for (int i = 0; i < count; i++)
	{
		Oid input;
		Oid parameter;

		if ((entry->isnull[sent_fields[i]] = isnull[i]))
			continue;
		getTypeInputInfo(type_on_wire(sent_fields[i]), &input, &parameter);
		entry->values[sent_fields[i]] =
			OidInputFunctionCall(input, TextDatumGetCString(texts[i]), parameter, -1);
	}
}
