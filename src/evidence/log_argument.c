/*
 * log_argument.c
 *		Check the log that seal(), verify() or an erasure is given, and the caller's rights on it.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "citus/citus.h"
#include "config/log_table.h"
#include "evidence/log_argument.h"
#include "journal/timeline.h"
#include "util/catalog.h"

/* A full log that the caller can read all of.  It is left unlocked, for log_take_turn(). */
Oid
whole_log_argument(FunctionCallInfo fcinfo, int number)
{
	Oid log;

	if (PG_ARGISNULL(number))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no log named rowlog on search_path"),
				errhint("Name the log with log => 'schema.table'."));
	log = PG_GETARG_OID(number);
	qualified_name(log); /* for its error */
	require_log_right(log, ACL_SELECT);
	citus_refuse(log, "working on a whole log by its ids", NO_COMMON_MOMENT);
	open_full_log(log);
	if (get_rel_relispartition(log))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is only a partition of a log", qualified_name(log)),
				errhint("Name the log with log => %s.",
						quote_literal_cstr(qualified_name(root_of(log)))));
	UnlockRelationOid(log, AccessShareLock);
	return log;
}

/* On the whole table, and with no row hidden by a policy. */
void
require_log_right(Oid log, AclMode right)
{
	if (pg_class_aclcheck(log, GetUserId(), right) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(log));
	refuse_row_security(log);
}
