/*
 * records.c
 *		Read and write the side tables that hold a log's seals and receipts.
 *
 * Their owner is not trusted.  So no length is, and nothing is read through a cast or a child
 *table, by which two of verify()'s queries could be given different rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "config/extension.h"
#include "config/side_tables.h"
#include "evidence/records.h"
#include "format/log_columns.h"
#include "format/table_ref.h"
#include "util/catalog.h"
#include "util/owner.h"

#define RECORDS_PER_FETCH 64

/* One of the log's side tables, as found by this call. */
typedef struct RecordTable
{
	const RecordType *type;
	const char *name; /* NULL if it does not exist */
	const char *column_list;
} RecordTable;

struct RecordCursor
{
	Evidence *evidence;
	Portal portal; /* NULL once the last rows are fetched */
	SPITupleTable *rows;
	uint64 next_row;
	Record record;
};

/* The caller has locked the log. */
Evidence *
evidence_open(Oid log)
{
	Evidence *evidence = palloc(sizeof(Evidence));

	*evidence = (Evidence){log, relation_owner(log), CurrentMemoryContext, hasher_new(),
						   NIL, spanmap_new(0)};
	return evidence;
}

void
evidence_close(Evidence *evidence)
{
	hasher_free(evidence->hasher);
}

static void
require_unaltered(Oid relid, const RecordType *type)
{
	LockRelationOid(relid, AccessShareLock);
	for (int i = 0; i < type->count; i++)
	{
		const RecordColumn *column = &type->columns[i];
		Oid found = get_atttype(relid, get_attnum(relid, column->name));

		if (found != (column->type == TABLE_TYPE ? table_ref_type() : column->type))
			ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("%s has been altered", qualified_name(relid)),
					errdetail("It needs a column \"%s\" of type %s.", column->name,
							  format_type_be(column->type)));
	}
}

static RecordTable *
table_for(Evidence *evidence, const RecordType *type)
{
	MemoryContext caller;
	RecordTable *table;
	StringInfo list;
	Oid relid;
	ListCell *cell;

	foreach(cell, evidence->tables)
		if (((RecordTable *) lfirst(cell))->type == type)
			return lfirst(cell);

	Assert(type->count <= MAX_RECORD_COLUMNS);
	caller = MemoryContextSwitchTo(evidence->context);
	list = makeStringInfo();
	for (int i = 0; i < type->count; i++)
		appendStringInfo(list, "%s%s", i > 0 ? ", " : "", type->columns[i].name);
	table = palloc(sizeof(RecordTable));
	*table = (RecordTable){type, NULL, list->data};
	relid = type->kind ? side_table_find(evidence->log, type->kind)
					   : get_relname_relid("journal", extension_schema());
	if (OidIsValid(relid))
	{
		require_unaltered(relid, type);
		table->name = qualified_name(relid);
	}
	evidence->tables = lappend(evidence->tables, table);
	MemoryContextSwitchTo(caller);
	return table;
}

bool
records_exist(Evidence *evidence, const RecordType *type)
{
	return table_for(evidence, type)->name != NULL;
}

/* Makes the table if it is missing. */
void
records_create(Evidence *evidence, const RecordType *type)
{
	MemoryContext caller = CurrentMemoryContext;
	StringInfo definition;
	Oid relid;

	if (records_exist(evidence, type))
		return;
	definition = makeStringInfo();
	appendStringInfoString(definition, "CREATE TABLE %1$s (");
	for (int i = 0; i < type->count; i++)
		appendStringInfo(definition, "%s %s, ", type->columns[i].name,
						 format_type_be(type->columns[i].type));
	appendStringInfo(definition, "PRIMARY KEY (%s)); %s", type->primary_key, type->afterwards);
	relid = side_table_ensure(evidence->log, type->kind, definition->data);
	MemoryContextSwitchTo(caller);
	table_for(evidence, type)->name = MemoryContextStrdup(evidence->context, qualified_name(relid));
}

Sql *
records_select(Evidence *evidence, const RecordType *type)
{
	RecordTable *table = table_for(evidence, type);
	Sql *sql = table->name ? sql_new() : NULL;

	if (sql != NULL)
		sql_append(sql, "SELECT %s FROM ONLY %s", table->column_list, table->name);
	return sql;
}

Sql *
records_update(Evidence *evidence, const RecordType *type)
{
	RecordTable *table = table_for(evidence, type);
	Sql *sql = table->name ? sql_new() : NULL;

	if (sql != NULL)
		sql_append(sql, "UPDATE ONLY %s", table->name);
	return sql;
}

/* Like the server's foreign key checks, this passes row security that is forced on the owner. */
static OwnerScope
as_owner(const Evidence *evidence)
{
	return owner_begin(evidence->owner, SECURITY_NOFORCE_RLS);
}

/*
 * Plans each text once.  It uses the active snapshot in REPEATABLE READ too, and sees this
 * transaction's latest writes.
 */
static void
execute(Evidence *evidence, Sql *sql, long row_limit)
{
	MemoryContext caller = CurrentMemoryContext;
	OwnerScope scope = as_owner(evidence);
	SPIPlanPtr plan = spanmap_get(evidence->plans, (Span){sql->text.data, sql->text.len});

	if (plan == NULL)
	{
		MemoryContextSwitchTo(evidence->context);
		plan = sql_prepare(sql, CURSOR_OPT_GENERIC_PLAN);
		*spanmap_slot(evidence->plans, span_copy((Span){sql->text.data, sql->text.len})) = plan;
	}
	if (SPI_execute_snapshot(plan, sql->values, sql->nulls, GetActiveSnapshot(), InvalidSnapshot,
							 false, true, row_limit) < 0)
		elog(ERROR, "could not run \"%s\"", sql->text.data);
	owner_end(scope);
	MemoryContextSwitchTo(caller);
}

static void
read_record(Record *record, HeapTuple tuple, TupleDesc desc)
{
	Datum values[MAX_RECORD_COLUMNS];
	bool isnull[MAX_RECORD_COLUMNS];

	heap_deform_tuple(tuple, desc, values, isnull);
	for (int i = 0; i < desc->natts; i++)
		record->columns[i] = (NullableDatum){values[i], isnull[i]};
}

/* A copy of the first row, or NULL. */
Record *
record_find(Evidence *evidence, Sql *select)
{
	Record *record = NULL;

	execute(evidence, select, 1);
	if (SPI_processed > 0)
	{
		record = palloc(sizeof(Record));
		read_record(record, heap_copytuple(SPI_tuptable->vals[0]), SPI_tuptable->tupdesc);
	}
	SPI_freetuptable(SPI_tuptable);
	return record;
}

void
records_change(Evidence *evidence, Sql *statement)
{
	execute(evidence, statement, 0);
}

/* After records_create(). */
void
record_insert(Evidence *evidence, const RecordType *type, const Record *record)
{
	const RecordTable *table = table_for(evidence, type);
	Sql *sql = sql_new();

	sql_append(sql, "INSERT INTO %s (%s) VALUES", table->name, table->column_list);
	for (int i = 0; i < type->count; i++)
	{
		sql_append(sql, "%s%s", i > 0 ? ", " : " (",
				   sql_parameter(sql, type->columns[i].type, record->columns[i].value));
		sql->nulls[i] = record->columns[i].isnull ? 'n' : ' ';
	}
	sql_append(sql, ")");
	execute(evidence, sql, 0);
	if (SPI_processed == 0)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("a trigger or rule on %s kept a row from being stored", table->name));
}

/* Read it to its end.  It does not see what this call wrote.  NULL gives no rows. */
RecordCursor *
records_open(Evidence *evidence, Sql *select)
{
	MemoryContext caller = CurrentMemoryContext;
	RecordCursor *cursor = palloc0(sizeof(RecordCursor));
	OwnerScope scope;

	cursor->evidence = evidence;
	if (select == NULL)
		return cursor;
	scope = as_owner(evidence);
	cursor->portal =
		SPI_cursor_open_with_args(NULL, select->text.data, select->count, select->types,
								  select->values, select->nulls, true, CURSOR_OPT_NO_SCROLL);
	owner_end(scope);
	MemoryContextSwitchTo(caller);
	return cursor;
}

static void
fetch_records(RecordCursor *cursor)
{
	MemoryContext caller = CurrentMemoryContext;
	OwnerScope scope = as_owner(cursor->evidence);

	SPI_cursor_fetch(cursor->portal, true, RECORDS_PER_FETCH);
	cursor->rows = SPI_tuptable;
	cursor->next_row = 0;
	if (cursor->rows->numvals < RECORDS_PER_FETCH)
	{
		SPI_cursor_close(cursor->portal);
		cursor->portal = NULL;
	}
	owner_end(scope);
	MemoryContextSwitchTo(caller);
}

/* The next row, which lasts until the next call; NULL at the end. */
Record *
records_next(RecordCursor *cursor)
{
	CHECK_FOR_INTERRUPTS();
	while (cursor->rows == NULL || cursor->next_row == cursor->rows->numvals)
	{
		SPI_freetuptable(cursor->rows);
		cursor->rows = NULL;
		if (cursor->portal == NULL)
			return NULL;
		fetch_records(cursor);
	}
	read_record(&cursor->record, cursor->rows->vals[cursor->next_row++], cursor->rows->tupdesc);
	return &cursor->record;
}

Record *
record_of_nulls(void)
{
	Record *record = palloc(sizeof(Record));

	for (int i = 0; i < MAX_RECORD_COLUMNS; i++)
		record->columns[i] = (NullableDatum){0, true};
	return record;
}

/* A missing or misshapen hash reads as zeros, which match nothing. */
Sha256
record_hash(const Record *record, int column)
{
	Span bytes = record_span(record, column);
	Sha256 hash = {0};

	if (bytes.data != NULL && bytes.len == sizeof(Sha256))
		memcpy(hash.bytes, bytes.data, sizeof(Sha256));
	return hash;
}

void
hash_add_record(Hasher *hasher, const RecordType *type, const Record *record)
{
	for (int i = 0; i < type->hashed_count; i++)
		hash_add_value(hasher, type->columns[i].type, record->columns[i].value,
					   record->columns[i].isnull);
}
