/*
 * gap_records.c
 *		Seal the journal's rows that rowlog.gaps is made of.
 *
 * Each gets a link of its own, because they commit in no order that a range could describe.
 *
 * Adding a row could also change a gap: an end could shorten it, and an earlier start or end could
 * make the view take it for a repeat.  So the link of a row that starts or ends a gap, a "bound",
 * says once it can that the row is "settled": no open transaction may yet add one before it.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "config/extension.h"
#include "evidence/gap_records.h"
#include "reader/final.h"

#define GAP_EVENTS                                                                                 \
	"'uncovered', 'covered', 'resumed', 'gap', 'skip', 'rewrite column', 'drop table'"
#define NOT_SEALED PG_INT64_MAX

enum
{
	GAP_TABLE_ID,
	GAP_SEQ,
	GAP_AT,
	GAP_EVENT,
	GAP_SUBJECT,
	GAP_DETAIL,
	GAP_LOGIN_ROLE,
	GAP_TRANSACTION_ID,
	GAP_STAMP,
	GAP_SCHEMA_NAME,
	GAP_TABLE_NAME,
	GAP_REL,
	NUM_GAP_COLUMNS
};

static const RecordColumn gap_columns[NUM_GAP_COLUMNS] = {
	[GAP_TABLE_ID] = {"table_id", INT8OID},		[GAP_SEQ] = {"seq", INT8OID},
	[GAP_AT] = {"at", TIMESTAMPTZOID},			[GAP_EVENT] = {"event", TEXTOID},
	[GAP_SUBJECT] = {"subject", TEXTOID},		[GAP_DETAIL] = {"detail", TEXTOID},
	[GAP_LOGIN_ROLE] = {"login_role", TEXTOID}, [GAP_TRANSACTION_ID] = {"transaction_id", INT8OID},
	[GAP_STAMP] = {"stamp", TIMESTAMPTZOID},	[GAP_SCHEMA_NAME] = {"schema_name", TEXTOID},
	[GAP_TABLE_NAME] = {"table_name", TEXTOID}, [GAP_REL] = {"rel", TABLE_TYPE},
};

static const RecordType gap_type = {NULL, gap_columns, NUM_GAP_COLUMNS, GAP_REL};

typedef struct GapRecord
{
	Sha256 hash;
	int64 table_id;
	int64 seq;
	Oid rel;
	const char *table;	/* its name, if this row is a bound */
	int64 sealed_after; /* how many seals */
	int64 settled_after;
} GapRecord;

struct GapCheck
{
	TableBindings *bindings;
	Findings *findings;
	SpanMap *by_hash;
	List *bounds;
};

static Sha256
hash_gap_record(Evidence *evidence, const Record *record)
{
	hash_begin(evidence->hasher, HASH_OF_GAP);
	hash_add_record(evidence->hasher, &gap_type, record);
	return hash_end(evidence->hasher);
}

static bool
is_bound(const Record *record)
{
	Span event = record_span(record, GAP_EVENT);

	return span_equal(event, span_of("uncovered")) || span_equal(event, span_of("covered")) ||
		   span_equal(event, span_of("resumed")) || span_equal(event, span_of("drop table"));
}

/*
 * The rows with a lower seq are settled, under any later snapshot.  A row's seq is no less than the
 * time at which it was added, and its transaction keeps the journal locked.
 */
static int64
first_unsettled_seq(void)
{
	TimestampTz now = GetCurrentTimestamp();

	return has_open_writers(get_relname_relid("journal", extension_schema())) ? PG_INT64_MIN : now;
}

static void
link_gap_record(Chain *chain, const Record *record, Sha256 hash, bool settled)
{
	Record *link = link_new(LINK_GAP);

	link->columns[LINK_TABLE_ID] = record->columns[GAP_TABLE_ID];
	link->columns[LINK_NUMBER] = record->columns[GAP_SEQ];
	link->columns[LINK_NEWEST] = record->columns[GAP_AT];
	link->columns[LINK_SCHEMA_NAME] = record->columns[GAP_SCHEMA_NAME];
	link->columns[LINK_TABLE_NAME] = record->columns[GAP_TABLE_NAME];
	record_set(link, LINK_HASH, hash_to_bytea(&hash));
	record_set(link, LINK_SETTLED, BoolGetDatum(settled));
	chain_append(chain, link);
}

/* Links those of the log's tables, present and past, that the chain lacks. */
void
seal_gap_records(Chain *chain)
{
	Evidence *evidence = chain->evidence;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext per_row = AllocSetContextCreate(caller, "rowlog gap", ALLOCSET_DEFAULT_SIZES);
	RecordCursor *cursor = records_open(evidence, select_links(evidence, LINK_GAP));
	SpanMap *sealed = spanmap_new(0);
	SpanMap *settled = spanmap_new(0);
	Sql *sql = records_select(evidence, &gap_type);
	int64 unsettled = first_unsettled_seq();
	Record *record;

	while ((record = records_next(cursor)) != NULL)
		*spanmap_slot(record_flag(record, LINK_SETTLED) ? settled : sealed,
					  span_copy(record_span(record, LINK_HASH))) = chain;

	sql_append(
		sql,
		" WHERE event IN (" GAP_EVENTS ") AND table_id IN"
		" (SELECT table_id FROM rowlog.journal WHERE other = ANY (%s)) ORDER BY seq, table_id",
		sql_parameter(sql, OIDARRAYOID,
					  oid_array(find_all_inheritors(evidence->log, NoLock, NULL))));
	PushActiveSnapshot(GetLatestSnapshot());
	cursor = records_open(evidence, sql);
	MemoryContextSwitchTo(per_row);
	while ((record = records_next(cursor)) != NULL)
	{
		Sha256 hash = hash_gap_record(evidence, record);
		bool settles = is_bound(record) && record_number(record, GAP_SEQ) < unsettled;

		if (spanmap_get(settled, SPAN_OF_VARIABLE(hash)) == NULL &&
			(settles || spanmap_get(sealed, SPAN_OF_VARIABLE(hash)) == NULL))
			link_gap_record(chain, record, hash, settles);
		MemoryContextReset(per_row);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(per_row);
	PopActiveSnapshot();
}

static const char *
table_named(Span schema_name, Span table_name)
{
	if (table_name.data == NULL)
		return "a dropped table";
	return quote_qualified_identifier(span_to_cstring(schema_name), span_to_cstring(table_name));
}

GapCheck *
gap_check_begin(Evidence *evidence, TableBindings *bindings, Findings *findings)
{
	GapCheck *check = palloc(sizeof(GapCheck));
	Sql *sql = records_select(evidence, &gap_type);
	RecordCursor *cursor;
	Record *record;

	*check = (GapCheck){bindings, findings, spanmap_new(0)};
	sql_append(sql, " WHERE event IN (" GAP_EVENTS ")");
	cursor = records_open(evidence, sql);
	while ((record = records_next(cursor)) != NULL)
	{
		GapRecord *gap = palloc(sizeof(GapRecord));
		void **slot;

		*gap = (GapRecord){
			hash_gap_record(evidence, record), record_number(record, GAP_TABLE_ID),
			record_number(record, GAP_SEQ),	   DatumGetObjectId(record->columns[GAP_REL].value),
			.sealed_after = NOT_SEALED,		   .settled_after = NOT_SEALED};

		/* A journal that was loaded twice has each row twice. */
		if (*(slot = spanmap_slot(check->by_hash, SPAN_OF_VARIABLE(gap->hash))) != NULL)
			continue;
		*slot = gap;
		if (is_bound(record))
		{
			gap->table = table_named(record_span(record, GAP_SCHEMA_NAME),
									 record_span(record, GAP_TABLE_NAME));
			check->bounds = lappend(check->bounds, gap);
		}
	}
	return check;
}

/* For each LINK_GAP. */
void
gap_check_link(GapCheck *check, const Record *link, int64 seals_passed)
{
	Sha256 hash = record_hash(link, LINK_HASH);
	GapRecord *gap = spanmap_get(check->by_hash, SPAN_OF_VARIABLE(hash));

	if (gap != NULL)
		gap->sealed_after = Min(gap->sealed_after, seals_passed);
	if (gap != NULL && record_flag(link, LINK_SETTLED))
		gap->settled_after = Min(gap->settled_after, seals_passed);
	if (gap == NULL || !rel_is_table(check->bindings, gap->rel, gap->table_id))
		add_problem(check->findings, NO_IDS,
					psprintf("the journal's record of a gap in %s, or of its end, at %s was "
							 "changed or removed",
							 table_named(record_span(link, LINK_SCHEMA_NAME),
										 record_span(link, LINK_TABLE_NAME)),
							 timestamptz_to_str(record_number(link, LINK_NEWEST))));
}

/* By table, then the latest first. */
static int
compare_bounds(const ListCell *left, const ListCell *right)
{
	const GapRecord *a = lfirst(left);
	const GapRecord *b = lfirst(right);

	if (a->table_id != b->table_id)
		return a->table_id < b->table_id ? -1 : 1;
	if (a->seq != b->seq)
		return a->seq > b->seq ? -1 : 1;
	return (a->settled_after > b->settled_after) - (a->settled_after < b->settled_after);
}

/* Finds the bounds that were added before a settled one. */
void
gap_check_end(GapCheck *check)
{
	const GapRecord *first_settled = NULL;
	ListCell *cell;

	list_sort(check->bounds, compare_bounds);
	foreach(cell, check->bounds)
	{
		const GapRecord *gap = lfirst(cell);

		if (first_settled == NULL || first_settled->table_id != gap->table_id ||
			gap->settled_after < first_settled->settled_after)
			first_settled = gap;
		if (gap->sealed_after > first_settled->settled_after)
			add_problem(
				check->findings, NO_IDS,
				psprintf("the start or end of a gap in %s was added to the journal, out of order",
						 gap->table));
	}
}
