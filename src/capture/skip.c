/*
 * skip.c
 *		rowlog.skip(): leave a table unlogged for the rest of the transaction.
 *
 * The journal row that waits for the commit is the switch itself, so there is no
 * way to skip without a record, and a savepoint rolls back both.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/objectaddress.h"
#include "tcop/utility.h"

#include "citus/citus.h"
#include "config/triggers.h"
#include "journal/journal.h"
#include "util/span.h"

PG_FUNCTION_INFO_V1(rowlog_skip);

Datum
rowlog_skip(PG_FUNCTION_ARGS)
{
	Relation rel;
	List *triggers;
	ListCell *cell;

	PreventCommandIfReadOnly("rowlog.skip()");
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || span_of_text(PG_GETARG_DATUM(1)).len == 0)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("rowlog.skip() needs a table and a reason"));
	rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	if (!owns_relation(RelationGetRelid(rel), GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(rel->rd_rel->relkind),
					   RelationGetRelationName(rel));

	citus_refuse(RelationGetRelid(rel), "rowlog.skip()", "The workers would not learn of it.");
	triggers = triggers_on(RelationGetRelid(rel), extension_function(LOGGING_FUNCTION));
	if (triggers == NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not logged", qualified_name(RelationGetRelid(rel))));
	foreach(cell, triggers)
		refuse_partition_copy(lfirst(cell));
	journal_append_at_commit((JournalRow){.rel = RelationGetRelid(rel),
										  .event = JOURNAL_SKIP,
										  .detail = TextDatumGetCString(PG_GETARG_DATUM(1))});
	relation_close(rel, NoLock);
	PG_RETURN_VOID();
}
