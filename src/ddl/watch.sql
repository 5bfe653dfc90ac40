CREATE FUNCTION rowlog_internal.report_schema(schema regnamespace, taken integer, left_out text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE NOTICE 'took % % of schema %, and left %', taken, CASE taken WHEN 1 THEN 'table' ELSE 'tables' END,
        schema, coalesce(nullif(array_to_string(left_out, ', '), ''), 'none');
END $$;
COMMENT ON FUNCTION rowlog_internal.report_schema IS 'the NOTICE of enable_schema() and watch_schema()';

CREATE FUNCTION rowlog.watch_schema(schema anycompatible, except_tables text[] DEFAULT '{}', args text[] DEFAULT '{}')
    RETURNS void LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_watch_schema';
COMMENT ON FUNCTION rowlog.watch_schema IS 'logs a schema''s tables, present and future';

CREATE FUNCTION rowlog.unwatch_schema(schema anycompatible)
    RETURNS void LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_unwatch_schema';
COMMENT ON FUNCTION rowlog.unwatch_schema IS 'ends watch_schema(), and leaves the tables logged';
