/*
 * log_sources.c
 *		Where a table's history lies: in each log that it or a predecessor has written to.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "reader/log_sources.h"

static bool
is_kin(const Entry *entry, void *arg)
{
	LogSource *source = arg;
	Kinship kinship = lineage_kinship(
		source->lineage, &(EntrySource){entry->rel, entry_text(entry, LOG_SCHEMA_NAME),
										entry_text(entry, LOG_TABLE_NAME), entry->changed_at});

	source->met_namesake |= kinship == KIN_NAMESAKE;
	return kinship == KIN_OWN || (kinship == KIN_LEFTOVER && source->use == HISTORY_TO_ERASE);
}

/* A List of LogSource, the oldest log first.  It lasts as long as the current memory context. */
List *
log_sources(const Timeline *table, LogColumnSet columns, HistoryUse use)
{
	/* Where a key need not be unique, ids that disagree with the clock prove nothing. */
	bool by_id = use == HISTORY_TO_READ && table->coverage->why_not_rows == NULL;
	List *logs = list_concat_unique_oid(lineage_earlier_logs(table->lineage),
										list_union_oid(table->state->logs, table->coverage->logs));
	List *sources = NIL;
	ListCell *cell;

	foreach(cell, logs)
	{
		LogSource *source = palloc(sizeof(LogSource));

		*source = (LogSource){{open_full_log(lfirst_oid(cell))->relid, columns | TABLE_COLUMNS,
							   table->relid, .other_tables = lineage_other_oids(table->lineage),
							   .accept = is_kin, .accept_arg = source},
							  .lineage = table->lineage,
							  .use = use};
		source->chain = row_chain_open(&source->filter, by_id ? CHAIN_BY_ID : CHAIN_BY_ID_OR_CLOCK);
		sources = lappend(sources, source);
	}
	return sources;
}

void
require_log_sources(const Timeline *table, List *sources)
{
	if (sources == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the log of %s was dropped", table->name));
}

/* For an answer that an unseen entry could make wrong.  The refusal tells nothing about rows. */
void
require_all_entries(const Timeline *table, List *sources)
{
	ListCell *cell;

	foreach(cell, sources)
	{
		Oid log = ((LogSource *) lfirst(cell))->filter.log;

		if (pg_class_aclcheck(log, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
			ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for table %s", get_rel_name(log)),
					errdetail("It has the entries of %s.", table->name));
		refuse_row_security(log);
	}
}

/* Call this after reading. */
void
report_namesakes(const Timeline *table, List *sources)
{
	List *logs = NIL;
	bool met = false;
	ListCell *cell;

	foreach(cell, sources)
	{
		logs = lappend_oid(logs, ((LogSource *) lfirst(cell))->filter.log);
		met |= ((LogSource *) lfirst(cell))->met_namesake;
	}
	if (met || lineage_namesakes_have_other_logs(table->lineage, logs))
		ereport(WARNING,
				errmsg("entries of a dropped table that had the same name as %s are left out",
					   table->name),
				errhint("If they are this table's own, SELECT rowlog.adopt(%s);",
						quote_literal_cstr(table->name)));
}
