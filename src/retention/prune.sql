CREATE OR REPLACE FUNCTION rowlog.prune(log regclass, before timestamptz) RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_prune';
COMMENT ON FUNCTION rowlog.prune IS
    'deletes the entries of transactions that ended before a time; returns their number';
