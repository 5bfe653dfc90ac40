/*
 * ids.c
 *		The ids of a distributed log: unique in the cluster, and rising within each shard.
 *
 * Citus gives each node a range of the log's sequence.  Those values would fall when a shard moves
 * to a node with a lower range.  So an id is the node's count within its range, followed by the
 * node's number, and a node moves its count past whatever a shard has brought along.
 *
 * The count also keeps up with the clock.  Order does not depend on that.  It keeps a node whose
 * sequence Citus has made anew from repeating ids that have since moved away.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "citus/internal.h"
#include "util/catalog.h"
#include "util/sql.h"

#define COUNT_BITS 48 /* Citus's choice */
#define NODE_BITS (63 - COUNT_BITS)
#define COUNTS_PER_SECOND 65536

/* What a shard lacks, because Citus leaves sequences with the shell.  Takes no lock on that. */
Node *
citus_id_default(Oid log)
{
	NextValueExpr *next = makeNode(NextValueExpr);
	Sql *sql = sql_new();

	SPI_connect();
	sql_append(sql, "SELECT pg_catalog.pg_get_serial_sequence(%s, 'id')::pg_catalog.regclass",
			   sql_parameter(sql, TEXTOID, CStringGetTextDatum(qualified_name(log))));
	sql_run(sql, false);
	if (sql_value(0, 0).isnull)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"id\" of distributed log %s has no sequence", qualified_name(log)));
	next->seqid = DatumGetObjectId(sql_value(0, 0).value);
	next->typeId = INT8OID;
	SPI_finish();
	return (Node *) next;
}

/* Once for a connection is enough: a shard that leaves and comes back is another table. */
ShardIds *
citus_shard_ids(Oid log_shard)
{
	ShardIds *ids = palloc(sizeof(ShardIds));
	Sql *sql = sql_new();

	ids->node = citus_node();
	if (ids->node >> NODE_BITS != 0)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("this node's group id is too high for the ids of a distributed log"));
	sql_append(sql, "SELECT coalesce(pg_catalog.max(id), 0) FROM %s", qualified_name(log_shard));
	SPI_connect();
	SPI_execute_snapshot(sql_prepare(sql, 0), NULL, NULL, GetLatestSnapshot(), InvalidSnapshot,
						 true, false, 0);
	ids->last_used = DatumGetInt64(sql_value(0, 0).value) >> NODE_BITS;
	SPI_finish();
	return ids;
}

/* The sequence is to jump to this value, unless it is there already. */
int64
citus_least_sequence_value(const ShardIds *ids)
{
	int64 by_clock = GetCurrentStatementStartTimestamp() / USECS_PER_SEC * COUNTS_PER_SECOND;

	return (ids->node << COUNT_BITS) + Max(ids->last_used + 1, by_clock);
}

int64
citus_entry_id(const ShardIds *ids, int64 sequence_value)
{
	int64 count = sequence_value - (ids->node << COUNT_BITS);

	if (count <= ids->last_used || count >> COUNT_BITS != 0)
		ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("the sequence of a distributed log has left this node's range"));
	return count << NODE_BITS | ids->node;
}
