CREATE FUNCTION rowlog.feed(after text DEFAULT NULL, max integer DEFAULT 1000,
    log regclass DEFAULT rowlog_internal.default_log())
    RETURNS TABLE (bookmark text, id bigint, transaction_id bigint, changed_at timestamptz,
        schema_name text, table_name text, operation text, pk text, old_pk text, author text,
        old_values jsonb, new_values jsonb)
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_feed';
COMMENT ON FUNCTION rowlog.feed IS 'the entries after a bookmark, in whole transactions and in order';
