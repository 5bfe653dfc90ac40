#ifndef ROWLOG_RECEIPT_FINDINGS_H
#define ROWLOG_RECEIPT_FINDINGS_H

#include "evidence/findings.h"
#include "evidence/records.h"

/* What the receipts of removals account for, all together. */
typedef struct RemovalAllowance
{
	int64 sealed_entries;
	TimestampTz before;
} RemovalAllowance;

extern void check_receipt_link(Evidence *evidence, Findings *findings, const Record *link);
extern RemovalAllowance list_receipts(Evidence *evidence, Findings *findings, int64 last_proved,
									  const char *unproved);

#endif
