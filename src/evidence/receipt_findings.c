/*
 * receipt_findings.c
 *		For verify(): check each receipt, and list each call that left some.
 */
#include "postgres.h"

#include "common/int.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "evidence/erasures.h"
#include "evidence/receipt_findings.h"

/* The receipts of one call, so far. */
typedef struct Call
{
	int64 number;
	int64 last_receipt;
	int64 entries;
	IdRange ids;
	const char *action;
	const char *table; /* its first receipt's, if that is to be listed */
	bool has_other_tables;
	const char *subject; /* what was done to the entries */
	const char *who_and_when;
	Sha256 terms; /* what all its receipts have in common */
} Call;

/* For each LINK_RECEIPT.  list_receipts() checks that the receipt has the hash that it claims. */
void
check_receipt_link(Evidence *evidence, Findings *findings, const Record *link)
{
	int64 number = record_number(link, LINK_NUMBER);
	Record *receipt = receipt_find(evidence, number);

	if (receipt == NULL ||
		!span_equal(record_span(receipt, RECEIPT_HASH), record_span(link, LINK_HASH)))
		add_problem(findings, NO_IDS,
					psprintf("receipt " INT64_FORMAT " was changed or removed", number));
}

/* A forger can make its hash right, so it must also list no fewer entries than it excuses. */
static bool
receipt_is_intact(Evidence *evidence, const Record *receipt)
{
	bool is_erasure = action_is_erasure(receipt_action(receipt));
	Sha256 claimed = record_hash(receipt, RECEIPT_HASH);
	Sha256 erasures;
	Sha256 found;

	if (record_number(receipt, RECEIPT_SEALED_ENTRIES) < 0 ||
		record_number(receipt, RECEIPT_SEALED_ENTRIES) > record_number(receipt, RECEIPT_ENTRIES) ||
		(is_erasure && !hash_erasures_of(evidence, receipt, &erasures)))
		return false;
	found = hash_receipt(evidence->hasher, receipt, is_erasure ? &erasures : NULL);
	return hash_equal(&found, &claimed) && receipt_key_is_intact(evidence, receipt);
}

static const char *
text_in(const Record *receipt, int column)
{
	return record_has(receipt, column) ? span_to_cstring(record_span(receipt, column)) : "unknown";
}

static const char *
table_in(const Record *receipt)
{
	return quote_qualified_identifier(text_in(receipt, RECEIPT_SCHEMA_NAME),
									  text_in(receipt, RECEIPT_TABLE_NAME));
}

static void
describe_columns(StringInfo text, ArrayType *columns)
{
	ArrayIterator iterator = array_create_iterator(columns, 0, NULL);
	int count = 0;
	Datum name;
	bool isnull;

	while (array_iterate(iterator, &name, &isnull))
		appendStringInfo(text, "%s %s", count++ == 0 ? " in" : ",",
						 isnull ? "NULL" : quote_identifier(span_to_cstring(span_of_text(name))));
	if (count == 0)
		appendStringInfoString(text, " in no column");
}

/* It shows all that limits what the receipt excuses, for the auditor to judge. */
static const char *
describe_subject(const Record *receipt)
{
	ReceiptAction action = receipt_action(receipt);
	StringInfo text = makeStringInfo();

	if (!action_is_erasure(action))
		return psprintf(
			" from before %s %s", timestamptz_to_str(record_number(receipt, RECEIPT_BEFORE)),
			action == ACTION_PRUNE ? "pruned" : psprintf("removed with %s", table_in(receipt)));

	appendStringInfoString(text, " erased");
	if (record_has(receipt, RECEIPT_COLUMNS))
		describe_columns(text, DatumGetArrayTypeP(receipt->columns[RECEIPT_COLUMNS].value));
	if (record_flag(receipt, RECEIPT_WITH_KEY))
		appendStringInfoString(text, ", with the key,");
	return text->data;
}

static const char *
describe_who_and_when(const Record *receipt)
{
	StringInfo text = makeStringInfo();

	appendStringInfo(text, "by %s", text_in(receipt, RECEIPT_LOGIN_ROLE));
	if (!span_equal(record_span(receipt, RECEIPT_LOGIN_ROLE),
					record_span(receipt, RECEIPT_ACTIVE_ROLE)))
		appendStringInfo(text, " as %s", text_in(receipt, RECEIPT_ACTIVE_ROLE));
	if (record_has(receipt, RECEIPT_AUTHOR))
		appendStringInfo(text, " for %s", text_in(receipt, RECEIPT_AUTHOR));
	appendStringInfo(text, " at %s", timestamptz_to_str(record_number(receipt, RECEIPT_AT)));
	return text->data;
}

static void
list_call(Findings *findings, const Call *call, int64 last_proved, const char *unproved)
{
	char *receipts = call->number == call->last_receipt
						 ? psprintf("receipt " INT64_FORMAT, call->number)
						 : psprintf("receipts " INT64_FORMAT " to " INT64_FORMAT, call->number,
									call->last_receipt);
	const char *tables =
		call->table == NULL
			? ""
			: psprintf(" for %s%s", call->table, call->has_other_tables ? " and other tables" : "");

	add_note(findings, call->ids,
			 psprintf("%s: %s%s%s %s (%s%s)", call->action, count_of_entries(call->entries), tables,
					  call->subject, call->who_and_when, receipts,
					  call->last_receipt > last_proved ? unproved : ""));
}

/* A forged receipt must not get to hide behind the description of an honest one. */
static Sha256
hash_terms(Hasher *hasher, const Record *receipt)
{
	static const int terms[] = {RECEIPT_CALL,		 RECEIPT_ACTION, RECEIPT_COLUMNS,
								RECEIPT_WITH_KEY,	 RECEIPT_BEFORE, RECEIPT_LOGIN_ROLE,
								RECEIPT_ACTIVE_ROLE, RECEIPT_STAMP};

	hash_begin(hasher, HASH_OF_RECEIPT);
	for (size_t i = 0; i < lengthof(terms); i++)
		hash_add_value(hasher, receipt_type.columns[terms[i]].type,
					   receipt->columns[terms[i]].value, receipt->columns[terms[i]].isnull);
	return hash_end(hasher);
}

/* Forged counts must not wrap round to a small sum. */
static void
add_entries(int64 *sum, int64 entries)
{
	if (pg_add_s64_overflow(*sum, Max(entries, 0), sum))
		*sum = PG_INT64_MAX;
}

static void
add_to_call(Call *call, const Record *receipt, Sha256 terms)
{
	ReceiptAction action = receipt_action(receipt);

	if (call->action == NULL)
		*call = (Call){.number = record_number(receipt, RECEIPT_NUMBER),
					   .ids = NO_IDS,
					   .action = action_name(action),
					   .table = action == ACTION_ERASE || action == ACTION_ERASE_COLUMN
									? table_in(receipt)
									: NULL,
					   .subject = describe_subject(receipt),
					   .who_and_when = describe_who_and_when(receipt),
					   .terms = terms};
	else if (call->table != NULL && !call->has_other_tables)
		call->has_other_tables = strcmp(call->table, table_in(receipt)) != 0;
	call->last_receipt = record_number(receipt, RECEIPT_NUMBER);
	add_entries(&call->entries, record_number(receipt, RECEIPT_ENTRIES));
	if (record_has(receipt, RECEIPT_FIRST_ID))
	{
		range_extend(&call->ids, record_number(receipt, RECEIPT_FIRST_ID));
		range_extend(&call->ids, record_number(receipt, RECEIPT_LAST_ID));
	}
}

/* The findings of the receipts after "last_proved" get "unproved" added. */
RemovalAllowance
list_receipts(Evidence *evidence, Findings *findings, int64 last_proved, const char *unproved)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_call = AllocSetContextCreate(caller, "rowlog call", ALLOCSET_DEFAULT_SIZES);
	RemovalAllowance allowance = {0, DT_NOBEGIN};
	Sql *sql = records_select(evidence, &receipt_type);
	Call call = {0};
	RecordCursor *cursor;
	Record *receipt;

	if (sql != NULL)
		sql_append(sql, " ORDER BY number");
	cursor = records_open(evidence, sql);
	MemoryContextSwitchTo(per_call);
	while ((receipt = records_next(cursor)) != NULL)
	{
		Sha256 terms = hash_terms(evidence->hasher, receipt);

		/* Else one could be slipped in among those that a digest covers. */
		if (record_number(receipt, RECEIPT_NUMBER) != call.last_receipt + 1)
			add_problem(findings, NO_IDS,
						psprintf("a receipt was added or removed after receipt " INT64_FORMAT,
								 call.last_receipt));
		if (call.action != NULL &&
			(!hash_equal(&terms, &call.terms) || call.last_receipt == last_proved))
		{
			list_call(findings, &call, last_proved, unproved);
			MemoryContextReset(per_call);
			call.action = NULL;
		}
		add_to_call(&call, receipt, terms);
		if (!receipt_is_intact(evidence, receipt))
			add_problem(findings, NO_IDS,
						psprintf("receipt " INT64_FORMAT ", or its list of entries, was changed",
								 call.last_receipt));
		else if (!action_is_erasure(receipt_action(receipt)))
		{
			add_entries(&allowance.sealed_entries, record_number(receipt, RECEIPT_SEALED_ENTRIES));
			allowance.before = Max(allowance.before, record_number(receipt, RECEIPT_BEFORE));
		}
	}
	if (call.action != NULL)
		list_call(findings, &call, last_proved, unproved);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_call);
	return allowance;
}
