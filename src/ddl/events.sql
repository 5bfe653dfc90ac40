CREATE OR REPLACE FUNCTION rowlog_internal.t_rowlog_ddl() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_ddl';
COMMENT ON FUNCTION rowlog_internal.t_rowlog_ddl IS 'checks, follows and records DDL';
