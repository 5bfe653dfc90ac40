-- Take each full log to 1.1, and bring back what was set aside.

-- Returns whether it dropped one.
CREATE FUNCTION rowlog_upgrade.upgrade_indexes(log regclass) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    index record;
    dropped boolean := false;
BEGIN
    -- 1.0's own are known by their options.  A partitioned index cannot change those.
    FOR index IN
        SELECT indexrelid::regclass AS name, relkind, substring(pg_get_indexdef(indexrelid) FROM ' USING (.*)') AS shape
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        WHERE indrelid = log AND (NOT indisunique OR indisprimary)
    LOOP
        IF index.shape = 'btree (pk, table_name, rel, transaction_id) WITH (deduplicate_items=off)'
           OR index.shape = 'btree (table_name, id) WITH (deduplicate_items=off)' AND index.relkind = 'I' THEN
            EXECUTE format('DROP INDEX %s', index.name);
            dropped := true;
        ELSIF index.shape = 'btree (table_name, id) WITH (deduplicate_items=off)'
           OR index.shape = 'btree (id)' AND index.relkind = 'i'
              AND (SELECT reloptions @> '{autovacuum_vacuum_insert_threshold=100000}' FROM pg_class WHERE oid = log) THEN
            EXECUTE format('ALTER INDEX %s SET (fillfactor = 98)', index.name);
        END IF;
    END LOOP;
    RETURN dropped;
END $$;

-- The names under which dropped tables have entries.
CREATE TABLE rowlog_upgrade.dropped (
    log regclass, dropped_rel oid, rel oid, schema_name text, table_name text, at timestamptz);

CREATE FUNCTION rowlog_upgrade.retype_rel(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    retype boolean := (SELECT atttypid = 'regclass'::regtype FROM pg_attribute WHERE attrelid = log AND attname = 'rel')
                      AND NOT rowlog_internal.rel_stays_regclass(log);

    -- A dropped table's OID goes back into rel, unless a table has it or will get it, as after a restore.
    new_rel text := format('CASE WHEN %L AND dropped_rel < %s::oid AND pg_table_is_visible(dropped_rel) IS NULL
                                 THEN dropped_rel ELSE rel::oid END', retype, 'rowlog_internal'::regnamespace::oid);
    maker regrole := rowlog_internal.role_to_alter(log, 'rel');
BEGIN
    IF (SELECT count(*) = 2 FROM pg_attribute
        WHERE attrelid = log AND (attname = 'dropped_rel' OR attname = 'rel' AND atttypid = 'regclass'::regtype)) THEN
        INSERT INTO rowlog_upgrade.dropped
        SELECT log, dropped_rel, rel, schema_name, table_name, at
        FROM jsonb_to_recordset(rowlog_upgrade.run_as(maker, format(
            'SELECT jsonb_agg(d) FROM (
                 SELECT dropped_rel, %s AS rel, schema_name, table_name, min(coalesce(changed_at, stamp)) AS at
                 FROM %s WHERE dropped_rel IS NOT NULL GROUP BY 1, 2, 3, 4) d', new_rel, log))::jsonb)
            AS d (dropped_rel oid, rel oid, schema_name text, table_name text, at timestamptz);
    END IF;
    IF retype THEN
        PERFORM rowlog_upgrade.run_as(maker, concat(
            format('ALTER TABLE %s ALTER rel TYPE rowlog.table_ref', log),
            (SELECT ' USING ' || new_rel FROM rowlog_upgrade.dropped d WHERE d.log = retype_rel.log AND rel <> 0 LIMIT 1)));
    END IF;
END $$;

-- 1.0 forgot a dropped table.  The journal gets its names and logs back, so that a namesake is not
-- taken for it.
CREATE FUNCTION rowlog_upgrade.journal_dropped_tables() RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH named AS (SELECT * FROM rowlog_upgrade.dropped WHERE table_name IS NOT NULL AND schema_name IS NOT NULL),
    tables AS (SELECT dropped_rel, max(rel) AS rel, abs(hashtextextended(gen_random_uuid()::text, 0)) AS table_id
               FROM named GROUP BY dropped_rel),
    events AS (
        SELECT dropped_rel, min(at) AS at, 'name' AS event, table_name AS subject, NULL::oid AS other, schema_name, table_name
        FROM named GROUP BY dropped_rel, schema_name, table_name
        UNION ALL
        (SELECT DISTINCT ON (dropped_rel, log) dropped_rel, at, 'log', NULL, log, schema_name, table_name FROM named
         WHERE EXISTS (SELECT FROM pg_trigger WHERE tgrelid = log AND tgfoid = 'rowlog_internal.t_rowlog_removal'::regproc)
         ORDER BY dropped_rel, log, at))
    INSERT INTO rowlog.journal (rel, at, event, subject, other, login_role, transaction_id, stamp,
                                table_id, seq, schema_name, table_name)
    SELECT rel, at, event, subject, other, session_user, pg_current_xact_id()::text::bigint, now(),
           table_id, extract(epoch FROM at - '2000-01-01 00:00+00') * 1000000
                     + row_number() OVER (PARTITION BY table_id ORDER BY at, event DESC), schema_name, table_name
    FROM events JOIN tables USING (dropped_rel) $$;

-- It stays where an object of the user's has it, as a view on SELECT * does, and in a subscriber's
-- log, whose publisher may still send it.
CREATE FUNCTION rowlog_upgrade.dropped_rel_is_unused(log regclass) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT bool_and(NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = member) AND
                    NOT EXISTS (SELECT FROM pg_depend
                                WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, member, attnum)))
    FROM rowlog_upgrade.family(log) member JOIN pg_attribute ON attrelid = member AND attname = 'dropped_rel' $$;

CREATE FUNCTION rowlog_upgrade.upgrade_logs() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    logs regclass[] := ARRAY(SELECT rowlog_upgrade.full_logs());
    log regclass;
    lost_index boolean;
BEGIN
    FOREACH log IN ARRAY logs LOOP
        lost_index := rowlog_upgrade.upgrade_indexes(log);
        PERFORM rowlog_upgrade.retype_rel(log);
        IF EXISTS (SELECT FROM pg_trigger WHERE tgrelid = log AND tgfoid = 'rowlog_internal.t_rowlog_removal'::regproc) THEN
            PERFORM rowlog_upgrade.run(format('SELECT rowlog_internal.complete_log(%s)', log::oid));
        ELSIF lost_index THEN  -- a copy, or a detached partition
            PERFORM rowlog_internal.complete_indexes(log);
        END IF;
    END LOOP;

    PERFORM rowlog_upgrade.journal_dropped_tables();
    PERFORM rowlog_upgrade.restore_dependents();
    FOREACH log IN ARRAY logs LOOP
        IF rowlog_upgrade.dropped_rel_is_unused(log) THEN
            EXECUTE format('ALTER TABLE %s DROP dropped_rel', log);
        END IF;
    END LOOP;
    PERFORM rowlog_upgrade.protect_logs_of(oid) FROM pg_class WHERE relrowsecurity;
END $$;

SELECT rowlog_upgrade.upgrade_logs();
