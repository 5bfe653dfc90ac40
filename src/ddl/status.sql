CREATE OR REPLACE VIEW rowlog.status WITH (security_invoker) AS
SELECT c.oid::regclass AS rel,
       coalesce(t.tgenabled <> 'D', false) AS logged,
       t.log,
       t.args,
       CASE WHEN t.oid IS NULL THEN '{}' ELSE ARRAY(
           SELECT format('trigger %I on %s is %s', d.tgname, d.tgrelid::regclass,
                         CASE d.tgenabled WHEN 'D' THEN 'disabled' ELSE 'disabled but for replicas' END)
           FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) AS tree (relid)
           JOIN pg_trigger d ON d.tgrelid = tree.relid
           WHERE d.tgenabled IN ('D', 'R')
             AND d.tgfoid IN ('rowlog.t_rowlog_aiud'::regproc, 'rowlog_internal.t_rowlog_leaf_truncate'::regproc)
           UNION ALL
           SELECT 'no TRUNCATE trigger' WHERE NOT EXISTS (
               SELECT FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_ancestors(c.oid)) AS up (relid)
               JOIN pg_trigger u ON u.tgrelid = up.relid
               WHERE u.tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND u.tgtype & 32 <> 0)
           UNION ALL
           SELECT DISTINCT format('writer %s can change the log', who.name)
           FROM pg_class either, aclexplode(coalesce(either.relacl, acldefault('r', either.relowner))) a,
                LATERAL (SELECT CASE a.grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(a.grantee) END) AS who (name)
           WHERE either.oid IN (c.oid, t.log) AND a.grantee <> c.relowner
             AND NOT EXISTS (SELECT FROM pg_roles WHERE oid = a.grantee AND rolsuper)
             AND (has_table_privilege(who.name, c.oid, 'DELETE, TRUNCATE')
                  OR has_any_column_privilege(who.name, c.oid, 'INSERT, UPDATE'))
             AND (has_table_privilege(who.name, t.log, 'DELETE, TRUNCATE')
                  OR has_any_column_privilege(who.name, t.log, 'INSERT, UPDATE'))
           UNION ALL
           SELECT format('triggers %I and %I both write to log %s', a.tgname, b.tgname, i.log)
           FROM pg_trigger a JOIN pg_trigger b USING (tgrelid, tgfoid), rowlog_internal.inspect_trigger(a.oid) i
           WHERE tgrelid = c.oid AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND a.tgname < b.tgname
             AND a.tgtype & b.tgtype & 60 <> 0 AND i.log = (rowlog_internal.inspect_trigger(b.oid)).log
           UNION ALL
           SELECT 'writes fail: ' || t.problem WHERE t.problem IS NOT NULL)
       END AS warnings
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN LATERAL (
    SELECT g.oid, g.tgenabled, i.*
    FROM (SELECT oid, tgenabled FROM pg_trigger
          WHERE tgrelid = c.oid AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc
          ORDER BY tgtype & 1 DESC, tgenabled = 'D', tgname LIMIT 1) g,  -- an enabled row trigger first
         rowlog_internal.inspect_trigger(g.oid) i) t ON true
WHERE c.relkind IN ('r', 'p', 'f') AND NOT pg_is_other_temp_schema(n.oid)
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'rowlog', 'rowlog_internal')
  AND rowlog_internal.side_table_log(c.oid) IS NULL;
COMMENT ON VIEW rowlog.status IS 'each table, whether and how it is logged, and what is amiss';
