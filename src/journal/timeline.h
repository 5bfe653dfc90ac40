#ifndef ROWLOG_TIMELINE_H
#define ROWLOG_TIMELINE_H

#include "format/value_text.h"
#include "journal/coverage.h"
#include "journal/lineage.h"
#include "util/span_map.h"

/* A table as it is now, and how its columns came to be so. */
typedef struct Timeline
{
	Relation rel;
	Oid relid;
	const char *name; /* qualified and quoted */
	TupleDesc desc;
	TextCodec *codecs;	   /* indexed like the columns */
	SpanMap *columns;	   /* from today's name to its Form_pg_attribute */
	int *key;			   /* indexes of the key's columns */
	TextCodec *key_codecs; /* without modifiers, which would round a key to another row's */
	int key_count;

	Coverage *coverage;
	List *journal;
	List *renames; /* the journal's renames and drops */
	List *keys;	   /* and its keys */
	List *gaps;	   /* and its gaps */
	List **events; /* and each column's rows, newest first */
	TableState *state;
	Lineage *lineage;
	TimestampTz lost_until; /* private to gap_times.c; 0 until it is needed */
} Timeline;

#define NO_COLUMN (-1)
#define column_name(table, index) NameStr(TupleDescAttr((table)->desc, index)->attname)

extern Timeline *timeline_open(Oid relid, LOCKMODE lockmode);
extern Timeline *timeline_open_for_entries(Oid relid);
extern void timeline_read_journal(Timeline *table);
extern void timeline_close(Timeline *table);
extern Span name_after(const Timeline *table, Span name, TimestampTz time, bool *dropped);
extern int column_now(const Timeline *table, Span name, TimestampTz time);
extern bool column_had_event(const Timeline *table, int column, JournalEvent event,
							 TimestampTz since);
extern bool column_had_gap(const Timeline *table, int column, TimestampTz since);
extern bool had_same_key(const Timeline *table, TimestampTz time);
extern void require_coverage(const Timeline *table, const char *why_not);
extern void refuse_row_security(Oid relid);

#endif
