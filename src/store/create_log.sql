CREATE OR REPLACE FUNCTION rowlog_internal.make_private(object regclass, owner regrole) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_class c, aclexplode(c.relacl) a
        WHERE c.oid = object AND a.grantee <> c.relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', object, grantee);
    END LOOP;
    IF (SELECT relowner <> owner FROM pg_class WHERE oid = object) THEN
        EXECUTE format('ALTER TABLE %s OWNER TO %s', object, owner);
    END IF;
END $$;
COMMENT ON FUNCTION rowlog_internal.make_private IS 'undoes default privileges on a new object';

CREATE OR REPLACE FUNCTION rowlog_internal.build_log(schema text, name text, owner regrole) RETURNS regclass
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = on AS $$
DECLARE
    qualified text := format('%I.%I', schema, name);
    log regclass := to_regclass(qualified);
BEGIN
    IF log IS NULL THEN
        -- The frequent vacuums keep the BRIN index current.
        EXECUTE format('CREATE TABLE %s (%s) WITH (autovacuum_vacuum_insert_threshold = 100000,
                                                   autovacuum_vacuum_insert_scale_factor = 0)',
            qualified,
            (SELECT string_agg(concat_ws(' ', c.name, CASE c.name WHEN 'id' THEN 'bigserial' ELSE declaration END,
                                         constraints), ', ' ORDER BY position)
             FROM rowlog_internal.full_log_columns() c));
        log := qualified::regclass;
        PERFORM rowlog_internal.make_private(log, owner);
        PERFORM rowlog_internal.make_private(pg_get_serial_sequence(qualified, 'id')::regclass, owner);
    ELSIF EXISTS (SELECT FROM pg_attribute WHERE attrelid = log AND attname = 'rel'
                                             AND atttypid = 'rowlog.node_table_ref'::regtype) THEN
        PERFORM rowlog_internal.create_distributed_views(log);
        RETURN log;
    ELSIF NOT rowlog.is_log(log) THEN
        -- A full log that has lost only rel, with the extension, gets it back.
        IF (SELECT array_agg(c.name) FROM rowlog_internal.full_log_columns() c
            WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = log AND attname = c.name)) <> '{rel}' THEN
            RAISE '% exists, and is not a log', log
                USING ERRCODE = 'wrong_object_type',
                      DETAIL = 'A log has the columns id, stamp, author, rel, data_old, data_new, operation and pk.',
                      HINT = 'Choose another name.';
        END IF;
        EXECUTE format('ALTER TABLE %1$s ADD rel rowlog.table_ref NOT NULL DEFAULT %2$L;
                        ALTER TABLE %1$s ALTER rel DROP DEFAULT', log, '-');
    END IF;
    PERFORM rowlog_internal.complete_log(log);
    PERFORM rowlog_internal.create_views(log);
    RETURN log;
END $$;
COMMENT ON FUNCTION rowlog_internal.build_log IS 'create_log() for a given schema and owner';
