-- DROP EXTENSION CASCADE would drop the columns that have rowlog's types: a full log's rel, and the
-- operation of dklab's.  They get built-in types first.  What uses them goes, as it would have.
CREATE FUNCTION rowlog_internal.release_logs() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    log regclass;
    column_name name;
    dependent record;
BEGIN
    FOR log, column_name IN
        SELECT c.oid, attname FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE (attname, atttypid) IN (('rel', 'rowlog.table_ref'::regtype), ('operation', 'rowlog.enum_tg_op'::regtype))
          AND attinhcount = 0 AND relkind IN ('r', 'p') AND NOT pg_is_other_temp_schema(relnamespace) AND rowlog.is_log(c.oid)
          AND (SELECT pg_has_role(extowner, 'USAGE') FROM pg_extension WHERE extname = 'rowlog')
    LOOP
        LOOP
            SELECT o.type, o.identity INTO dependent
            FROM (SELECT log UNION SELECT relid FROM pg_partition_tree(log)) AS tree (relid)
            JOIN pg_attribute a ON a.attrelid = tree.relid AND a.attname = column_name
            JOIN pg_depend d ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, a.attrelid, a.attnum)
            LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid) AND r.ev_type = '1'
            LEFT JOIN pg_policy p ON (p.tableoid, p.oid) = (d.classid, d.objid)
            LEFT JOIN pg_trigger t ON (t.tableoid, t.oid) = (d.classid, d.objid),
                 pg_identify_object(CASE WHEN r.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass END,
                                    coalesce(r.ev_class, d.objid), 0) o
            WHERE o.type IN ('view', 'materialized view', 'rule', 'policy', 'trigger', 'function', 'procedure')
              AND coalesce(p.polname NOT IN ('rowlog_grants', 'rowlog_read_all_data'), t.tgparentid = 0, true)
            ORDER BY o.type, o.identity LIMIT 1;
            EXIT WHEN NOT FOUND;
            RAISE NOTICE 'drop cascades to % %', dependent.type, dependent.identity;
            EXECUTE format('DROP %s %s CASCADE', dependent.type, dependent.identity);
        END LOOP;
        PERFORM rowlog_internal.run_as(rowlog_internal.role_to_alter(log, column_name), format(
            CASE column_name WHEN 'rel' THEN $sql$SELECT rowlog_internal.retype_rel(%L, 'regclass')$sql$
                             ELSE 'ALTER TABLE %s ALTER operation TYPE text' END, log));
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog_internal.release_logs IS 'rids the logs of rowlog''s types, before the extension is dropped';
