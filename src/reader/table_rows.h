#ifndef ROWLOG_TABLE_ROWS_H
#define ROWLOG_TABLE_ROWS_H

#include "journal/gap_times.h"
#include "reader/moment.h"
#include "reader/row_history.h"

/* One table's rows, read from its logs as they are asked for, and each only once. */
typedef struct TableRows
{
	Timeline *table;
	List *sources; /* of LogSource */

	/* Private: */
	SpanMap *by_key;
	SpanMap *by_entry;
	Spill *spill; /* for keyless entries */
} TableRows;

/* One row, from its INSERT or the log's beginning to its DELETE or today. */
typedef struct LoggedRow
{
	Moment *entries; /* in order; none if the row has not changed since logging began */
	int count;
	Period life;
	Span live_key;	 /* where to look for it in the table; NULL if it is gone, or has no key */
	Span shared_key; /* at which it cannot be told from another row, if there is one */
	bool keyless;	 /* an entry that no key ties to others, standing for its row */
	void *extra;	 /* for the caller's use */
} LoggedRow;

extern TableRows *table_rows_open(Timeline *table, LogColumnSet columns, HistoryUse use);
extern List *rows_at_key(TableRows *rows, Span key);
extern LoggedRow *row_of_entry(TableRows *rows, Moment moment);
extern LoggedRow *row_of_keyless_entry(TableRows *rows, Moment moment);
extern void require_distinct_row(const Timeline *table, const LoggedRow *row);
extern bool entry_has_key(const Timeline *table, const Entry *entry);

#endif
