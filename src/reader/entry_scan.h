#ifndef ROWLOG_ENTRY_SCAN_H
#define ROWLOG_ENTRY_SCAN_H

#include "reader/entry.h"
#include "util/sql.h"

/* A range of numbers or times, with both ends.  Left as zeros, it lets everything pass. */
typedef struct Bounds
{
	bool given;
	int64 first;
	int64 last;
} Bounds;

#define BOUNDS_BETWEEN(first, last) ((Bounds){true, (first), (last)})
#define BOUNDS_FROM(first) BOUNDS_BETWEEN(first, PG_INT64_MAX)
#define BOUNDS_UP_TO(last) BOUNDS_BETWEEN(PG_INT64_MIN, last)
#define BOUNDS_EXACTLY(value) BOUNDS_BETWEEN(value, value)

typedef enum EntryOrder
{
	IN_ANY_ORDER,
	IN_ID_ORDER,
	IN_REVERSE_ID_ORDER
} EntryOrder;

/* Which entries of a log to read.  An entry must meet every condition that is not zero. */
typedef struct EntryFilter
{
	Oid log;
	LogColumnSet columns; /* wanted for entry_column(); VALUE_COLUMNS for entry_fields() */

	Oid table;				 /* a live table, under any name that it has had */
	const char *schema_name; /* as the entry has them */
	const char *table_name;
	Bounds id;
	const int64 *ids;
	int id_count;
	Bounds transaction_id;
	Bounds stamp;
	Bounds changed_at;
	const char *revision_id;
	const char *first_key; /* pk or old_pk lies between these two, as bytes */
	const char *last_key;
	List *other_tables; /* of Oid: values of rel to take besides "table" */

	/* For any other condition.  It sees each entry that meets those above. */
	bool (*accept)(const Entry *entry, void *arg);
	void *accept_arg;

	/* For entries_scan() alone. */
	EntryOrder order;
	int64 limit;	  /* counts the entries that "accept" turns down too */
	bool walks_index; /* for an order without a sort, whatever the statistics say */
} EntryFilter;

/* The entry, and what the visitor allocates, last until it returns.  False ends the scan. */
typedef bool (*EntryVisitor)(const Entry *entry, void *arg);

/* A query for the entries of one key after another. */
typedef struct KeyQuery KeyQuery;

extern bool entries_scan(const EntryFilter *filter, EntryVisitor visit, void *arg);
extern int64 last_entry_id(Oid log);
extern bool log_has_entries(Oid log, Datum ids, Datum times);
extern KeyQuery *key_query_prepare(const EntryFilter *filter);
extern KeyQuery *old_value_query_prepare(const EntryFilter *filter, const char *column,
										 bool updates_only);
extern bool key_query_run(KeyQuery *query, Span key, EntryVisitor visit, void *arg);

#endif
