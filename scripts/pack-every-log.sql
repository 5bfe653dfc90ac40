-- scripts/test --packed adds this to the install script, so that every log that can be is packed.
ALTER FUNCTION rowlog_internal.build_log RENAME TO build_plain_log;

CREATE FUNCTION rowlog_internal.build_log(schema text, name text, owner regrole) RETURNS regclass
    LANGUAGE plpgsql AS $$
DECLARE
    log regclass := rowlog_internal.build_plain_log(schema, name, owner);
    messages text := current_setting('client_min_messages');
BEGIN
    BEGIN
        PERFORM set_config('client_min_messages', 'warning', true);
        PERFORM rowlog_internal.make_packed(log);
        PERFORM set_config('client_min_messages', messages, true);
    EXCEPTION WHEN feature_not_supported OR insufficient_privilege THEN
    END;
    RETURN log;
END $$;

-- Its body names the function by OID.
DO $$ BEGIN
    EXECUTE replace(pg_get_functiondef('rowlog.create_log'::regproc), '.build_plain_log(', '.build_log(');
END $$;
