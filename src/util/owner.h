#ifndef ROWLOG_OWNER_H
#define ROWLOG_OWNER_H

/* The caller's user, security flags and settings, for owner_end() to put back. */
typedef struct OwnerScope
{
	Oid user;
	int flags;
	int settings_level; /* 0 while the settings are still the caller's */
} OwnerScope;

extern OwnerScope owner_begin(Oid owner, int extra_flags);
extern OwnerScope owner_stay_caller(void);
extern void owner_end(OwnerScope scope);

/* The two halves of owner_begin(), for the write path, which can mostly do without the second. */
extern OwnerScope owner_switch_user(Oid owner, int extra_flags);
extern void owner_isolate_settings(OwnerScope *scope);

extern int pin_search_path(void);

#endif
