#ifndef ROWLOG_DDL_SIDE_TABLES_H
#define ROWLOG_DDL_SIDE_TABLES_H

#include "commands/event_trigger.h"

extern void side_tables_follow(const EventTriggerData *event);

#endif
