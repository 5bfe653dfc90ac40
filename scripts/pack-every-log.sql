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

-- For scripts/psql-unpacking.  pack() refuses in a transaction that has written entries.
CREATE FUNCTION rowlog_internal.repack(packed boolean) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER SET client_min_messages = warning AS $$
DECLARE
    log regclass := rowlog_internal.default_log();
BEGIN
    IF log IS NULL THEN
        RETURN;
    ELSIF NOT packed THEN
        PERFORM rowlog.unpack(log);
        RETURN;
    END IF;
    PERFORM rowlog_internal.make_packed(log);
    BEGIN
        PERFORM rowlog.pack(log, 'infinity');
    EXCEPTION WHEN object_not_in_prerequisite_state THEN
    END;
EXCEPTION WHEN feature_not_supported THEN
END $$;
