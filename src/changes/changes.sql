CREATE FUNCTION rowlog.changes(tbl regclass, since timestamptz, until timestamptz DEFAULT NULL)
    RETURNS TABLE (pk text, operation text, old_values jsonb, new_values jsonb)
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_changes';
COMMENT ON FUNCTION rowlog.changes IS 'each row''s net change between two times';
