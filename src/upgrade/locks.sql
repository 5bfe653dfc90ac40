-- Take every lock now, so that later the script waits for no writer who is waiting for it.
--
-- Writers lock their tables in any order, and then the log.  The server ends a deadlock by failing
-- the one who notices it, which a writer does after deadlock_timeout.  So while this holds a lock it
-- looks at once, and waits for less than that.  If it cannot go on it gives everything back, and
-- begins again with the lock that it missed.  For the first lock it waits as any command would.
CREATE FUNCTION rowlog_upgrade.take_locks() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET lock_timeout FROM CURRENT SET deadlock_timeout FROM CURRENT AS $$
DECLARE
    patience interval := current_setting('deadlock_timeout')::interval / 2;
    altered oid[] := ARRAY(
        SELECT relation FROM rowlog_upgrade.dependents() WHERE relation IS NOT NULL
        UNION ALL SELECT rowlog_upgrade.family(log) FROM rowlog_upgrade.full_logs() log
        UNION ALL SELECT rowlog_upgrade.family(log) FROM rowlog_upgrade.logs_past_row_security() log
        UNION ALL VALUES ('rowlog.status'::regclass::oid), ('rowlog.journal'::regclass::oid));
    logged oid[] := ARRAY(
        SELECT DISTINCT rowlog_upgrade.family(tgrelid) FROM pg_trigger
        WHERE tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND tgparentid = 0 ORDER BY 1);
    queue oid[] := logged || altered;
    relation oid;
    give_up_at timestamptz;
BEGIN
    LOOP
        give_up_at := NULL;
        BEGIN
            FOREACH relation IN ARRAY queue LOOP
                IF give_up_at IS NOT NULL THEN
                    PERFORM set_config('deadlock_timeout', '1ms', true),
                            set_config('lock_timeout', greatest(1, (1000 * extract(
                                epoch FROM give_up_at - clock_timestamp()))::integer)::text, true);
                END IF;
                PERFORM rowlog_upgrade.lock(relation, relation = ANY (altered));
                give_up_at := coalesce(give_up_at, clock_timestamp() + patience);
            END LOOP;
            RETURN;
        EXCEPTION WHEN deadlock_detected OR lock_not_available THEN
            IF give_up_at IS NULL THEN
                RAISE;
            END IF;
            queue := relation || array_remove(queue, relation);
        END;
    END LOOP;
END $$;

SELECT rowlog_upgrade.take_locks();
