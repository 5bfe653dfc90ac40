/*
 * findings.c
 *		The rows that verify() returns.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "evidence/findings.h"

static void
add_row(Findings *findings, bool ok, IdRange ids, const char *text)
{
	Datum values[] = {BoolGetDatum(ok), Int64GetDatum(ids.first), Int64GetDatum(ids.last),
					  CStringGetTextDatum(text)};
	bool isnull[] = {false, ids.first > ids.last, ids.first > ids.last, false};

	tuplestore_putvalues(findings->result->setResult, findings->result->setDesc, values, isnull);
}

void
add_note(Findings *findings, IdRange ids, const char *text)
{
	add_row(findings, true, ids, text);
}

void
add_problem(Findings *findings, IdRange ids, const char *text)
{
	findings->problems++;
	add_row(findings, false, ids, text);
}

char *
count_of_entries(int64 count)
{
	return psprintf(INT64_FORMAT " %s", count, count == 1 ? "entry" : "entries");
}
