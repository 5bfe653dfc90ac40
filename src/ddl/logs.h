/*
 * logs.h
 *		What the event triggers do for logs.  Each is called for every event, in a restore too,
 *		and connects to SPI only if it has work.
 */
#ifndef ROWLOG_DDL_LOGS_H
#define ROWLOG_DDL_LOGS_H

#include "commands/event_trigger.h"

extern void packed_logs_guard(const EventTriggerData *event);
extern void side_tables_follow(const EventTriggerData *event);
extern void log_policies_follow(const EventTriggerData *event);
extern void protect_logs_of(Oid relid);
extern void release_logs_before(const EventTriggerData *event);

#endif
