#ifndef ROWLOG_OWNER_H
#define ROWLOG_OWNER_H

/* What become_role() undoes. */
typedef struct SavedRole
{
	Oid user;
	int flags;
} SavedRole;

extern SavedRole become_role(Oid role, int extra_flags);
extern void restore_role(SavedRole saved);
extern int pin_search_path(void);

#endif
