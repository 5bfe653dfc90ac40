/*
 * owner.c
 *		Act as another role, and under a search_path that nobody can steer.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "util/owner.h"

/* The only user switch.  On an error, transaction abort switches back. */
SavedRole
become_role(Oid role, int extra_flags)
{
	SavedRole saved;

	GetUserIdAndSecContext(&saved.user, &saved.flags);
	SetUserIdAndSecContext(role, saved.flags | extra_flags | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	return saved;
}

void
restore_role(SavedRole saved)
{
	SetUserIdAndSecContext(saved.user, saved.flags);
}

/* Returns the level to hand to AtEOXact_GUC(). */
int
pin_search_path(void)
{
	int level = NewGUCNestLevel();

	set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	return level;
}
