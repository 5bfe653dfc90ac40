CREATE OR REPLACE FUNCTION rowlog.prune(log regclass, before timestamptz) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    deleted bigint;
BEGIN
    IF log IS NULL OR before IS NULL THEN
        RAISE 'the log and the time must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    ELSIF NOT rowlog.is_log(log) THEN
        RAISE '% is not a log', log USING ERRCODE = 'wrong_object_type';
    END IF;

    -- A transaction that was still writing at that time stays whole.
    EXECUTE format('DELETE FROM %s WHERE stamp < $1', log) || CASE
        WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = log AND attname = 'changed_at')
        THEN format(' AND stamp <> ALL (ARRAY(SELECT DISTINCT stamp FROM %s
                                              WHERE changed_at >= $1 AND stamp < $1))', log)
        ELSE '' END
    USING before;
    GET DIAGNOSTICS deleted = ROW_COUNT;
    RETURN deleted;
END $$;
COMMENT ON FUNCTION rowlog.prune IS
    'deletes the entries of transactions that ended before a time; returns their number';
