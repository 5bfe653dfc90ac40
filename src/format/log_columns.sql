CREATE FUNCTION rowlog_internal.log_columns()
    RETURNS TABLE (name text, type regtype, as_bytes boolean, constraints text)
    LANGUAGE c STABLE ROWS 28 AS 'MODULE_PATHNAME', 'rowlog_log_columns';
COMMENT ON FUNCTION rowlog_internal.log_columns IS 'the list in log_columns.c';

-- The widest come first, so that none needs padding.  Of those that vary in length the indexed
-- ones lead, since a row is read no further than the last column that is wanted.
CREATE FUNCTION rowlog_internal.full_log_columns()
    RETURNS TABLE ("position" bigint, name text, type regtype, declaration text, constraints text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT row_number() OVER (ORDER BY typlen DESC, as_bytes DESC, ordinality), name, type,
           type || CASE WHEN as_bytes THEN ' COLLATE "C"' ELSE '' END, constraints
    FROM rowlog_internal.log_columns() WITH ORDINALITY JOIN pg_type t ON t.oid = type $$;
COMMENT ON FUNCTION rowlog_internal.full_log_columns IS 'the columns of a new full log, in order';
