/*
 * log_sources.c
 *		Where a table's history lies: in each log that it or a predecessor has written to.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "citus/citus.h"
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

/* Has the table another file now than in the active snapshot? */
static bool
has_newer_file(Oid relid)
{
	HeapTuple now = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple then;
	bool differs;

	if (!HeapTupleIsValid(now) ||
		TransactionIdPrecedes(HeapTupleHeaderGetXmin(now->t_data), GetActiveSnapshot()->xmin) ||
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(now->t_data)))
		return false;
	catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
	then = systable_getnext(scan);
	differs = HeapTupleIsValid(then) && ((Form_pg_class) GETSTRUCT(then))->relfilenode !=
											((Form_pg_class) GETSTRUCT(now))->relfilenode;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return differs;
}

/*
 * A log that was rewritten or unpacked can look empty to an older snapshot.  This locks it, so that
 * the answer holds.
 */
static bool
moved_since_snapshot(Oid log)
{
	ListCell *cell;

	LockRelationOid(log, AccessShareLock);
	foreach(cell, lcons_oid(log, leaves_of(log, AccessShareLock)))
		if (has_newer_file(lfirst_oid(cell)))
			return true;
	return was_unpacked_since(log, GetActiveSnapshot());
}

/* The oldest first. */
static List *
logs_of(const Timeline *table)
{
	return list_concat_unique_oid(lineage_earlier_logs(table->lineage),
								  list_union_oid(table->state->logs, table->coverage->logs));
}

/* Locks the table's logs, and tells whether the active snapshot is too old to read one of them. */
bool
logs_moved_since_snapshot(const Timeline *table)
{
	bool moved = false;
	ListCell *cell;

	foreach(cell, logs_of(table))
		moved |= moved_since_snapshot(lfirst_oid(cell));
	return moved;
}

/* A List of LogSource, the oldest log first.  It lasts as long as the current memory context. */
List *
log_sources(const Timeline *table, LogColumnSet columns, HistoryUse use)
{
	/* Where a key need not be unique, ids that disagree with the clock prove nothing. */
	bool by_id = use == HISTORY_TO_READ && table->coverage->why_not_rows == NULL;
	List *sources = NIL;
	ListCell *cell;

	foreach(cell, logs_of(table))
	{
		LogSource *source = palloc(sizeof(LogSource));

		citus_require_coordinator(lfirst_oid(cell));
		*source = (LogSource){{open_full_log(lfirst_oid(cell))->relid, columns | TABLE_COLUMNS,
							   table->relid, .other_tables = lineage_other_oids(table->lineage),
							   .accept = is_kin, .accept_arg = source},
							  .lineage = table->lineage,
							  .use = use};
		if (use == HISTORY_TO_READ && moved_since_snapshot(lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("log %s was truncated or rewritten after this snapshot was taken",
						   qualified_name(lfirst_oid(cell))),
					errhint("Try again in a new transaction."));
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

/* A query of the table shows its children's rows too, so the caller may expect their entries. */
static void
report_inheritance_children(const Timeline *table)
{
	List *children = inheritance_children_of(table->relid);

	if (children != NIL)
		ereport(WARNING,
				errmsg("entries of the inheritance children of %s are left out", table->name),
				errdetail("Each child's rows are logged under its own name."),
				errhint("Make the same call for each child, such as %s.",
						qualified_name(linitial_oid(children))));
}

/* Warns of entries that the caller may take for the table's.  Call this after reading. */
void
report_left_out(const Timeline *table, List *sources)
{
	List *logs = NIL;
	bool met = false;
	ListCell *cell;

	foreach(cell, sources)
	{
		logs = lappend_oid(logs, ((LogSource *) lfirst(cell))->filter.log);
		met |= ((LogSource *) lfirst(cell))->met_namesake;
	}
	report_inheritance_children(table);
	if (met || lineage_namesakes_have_other_logs(table->lineage, logs))
		ereport(WARNING,
				errmsg("entries of a dropped table that had the same name as %s are left out",
					   table->name),
				errhint("If they are this table's own, SELECT rowlog.adopt(%s);",
						quote_literal_cstr(table->name)));
}
