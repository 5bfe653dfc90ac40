CREATE TYPE rowlog.table_ref;

CREATE FUNCTION rowlog_internal.table_ref_in(cstring) RETURNS rowlog.table_ref
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_table_ref_in';
COMMENT ON FUNCTION rowlog_internal.table_ref_in IS 'reads a table''s name';
CREATE FUNCTION rowlog_internal.table_ref_out(rowlog.table_ref) RETURNS cstring
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_table_ref_out';
COMMENT ON FUNCTION rowlog_internal.table_ref_out IS 'writes a table''s name';
CREATE FUNCTION rowlog_internal.table_ref_recv(internal) RETURNS rowlog.table_ref
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_table_ref_recv';
COMMENT ON FUNCTION rowlog_internal.table_ref_recv IS 'reads the name in binary mode';
CREATE FUNCTION rowlog_internal.table_ref_send(rowlog.table_ref) RETURNS bytea
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_table_ref_send';
COMMENT ON FUNCTION rowlog_internal.table_ref_send IS 'writes the name in binary mode';

CREATE TYPE rowlog.table_ref (
    LIKE = oid, CATEGORY = 'N',
    INPUT = rowlog_internal.table_ref_in, OUTPUT = rowlog_internal.table_ref_out,
    RECEIVE = rowlog_internal.table_ref_recv, SEND = rowlog_internal.table_ref_send);
COMMENT ON TYPE rowlog.table_ref IS 'a regclass that reads as "-" where its table does not exist';

-- Through these it compares, sorts, indexes and casts as a regclass does.
CREATE CAST (rowlog.table_ref AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (rowlog.table_ref AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (rowlog.table_ref AS integer) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (oid AS rowlog.table_ref) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (regclass AS rowlog.table_ref) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (integer AS rowlog.table_ref) WITHOUT FUNCTION AS ASSIGNMENT;

-- Not int8(oid) itself, since pg_upgrade makes this cast before the one to oid.
CREATE FUNCTION rowlog_internal.table_ref_bigint(rowlog.table_ref) RETURNS bigint
    LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'oidtoi8';
COMMENT ON FUNCTION rowlog_internal.table_ref_bigint IS 'the cast of a table_ref to bigint';
CREATE CAST (rowlog.table_ref AS bigint) WITH FUNCTION rowlog_internal.table_ref_bigint AS ASSIGNMENT;
