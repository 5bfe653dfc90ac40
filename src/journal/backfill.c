/*
 * backfill.c
 *		The constant that ADD COLUMN gave to the rows that a table already had.
 *
 * A row that was deleted earlier needs it when it is put back.  The catalog forgets it at the
 * next rewrite or restore, so the journal keeps it.  That tells no secret: everyone can read a
 * column's default.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "config/args.h"
#include "journal/backfill.h"

static char *
text_of(Form_pg_attribute attr, Datum value)
{
	char scratch[TEXT_SCRATCH_SIZE];
	TextCodec codec;

	text_codec_init(&codec, attr->atttypid, attr->atttypmod);
	return span_to_cstring(value_to_text(&codec, value, scratch));
}

/* What the server supplies for rows that are older than the column, or NULL. */
static char *
missing_value(Relation rel, AttrNumber attnum)
{
	bool isnull;
	Datum value = getmissingattr(RelationGetDescr(rel), attnum, &isnull);

	return isnull ? NULL : text_of(TupleDescAttr(RelationGetDescr(rel), attnum - 1), value);
}

/* Only a table that stores rows has missing values, so a partition answers for its parent. */
static char *
missing_value_in_tree(Relation rel, const char *name)
{
	char *text = missing_value(rel, get_attnum(RelationGetRelid(rel), name));
	ListCell *cell;

	if (rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return text;
	foreach(cell, leaves_of(RelationGetRelid(rel), NoLock))
	{
		Relation leaf = relation_open(lfirst_oid(cell), AccessShareLock);

		text = missing_value(leaf, get_attnum(lfirst_oid(cell), name));
		relation_close(leaf, AccessShareLock);
		if (text != NULL)
			break;
	}
	return text;
}

static char *
constant_default(Relation rel, AttrNumber attnum)
{
	Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	Node *value = attr->attgenerated ? NULL : build_column_default(rel, attnum);

	while (value != NULL && IsA(value, CoerceToDomain))
		value = (Node *) ((CoerceToDomain *) value)->arg;
	value = eval_const_expressions(NULL, value);
	if (value == NULL || !IsA(value, Const) || ((Const *) value)->constisnull)
		return NULL;
	return text_of(attr, ((Const *) value)->constvalue);
}

/* No value of a masked or excluded column is stored, not even one that was public. */
static bool
is_stored_in_clear(Relation rel, const char *name)
{
	ListCell *cell;

	foreach(cell, logging_triggers(RelationGetRelid(rel)))
	{
		List *args = args_parse(((TriggerRow *) lfirst(cell))->arguments);

		if (args_find(args, ARG_MASK, name) || args_find(args, ARG_EXCLUDE, name))
			return false;
	}
	return true;
}

/* Such as a sequence or a stored expression, which gave each row a value of its own. */
static bool
has_other_default(Relation rel, AttrNumber attnum)
{
	Node *value = build_column_default(rel, attnum);

	return value != NULL && !column_is_virtual(TupleDescAttr(RelationGetDescr(rel), attnum - 1)) &&
		   !IsA(eval_const_expressions(NULL, value), Const);
}

/* The detail is NULL if the rows got values, but no constant that may be stored. */
static void
record_backfill(Relation rel, const char *name)
{
	char *text = missing_value_in_tree(rel, name);

	/* A command that also rewrites the table leaves no missing value. */
	if (text == NULL)
		text = constant_default(rel, get_attnum(RelationGetRelid(rel), name));
	if (text != NULL || has_other_default(rel, get_attnum(RelationGetRelid(rel), name)))
		journal_append((JournalRow){.rel = RelationGetRelid(rel),
									.event = JOURNAL_BACKFILL,
									.subject = name,
									.detail = is_stored_in_clear(rel, name) ? text : NULL});
}

/* Call this once the changes are in the journal.  A table's first columns were added to no row. */
void
record_backfills(Oid relid, const TableState *before, List *changes)
{
	ListCell *cell;

	foreach(cell, before->columns != NIL ? changes : NIL)
		if (((JournalRow *) lfirst(cell))->event == JOURNAL_ADD)
		{
			Relation rel = relation_open(relid, AccessShareLock);

			record_backfill(rel, ((JournalRow *) lfirst(cell))->subject);
			relation_close(rel, AccessShareLock);
		}
}

/* The constant's text.  NULL if there was none, or if DDL has changed the values since. */
const char *
backfill_of(const Timeline *table, int column)
{
	ListCell *cell;

	foreach(cell, table->events[column])
	{
		JournalRow *row = lfirst(cell);

		if (row->event == JOURNAL_BACKFILL)
			return row->detail;
		if (row->event == JOURNAL_REWRITE)
			return NULL;
	}

	/* For a column that is older than such records, the catalog may still know. */
	return missing_value_in_tree(table->rel, column_name(table, column));
}
