#ifndef ROWLOG_KEY_SCAN_H
#define ROWLOG_KEY_SCAN_H

#include "reader/entry_scan.h"
#include "reader/steps.h"

/* Goes through many entries key by key, in the order of the keys' bytes. */
typedef struct KeyScan KeyScan;

/* What one transaction did at one key of one table, in order.  A keyless entry is alone. */
typedef struct StepGroup
{
	Step *steps;
	int count;
	bool ends_key; /* no later group has this key and table */
} StepGroup;

typedef enum GroupOrder
{
	GROUPS_IN_ORDER, /* a key's groups come in the order of the changes */
	GROUPS_APART	 /* in any order, for keys that need not be unique; names part tables too */
} GroupOrder;

typedef void (*StepVisitor)(Step *steps, int count, void *arg);

extern KeyScan *key_scan_begin(const EntryFilter *filter, GroupOrder order);
extern bool key_scan_next(KeyScan *scan, StepGroup *group);
extern void key_scan_end(KeyScan *scan);
extern void each_key(const EntryFilter *filter, StepVisitor visit, void *arg);

#endif
