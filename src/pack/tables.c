/*
 * tables.c
 *		Store packs in a log's side tables, and fetch them.
 *
 * Nothing here is ever toasted, and a pack is cut into pieces instead.  A TOAST table has no row
 * security, so pg_read_all_data would read there what the log's policies hide.
 *
 * The tables are used through their access methods: whoever comes here has been checked against
 * the log, and a query for each pack would cost more than the pack.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "config/side_tables.h"
#include "format/table_ref.h"
#include "pack/tables.h"
#include "util/catalog.h"
#include "util/owner.h"

/* Four such rows fill a page of the usual size. */
#define PIECE_SIZE 1992

/* Most packs are no larger, and are fetched in one step. */
#define HEAD_SIZE (16 * PIECE_SIZE)

/* The columns, counted from 0.  Each of a summary's bounds has a low, a high and a scale. */
#define SUMMARY_LOW(position) (2 * (position))
#define SUMMARY_HIGH(position) (2 * (position) + 1)
#define SUMMARY_ENTRIES 8
#define SUMMARY_SIZE 9
#define SUMMARY_SCALE(position) (9 + (position))
#define SUMMARY_HAS_NAMED_REVISIONS 13
#define SUMMARY_RELS 14

#define CONTENT_LAST_ID 0
#define CONTENT_REL 1
#define CONTENT_NAME 2
#define CONTENT_TERMS 3

#define PIECE_LAST_ID 0
#define PIECE_NUMBER 1
#define PIECE_BYTES 2

#define MAX_COLUMNS 15

/* Stand-ins for the types that have no fixed OID. */
#define TABLE_REF ANYELEMENTOID
#define TABLE_REFS ANYARRAYOID

#define RECORD_REMOVALS                                                                            \
	"CREATE TRIGGER t_rowlog_removal BEFORE DELETE OR TRUNCATE ON %1$s"                            \
	" EXECUTE FUNCTION rowlog_internal.t_rowlog_pack_removal();"                                   \
	"ALTER TABLE %1$s ENABLE ALWAYS TRIGGER t_rowlog_removal;"

static const struct
{
	const char *kind;
	Oid types[MAX_COLUMNS + 1];
	const char *definition;
} relations[NUM_PACK_RELATIONS] = {
	[PACK_SUMMARIES] =
		{"packs",
		 {INT8OID, INT8OID, INT8OID, INT8OID, TIMESTAMPTZOID, TIMESTAMPTZOID, TIMESTAMPTZOID,
		  TIMESTAMPTZOID, INT4OID, INT4OID, INT2OID, INT2OID, INT2OID, BOOLOID, TABLE_REFS},
		 "CREATE TABLE %1$s (first_id bigint, last_id bigint,"
		 " first_transaction_id bigint, last_transaction_id bigint,"
		 " first_stamp timestamptz, last_stamp timestamptz,"
		 " first_changed_at timestamptz, last_changed_at timestamptz,"
		 " entries integer NOT NULL, size integer NOT NULL,"
		 " transaction_id_scale smallint, stamp_scale smallint, changed_at_scale smallint,"
		 " has_named_revisions boolean NOT NULL,"
		 " rels rowlog.table_ref[] NOT NULL, PRIMARY KEY (last_id, first_id));"
		 "ALTER TABLE %1$s ALTER rels SET STORAGE PLAIN, ALTER rels SET STATISTICS 0;"
		 "CREATE INDEX ON %1$s (transaction_id_scale, last_transaction_id, first_transaction_id);"
		 "CREATE INDEX ON %1$s (stamp_scale, last_stamp, first_stamp);"
		 "CREATE INDEX ON %1$s (changed_at_scale, last_changed_at, first_changed_at);" RECORD_REMOVALS},
	[PACK_CONTENTS] =
		{"contents",
		 {INT8OID, TABLE_REF, TEXTOID, INT4ARRAYOID},
		 "CREATE TABLE %1$s (last_id bigint NOT NULL, rel rowlog.table_ref NOT NULL,"
		 " table_name text COLLATE \"C\", key_terms integer[] NOT NULL);"
		 "ALTER TABLE %1$s ALTER table_name SET STORAGE PLAIN, ALTER key_terms SET STORAGE PLAIN,"
		 " ALTER key_terms SET STATISTICS 0;"
		 "CREATE INDEX ON %1$s (rel oid_ops, last_id);"
		 "CREATE INDEX ON %1$s (table_name, last_id);"
		 "CREATE INDEX ON %1$s USING gin (key_terms) WITH (fastupdate = off);" RECORD_REMOVALS},
	[PACK_PIECES] = {"pieces",
					 {INT8OID, INT4OID, BYTEAOID},
					 "CREATE TABLE %1$s (last_id bigint, piece integer, bytes bytea NOT NULL,"
					 " PRIMARY KEY (last_id, piece));"
					 "ALTER TABLE %1$s ALTER bytes SET STORAGE PLAIN,"
					 " ALTER bytes SET STATISTICS 0;" RECORD_REMOVALS},
};

/* Indexes are known by their columns, since a name can change. */
static const struct
{
	PackRelation relation;
	int count;
	int columns[3];
} indexes[NUM_PACK_INDEXES] = {
	[PACKS_BY_ID] = {PACK_SUMMARIES, 2, {SUMMARY_HIGH(0), SUMMARY_LOW(0)}},
	[PACKS_BY_TRANSACTION] = {PACK_SUMMARIES,
							  3,
							  {SUMMARY_SCALE(1), SUMMARY_HIGH(1), SUMMARY_LOW(1)}},
	[PACKS_BY_STAMP] = {PACK_SUMMARIES, 3, {SUMMARY_SCALE(2), SUMMARY_HIGH(2), SUMMARY_LOW(2)}},
	[PACKS_BY_CLOCK] = {PACK_SUMMARIES, 3, {SUMMARY_SCALE(3), SUMMARY_HIGH(3), SUMMARY_LOW(3)}},
	[CONTENTS_BY_REL] = {PACK_CONTENTS, 2, {CONTENT_REL, CONTENT_LAST_ID}},
	[CONTENTS_BY_NAME] = {PACK_CONTENTS, 2, {CONTENT_NAME, CONTENT_LAST_ID}},
	[CONTENTS_BY_KEY] = {PACK_CONTENTS, 1, {CONTENT_TERMS}},
	[PIECES_IN_ORDER] = {PACK_PIECES, 2, {PIECE_LAST_ID, PIECE_NUMBER}},
};

/* The last log whose tables were looked up, until any relation changes. */
static struct
{
	Oid log;
	Oid relids[NUM_PACK_RELATIONS];
	Oid table_ref;
} known;

/* The caller has locked the log, which keeps the answer true. */
bool
log_is_packed(Oid log)
{
	return OidIsValid(side_table_find(log, PACKED_ROWS_KIND));
}

bool
has_pack_tables(Oid log)
{
	return OidIsValid(side_table_find(log, relations[PACK_SUMMARIES].kind));
}

bool
is_pack_table(Oid log, Oid relid)
{
	for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
		if (side_table_find(log, relations[which].kind) == relid)
			return true;
	return false;
}

/* The caller has locked the log exclusively, so that no plan misses the foreign table. */
void
pack_tables_create(Oid log)
{
	for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
		side_table_ensure(log, relations[which].kind, relations[which].definition);
	side_table_ensure(log, PACKED_ROWS_KIND,
					  "CREATE FOREIGN TABLE %1$s () INHERITS (%2$s) SERVER " PACK_SERVER);
}

void
pack_tables_drop(Oid log)
{
	side_table_drop(log, PACKED_ROWS_KIND);
	for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
		side_table_drop(log, relations[which].kind);
}

static void
forget_known_log(Datum arg, Oid relid)
{
	known.log = InvalidOid;
}

/* The caller has locked the log. */
Oid
pack_table_of(Oid log, PackRelation which)
{
	static bool watching;

	if (!watching)
		CacheRegisterRelcacheCallback(forget_known_log, (Datum) 0);
	watching = true;
	if (known.log == log)
		return known.relids[which];

	known.log = InvalidOid;
	for (PackRelation each = 0; each < NUM_PACK_RELATIONS; each++)
		if (!OidIsValid(known.relids[each] = side_table_find(log, relations[each].kind)))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
					errmsg("packed log %s lacks its table of %s", qualified_name(log),
						   relations[each].kind),
					errhint("Restore it with its indexes and triggers."));
	known.table_ref = table_ref_type();
	known.log = log;
	return known.relids[which];
}

static void
report_altered(Relation rel, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pack table %s is not as rowlog made it", qualified_name(RelationGetRelid(rel))),
			errdetail("%s", detail), errhint("Restore it with its indexes and triggers."));
}

static void
check_columns(Relation rel, const Oid *types)
{
	TupleDesc desc = RelationGetDescr(rel);
	bool fits = rel->rd_rel->relkind == RELKIND_RELATION && desc->natts <= MAX_COLUMNS &&
				!OidIsValid(types[desc->natts]);

	for (int i = 0; fits && i < desc->natts; i++)
	{
		Oid type = TupleDescAttr(desc, i)->atttypid;

		if (types[i] == TABLE_REFS)
			fits = OidIsValid(type) && get_element_type(type) == known.table_ref;
		else
			fits = OidIsValid(type) && type == (types[i] == TABLE_REF ? known.table_ref : types[i]);
	}
	if (!fits)
		report_altered(rel, "Its columns differ.");
}

/* The caller has locked the log.  Only pack_insert() needs no snapshot. */
PackTables *
pack_tables_open(Oid log, LOCKMODE lockmode, Snapshot snapshot)
{
	PackTables *tables = palloc0(sizeof(PackTables));

	*tables = (PackTables){CurrentMemoryContext, log, lockmode, snapshot};
	for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
	{
		tables->relations[which] = table_open(pack_table_of(log, which), lockmode);
		check_columns(tables->relations[which], relations[which].types);
		tables->rows[which] = table_slot_create(tables->relations[which], NULL);
	}
	return tables;
}

/* Keeps the locks. */
void
pack_tables_close(PackTables *tables)
{
	if (tables->summary_lookup != NULL)
		index_endscan(tables->summary_lookup);
	if (tables->piece_lookup != NULL)
		index_endscan(tables->piece_lookup);
	for (PackIndex which = 0; which < NUM_PACK_INDEXES; which++)
		if (tables->indexes[which] != NULL)
			index_close(tables->indexes[which], NoLock);
	for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
	{
		ExecDropSingleTupleTableSlot(tables->rows[which]);
		table_close(tables->relations[which], NoLock);
	}
	pfree(tables);
}

/* Whether it is a whole and ascending index on those columns, with built-in operators. */
static bool
is_index(Oid relid, PackIndex which)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(relid));
	Form_pg_index index;
	bool fits;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return false;
	index = (Form_pg_index) GETSTRUCT(tuple);
	fits = index->indisvalid && index->indnkeyatts == indexes[which].count &&
		   heap_attisnull(tuple, Anum_pg_index_indpred, NULL);
	for (int i = 0; fits && i < index->indnkeyatts; i++)
		fits = index->indkey.values[i] == indexes[which].columns[i] + 1 &&
			   ((int2vector *) DatumGetPointer(
					SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indoption, &isnull)))
					   ->values[i] == 0 &&
			   get_index_column_opclass(relid, i + 1) < FirstNormalObjectId;
	ReleaseSysCache(tuple);
	return fits;
}

/* Whether reading the log needs this index of "relid", and no other could stand in for it. */
bool
is_needed_pack_index(Oid log, Oid relid, Oid index)
{
	for (PackIndex which = 0; which < NUM_PACK_INDEXES; which++)
		if (is_index(index, which) &&
			side_table_find(log, relations[indexes[which].relation].kind) == relid)
		{
			Relation rel = table_open(relid, AccessShareLock);
			int count = 0;
			ListCell *cell;

			foreach(cell, RelationGetIndexList(rel))
				count += is_index(lfirst_oid(cell), which);
			table_close(rel, AccessShareLock);
			return count == 1;
		}
	return false;
}

Relation
pack_index(PackTables *tables, PackIndex which)
{
	Relation rel = tables->relations[indexes[which].relation];
	ListCell *cell;

	if (tables->indexes[which] != NULL)
		return tables->indexes[which];
	foreach(cell, RelationGetIndexList(rel))
		if (is_index(lfirst_oid(cell), which))
		{
			Relation index = index_open(lfirst_oid(cell), AccessShareLock);

			if (index->rd_rel->relam == (which == CONTENTS_BY_KEY ? GIN_AM_OID : BTREE_AM_OID))
				return tables->indexes[which] = index;
			index_close(index, AccessShareLock);
		}
	report_altered(rel, "One of its indexes is missing.");
	pg_unreachable();
}

/* The caller gives it its keys with index_rescan(), and ends it. */
IndexScanDesc
pack_index_scan(PackTables *tables, PackIndex which, int key_count)
{
	MemoryContext caller = MemoryContextSwitchTo(tables->context);
	IndexScanDesc scan = begin_index_scan(tables->relations[indexes[which].relation],
										  pack_index(tables, which), tables->snapshot, key_count);

	MemoryContextSwitchTo(caller);
	return scan;
}

/*
 * A btree cannot find the ranges that hold a value, unless it knows how wide they can be.  So the
 * bounds are indexed by scale first, and those of a scale differ by less than this.
 */
int64
pack_scale_width(LogField field, int scale)
{
	if (scale == NUM_SCALES - 1)
		return PG_INT64_MAX;
	return INT64CONST(1) << (8 * scale + (field == LOG_TRANSACTION_ID ? 8 : 16));
}

static int
scale_of(LogField field, Bounds bounds)
{
	int scale = 0;

	while (scale < NUM_SCALES - 1 &&
		   (uint64) bounds.high - (uint64) bounds.low >= (uint64) pack_scale_width(field, scale))
		scale++;
	return scale;
}

/* Its list of tables is allocated in the current memory context. */
PackSummary
pack_summary_in(TupleTableSlot *row)
{
	const Datum *values = row->tts_values;
	const bool *isnull = row->tts_isnull;
	PackSummary summary;
	ArrayType *rels = NULL;

	slot_getallattrs(row);
	for (int i = 0; i < NUM_BOUNDED_FIELDS; i++)
		summary.bounds[i] = isnull[SUMMARY_LOW(i)] || isnull[SUMMARY_HIGH(i)]
								? EMPTY_BOUNDS
								: (Bounds){DatumGetInt64(values[SUMMARY_LOW(i)]),
										   DatumGetInt64(values[SUMMARY_HIGH(i)])};
	if (!isnull[SUMMARY_RELS])
		rels = DatumGetArrayTypePCopy(values[SUMMARY_RELS]);
	if (rels == NULL || ARR_NDIM(rels) != 1 || ARR_HASNULL(rels) || isnull[SUMMARY_ENTRIES] ||
		isnull[SUMMARY_SIZE] || pack_first_id(&summary) > pack_last_id(&summary) ||
		(uint64) pack_last_id(&summary) - (uint64) pack_first_id(&summary) >= PACK_ID_SPAN)
	{
		pack_report_damage(pack_last_id(&summary), "Its summary is malformed.");
		pg_unreachable();
	}
	summary.entries = DatumGetInt32(values[SUMMARY_ENTRIES]);
	summary.size = DatumGetInt32(values[SUMMARY_SIZE]);
	summary.has_named_revisions = DatumGetBool(values[SUMMARY_HAS_NAMED_REVISIONS]);
	summary.table_count = ARR_DIMS(rels)[0];
	summary.rels = memmove(rels, ARR_DATA_PTR(rels), summary.table_count * sizeof(Oid));
	return summary;
}

/* Its name points into the row. */
PackContent
pack_content_in(TupleTableSlot *row)
{
	slot_getsomeattrs(row, CONTENT_NAME + 1);
	return (PackContent){
		row->tts_isnull[CONTENT_LAST_ID] ? 0 : DatumGetInt64(row->tts_values[CONTENT_LAST_ID]),
		DatumGetObjectId(row->tts_values[CONTENT_REL]),
		row->tts_isnull[CONTENT_NAME] ? NULL_SPAN : span_of_text(row->tts_values[CONTENT_NAME])};
}

/* Leaves the pack's summary in its slot. */
static void
find_summary_row(PackTables *tables, int64 last_id)
{
	MemoryContext caller = MemoryContextSwitchTo(tables->context);
	ScanKeyData key;

	if (tables->summary_lookup == NULL)
		tables->summary_lookup = pack_index_scan(tables, PACKS_BY_ID, 1);
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(last_id));
	index_rescan(tables->summary_lookup, &key, 1, NULL, 0);
	if (!index_getnext_slot(tables->summary_lookup, ForwardScanDirection,
							tables->rows[PACK_SUMMARIES]))
		pack_report_damage(last_id, "Its summary is missing.");
	MemoryContextSwitchTo(caller);
}

PackSummary
pack_find(PackTables *tables, int64 last_id)
{
	find_summary_row(tables, last_id);
	return pack_summary_in(tables->rows[PACK_SUMMARIES]);
}

static void
seek_piece(PackTables *tables, int64 last_id, int number)
{
	ScanKeyData keys[2];

	if (tables->piece_lookup == NULL)
		tables->piece_lookup = pack_index_scan(tables, PIECES_IN_ORDER, lengthof(keys));
	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(last_id));
	ScanKeyInit(&keys[1], 2, BTGreaterEqualStrategyNumber, F_INT4GE, Int32GetDatum(number));
	index_rescan(tables->piece_lookup, keys, lengthof(keys), NULL, 0);
}

typedef struct StoredPack
{
	PackTables *tables;
	int64 last_id;
	int size;
	const char *head;
} StoredPack;

/* The memory grows with the pieces that are there, and not with the size that is claimed. */
static const char *
fetch_pieces(const StoredPack *pack, int offset, int size)
{
	PackTables *tables = pack->tables;
	TupleTableSlot *row = tables->rows[PACK_PIECES];
	StringInfoData bytes;
	MemoryContext caller;

	initStringInfo(&bytes);
	enlargeStringInfo(&bytes, Min(size, HEAD_SIZE));
	caller = MemoryContextSwitchTo(tables->context);
	seek_piece(tables, pack->last_id, offset / PIECE_SIZE);
	for (int number = offset / PIECE_SIZE; bytes.len < offset % PIECE_SIZE + size; number++)
	{
		Span piece = NULL_SPAN;

		CHECK_FOR_INTERRUPTS();
		if (index_getnext_slot(tables->piece_lookup, ForwardScanDirection, row))
		{
			slot_getallattrs(row);
			if (!row->tts_isnull[PIECE_BYTES] &&
				DatumGetInt32(row->tts_values[PIECE_NUMBER]) == number)
				piece = span_of_text(row->tts_values[PIECE_BYTES]);
		}
		if (piece.len != Min(PIECE_SIZE, pack->size - number * PIECE_SIZE))
			pack_report_damage(pack->last_id, "A piece of it is missing, or has the wrong size.");
		appendBinaryStringInfo(&bytes, piece.data, piece.len);
	}
	MemoryContextSwitchTo(caller);
	return bytes.data + offset % PIECE_SIZE;
}

static const char *
fetch_stored(void *source, int offset, int size)
{
	StoredPack *pack = source;

	if (offset + size > HEAD_SIZE)
		return fetch_pieces(pack, offset, size);
	if (pack->head == NULL)
		pack->head = fetch_pieces(pack, 0, Min(pack->size, HEAD_SIZE));
	return pack->head + offset;
}

/* The reader lives in the current memory context, and needs the tables to stay open. */
PackReader *
pack_open(PackTables *tables, const PackSummary *summary)
{
	StoredPack *pack = palloc(sizeof(StoredPack));

	*pack = (StoredPack){tables, pack_last_id(summary), summary->size};
	return pack_reader_open(summary, fetch_stored, pack);
}

/* Writes the rows of one of the tables. */
typedef struct Inserter
{
	EState *estate;
	CommandId command;
	ResultRelInfo info;
	TupleTableSlot *row;
} Inserter;

static void
inserter_begin(Inserter *inserter, Relation rel)
{
	InitResultRelInfo(&inserter->info, rel, 0, NULL, 0);
	ExecOpenIndices(&inserter->info, false);
	inserter->row = MakeSingleTupleTableSlot(RelationGetDescr(rel), &TTSOpsVirtual);
}

static void
insert_row(Inserter *inserter, const Datum *values, const bool *isnull)
{
	TupleTableSlot *row = ExecClearTuple(inserter->row);
	int count = row->tts_tupleDescriptor->natts;

	memcpy(row->tts_values, values, count * sizeof(Datum));
	memcpy(row->tts_isnull, isnull, count * sizeof(bool));
	table_tuple_insert(inserter->info.ri_RelationDesc, ExecStoreVirtualTuple(row),
					   inserter->command, 0, NULL);
	insert_index_tuples(&inserter->info, row, inserter->estate);
}

static void
inserter_end(Inserter *inserter)
{
	ExecDropSingleTupleTableSlot(inserter->row);
	ExecCloseIndices(&inserter->info);
}

static Datum
array_of_32_bits(const void *items, int count, Oid type)
{
	Size size = ARR_OVERHEAD_NONULLS(1) + count * sizeof(uint32);
	ArrayType *array;

	if (count == 0)
		return PointerGetDatum(construct_empty_array(type));
	array = palloc0(size);
	SET_VARSIZE(array, size);
	array->ndim = 1;
	array->elemtype = type;
	ARR_DIMS(array)[0] = count;
	ARR_LBOUND(array)[0] = 1;
	memcpy(ARR_DATA_PTR(array), items, count * sizeof(uint32));
	return PointerGetDatum(array);
}

static void
insert_summary(Inserter *inserter, const BuiltPack *pack)
{
	const PackSummary *summary = &pack->summary;
	Datum values[MAX_COLUMNS];
	bool isnull[MAX_COLUMNS] = {0};

	for (int i = 0; i < NUM_BOUNDED_FIELDS; i++)
	{
		Bounds bounds = summary->bounds[i];

		values[SUMMARY_LOW(i)] = Int64GetDatum(bounds.low);
		values[SUMMARY_HIGH(i)] = Int64GetDatum(bounds.high);
		isnull[SUMMARY_LOW(i)] = isnull[SUMMARY_HIGH(i)] = bounds.low > bounds.high;
		if (pack_bounded_fields[i] == LOG_ID)
			continue;
		values[SUMMARY_SCALE(i)] = Int16GetDatum(scale_of(pack_bounded_fields[i], bounds));
		isnull[SUMMARY_SCALE(i)] = bounds.low > bounds.high;
	}
	values[SUMMARY_ENTRIES] = Int32GetDatum(summary->entries);
	values[SUMMARY_SIZE] = Int32GetDatum(summary->size);
	values[SUMMARY_HAS_NAMED_REVISIONS] = BoolGetDatum(summary->has_named_revisions);
	values[SUMMARY_RELS] = array_of_32_bits(summary->rels, summary->table_count, known.table_ref);
	insert_row(inserter, values, isnull);
}

static void
insert_contents(Inserter *inserter, const BuiltPack *pack)
{
	for (int i = 0; i < pack->summary.table_count; i++)
	{
		const PackTable *table = &pack->tables[i];
		Datum values[] = {Int64GetDatum(pack_last_id(&pack->summary)), ObjectIdGetDatum(table->rel),
						  table->name.data ? span_to_text(table->name) : (Datum) 0,
						  array_of_32_bits(table->terms, table->term_count, INT4OID)};
		bool isnull[lengthof(values)] = {[CONTENT_NAME] = table->name.data == NULL};

		insert_row(inserter, values, isnull);
	}
}

static void
insert_pieces(Inserter *inserter, const BuiltPack *pack)
{
	bytea *piece = palloc(VARHDRSZ + PIECE_SIZE);

	for (int offset = 0; offset < pack->summary.size; offset += PIECE_SIZE)
	{
		int size = Min(PIECE_SIZE, pack->summary.size - offset);
		Datum values[] = {Int64GetDatum(pack_last_id(&pack->summary)),
						  Int32GetDatum(offset / PIECE_SIZE), PointerGetDatum(piece)};
		bool isnull[lengthof(values)] = {0};

		CHECK_FOR_INTERRUPTS();
		SET_VARSIZE(piece, VARHDRSZ + size);
		memcpy(VARDATA(piece), pack->bytes + offset, size);
		insert_row(inserter, values, isnull);
	}
}

/* Runs as the log's owner, who may have put indexes of their own on the tables. */
void
pack_insert(PackTables *tables, const BuiltPack *pack, CommandId command)
{
	static void (*const insert[NUM_PACK_RELATIONS])(Inserter *, const BuiltPack *) = {
		insert_summary, insert_contents, insert_pieces};
	Inserter inserter = {CreateExecutorState(), command};
	MemoryContext caller = MemoryContextSwitchTo(inserter.estate->es_query_cxt);
	OwnerScope scope = owner_begin(tables->relations[PACK_SUMMARIES]->rd_rel->relowner, 0);

	for (PackRelation which = 0; which < NUM_PACK_RELATIONS; which++)
	{
		inserter_begin(&inserter, tables->relations[which]);
		insert[which](&inserter, pack);
		inserter_end(&inserter);
	}
	owner_end(scope);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(inserter.estate);
}

/* Under an old snapshot, another transaction may have removed the row already. */
static void
delete_row(PackTables *tables, PackRelation which)
{
	TM_FailureData failure;

	if (table_tuple_delete(tables->relations[which], &tables->rows[which]->tts_tid,
						   GetCurrentCommandId(true), tables->snapshot, InvalidSnapshot, true,
						   &failure, false) != TM_Ok)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent change of a pack"));
}

/* Two tables of a pack can have one rel, after a rename or a drop. */
static void
delete_contents(PackTables *tables, const PackSummary *summary)
{
	ScanKeyData keys[2];
	IndexScanDesc scan = pack_index_scan(tables, CONTENTS_BY_REL, lengthof(keys));
	List *done = NIL;

	for (int i = 0; i < summary->table_count; i++)
	{
		if (list_member_oid(done, summary->rels[i]))
			continue;
		done = lappend_oid(done, summary->rels[i]);
		ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(summary->rels[i]));
		ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT8EQ,
					Int64GetDatum(pack_last_id(summary)));
		index_rescan(scan, keys, lengthof(keys), NULL, 0);
		while (index_getnext_slot(scan, ForwardScanDirection, tables->rows[PACK_CONTENTS]))
			delete_row(tables, PACK_CONTENTS);
	}
	list_free(done);
	index_endscan(scan);
}

/* Decompresses nothing. */
void
pack_delete(PackTables *tables, const PackSummary *summary)
{
	MemoryContext caller = MemoryContextSwitchTo(tables->context);

	find_summary_row(tables, pack_last_id(summary));
	delete_row(tables, PACK_SUMMARIES);
	delete_contents(tables, summary);
	seek_piece(tables, pack_last_id(summary), 0);
	while (
		index_getnext_slot(tables->piece_lookup, ForwardScanDirection, tables->rows[PACK_PIECES]))
		delete_row(tables, PACK_PIECES);
	MemoryContextSwitchTo(caller);
}
