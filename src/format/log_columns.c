/*
 * log_columns.c
 *		The one list of a log's columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"

#include "format/log_columns.h"
#include "format/pairs.h"
#include "format/table_ref.h"

PG_FUNCTION_INFO_V1(rowlog_log_columns);

const LogColumn log_columns[NUM_LOG_FIELDS] = {
	[LOG_ID] = {"id", ANY_TYPE, INT8OID, "PRIMARY KEY WITH (fillfactor = 98)"},
	[LOG_STAMP] = {"stamp", TIMESTAMPTZOID, .constraints = "NOT NULL DEFAULT now()"},
	[LOG_AUTHOR] = {"author", ANY_TYPE, TEXTOID},
	[LOG_REL] = {"rel", TABLE_TYPE, .constraints = "NOT NULL"},
	[LOG_DATA_OLD] = {"data_old", HSTORE_TYPE, .constraints = "NOT NULL"},
	[LOG_DATA_NEW] = {"data_new", HSTORE_TYPE, .constraints = "NOT NULL"},
	[LOG_OPERATION] = {"operation", LABEL_TYPE, TEXTOID, "NOT NULL"},
	[LOG_PK] = {"pk", ANY_TYPE, TEXTOID, .as_bytes = true},
	[LOG_SCHEMA_NAME] = {"schema_name", TEXTOID},
	[LOG_TABLE_NAME] = {"table_name", TEXTOID, .as_bytes = true},
	[LOG_OLD_PK] = {"old_pk", TEXTOID, .as_bytes = true},
	[LOG_TRANSACTION_ID] = {"transaction_id", INT8OID},
	[LOG_STATEMENT_AT] = {"statement_at", TIMESTAMPTZOID},
	[LOG_CHANGED_AT] = {"changed_at", TIMESTAMPTZOID},
	[LOG_LOGIN_ROLE] = {"login_role", TEXTOID},
	[LOG_ACTIVE_ROLE] = {"active_role", TEXTOID},
	[LOG_APPLICATION_NAME] = {"application_name", TEXTOID},
	[LOG_QUERY] = {"query", TEXTOID},
	[LOG_CLIENT_ADDR] = {"client_addr", INETOID},
	[LOG_CLIENT_PORT] = {"client_port", INT4OID},
	[LOG_OP_TYPE] = {"op_type", TEXTOID},
	[LOG_OP_NOTE] = {"op_note", TEXTOID},
	[LOG_REVISION_ID] = {"revision_id", TEXTOID},
	[LOG_IS_BOT] = {"is_bot", BOOLOID},
	[LOG_META] = {"meta", JSONBOID},
	[LOG_LAYOUT] = {"layout", TEXTOID},
	[LOG_COMMAND_ID] = {"command_id", INT4OID},
	[LOG_PRIOR_COMMAND_ID] = {"prior_command_id", INT4OID},
};

/* The type that a field has in a full log. */
Oid
full_log_type(LogField field)
{
	const LogColumn *column = &log_columns[field];

	if (column->type == HSTORE_TYPE)
		return pairs_type();
	if (column->type == TABLE_TYPE)
		return table_ref_type();
	return OidIsValid(column->full_type) ? column->full_type : column->type;
}

/* The list, for create_log(). */
Datum
rowlog_log_columns(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
	{
		const LogColumn *column = &log_columns[field];
		Datum values[] = {CStringGetTextDatum(column->name), ObjectIdGetDatum(full_log_type(field)),
						  BoolGetDatum(column->as_bytes),
						  CStringGetTextDatum(column->constraints ? column->constraints : "")};
		bool isnull[lengthof(values)] = {0};

		tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
	}
	PG_RETURN_VOID();
}
