/*
 * rowlog.c
 *		Module start, and the trigger's entry point.
 */
#include "postgres.h"

#include "commands/trigger.h"

#include "capture/active_role.h"
#include "capture/capture.h"
#include "capture/context.h"
#include "capture/replica.h"
#include "capture/truncate.h"
#include "capture/truncate_watch.h"
#include "citus/citus.h"
#include "config/plan.h"
#include "config/restore.h"
#include "journal/journal.h"
#include "store/batch.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(rowlog_trigger);

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	active_role_init();
	batch_init();
	cache_init();
	citus_init(context_of_client); /* before context_init() reserves the settings' prefix */
	context_init();
	journal_init();
	truncate_watch_init();
}

Datum
rowlog_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	FmgrInfo *call = fcinfo->flinfo;
	Change change;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("rowlog.t_rowlog_aiud must be called as a trigger"));
	if (unlikely(call->fn_extra == NULL))
	{
		check_trigger_kind(data->tg_trigger->tgname, data->tg_trigger->tgtype);
		call->fn_extra = statement_create(call->fn_mcxt);
	}

	change = (Change){.rel = data->tg_relation,
					  .trigger = data->tg_trigger->tgoid,
					  .deferrable = data->tg_trigger->tgdeferrable};
	switch (data->tg_event & TRIGGER_EVENT_OPMASK)
	{
		case TRIGGER_EVENT_INSERT:
			if (unlikely(partition_is_being_restored(change.rel)))
			{
				record_unless_restored(data);
				return PointerGetDatum(NULL);
			}
			change.operation = OP_INSERT;
			change.new_row = data->tg_trigslot;
			break;
		case TRIGGER_EVENT_UPDATE:
			change.operation = OP_UPDATE;
			change.old_row = data->tg_trigslot;
			change.new_row = data->tg_newslot;
			break;
		case TRIGGER_EVENT_DELETE:
			change.operation = OP_DELETE;
			change.old_row = data->tg_trigslot;
			break;
		default:
			if (!citus_handles_truncate(RelationGetRelid(change.rel), data->tg_trigger->tgname))
				capture_truncate(change.rel, change.trigger);
			return PointerGetDatum(NULL);
	}
	if (unlikely(truncate_watches != NULL))
		truncate_watch_note(&change);
	capture_change(call->fn_extra, &change);
	return PointerGetDatum(NULL);
}
