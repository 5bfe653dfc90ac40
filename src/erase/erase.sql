CREATE FUNCTION rowlog.erase(tbl regclass, key anycompatible, columns text[] DEFAULT NULL,
    children regclass[] DEFAULT NULL, with_key boolean DEFAULT false) RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_erase';
COMMENT ON FUNCTION rowlog.erase IS
    'replaces one row''s logged values by [erased]; returns the number of entries';

CREATE FUNCTION rowlog.erase_column(tbl regclass, column_name text) RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_erase_column';
COMMENT ON FUNCTION rowlog.erase_column IS
    'replaces one column''s logged values by [erased]; returns the number of entries';

CREATE FUNCTION rowlog.erase_entries(entries bigint[], columns text[] DEFAULT NULL,
    log regclass DEFAULT rowlog_internal.default_log()) RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_erase_entries';
COMMENT ON FUNCTION rowlog.erase_entries IS
    'replaces the values in the given entries by [erased]; returns their number';
