CREATE FUNCTION rowlog_internal.run_as(role regrole, commands text) RETURNS text
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_run_as';
COMMENT ON FUNCTION rowlog_internal.run_as IS 'runs a superuser''s commands with another role''s rights';
