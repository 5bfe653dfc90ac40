CREATE FUNCTION rowlog.history_tree(tbl regclass, key anycompatible, depth integer DEFAULT 1)
    RETURNS TABLE (table_name text, pk text, id bigint, changed_at timestamptz, operation text, author text,
        op_type text, op_note text, revision_id text, transaction_id bigint, old_values jsonb, new_values jsonb)
    LANGUAGE c STABLE ROWS 100 SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'rowlog_history_tree';
COMMENT ON FUNCTION rowlog.history_tree IS 'the entries of one row and of the rows that refer to it';
