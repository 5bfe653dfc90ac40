CREATE OR REPLACE FUNCTION rowlog.is_log(tbl regclass) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rowlog_is_log';
COMMENT ON FUNCTION rowlog.is_log IS 'whether a table has the columns of a log';

-- A function with a standard SQL body is parsed once, here.  So it can read the
-- caller's search_path without being steered by it.
CREATE OR REPLACE FUNCTION rowlog_internal.default_log() RETURNS regclass STABLE
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_default_log';
COMMENT ON FUNCTION rowlog_internal.default_log IS 'the first table named rowlog on search_path, temporary ones aside';

CREATE OR REPLACE FUNCTION rowlog_internal.default_schema(path name[]) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema text := (SELECT s FROM unnest(path) s
                    WHERE s NOT IN ('rowlog', 'rowlog_internal') AND NOT starts_with(s, 'pg_') LIMIT 1);
BEGIN
    IF schema IS NULL THEN
        RAISE 'search_path has no schema for the log'
            USING ERRCODE = 'invalid_schema_name',
                  HINT = 'Put a schema on search_path, or qualify the log''s name.';
    END IF;
    RETURN schema;
END $$;
COMMENT ON FUNCTION rowlog_internal.default_schema IS 'the first schema of a path that can hold a log';
