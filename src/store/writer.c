/*
 * writer.c
 *		Turn an entry into a row of its log, as the log's owner.
 *
 * The row goes in through target.c, unless it takes a real INSERT for the log to behave as usual:
 * where the log or the row's leaf has triggers, rules or forced row security, and where the log has
 * a foreign partition, or a default partition that is itself partitioned.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "citus/citus.h"
#include "format/value_text.h"
#include "pack/fitness.h"
#include "pack/search.h"
#include "store/batch.h"
#include "store/redact.h"
#include "store/sequence.h"
#include "store/target.h"
#include "store/writer.h"
#include "util/owner.h"
#include "util/sql.h"

/* Where one column of the log gets its value.  With none of these it is NULL. */
typedef struct Source
{
	int field;			   /* a LogField, or -1 */
	TextCodec *conversion; /* if the field is text and the column is not */
	QuietSequence *sequence;
	ShardIds *shard_ids; /* in a distributed log, how the sequence's values become ids */
	ExprState *expression;
	bool is_tenant;
	bool guarded; /* it may run code that needs the guard, or whose order among such code matters */
} Source;

struct Writer
{
	LogTable log;
	uint64 locked_in; /* a lock_epoch */
	bool busy;		  /* code on the log has written to a logged table in turn */
	int converting;	  /* the column whose value is being converted, for errors */

	/* The rest is built with the first entry. */
	TupleTableSlot *row;
	Source *sources;
	CodeRisk risk; /* of the sources, and of the INSERT if one is needed */
	bool needs_executor;
	Guard guard; /* of the entry that is being written */
	Targets targets;
	SPIPlanPtr statement;
	Oid pack_sequence;		 /* the ids' sequence, if entries can go straight into packs */
	int64 highest_packed_id; /* when this was built, or 0 */
};

/* The caller has just locked the log. */
Writer *
writer_get(Cache *cache, const LogTable *log)
{
	void **slot = cache_slot(cache, CACHED_LOG, log->relid, InvalidOid);

	/* Taking the lock may just have shown the known writer to be out of date. */
	if (*slot == NULL || cache->stale)
	{
		Writer *writer = MemoryContextAllocZero(cache->context, sizeof(Writer));

		writer->log = *log;
		writer->log.name = MemoryContextStrdup(cache->context, log->name);
		writer->targets.cache = cache;
		writer->targets.log = log->relid;
		*slot = writer;
	}
	((Writer *) *slot)->locked_in = lock_epoch;
	return *slot;
}

/* False if the caller must start over with a new cache.  That never happens twice. */
bool
writer_lock(Writer *writer)
{
	if (unlikely(writer->busy))
	{
		cache_discard(writer->targets.cache);
		return false;
	}
	if (likely(writer->locked_in == lock_epoch))
		return true;
	LockRelationOid(writer->log.relid, RowExclusiveLock);
	writer->locked_in = lock_epoch;
	return !writer->targets.cache->stale;
}

static void
build_default(Writer *writer, Relation rel, Form_pg_attribute attr, Source *source)
{
	Node *expression = build_column_default(rel, attr->attnum);
	CodeRisk risk;

	/* A domain may refuse NULL. */
	if (expression == NULL && get_typtype(attr->atttypid) == TYPTYPE_DOMAIN)
		expression = coerce_to_domain(
			(Node *) makeNullConst(getBaseType(attr->atttypid), -1, attr->attcollation), InvalidOid,
			-1, attr->atttypid, COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1, false);
	if (expression == NULL)
		return;

	source->sequence = sequence_for_default(writer->targets.cache, expression);
	risk = source->sequence != NULL ? RISK_NONE : expression_risk(expression);
	add_risk(&writer->risk, risk);
	source->guarded = risk != RISK_NONE;
	source->expression = ExecPrepareExpr((Expr *) expression, writer->targets.estate);
}

/* The id of a distributed log's shard, which has no default. */
static void
build_shard_id(Writer *writer, Source *source)
{
	source->sequence =
		sequence_for_default(writer->targets.cache, citus_id_default(writer->log.shard_of));
	if (source->sequence == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the sequence of a distributed log must ascend, and must not cycle"));
	source->shard_ids = citus_shard_ids(writer->log.relid);
}

/*
 * Code on the log may ask for currval() of the log's own sequence, which only the server's
 * nextval() defines.  The guard puts lastval() back for such code anyway.  A sequence with a CACHE
 * stays quiet, because its ids would not keep the order of the changes.
 */
static void
use_servers_nextval(Writer *writer, int count)
{
	for (int i = 0; i < count; i++)
	{
		Source *source = &writer->sources[i];

		if (source->sequence != NULL && !source->sequence->caches_values && !source->shard_ids)
		{
			source->sequence = NULL;
			source->guarded = true;
		}
	}
}

/* Only a row is checked against constraints and policies, so a log that has some gets rows. */
static Oid
sequence_for_packs(const Writer *writer, Relation rel)
{
	TupleDesc desc = RelationGetDescr(rel);
	const QuietSequence *sequence = writer->sources[writer->log.attnum[LOG_ID] - 1].sequence;

	if (!rel->rd_rel->relhassubclass || writer->risk != RISK_NONE || sequence == NULL ||
		sequence->increment != 1 || (desc->constr != NULL && desc->constr->num_check > 0) ||
		!log_is_packed(writer->log.relid) || why_packs_cannot_serve(writer->log.relid) != NULL)
		return InvalidOid;

	/* The columns that create_log() makes NOT NULL are those that every entry has. */
	for (LogField field = 0; field < NUM_LOG_FIELDS; field++)
		if (TupleDescAttr(desc, writer->log.attnum[field] - 1)->attnotnull &&
			log_columns[field].constraints == NULL)
			return InvalidOid;
	return sequence->relid;
}

/* Planning an expression can run its functions, hence the search_path. */
static void
build_writer(Writer *writer)
{
	Cache *cache = writer->targets.cache;
	MemoryContext caller = MemoryContextSwitchTo(cache->context);
	Relation rel = table_open(writer->log.relid, NoLock);
	TupleDesc desc = RelationGetDescr(rel);
	int settings_level = pin_search_path();

	writer->targets.estate = CreateExecutorState();
	writer->targets.partitioned = rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	writer->risk = executor_risk(rel);
	if (writer->targets.partitioned &&
		(writer->risk != RISK_NONE || partitions_need_executor(cache, writer->log.relid)))
		writer->risk = RISK_SEQUENCES; /* no leaf's own code will be looked at */
	writer->needs_executor = writer->risk != RISK_NONE;
	add_risk(&writer->risk, table_risk(rel));
	writer->sources = palloc0(desc->natts * sizeof(Source));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		Source *source = &writer->sources[i];

		source->field = NUM_LOG_FIELDS - 1;
		while (source->field >= 0 && writer->log.attnum[source->field] != attr->attnum)
			source->field--;
		if (source->field == LOG_ID)
			source->field = -1;

		if ((source->field == LOG_AUTHOR || source->field == LOG_OPERATION ||
			 source->field == LOG_PK) &&
			attr->atttypid != TEXTOID)
		{
			source->conversion = palloc(sizeof(TextCodec));
			text_codec_init(source->conversion, attr->atttypid, attr->atttypmod);

			/* Anything else may have a domain's checks inside. */
			source->guarded =
				attr->atttypid >= FirstGenbkiObjectId && !type_is_enum(attr->atttypid);
			add_risk(&writer->risk, source->guarded ? RISK_SETTINGS : RISK_NONE);
		}
		else if (OidIsValid(writer->log.shard_of) && attr->attnum == writer->log.attnum[LOG_ID])
			build_shard_id(writer, source);
		else if (OidIsValid(writer->log.shard_of) &&
				 strcmp(NameStr(attr->attname), TENANT_COLUMN) == 0)
			source->is_tenant = true;
		else if (source->field < 0 && !attr->attisdropped && !attr->attgenerated)
			build_default(writer, rel, attr, source);
	}
	if (writer->risk == RISK_SEQUENCES)
		use_servers_nextval(writer, desc->natts);
	writer->pack_sequence = sequence_for_packs(writer, rel);
	if (rel->rd_rel->relhassubclass && has_pack_tables(writer->log.relid) &&
		writer->sources[writer->log.attnum[LOG_ID] - 1].sequence != NULL)
		writer->highest_packed_id = highest_packed_id(writer->log.relid);
	cache->watches_code |= writer->risk != RISK_NONE;
	writer->row = MakeSingleTupleTableSlot(CreateTupleDescCopyConstr(desc), &TTSOpsVirtual);
	table_close(rel, NoLock);
	AtEOXact_GUC(false, settings_level);
	MemoryContextSwitchTo(caller);
}

/* Some input functions round or cut a value to fit, which would make it another row's key. */
static Datum
convert(TextCodec *codec, Span text)
{
	Datum value = value_from_text(codec, text);
	bool fits = true;

	if (text.data != NULL && codec->base_type == NAMEOID)
		fits = text.len < NAMEDATALEN;
	else if (text.data != NULL && codec->base_type == NUMERICOID)
		fits = DatumGetBool(DirectFunctionCall2(
			numeric_eq, value,
			DirectFunctionCall3(numeric_in, CStringGetDatum(span_to_cstring(text)), InvalidOid,
								Int32GetDatum(-1))));
	if (!fits)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("the value would be cut or rounded"));
	return value;
}

/* With the cast that a serial column's default has. */
static Datum
next_id(QuietSequence *sequence, Oid type)
{
	Datum value = Int64GetDatum(sequence_next(sequence));

	return type == INT8OID ? value : DirectFunctionCall1(type == INT4OID ? int84 : int82, value);
}

static Datum
next_shard_id(const Source *source)
{
	source->sequence->least = citus_least_sequence_value(source->shard_ids);
	return Int64GetDatum(citus_entry_id(source->shard_ids, sequence_next(source->sequence)));
}

/* Fills either the guarded columns or the others. */
static inline void
fill_columns(Writer *writer, const NewEntry *entry, bool guarded)
{
	TupleDesc desc = writer->row->tts_tupleDescriptor;
	Datum *values = writer->row->tts_values;
	bool *isnull = writer->row->tts_isnull;

	for (int i = 0; i < desc->natts; i++)
	{
		const Source *source = &writer->sources[i];

		if (source->guarded != guarded)
			continue;
		if (source->field >= 0)
		{
			values[i] = entry->values[source->field];
			isnull[i] = entry->isnull[source->field];
			if (source->conversion == NULL)
				continue;
			writer->converting = i + 1;
			values[i] =
				convert(source->conversion, isnull[i] ? NULL_SPAN : span_of_text(values[i]));
			writer->converting = 0;
		}
		else if (source->sequence != NULL)
		{
			values[i] = unlikely(source->shard_ids != NULL)
							? next_shard_id(source)
							: next_id(source->sequence, TupleDescAttr(desc, i)->atttypid);
			isnull[i] = false;
		}
		else if (source->expression != NULL)
			values[i] = ExecEvalExpr(source->expression,
									 GetPerTupleExprContext(writer->targets.estate), &isnull[i]);
		else
		{
			values[i] = source->is_tenant ? entry->tenant : (Datum) 0;
			isnull[i] = !source->is_tenant;
		}
	}
}

/*
 * A default such as current_schema() is worked out before the guard goes up, so that it gives what
 * it would in the writer's own INSERT, whatever other code the log has.
 */
static void
fill_row(Writer *writer, const NewEntry *entry)
{
	ExecClearTuple(writer->row);
	fill_columns(writer, entry, false);
	if (writer->risk != RISK_NONE)
	{
		guard_against(&writer->guard, writer->risk);
		fill_columns(writer, entry, true);
	}
	ExecStoreVirtualTuple(writer->row);
}

/* The statement takes one parameter for each column, used or not. */
static void
prepare_statement(Writer *writer)
{
	TupleDesc desc = writer->row->tts_tupleDescriptor;
	Sql *sql = sql_new();
	StringInfo parameters = makeStringInfo();

	sql_append(sql, "INSERT INTO %s (", writer->log.name);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		const char *comma = parameters->len > 0 ? ", " : "";
		const char *parameter =
			sql_parameter(sql, attr->attisdropped ? INT4OID : attr->atttypid, 0);

		if (attr->attisdropped || attr->attgenerated)
			continue;
		sql_append(sql, "%s%s", comma, quote_identifier(NameStr(attr->attname)));
		appendStringInfo(parameters, "%s%s", comma, parameter);
	}
	sql_append(sql, ") OVERRIDING SYSTEM VALUE VALUES (%s)", parameters->data);
	writer->statement = sql_prepare(sql, CURSOR_OPT_GENERIC_PLAN);
	sql_keep(writer->statement, writer->targets.cache->context);
}

static void
run_statement(Writer *writer)
{
	int count = writer->row->tts_tupleDescriptor->natts;
	char *nulls = palloc(count);

	for (int i = 0; i < count; i++)
		nulls[i] = writer->row->tts_isnull[i] ? 'n' : ' ';
	SPI_connect();
	if (writer->statement == NULL)
		prepare_statement(writer);
	if (SPI_execute_plan(writer->statement, writer->row->tts_values, nulls, false, 0) < 0 ||
		SPI_processed == 0)
		ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
				errmsg("a trigger or rule on the log kept the entry from being stored"));
	SPI_finish();
}

/*
 * The primary key does not see packed entries, so a sequence that was set back would repeat their
 * ids.  Restarting it makes the cache stale, and a new writer's first entry comes through here.
 */
static void
refuse_packed_id(const Writer *writer)
{
	int64 id = DatumGetInt64(writer->row->tts_values[writer->log.attnum[LOG_ID] - 1]);

	if (id <= writer->highest_packed_id)
		ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
				errmsg("its sequence is behind its packed entries' ids"));
}

static void
insert_as_owner(Writer *writer, const NewEntry *entry)
{
	CodeRisk insert_risk;

	guard_begin(&writer->guard, writer->log.owner);

	/* A read-only transaction may change a temporary table, whose log need not be one. */
	if (unlikely(XactReadOnly) && get_rel_persistence(writer->log.relid) != RELPERSISTENCE_TEMP)
		PreventCommandIfReadOnly("INSERT");

	if (writer->row == NULL)
		build_writer(writer);
	batch_draw_ids(writer->log.relid);
	fill_row(writer, entry);
	if (writer->highest_packed_id > 0)
		refuse_packed_id(writer);
	insert_risk = writer->needs_executor
					  ? writer->risk
					  : targets_insert(&writer->targets, writer->row, &writer->guard);
	if (insert_risk != RISK_NONE)
	{
		guard_against(&writer->guard, insert_risk);
		run_statement(writer);
	}
	ResetPerTupleExprContext(writer->targets.estate);
	guard_end(&writer->guard);
}

/* After writer_lock().  False if the entry must go through writer_insert(). */
bool
writer_pack(Writer *writer, const PackEntry *entry)
{
	return OidIsValid(writer->pack_sequence) && !XactReadOnly &&
		   batch_pack(writer->log.relid, writer->pack_sequence, entry);
}

/* After writer_lock().  After an error the caller must discard the cache. */
void
writer_insert(Writer *writer, const NewEntry *entry)
{
	MemoryContext caller = CurrentMemoryContext;

	Assert(!writer->busy);
	writer->busy = true;
	PG_TRY();
	{
		insert_as_owner(writer, entry);
	}
	PG_CATCH();
	{
		ErrorData *error = take_error(caller);

		guard_end_after_error(&writer->guard, error->sqlerrcode);
		throw_redacted(error, writer->log.name,
					   writer->converting
						   ? TupleDescAttr(writer->row->tts_tupleDescriptor, writer->converting - 1)
						   : NULL);
	}
	PG_END_TRY();
	writer->busy = false;
}
