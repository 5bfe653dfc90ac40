#ifndef ROWLOG_REVERTING_H
#define ROWLOG_REVERTING_H

#include "format/log_columns.h"

/* The commands that a revert ran itself, each with the entry that it undid. */
typedef struct RevertCommands RevertCommands;

/* Those of the revert that is running, or NULL. */
extern RevertCommands *running_revert;

#define revert_is_running (running_revert != NULL)

extern RevertCommands *revert_commands_new(void);
extern void revert_commands_add(RevertCommands *commands, CommandId command, int64 undone_id);
extern bool revert_commands_find(const RevertCommands *commands, int64 command, int64 *undone_id);
extern void mark_reverting_entry(NewEntry *entry);

#endif
