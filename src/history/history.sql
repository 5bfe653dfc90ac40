CREATE OR REPLACE FUNCTION rowlog.history(tbl regclass, key anycompatible)
    RETURNS TABLE (id bigint, changed_at timestamptz, operation text, author text, op_type text,
        op_note text, revision_id text, transaction_id bigint, old_values jsonb, new_values jsonb)
    LANGUAGE c STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'rowlog_history';
COMMENT ON FUNCTION rowlog.history IS 'one row''s entries, in the order of the changes';
