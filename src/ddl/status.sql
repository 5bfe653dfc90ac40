CREATE FUNCTION rowlog_internal.table_status(tbl regclass, OUT logged boolean, OUT log regclass,
    OUT args text[], OUT warnings text[])
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_table_status';
COMMENT ON FUNCTION rowlog_internal.table_status IS 'what a table''s triggers and journal say for rowlog.status';

-- What is left for SQL concerns only rights and views.
CREATE OR REPLACE VIEW rowlog.status WITH (security_invoker) AS
SELECT c.oid::regclass AS rel, s.logged, s.log, s.args,
       CASE WHEN s.log IS NULL THEN s.warnings ELSE s.warnings || ARRAY(
           SELECT DISTINCT format('writer %s can change the log', who.name)
           FROM pg_class either, aclexplode(coalesce(either.relacl, acldefault('r', either.relowner))) a,
                LATERAL (SELECT CASE a.grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(a.grantee) END) AS who (name)
           WHERE either.oid IN (c.oid, s.log) AND a.grantee <> c.relowner
             AND NOT EXISTS (SELECT FROM pg_roles WHERE oid = a.grantee AND rolsuper)
             AND (has_table_privilege(who.name, c.oid, 'DELETE, TRUNCATE')
                  OR has_any_column_privilege(who.name, c.oid, 'INSERT, UPDATE'))
             AND (has_table_privilege(who.name, s.log, 'DELETE, TRUNCATE')
                  OR has_any_column_privilege(who.name, s.log, 'INSERT, UPDATE'))
           UNION ALL
           -- A view may have been renamed, so it is known by one of its columns.
           SELECT format('view %s of log %s is missing', wanted.name, s.log)
           FROM (VALUES ('data_op_log', 'data_id'::name), ('transaction_details', 'thing_id')) AS wanted (name, sign)
           WHERE NOT c.relispartition
             AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = s.log AND attname = 'layout')
             AND NOT EXISTS (
                 SELECT FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
                 JOIN pg_attribute a ON a.attrelid = r.ev_class AND a.attname = wanted.sign
                 WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = s.log
                   AND d.classid = 'pg_rewrite'::regclass))
       END AS warnings
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace,
     rowlog_internal.table_status(c.oid) s
WHERE c.relkind IN ('r', 'p', 'f') AND NOT pg_is_other_temp_schema(n.oid)
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'rowlog', 'rowlog_internal')
  AND NOT rowlog.is_log(c.oid) AND rowlog_internal.side_table_log(c.oid) IS NULL;
COMMENT ON VIEW rowlog.status IS 'each table, whether and how it is logged, and what is amiss';
