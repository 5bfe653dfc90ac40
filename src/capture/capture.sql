CREATE OR REPLACE FUNCTION rowlog.t_rowlog_aiud() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_trigger';
COMMENT ON FUNCTION rowlog.t_rowlog_aiud IS 'the trigger that logs a table''s changes';

CREATE OR REPLACE FUNCTION rowlog_internal.t_rowlog_leaf_truncate() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_leaf_truncate';
COMMENT ON FUNCTION rowlog_internal.t_rowlog_leaf_truncate IS 'logs the TRUNCATE of one partition';
