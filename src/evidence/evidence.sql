CREATE FUNCTION rowlog.seal(log regclass DEFAULT rowlog_internal.default_log()) RETURNS text
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_seal';
COMMENT ON FUNCTION rowlog.seal IS
    'hashes what was committed since the last seal; returns a digest to keep somewhere else';

CREATE FUNCTION rowlog.verify(log regclass DEFAULT rowlog_internal.default_log(), digest text DEFAULT NULL)
    RETURNS TABLE (ok boolean, first_id bigint, last_id bigint, finding text)
    LANGUAGE c ROWS 10 SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_verify';
COMMENT ON FUNCTION rowlog.verify IS 'checks a log against its seals, and those against a digest';
