-- A connection keeps the library that it has loaded, and 1.0's takes no log with a table_ref.
CREATE FUNCTION rowlog_upgrade.warn_of_old_connections() RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    pids text := (
        SELECT string_agg(pid::text, ', ' ORDER BY pid)
        FROM pg_stat_activity, pg_config, pg_stat_file(setting || '/rowlog.so', true) AS library
        WHERE name = 'PKGLIBDIR' AND backend_start < library.change AND datname = current_database()
          AND pid <> pg_backend_pid() AND backend_type IN ('client backend', 'logical replication worker'));
BEGIN
    IF pids IS NOT NULL THEN
        RAISE WARNING 'some connections are older than the files of rowlog 1.1'
            USING DETAIL = 'If they have loaded 1.0, their writes to logged tables fail until they reconnect.',
                  HINT = format('SELECT pg_terminate_backend(pid) FROM unnest(ARRAY[%s]) AS pid;', pids);
    END IF;
END $$;

SELECT rowlog_upgrade.apply_privileges(undo => false);
SELECT rowlog_upgrade.warn_of_old_connections();
DROP SCHEMA rowlog_upgrade CASCADE;
