#ifndef ROWLOG_EXTENSION_H
#define ROWLOG_EXTENSION_H

#define INTERNAL_SCHEMA "rowlog_internal"

/* The extension's trigger functions. */
#define LOGGING_FUNCTION "t_rowlog_aiud"
#define LEAF_TRUNCATE_FUNCTION "t_rowlog_leaf_truncate"
#define REMOVAL_FUNCTION "t_rowlog_removal"

extern Oid extension_schema(void);
extern bool extension_is_current(void);
extern void require_current_extension(void);
extern Oid extension_function(const char *name);

#endif
