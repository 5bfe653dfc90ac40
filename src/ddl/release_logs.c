/*
 * release_logs.c
 *		Let the logs outlive DROP EXTENSION whole.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"

#include "config/extension.h"
#include "ddl/logs.h"
#include "util/sql.h"

/* Without CASCADE the command fails while there is a log, and must change nothing. */
void
release_logs_before(const EventTriggerData *event)
{
	DropStmt *drop = (DropStmt *) event->parsetree;
	Sql *sql;

	if (!IsA(event->parsetree, DropStmt) || drop->removeType != OBJECT_EXTENSION ||
		drop->behavior != DROP_CASCADE || !list_member(drop->objects, makeString("rowlog")) ||
		strcmp(event->event, "ddl_command_start") != 0 || !extension_is_current())
		return;
	sql = sql_new();
	sql_append(sql, "SELECT rowlog_internal.release_logs()");
	SPI_connect();
	sql_run(sql, false);
	SPI_finish();
}
