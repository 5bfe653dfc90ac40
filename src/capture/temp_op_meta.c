/*
 * temp_op_meta.c
 *		pg_op_log's way to give context: a row in a temporary table.
 *
 * The table is scanned directly, so none of the user's code runs.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/namespace.h"
#include "executor/tuptable.h"
#include "parser/parse_relation.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "capture/temp_op_meta.h"
#include "format/value_text.h"

static const struct
{
	const char *name;
	LogField field;
} columns[] = {
	{"op_type", LOG_OP_TYPE}, {"op_note", LOG_OP_NOTE}, {"revision_id", LOG_REVISION_ID}};

static Span
column_text(Relation rel, TupleTableSlot *row, const char *name)
{
	int attnum = attnameAttNum(rel, name, false);
	bool isnull = true;
	Datum value = attnum ? slot_getattr(row, attnum, &isnull) : 0;
	TextCodec codec;
	Span text;

	if (isnull)
		return NULL_SPAN;
	text_codec_init(&codec, attnumTypeId(rel, attnum), -1);
	text = value_to_text(&codec, value, palloc(TEXT_SCRATCH_SIZE));
	return text.len > 0 ? text : NULL_SPAN;
}

/* The outer user counts too, since a foreign key's cascade writes as the table's owner. */
static void
check_readable(Oid relid)
{
	Oid reader = GetUserId();

	if (pg_class_aclcheck(relid, reader, ACL_SELECT) != ACLCHECK_OK)
		reader = GetOuterUserId();
	if (pg_class_aclcheck(relid, reader, ACL_SELECT) != ACLCHECK_OK ||
		check_enable_rls(relid, reader, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table temp_op_meta"),
				errhint("rowlog reads it as the role that writes. Grant that role SELECT on it."));
}

static void
read_rows(Relation rel, NewEntry *entry, const bool *wanted)
{
	Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
	TableScanDesc scan = table_beginscan(rel, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(rel, NULL);

	for (bool first = true; table_scan_getnextslot(scan, ForwardScanDirection, row); first = false)
		for (size_t i = 0; i < lengthof(columns); i++)
		{
			LogField field = columns[i].field;
			Span value;

			if (!wanted[i])
				continue;
			value = column_text(rel, row, columns[i].name);
			if (first)
				entry_set_text(entry, field, value);
			else if (!span_equal(value, entry->isnull[field] ? NULL_SPAN
															 : span_of_text(entry->values[field])))
				ereport(
					ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
					errmsg("temp_op_meta has rows that differ in %s", columns[i].name),
					errhint("Keep one row in it: delete the old one before you insert the next."));
		}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	UnregisterSnapshot(snapshot);
}

/* Supplies whichever of its three fields is NULL in the entry. */
void
temp_op_meta_fill(NewEntry *entry)
{
	Oid schema;
	Oid toast_schema;
	Oid relid;
	Relation rel;
	bool wanted[lengthof(columns)];

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema) || !OidIsValid(relid = get_relname_relid("temp_op_meta", schema)) ||
		get_rel_relkind(relid) != RELKIND_RELATION)
		return;
	for (size_t i = 0; i < lengthof(columns); i++)
		wanted[i] = entry->isnull[columns[i].field];
	check_readable(relid);
	rel = table_open(relid, AccessShareLock);
	read_rows(rel, entry, wanted);
	table_close(rel, AccessShareLock);
}
