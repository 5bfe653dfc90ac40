CREATE TYPE rowlog.node_table_ref;

CREATE FUNCTION rowlog_internal.node_table_ref_in(cstring) RETURNS rowlog.node_table_ref
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_table_ref_in';
COMMENT ON FUNCTION rowlog_internal.node_table_ref_in IS 'reads a table''s name';
CREATE FUNCTION rowlog_internal.node_table_ref_out(rowlog.node_table_ref) RETURNS cstring
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_node_table_ref_out';
COMMENT ON FUNCTION rowlog_internal.node_table_ref_out IS 'writes a table''s qualified name';
CREATE FUNCTION rowlog_internal.node_table_ref_recv(internal) RETURNS rowlog.node_table_ref
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_table_ref_recv';
COMMENT ON FUNCTION rowlog_internal.node_table_ref_recv IS 'reads the name in binary mode';
CREATE FUNCTION rowlog_internal.node_table_ref_send(rowlog.node_table_ref) RETURNS bytea
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_node_table_ref_send';
COMMENT ON FUNCTION rowlog_internal.node_table_ref_send IS 'writes the name in binary mode';

CREATE TYPE rowlog.node_table_ref (
    LIKE = oid,
    INPUT = rowlog_internal.node_table_ref_in, OUTPUT = rowlog_internal.node_table_ref_out,
    RECEIVE = rowlog_internal.node_table_ref_recv, SEND = rowlog_internal.node_table_ref_send);
COMMENT ON TYPE rowlog.node_table_ref IS 'a table in a log that Citus distributes; compare it as text';
