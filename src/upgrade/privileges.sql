-- What users have granted or revoked on the extension's own objects is undone here, and done again
-- in last.sql.  In between, the script's grants would wipe it out, or record it as the extension's.

CREATE TABLE rowlog_upgrade.privileges (
    is_function boolean, name name, granted boolean, privilege text, grantee oid, grantable boolean);

CREATE FUNCTION rowlog_upgrade.save_privileges() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO rowlog_upgrade.privileges
    SELECT classid = 'pg_proc'::regclass, name, has_it IS NOT NULL, privilege_type, grantee, is_grantable
    FROM (SELECT tableoid, oid, proname, proacl FROM pg_proc WHERE pronamespace = 'rowlog'::regnamespace
          UNION ALL SELECT tableoid, oid, relname, relacl FROM pg_class WHERE relnamespace = 'rowlog'::regnamespace
         ) AS objects (classid, objid, name, acl)
    JOIN pg_init_privs i ON (i.classoid, i.objoid, i.objsubid) = (classid, objid, 0),
    LATERAL (SELECT grantee, privilege_type, is_grantable, a.grantee AS has_it
             FROM aclexplode(acl) a FULL JOIN aclexplode(initprivs) b USING (grantee, privilege_type, is_grantable)
             WHERE a.grantee IS NULL OR b.grantee IS NULL) AS difference $$;

-- A function is found by its name, since its arguments and schema may have changed.
CREATE FUNCTION rowlog_upgrade.apply_privileges(undo boolean) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT rowlog_upgrade.run(format(
               CASE WHEN granted = undo THEN 'REVOKE %s ON %s FROM %s CASCADE'
                    WHEN grantable THEN 'GRANT %s ON %s TO %s WITH GRANT OPTION' ELSE 'GRANT %s ON %s TO %s' END,
               privilege, object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END))
    FROM rowlog_upgrade.privileges
    JOIN (SELECT true, proname, pronamespace, 'FUNCTION ' || oid::regprocedure FROM pg_proc
          UNION ALL SELECT false, relname, relnamespace, oid::regclass::text FROM pg_class
         ) AS objects (is_function, name, schema, object) USING (is_function, name)
    WHERE schema IN ('rowlog'::regnamespace, 'rowlog_internal'::regnamespace)
    ORDER BY granted <> undo $$;

SELECT rowlog_upgrade.save_privileges();
SELECT rowlog_upgrade.apply_privileges(undo => true);
