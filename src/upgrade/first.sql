-- From 1.0: clear the way for the parts that a new install runs too.

DROP EVENT TRIGGER rowlog_ddl_start;
DROP EVENT TRIGGER rowlog_ddl_end;
DROP EVENT TRIGGER rowlog_drop;

ALTER FUNCTION rowlog.t_rowlog_leaf_truncate SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.t_rowlog_removal SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.t_rowlog_ddl SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_raw_data SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_diff SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_json_diff SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_time SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_weight SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.entry_details SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.default_log SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.make_private SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.complete_log SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.create_view SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.create_views SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.build_log SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.default_schema SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.inspect_trigger SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.inspect_arguments SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.drop_triggers SET SCHEMA rowlog_internal;
ALTER FUNCTION rowlog.op_log_enable_in SET SCHEMA rowlog_internal;

-- After the moves, so that the definitions have the new names; before anything is dropped.
SELECT rowlog_upgrade.save_dependents();
SELECT rowlog_upgrade.empty_dependents();

DROP FUNCTION rowlog.create_log;
DROP FUNCTION rowlog.erase;
DROP FUNCTION rowlog.revert;

-- The journal's new columns.  Its counter starts from the clock, which ordered it so far.
ALTER TABLE rowlog.journal ADD table_id bigint, ADD seq bigint, ADD schema_name text, ADD table_name text;
UPDATE rowlog.journal j
SET table_id = t.table_id, schema_name = t.schema_name,
    seq = CASE j.event WHEN 'erase' THEN 0 ELSE extract(epoch FROM j.at - '2000-01-01 00:00+00') * 1000000 END,
    table_name = coalesce((SELECT n.subject FROM rowlog.journal n
                           WHERE n.rel = j.rel AND n.event = 'name' AND n.at <= j.at
                           ORDER BY n.at DESC LIMIT 1), t.first_name)
FROM (SELECT rel, abs(hashtextextended(gen_random_uuid()::text, 0)) AS table_id,
             min(n.nspname::text) AS schema_name,
             coalesce((array_agg(subject ORDER BY at) FILTER (WHERE event = 'name'))[1],
                      min(c.relname::text)) AS first_name
      FROM rowlog.journal
      LEFT JOIN pg_class c ON c.oid = rel LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
      GROUP BY rel) t
WHERE t.rel = j.rel;
ALTER TABLE rowlog.journal ALTER table_id SET NOT NULL, ALTER seq SET NOT NULL;
DROP INDEX rowlog.journal_rel_idx, rowlog.journal_other_idx;
