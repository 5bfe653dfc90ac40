CREATE OR REPLACE FUNCTION rowlog.argument(key text, value text) RETURNS text
    LANGUAGE c IMMUTABLE STRICT AS 'MODULE_PATHNAME', 'rowlog_argument';
COMMENT ON FUNCTION rowlog.argument IS 'one trigger argument, with its value quoted as needed';
