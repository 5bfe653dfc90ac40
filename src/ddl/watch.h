/*
 * watch.h
 *		Watched schemas, whose tables are logged as they arrive.
 */
#ifndef ROWLOG_WATCH_H
#define ROWLOG_WATCH_H

#include "commands/event_trigger.h"

/* The function in a watched schema that holds its settings. */
#define WATCH_FUNCTION "rowlog_watch"

typedef struct Watch
{
	Oid schema;
	Oid owner;			 /* of the function */
	List *except_tables; /* LIKE patterns, as char * */
	List *args;			 /* as enable() takes them, as char * */
} Watch;

/* watch_settings.c */
extern Watch *watch_find(Oid schema);
extern List *all_watches(void);
extern Oid watch_stray_owner(Oid schema);
extern bool is_like_pattern(const char *pattern);
extern bool watch_excepts(const Watch *watch, const char *table_name);
extern void watch_store(const Watch *watch);
extern void watch_remove(Oid schema);

/* watch.c */
extern bool is_watchable(Oid relid);
extern bool has_logging_trigger(Oid relid);
extern bool was_disabled(Oid relid);
extern List *with_hidden_columns(List *args, List *others);
extern bool watch_enable(Oid relid, List *args);
extern List *watch_warnings(Oid relid);

/* watch_events.c */
extern void watch_follow_log(const char *old_schema, const char *old_name, const char *schema,
							 const char *name);
extern void watch_follow(const EventTriggerData *event);

#endif
