CREATE FUNCTION rowlog_internal.make_packed(log regclass) RETURNS regclass
    LANGUAGE c STRICT SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_make_packed';
COMMENT ON FUNCTION rowlog_internal.make_packed IS 'gives a log the tables that hold packs';

CREATE FUNCTION rowlog.create_log(name text DEFAULT 'rowlog', packed boolean DEFAULT false) RETURNS regclass STRICT
    RETURN (SELECT CASE WHEN packed THEN rowlog_internal.make_packed(log) ELSE log END
            FROM parse_ident(name) AS parts,
                 rowlog_internal.build_log(
                     coalesce(nullif(array_to_string(trim_array(parts, 1), '.'), ''),
                              rowlog_internal.default_schema(current_schemas(false))),
                     parts[cardinality(parts)], quote_ident(current_user)::regrole) AS log);
COMMENT ON FUNCTION rowlog.create_log IS
    'makes a full log and its two views, or completes an existing log; can make it a packed one';

CREATE FUNCTION rowlog.pack(log regclass DEFAULT rowlog_internal.default_log(), before timestamptz DEFAULT now())
    RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_pack';
COMMENT ON FUNCTION rowlog.pack IS 'moves a packed log''s entries into packs; returns their number';

CREATE FUNCTION rowlog.unpack(log regclass DEFAULT rowlog_internal.default_log()) RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_unpack';
COMMENT ON FUNCTION rowlog.unpack IS 'makes a packed log a plain table again; returns the number of entries moved';
