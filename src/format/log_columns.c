/*
 * log_columns.c
 *		The one list of a log's columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/log_columns.h"

const LogColumn log_columns[NUM_LOG_FIELDS] = {
	[LOG_ID] = {"id", ANY_TYPE},
	[LOG_STAMP] = {"stamp", TIMESTAMPTZOID},
	[LOG_AUTHOR] = {"author", ANY_TYPE},
	[LOG_REL] = {"rel", TABLE_TYPE},
	[LOG_DATA_OLD] = {"data_old", HSTORE_TYPE},
	[LOG_DATA_NEW] = {"data_new", HSTORE_TYPE},
	[LOG_OPERATION] = {"operation", LABEL_TYPE},
	[LOG_PK] = {"pk", ANY_TYPE},
	[LOG_SCHEMA_NAME] = {"schema_name", TEXTOID},
	[LOG_TABLE_NAME] = {"table_name", TEXTOID},
	[LOG_OLD_PK] = {"old_pk", TEXTOID},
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
