CREATE OR REPLACE FUNCTION rowlog_internal.op_log_enable_in(schema text, tbl regclass, excluded_fields text[],
    json_fields jsonb, array_fields text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    log text := format('%I.rowlog', schema);
    args text[] := ARRAY['diff=>*', rowlog.argument('rowlog', log)];
    field record;
BEGIN
    IF array_position(excluded_fields || array_fields, NULL) IS NOT NULL THEN
        RAISE 'a field name must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    ELSIF jsonb_typeof(json_fields) <> 'object' THEN
        RAISE 'json_fields must be a JSON object' USING ERRCODE = 'invalid_parameter_value';
    END IF;
    FOR field IN
        SELECT key, value FROM jsonb_each(json_fields)
        UNION ALL SELECT f, '{"type": "array"}' FROM unnest(array_fields) f
    LOOP
        PERFORM rowlog.json_diff(NULL, NULL, field.value);  -- checks the configuration
        args := args || rowlog.argument('json', (
            SELECT string_agg(regexp_replace(part, '[:\\]', '\\\&', 'g'), ':')
            FROM unnest(ARRAY[field.key, field.value ->> 'type']
                        || ARRAY(SELECT jsonb_array_elements_text(field.value -> 'keyFields'))) part));
    END LOOP;
    args := args || ARRAY(SELECT rowlog.argument('nodiff', f) FROM unnest(excluded_fields) f);

    -- The view takes these two from the entry, so each entry holds them.
    args := args || ARRAY(
        SELECT rowlog.argument(key, attname) FROM pg_attribute, unnest('{diff,with,author}'::text[]) key
        WHERE attrelid = tbl AND (attname = 'modified_by' OR attname = 'modified_at' AND key <> 'author')
        ORDER BY attname, key);

    IF to_regclass(log) IS NULL THEN
        PERFORM rowlog_internal.build_log(schema, 'rowlog', relowner) FROM pg_class WHERE oid = tbl;
        RAISE NOTICE 'created log %', log;
    END IF;
    PERFORM rowlog.enable(tbl, VARIADIC args);
END $$;
COMMENT ON FUNCTION rowlog_internal.op_log_enable_in IS 'op_log_enable() with the log''s schema';

CREATE OR REPLACE FUNCTION rowlog.op_log_enable(target_table regclass, excluded_fields text[] DEFAULT NULL,
    json_fields jsonb DEFAULT NULL, array_fields text[] DEFAULT NULL) RETURNS void
    RETURN rowlog_internal.op_log_enable_in(rowlog_internal.default_schema(current_schemas(false)), target_table,
                                   excluded_fields, json_fields, array_fields);
COMMENT ON FUNCTION rowlog.op_log_enable IS 'enable() with the arguments of pg_op_log';

CREATE OR REPLACE FUNCTION rowlog.op_log_disable(target_table regclass) RETURNS void
    RETURN rowlog.disable(target_table);
COMMENT ON FUNCTION rowlog.op_log_disable IS 'disable() under the name that pg_op_log uses';
