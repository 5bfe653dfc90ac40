CREATE FUNCTION rowlog_internal.side_table(log regclass, kind text) RETURNS regclass
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rowlog_side_table';
COMMENT ON FUNCTION rowlog_internal.side_table IS 'a log''s table of packs, seals or receipts, if it has one';

CREATE FUNCTION rowlog_internal.side_table_log(tbl regclass) RETURNS regclass
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rowlog_side_table_log';
COMMENT ON FUNCTION rowlog_internal.side_table_log IS 'the log that a side table belongs to; NULL for any other table';
