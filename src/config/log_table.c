/*
 * log_table.c
 *		Find a log, see that it is one, and authorise its use.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "citus/citus.h"
#include "config/log_table.h"
#include "config/triggers.h"
#include "format/key.h"
#include "format/pairs.h"
#include "format/table_ref.h"
#include "util/catalog.h"

static RangeVar *
name_from_parts(List *parts, const char *table_schema)
{
	if (list_length(parts) < 1 || list_length(parts) > 2)
		return NULL;
	return makeRangeVar(list_length(parts) == 2 ? linitial(parts) : pstrdup(table_schema),
						llast(parts), -1);
}

/* Needs no right on the schema, which writers may lack. */
Oid
log_lookup(const RangeVar *name)
{
	Oid schema = LookupNamespaceNoError(name->schemaname);

	return OidIsValid(schema) ? get_relname_relid(name->relname, schema) : InvalidOid;
}

/*
 * The table that a rowlog=> argument means.  hstore strips the quotes from
 * rowlog=>"My Log", so the name counts both as SQL reads it and as it is spelled.
 */
RangeVar *
log_name(const char *argument, const char *table_schema)
{
	List *parts;
	RangeVar *as_sql = NULL;
	RangeVar *as_spelled;

	if (argument == NULL)
		argument = DEFAULT_LOG_NAME;
	if (SplitIdentifierString(pstrdup(argument), '.', &parts))
		as_sql = name_from_parts(parts, table_schema);
	as_spelled = name_from_parts(split_escaped(argument, "."), table_schema);

	if (as_sql == NULL && as_spelled == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid log name \"%s\"", argument),
				errhint("Write rowlog=>table or rowlog=>schema.table."));
	if (as_sql == NULL || as_spelled == NULL)
		return as_sql ? as_sql : as_spelled;
	if (!OidIsValid(log_lookup(as_spelled)))
		return as_sql;
	if (OidIsValid(log_lookup(as_sql)) && log_lookup(as_sql) != log_lookup(as_spelled))
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
				errmsg("log name \"%s\" is ambiguous", argument),
				errhint("Write rowlog=>%s or rowlog=>%s.", qualified_name(log_lookup(as_sql)),
						qualified_name(log_lookup(as_spelled))));
	return as_spelled;
}

/* By its columns' names alone. */
bool
looks_like_log(Oid relid)
{
	for (LogField field = LOG_ID + 1; field < NUM_REQUIRED_LOG_FIELDS; field++)
		if (get_attnum(relid, log_columns[field].name) == InvalidAttrNumber)
			return false;
	return true;
}

static bool
type_fits(Oid type, Oid wanted)
{
	switch (wanted)
	{
		case ANY_TYPE:
			return true;
		case HSTORE_TYPE:
			return type == pairs_type();
		case TABLE_TYPE:
			return type == REGCLASSOID || type == table_ref_type() || is_node_table_ref(type);
		case LABEL_TYPE:
			return TypeCategory(type) == TYPCATEGORY_ENUM ||
				   TypeCategory(type) == TYPCATEGORY_STRING;
		default:
			return type == wanted;
	}
}

static void
refuse_log(const LogTable *log, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("%s cannot be used as a log: %s", log->name, reason),
			errhint("rowlog.create_log() makes a log."));
}

static const char *
wanted_type_name(Oid wanted)
{
	if (wanted == HSTORE_TYPE)
		return "hstore";
	if (wanted == TABLE_TYPE)
		return "rowlog.table_ref or regclass";
	return wanted == LABEL_TYPE ? "rowlog.enum_tg_op or text" : format_type_be(wanted);
}

/* Raises an error that says why, if the table is no usable log.  Takes no lock on it. */
LogTable *
log_describe(Oid relid)
{
	LogTable *log = palloc0(sizeof(LogTable));
	TupleDesc desc = columns_of(relid);
	char kind = get_rel_relkind(relid);
	ListCell *cell;

	log->relid = relid;
	log->name = qualified_name(relid);
	log->owner = relation_owner(relid);
	log->is_full = true;
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		refuse_log(log, "it is not a table");

	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
	{
		const char *name = log_columns[field].name;
		Form_pg_attribute attr = column_spelled(desc, name);

		if (attr != NULL && (!attr->attgenerated || field == LOG_ID) &&
			type_fits(attr->atttypid, log_columns[field].type))
			log->attnum[field] = attr->attnum;
		else if (field >= NUM_REQUIRED_LOG_FIELDS)
			log->is_full = false;
		else if (attr == NULL)
			refuse_log(log, psprintf("it has no column \"%s\"", name));
		else if (attr->attgenerated)
			refuse_log(log, psprintf("its column \"%s\" is generated", name));
		else
			refuse_log(log, psprintf("its column \"%s\" has type %s, not %s", name,
									 format_type_be(attr->atttypid),
									 wanted_type_name(log_columns[field].type)));
	}
	log->pk_type = TupleDescAttr(desc, log->attnum[LOG_PK] - 1)->atttypid;
	log->is_full = log->is_full && log->pk_type == TEXTOID &&
				   TupleDescAttr(desc, log->attnum[LOG_ID] - 1)->atttypid == INT8OID;

	/* They would fire at commit as the writer, or let a bad entry fail too late. */
	foreach(cell, triggers_on(relid, InvalidOid))
		if (((TriggerRow *) lfirst(cell))->deferrable &&
			TRIGGER_FOR_INSERT(((TriggerRow *) lfirst(cell))->type))
			refuse_log(log, "it has a deferrable constraint or trigger");
	return log;
}

/*
 * unpack() drops the packs and writes new rows, of which an older snapshot sees neither.  Such a
 * snapshot still sees that the foreign table inherits from the log.
 */
bool
was_unpacked_since(Oid log, Snapshot snapshot)
{
	bool unpacked = false;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (get_rel_relkind(log) != RELKIND_RELATION)
		return false;
	catalog = relation_open(InheritsRelationId, AccessShareLock);
	snapshot = RegisterSnapshot(snapshot);
	ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(log));
	scan = systable_beginscan(catalog, InheritsParentIndexId, true, snapshot, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		unpacked |= get_rel_name(((Form_pg_inherits) GETSTRUCT(tuple))->inhrelid) == NULL;
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	relation_close(catalog, AccessShareLock);
	return unpacked;
}

/* Locks it for reading. */
LogTable *
open_full_log(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	LogTable *log = log_describe(relid);

	if (IsolationUsesXactSnapshot() && was_unpacked_since(relid, GetTransactionSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("log %s was unpacked after this snapshot was taken", qualified_name(relid)),
				errhint("Try again in a new transaction."));
	relation_close(rel, NoLock);
	if (!log->is_full)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s is not a full log", log->name),
				errhint("SELECT rowlog.create_log(%s);", quote_literal_cstr(log->name)));
	return log;
}

#define OWNER_DETAIL                                                                               \
	"A role that gives up a table loses its grants on it. In that case grant to PUBLIC first, "    \
	"and to the role instead before you commit."

/* Both owners must agree: the one to take the entries, the other to give the values. */
void
log_authorize(const LogTable *log, Oid table)
{
	Oid table_owner = relation_owner(table);
	char persistence = get_rel_persistence(log->relid);

	if (persistence != RELPERSISTENCE_PERMANENT && persistence != get_rel_persistence(table) &&
		get_rel_persistence(table) != RELPERSISTENCE_TEMP)
		refuse_log(log, psprintf("it is %s, so it could lose the entries of %s",
								 persistence == RELPERSISTENCE_TEMP ? "temporary" : "unlogged",
								 qualified_name(table)));
	if (pg_class_aclcheck(log->relid, table_owner, ACL_INSERT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of %s may not insert into its log %s", qualified_name(table),
					   log->name),
				errdetail(OWNER_DETAIL),
				errhint("GRANT INSERT ON %s TO %s;", log->name,
						quote_identifier(GetUserNameFromId(table_owner, false))));
	if (!owns_relation(table, log->owner) &&
		pg_class_aclcheck(table, log->owner, ACL_SELECT) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of log %s may not read %s", log->name, qualified_name(table)),
				errdetail(OWNER_DETAIL),
				errhint("GRANT SELECT ON %s TO %s;", qualified_name(table),
						quote_identifier(GetUserNameFromId(log->owner, false))));
}
