CREATE OR REPLACE FUNCTION rowlog_internal.t_rowlog_removal() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_removal';
COMMENT ON FUNCTION rowlog_internal.t_rowlog_removal IS 'records that a log lost entries';
