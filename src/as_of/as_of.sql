CREATE OR REPLACE FUNCTION rowlog.as_of(tbl anyelement, at timestamptz, key anycompatible DEFAULT ROW(),
    partial boolean DEFAULT false) RETURNS SETOF anyelement
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_as_of';
COMMENT ON FUNCTION rowlog.as_of IS 'a table, or one row, as it was: as_of(NULL::users, time)';
