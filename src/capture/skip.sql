CREATE OR REPLACE FUNCTION rowlog.skip(tbl regclass, reason text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_skip';
COMMENT ON FUNCTION rowlog.skip IS
    'leaves a table unlogged for the rest of this transaction, and records the gap';
