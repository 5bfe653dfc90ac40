/*
 * revert.c
 *		rowlog.revert(): undo entries with ordinary, logged DML.
 *
 * select.c finds the entries, attempts.c goes through them, and undo.c undoes one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "citus/citus.h"
#include "revert/revert.h"
#include "util/owner.h"

PG_FUNCTION_INFO_V1(rowlog_revert);

Datum
rowlog_revert(PG_FUNCTION_ARGS)
{
	RevertRequest request;
	Selection *selection;
	int settings_level;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.revert()");
	request = read_revert_arguments(fcinfo);
	citus_refuse(request.log, "rowlog.revert()", NO_COMMON_MOMENT);
	InitMaterializedSRF(fcinfo, 0);
	SPI_connect();

	/* Only the DML runs under the caller's search_path, which the table's triggers expect. */
	settings_level = pin_search_path();
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	selection = select_entries(&request);
	if (selection->undoers != NIL)
		set_column_rules(selection->undoers, &request);
	AtEOXact_GUC(true, settings_level);

	if (selection->undoers != NIL)
		revert_selection(&request, selection, (ReturnSetInfo *) fcinfo->resultinfo);

	tuplesort_end(selection->entries);
	PopActiveSnapshot();
	foreach(cell, selection->undoers)
		timeline_close(((Undoer *) lfirst(cell))->table);
	SPI_finish();
	return (Datum) 0;
}
