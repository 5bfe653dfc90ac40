/*
 * log_policy.c
 *		Tell rowlog's own row security on a log from a user's.
 *
 * pg_read_all_data may read every table, but is subject to row security.  So the log of a table
 * with row security gets some too, unless it has its own.  It hides nothing from a role that was
 * granted SELECT on the log.  See store/log_policy.sql and ddl/log_policy.c.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_authid.h"
#include "commands/policy.h"
#include "rewrite/rowsecurity.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "compat.h"
#include "config/log_policy.h"

/* Whether it is enabled, for whomever. */
bool
has_row_security(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return HeapTupleIsValid(tuple) && ((Form_pg_class) GETSTRUCT(tuple))->relrowsecurity;
}

bool
has_log_policies(Oid relid)
{
	return OidIsValid(get_relation_policy_oid(relid, GRANTS_POLICY, true));
}

/* Unlike the server's checks, it does not count pg_read_all_data. */
static bool
was_granted_select(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	bool isnull;
	Datum acl = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);

	return !isnull &&
		   aclmask(DatumGetAclP(acl), GetUserId(), ((Form_pg_class) GETSTRUCT(tuple))->relowner,
				   ACL_SELECT, ACLMASK_ANY) != 0;
}

/* Whether the current user may miss rows of a table or log.  Ask this, not check_enable_rls(). */
bool
row_security_hides_rows(Oid relid)
{
	Relation rel;
	bool only_ours;
	ListCell *cell;

	if (check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED)
		return false;

	rel = relation_open(relid, AccessShareLock);
	only_ours = has_log_policies(relid);
	foreach(cell, rel->rd_rsdesc ? rel->rd_rsdesc->policies : NIL)
	{
		RowSecurityPolicy *policy = lfirst(cell);

		if (strcmp(policy->policy_name, GRANTS_POLICY) != 0 &&
			strcmp(policy->policy_name, READ_ALL_POLICY) != 0)
			only_ours = false;
	}
	relation_close(rel, NoLock);
	return !only_ours ||
		   (has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA) && !was_granted_select(relid));
}
