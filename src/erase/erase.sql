CREATE OR REPLACE FUNCTION rowlog.erase(tbl regclass, key anycompatible, columns text[] DEFAULT NULL)
    RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_erase';
COMMENT ON FUNCTION rowlog.erase IS
    'replaces one row''s logged values by [erased]; returns the number of entries';
