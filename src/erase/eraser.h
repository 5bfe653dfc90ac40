/*
 * eraser.h
 *		Take values out of one log's entries, and leave a receipt for it.
 */
#ifndef ROWLOG_ERASER_H
#define ROWLOG_ERASER_H

#include "evidence/erasures.h"
#include "format/decode.h"
#include "journal/timeline.h"
#include "store/rewrite.h"

/* One call's use of one log. */
typedef struct ErasedLog
{
	Evidence *evidence;
	Rewriter *rewriter;
	int64 first_receipt; /* 0 until there is one */
} ErasedLog;

/* A key, and what stands for it in all the logs of its table. */
typedef struct KeyToken
{
	Span key;
	Span token;
	int64 last_row; /* that had it */
} KeyToken;

typedef struct KeyTokens
{
	MemoryContext context;
	SpanMap *by_key;
	int64 row;				  /* counts the rows that are erased */
	List *of_row;			  /* the KeyTokens that the present one has had */
	TimestampTz newest_entry; /* that got one */
} KeyTokens;

/* What to erase for one receipt.  The caller sets all but the last field. */
typedef struct Eraser
{
	ReceiptAction action;
	bool all_columns;
	List *columns;		   /* of char *: last names */
	const Timeline *table; /* that the entries are of, if it exists */
	List *journal;		   /* or else what the journal has on their table */
	KeyTokens *tokens;	   /* NULL keeps the keys */
	ErasedLog *log;
	Erasure *erasure;
} Eraser;

extern void take_turns_for_tables(List *relids);
extern ErasedLog *erased_log(List **logs, Oid log);
extern void close_erased_logs(List *logs);

extern KeyTokens *key_tokens_new(void);
extern void key_tokens_next_row(KeyTokens *tokens);
extern Span key_token(KeyTokens *tokens, Span key);

extern Record *eraser_begin(Eraser *eraser);
extern void describe_table(Record *receipt, const Timeline *table);
extern void erase_entry(const WholeEntry *entry, void *eraser);
extern void erase_ids(Eraser *eraser, const int64 *ids, int count);
extern int64 eraser_end(Eraser *eraser);

extern EntrySource source_of(const WholeEntry *entry);
extern Fields fields_of(const WholeEntry *entry);
extern List *column_list_argument(FunctionCallInfo fcinfo, int number);

#endif
