/*
 * owner.c
 *		Run as an object's owner, as VACUUM and amcheck do.
 *
 * Code that the owner put on the object runs with the owner's rights, so the caller must not
 * steer it through search_path, and it must leave nothing behind in the caller's session.
 * After an error there is nothing to call: aborting the (sub)transaction puts all of it back.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "compat.h"
#include "util/owner.h"

/* Becomes the owner, in a security-restricted operation with a safe search_path. */
OwnerScope
owner_begin(Oid owner, int extra_flags)
{
	OwnerScope scope = owner_switch_user(owner, extra_flags);

	owner_isolate_settings(&scope);
	return scope;
}

/* A scope that isolates the settings, but keeps the caller's rights. */
OwnerScope
owner_stay_caller(void)
{
	OwnerScope scope = {.settings_level = pin_search_path()};

	GetUserIdAndSecContext(&scope.user, &scope.flags);
	return scope;
}

/* Becomes the caller again, and undoes whatever was SET meanwhile. */
void
owner_end(OwnerScope scope)
{
	if (scope.settings_level != 0)
		AtEOXact_GUC(false, scope.settings_level);
	SetUserIdAndSecContext(scope.user, scope.flags);
}

/* Call owner_isolate_settings() before any code runs that could read or change a setting. */
OwnerScope
owner_switch_user(Oid owner, int extra_flags)
{
	OwnerScope scope = {0};

	GetUserIdAndSecContext(&scope.user, &scope.flags);
	SetUserIdAndSecContext(owner, scope.flags | extra_flags | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	return scope;
}

/* Does nothing the second time. */
void
owner_isolate_settings(OwnerScope *scope)
{
	if (scope->settings_level == 0)
		scope->settings_level = pin_search_path();
}

/* For code that keeps the caller's rights.  Returns the level to hand to AtEOXact_GUC(). */
int
pin_search_path(void)
{
	int level = NewGUCNestLevel();

	if (strcmp(namespace_search_path, SAFE_SEARCH_PATH) != 0)
		RestrictSearchPath();
	return level;
}
