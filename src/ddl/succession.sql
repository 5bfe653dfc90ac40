CREATE FUNCTION rowlog.adopt(tbl regclass) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_adopt';
COMMENT ON FUNCTION rowlog.adopt IS 'declares the entries of dropped tables of the same name this table''s own';
