CREATE FUNCTION rowlog.blame(tbl regclass, key anycompatible)
    RETURNS TABLE (column_name text, value jsonb, id bigint, changed_at timestamptz, author text, op_note text)
    LANGUAGE c STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'rowlog_blame';
COMMENT ON FUNCTION rowlog.blame IS 'for each column of one row, the entry that last set it';
