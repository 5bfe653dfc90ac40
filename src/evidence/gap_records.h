#ifndef ROWLOG_GAP_RECORDS_H
#define ROWLOG_GAP_RECORDS_H

#include "evidence/findings.h"
#include "evidence/table_bindings.h"

/* The journal's records of gaps, while verify() follows the chain. */
typedef struct GapCheck GapCheck;

extern void seal_gap_records(Chain *chain);
extern GapCheck *gap_check_begin(Evidence *evidence, TableBindings *bindings, Findings *findings);
extern void gap_check_link(GapCheck *check, const Record *link, int64 seals_passed);
extern void gap_check_end(GapCheck *check);

#endif
