CREATE OR REPLACE FUNCTION rowlog.json_diff(old jsonb, new jsonb, config jsonb DEFAULT NULL) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_json_diff';
COMMENT ON FUNCTION rowlog.json_diff IS 'how two JSON values differ; NULL if they do not';
