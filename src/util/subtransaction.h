#ifndef ROWLOG_SUBTRANSACTION_H
#define ROWLOG_SUBTRANSACTION_H

/* Returns whether to keep what it did. */
typedef bool (*SubtransactionWork)(void *arg);

extern ErrorData *in_subtransaction(SubtransactionWork work, void *arg);

#endif
