-- Take each full log to 1.1, and bring back what was set aside.

CREATE FUNCTION rowlog_upgrade.upgrade_indexes(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    index record;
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
        ELSIF index.shape = 'btree (table_name, id) WITH (deduplicate_items=off)'
           OR index.shape = 'btree (id)' AND index.relkind = 'i'
              AND (SELECT reloptions @> '{autovacuum_vacuum_insert_threshold=100000}' FROM pg_class WHERE oid = log) THEN
            EXECUTE format('ALTER INDEX %s SET (fillfactor = 98)', index.name);
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION rowlog_upgrade.retype_rel(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A dropped table's OID goes back into rel, unless a table has it or will get it, as after a restore.
    stale text := format('dropped_rel < %s::oid AND pg_table_is_visible(dropped_rel) IS NULL',
                         'rowlog_internal'::regnamespace::oid);
    rewrite boolean := false;

    -- The log's constraints are checked again, and are its owner's code.
    maker regrole := coalesce(
        (SELECT l.relowner FROM pg_class l WHERE l.oid = log AND NOT EXISTS (
            SELECT FROM rowlog_upgrade.family(log) member JOIN pg_class c ON c.oid = member
            WHERE NOT pg_has_role(l.relowner, c.relowner, 'USAGE')
               OR NOT has_schema_privilege(l.relowner, c.relnamespace, 'USAGE'))),
        quote_ident(current_user)::regrole);
BEGIN
    IF (SELECT atttypid = 'regclass'::regtype FROM pg_attribute WHERE attrelid = log AND attname = 'rel')
       AND NOT rowlog_internal.rel_stays_regclass(log) THEN
        IF EXISTS (SELECT FROM pg_attribute WHERE attrelid = log AND attname = 'dropped_rel') THEN
            EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %s)', log, stale) INTO rewrite;
        END IF;
        PERFORM rowlog_upgrade.run_as(maker, concat(
            format('ALTER TABLE %s ALTER rel TYPE rowlog.table_ref', log),
            CASE WHEN rewrite THEN format(' USING CASE WHEN %s THEN dropped_rel ELSE rel::oid END', stale) END));
    END IF;
END $$;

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
    in_use boolean;
BEGIN
    FOREACH log IN ARRAY logs LOOP
        in_use := EXISTS (SELECT FROM pg_trigger
                          WHERE tgrelid = log AND tgfoid = 'rowlog_internal.t_rowlog_removal'::regproc);
        IF in_use THEN
            PERFORM rowlog_upgrade.upgrade_indexes(log);
        END IF;
        PERFORM rowlog_upgrade.retype_rel(log);
        IF in_use THEN
            PERFORM rowlog_upgrade.run(format('SELECT rowlog_internal.complete_log(%s)', log::oid));
        END IF;
    END LOOP;

    PERFORM rowlog_upgrade.restore_dependents();
    FOREACH log IN ARRAY logs LOOP
        IF rowlog_upgrade.dropped_rel_is_unused(log) THEN
            EXECUTE format('ALTER TABLE %s DROP dropped_rel', log);
        END IF;
    END LOOP;
END $$;

SELECT rowlog_upgrade.upgrade_logs();
DROP SCHEMA rowlog_upgrade CASCADE;
