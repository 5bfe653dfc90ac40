CREATE FUNCTION rowlog_internal.check_partitionable(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    obstacle text;
BEGIN
    IF EXISTS (SELECT FROM pg_class WHERE oid = log AND (relkind = 'p' OR relispartition)) THEN
        RAISE 'log % is partitioned already, or is a partition', log USING ERRCODE = 'wrong_object_type';
    ELSIF rowlog_internal.side_table(log, 'packed') IS NOT NULL THEN
        RAISE 'log % is packed, and cannot be partitioned', log
            USING ERRCODE = 'wrong_object_type', HINT = format('First SELECT rowlog.unpack(%L);', log);
    END IF;

    -- Whatever else is bound to the table would go on seeing only the old entries.
    SELECT pg_describe_object(classid, objid, 0) INTO obstacle FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = log AND CASE classid
        WHEN 'pg_class'::regclass THEN deptype = 'n' OR deptype = 'i' AND refobjsubid <> 0
        WHEN 'pg_constraint'::regclass THEN EXISTS (SELECT FROM pg_constraint WHERE oid = objid AND contype = 'f')
        WHEN 'pg_policy'::regclass THEN EXISTS (SELECT FROM pg_policy WHERE oid = objid AND polrelid <> log)
        WHEN 'pg_rewrite'::regclass THEN EXISTS (
            SELECT FROM pg_rewrite r JOIN pg_class c ON c.oid = ev_class
            WHERE r.oid = objid AND (relkind <> 'v' OR ev_type <> '1'))
        WHEN 'pg_trigger'::regclass THEN EXISTS (
            SELECT FROM pg_trigger
            WHERE oid = objid AND NOT tgisinternal AND tgfoid <> 'rowlog_internal.t_rowlog_removal'::regproc
              AND rowlog_internal.side_table_log(tgrelid) IS DISTINCT FROM log)
        ELSE classid IN ('pg_proc'::regclass, 'pg_publication_rel'::regclass) END
    UNION ALL
    SELECT format('publication %I', pubname) FROM pg_publication_tables JOIN pg_publication USING (pubname)
    WHERE format('%I.%I', schemaname, tablename) = log::text AND NOT pubviaroot
    ORDER BY 1;
    IF FOUND THEN
        RAISE 'cannot partition log %, because % depends on it', log, obstacle
            USING ERRCODE = 'dependent_objects_still_exist',
                  HINT = 'Drop that first, and create it again afterwards, in the same transaction.';
    END IF;
END $$;
COMMENT ON FUNCTION rowlog_internal.check_partitionable IS 'refuses a log that partition_log() could not carry over whole';

-- Makes the empty partitioned table "parent", and returns the commands that complete the work once
-- it has the log's name, and the log "old_name".  They are made now, while that name still means the log.
CREATE FUNCTION rowlog_internal.prepare_partitioning(log regclass, before timestamptz, parent text, old_name text)
    RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = on
    SET DateStyle = ISO AS $$
DECLARE
    of_log pg_class := (SELECT c FROM pg_class c WHERE oid = log);
    id smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = log AND attname = 'id');
    stamp smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = log AND attname = 'stamp');
    bounds name[] := ARRAY(SELECT conname FROM pg_constraint
                           WHERE conrelid = log AND contype = 'c' AND conkey = ARRAY[stamp]);
    command text;
BEGIN
    -- A partitioned table's key must include the partition key.
    FOR command IN
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I, ADD PRIMARY KEY %s', log, conname, coalesce(
            (SELECT format('USING INDEX %I', relname) FROM pg_index JOIN pg_class c ON c.oid = indexrelid
             WHERE indrelid = log AND indisunique AND indisvalid AND indpred IS NULL
               AND indkey::text = format('%s %s', id, stamp) LIMIT 1), '(id, stamp)'))
        FROM pg_constraint WHERE conrelid = log AND contype = 'p' AND conkey = ARRAY[id]
    LOOP
        EXECUTE command;
    END LOOP;

    EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING ALL) PARTITION BY RANGE (stamp)', parent, log);
    PERFORM rowlog_internal.make_private(parent::regclass, of_log.relowner);
    PERFORM rowlog_internal.complete_log(parent::regclass);
    FOR command IN
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', parent, bound) FROM unnest(bounds) bound
        UNION ALL
        SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', pg_get_serial_sequence(log::text, attname), parent, attname)
        FROM pg_attribute WHERE attrelid = log AND attnum > 0
          AND CASE WHEN NOT attisdropped THEN pg_get_serial_sequence(log::text, attname) IS NOT NULL END
        UNION ALL
        SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, parent,
                      coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                      CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
        FROM (SELECT NULL, of_log.relacl
              UNION ALL
              SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = log AND NOT attisdropped
             ) AS rights (columns, acl), aclexplode(acl)
        WHERE grantee <> of_log.relowner
        UNION ALL
        SELECT format('COMMENT ON TABLE %s IS %L', parent, obj_description(log, 'pg_class'))
        UNION ALL
        SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', parent) WHERE of_log.relrowsecurity
        UNION ALL
        SELECT format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', parent) WHERE of_log.relforcerowsecurity
    LOOP
        EXECUTE command;
    END LOOP;

    RETURN ARRAY(
        SELECT format('DROP TRIGGER %I ON %s', tgname, CASE tgrelid WHEN log THEN old_name ELSE tgrelid::regclass::text END)
               || CASE tgrelid WHEN log THEN '' ELSE '; ' || pg_get_triggerdef(oid) END
        FROM pg_trigger WHERE log::oid IN (tgrelid, tgconstrrelid))
    || format('ALTER TABLE %s ATTACH PARTITION %s FOR VALUES FROM (MINVALUE) TO (%L)', log, old_name, before)
    || ARRAY(SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', old_name, bound) FROM unnest(bounds) bound)
    || ARRAY(
        SELECT format('CREATE POLICY %I ON %s AS %s FOR %s TO %s %s %s', policyname, log, permissive, cmd,
                      (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) role),
                      'USING (' || qual || ')', 'WITH CHECK (' || with_check || ')')
        FROM pg_policies WHERE format('%I.%I', schemaname, tablename) = log::text)
    || ARRAY(
        SELECT DISTINCT format('CREATE OR REPLACE VIEW %s %s AS %s', ev_class::regclass,
                               'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(ev_class))
        FROM pg_depend JOIN pg_rewrite r ON r.oid = objid JOIN pg_class c ON c.oid = ev_class
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = log)

    -- Or else revoking a right on the log would leave it on the old entries.
    || ARRAY(
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s CASCADE', old_name,
                               coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM (SELECT of_log.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = log) AS rights (acl),
             aclexplode(acl)
        WHERE grantee <> of_log.relowner);
END $$;
COMMENT ON FUNCTION rowlog_internal.prepare_partitioning IS 'the part of partition_log() that SQL can do';

CREATE FUNCTION rowlog.partition_log(log regclass, before timestamptz) RETURNS regclass
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_partition_log';
COMMENT ON FUNCTION rowlog.partition_log IS 'makes a log partitioned by stamp; returns its first partition, the old table';
