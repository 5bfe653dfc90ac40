-- The first policy lets everyone through.  It names rel only so that it is dropped whenever the
-- second is.  The second leaves pg_read_all_data the entries of the tables that it can read whole.
CREATE FUNCTION rowlog_internal.add_log_policies(tbl regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format($sql$
        CREATE POLICY rowlog_grants ON %1$s USING (true OR rel IS NULL);
        CREATE POLICY rowlog_read_all_data ON %1$s AS RESTRICTIVE FOR SELECT TO pg_read_all_data USING (
            EXISTS (SELECT FROM pg_class c, aclexplode(c.relacl) a
                    WHERE c.oid = %1$L::regclass AND a.privilege_type = 'SELECT'
                      AND (a.grantee = 0 OR pg_has_role(a.grantee, 'USAGE')))
            OR rel IN (SELECT c.oid FROM pg_class c WHERE NOT row_security_active(c.oid)))$sql$, tbl);
END $$;
COMMENT ON FUNCTION rowlog_internal.add_log_policies IS 'creates rowlog''s two policies on a log or its partition';

CREATE FUNCTION rowlog_internal.drop_log_policies(tbl regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
BEGIN
    EXECUTE format('DROP POLICY IF EXISTS rowlog_grants ON %1$s;
                    DROP POLICY IF EXISTS rowlog_read_all_data ON %1$s', tbl);
END $$;
COMMENT ON FUNCTION rowlog_internal.drop_log_policies IS 'drops rowlog''s two policies';

-- A partition can be read by itself, so each needs its own.  A table that has the policies while
-- its row security is off has been opened on purpose.
CREATE FUNCTION rowlog_internal.protect_log(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tbl regclass;
BEGIN
    FOR tbl IN
        SELECT c.oid FROM (SELECT log UNION SELECT relid FROM pg_partition_tree(log)) AS tree (relid)
        JOIN pg_class c ON c.oid = tree.relid
        JOIN pg_attribute ON attrelid = c.oid AND attname = 'rel'
        WHERE relkind IN ('r', 'p') AND NOT relrowsecurity AND relpersistence <> 't'
          AND atttypid IN ('regclass'::regtype, 'rowlog.table_ref'::regtype)
          AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND polname = 'rowlog_grants')
        ORDER BY c.oid <> log, c.oid
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', tbl);
        PERFORM rowlog_internal.add_log_policies(tbl);
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog_internal.protect_log IS 'keeps pg_read_all_data from reading past the logged tables'' row security';

CREATE FUNCTION rowlog_internal.retype_rel(log regclass, type regtype) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    protected regclass[] := ARRAY(
        SELECT polrelid FROM pg_policy
        WHERE polname = 'rowlog_grants' AND polrelid IN (SELECT log UNION SELECT relid FROM pg_partition_tree(log)));
BEGIN
    PERFORM rowlog_internal.drop_log_policies(tbl) FROM unnest(protected) tbl;
    EXECUTE format('ALTER TABLE %s ALTER rel TYPE %s', log, type);
    PERFORM rowlog_internal.add_log_policies(tbl) FROM unnest(protected) tbl;
END $$;
COMMENT ON FUNCTION rowlog_internal.retype_rel IS 'changes the type of rel, which rowlog''s policies use; rewrites nothing';
