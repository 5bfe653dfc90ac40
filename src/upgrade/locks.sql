-- Take every lock now, so that later the script waits for no writer who is waiting for it.

-- Busy writers who use their tables in varying order would never leave them all free at once.  So
-- each table gets its new triggers first, one at a time, while the script holds no other lock.
CREATE FUNCTION rowlog_internal.t_rowlog_replica() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_replica_write';

-- Returns the tables.
CREATE FUNCTION rowlog_upgrade.add_all_helper_triggers() RETURNS oid[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH logged AS MATERIALIZED (
        SELECT DISTINCT c.oid FROM pg_trigger, rowlog_upgrade.family(tgrelid) member JOIN pg_class c ON c.oid = member
        WHERE tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND tgparentid = 0 AND relkind = 'r' AND relpersistence <> 't')
    SELECT ARRAY(SELECT oid FROM logged WHERE rowlog_upgrade.add_helper_triggers(oid)) $$;

-- In the order in which a statement takes them.  RowExclusiveLock stops DDL, and no writer.
CREATE FUNCTION rowlog_upgrade.needed_locks() RETURNS TABLE (relation oid, mode text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT relation, mode FROM (
        SELECT 1, member, CASE WHEN relkind <> 'p' AND relhassubclass THEN 'ShareRowExclusiveLock'
                               ELSE 'RowExclusiveLock' END
        FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid, rowlog_upgrade.family(tgrelid) member
        WHERE tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND tgparentid = 0 AND relpersistence <> 't'
        UNION SELECT 2, relation, 'AccessExclusiveLock' FROM rowlog_upgrade.dependents() JOIN pg_class c ON c.oid = relation
              WHERE NOT rowlog.is_log(relation)
        UNION SELECT 2, 'rowlog.status'::regclass, 'AccessExclusiveLock'
        UNION SELECT 3, rowlog_upgrade.family(log), 'AccessExclusiveLock'
              FROM (SELECT rowlog_upgrade.full_logs() UNION SELECT rowlog_upgrade.logs_past_row_security()
                    UNION SELECT relation FROM rowlog_upgrade.dependents() WHERE rowlog.is_log(relation)) AS logs (log)
        UNION SELECT 4, 'rowlog.journal'::regclass, 'AccessExclusiveLock'
    ) AS locks (rank, relation, mode) ORDER BY rank, relation $$;

-- The server ends a deadlock by failing the one who notices it, which a writer does after
-- deadlock_timeout.  So while this holds a lock it looks at once, and waits for less than that.  If
-- it cannot go on it gives everything back, and begins again with the lock that it missed.  For the
-- first lock it waits as any command would.
CREATE FUNCTION rowlog_upgrade.take_locks(with_new_triggers oid[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET lock_timeout FROM CURRENT SET deadlock_timeout FROM CURRENT AS $$
DECLARE
    patience interval := current_setting('deadlock_timeout')::interval / 2;
    relations oid[];
    modes text[];
    queue integer[];
    item integer;
    give_up_at timestamptz;
BEGIN
    SELECT array_agg(relation), array_agg(mode), array_agg(ordinality) INTO relations, modes, queue
    FROM rowlog_upgrade.needed_locks() WITH ORDINALITY;
    LOOP
        give_up_at := NULL;
        BEGIN
            FOREACH item IN ARRAY queue LOOP
                IF give_up_at IS NOT NULL THEN
                    PERFORM set_config('deadlock_timeout', '1ms', true),
                            set_config('lock_timeout', greatest(1, (1000 * extract(
                                epoch FROM give_up_at - clock_timestamp()))::integer)::text, true);
                END IF;
                PERFORM rowlog_upgrade.lock(relations[item], modes[item]);
                give_up_at := coalesce(give_up_at, clock_timestamp() + patience);
            END LOOP;
            EXIT;
        EXCEPTION WHEN deadlock_detected OR lock_not_available THEN
            IF give_up_at IS NULL THEN
                RAISE;
            END IF;
            queue := item || array_remove(queue, item);
        END;
    END LOOP;

    -- Its drop could not see the new triggers, which would be left without a table.
    IF EXISTS (SELECT FROM unnest(with_new_triggers) tbl WHERE pg_table_is_visible(tbl) IS NULL)
       OR EXISTS (SELECT unnest(with_new_triggers) EXCEPT SELECT unnest(relations)) THEN
        RAISE 'a logged table was dropped or changed during the update'
            USING ERRCODE = 'serialization_failure', HINT = 'Run ALTER EXTENSION rowlog UPDATE again.';
    END IF;
END $$;

SELECT rowlog_upgrade.take_locks(rowlog_upgrade.add_all_helper_triggers());
