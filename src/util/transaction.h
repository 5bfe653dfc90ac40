/*
 * transaction.h
 *		The id by which entries and the journal name a transaction.
 */
#ifndef ROWLOG_TRANSACTION_H
#define ROWLOG_TRANSACTION_H

#include "access/xact.h"

/* What pg_current_xact_id() gives, as a bigint.  It assigns an id if there is none yet. */
static inline int64
top_transaction_id(void)
{
	return (int64) U64FromFullTransactionId(GetTopFullTransactionId());
}

#endif
