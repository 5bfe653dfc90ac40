/*
 * oid_list.h
 *		Lists of OIDs as sets.  The server's own list functions are quadratic for that.
 */
#ifndef ROWLOG_OID_LIST_H
#define ROWLOG_OID_LIST_H

#include "nodes/pg_list.h"

/* Sorts the list in place, and returns it. */
static inline List *
without_repeats(List *oids)
{
	list_sort(oids, list_oid_cmp);
	list_deduplicate_oid(oids);
	return oids;
}

static inline int
compare_oid_cells(const void *a, const void *b)
{
	return list_oid_cmp(a, b);
}

/* For a list that without_repeats() has returned. */
static inline bool
sorted_list_has(const List *oids, Oid oid)
{
	ListCell key = {.oid_value = oid};

	return oids != NIL && bsearch(&key, list_head(oids), list_length(oids), sizeof(ListCell),
								  compare_oid_cells) != NULL;
}

#endif
