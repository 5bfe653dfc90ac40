CREATE OR REPLACE FUNCTION rowlog_internal.create_view(log regclass, base_name text, query text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    of_log pg_class := (SELECT c FROM pg_class c WHERE oid = log);
    name text := coalesce(nullif(of_log.relname, 'rowlog') || '_', '') || base_name;
    qualified text := format('%s.%I', of_log.relnamespace::regnamespace, name);
BEGIN
    IF octet_length(name) > current_setting('max_identifier_length')::integer THEN
        RAISE 'the name of log % is too long for its view %', log, name USING ERRCODE = 'name_too_long';
    END IF;
    IF EXISTS (SELECT FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid
               WHERE r.ev_class = to_regclass(qualified) AND d.classid = 'pg_rewrite'::regclass
                 AND d.refclassid = 'pg_class'::regclass AND d.refobjid = log) THEN
        RETURN;
    END IF;
    EXECUTE format('CREATE VIEW %s WITH (security_invoker) AS %s', qualified, query);
    PERFORM rowlog_internal.make_private(qualified::regclass, of_log.relowner);
END $$;
COMMENT ON FUNCTION rowlog_internal.create_view IS 'creates one of a log''s views, unless it is there';

CREATE FUNCTION rowlog_internal.view_queries(log regclass) RETURNS TABLE (base_name text, query text)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hstore_schema regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'hstore');

    -- In a central log rel is text, and names no table of this database.
    relid text := (
        SELECT CASE WHEN atttypid IN ('regclass'::regtype, 'rowlog.table_ref'::regtype)
                    THEN 'nullif(rel::oid, 0)' ELSE 'NULL::oid' END
        FROM pg_attribute WHERE attrelid = log AND attname = 'rel');
BEGIN
    RETURN QUERY VALUES ('data_op_log', format($view$
        SELECT id,
               coalesce(rowlog_internal.entry_time(data_new OPERATOR(%2$s.->) 'modified_at'::text),
                        changed_at, stamp) AS modified_at,
               coalesce(nullif(nullif(data_new OPERATOR(%2$s.->) 'modified_by'::text, '[masked]'),
                               '[erased]'), author) AS modified_by,
               schema_name, table_name, pk AS data_id, op_type, op_note, revision_id,
               CASE WHEN operation <> 'UPDATE'
                    THEN rowlog_internal.entry_raw_data(data_old, data_new, layout) END AS raw_data,
               CASE WHEN operation = 'UPDATE'
                    THEN rowlog_internal.entry_diff(data_old, data_new, layout) END AS diff,
               CASE WHEN operation = 'UPDATE'
                    THEN rowlog_internal.entry_json_diff(data_old, data_new, layout) END AS json_diff,
               %3$s AS relid, login_role AS session_user_name, stamp AS action_tstamp_tx,
               statement_at AS action_tstamp_stm, changed_at AS action_tstamp_clk, transaction_id,
               client_addr, client_port, query AS client_query, left(operation, 1) AS action,
               false AS statement_only, author, is_bot, meta
        FROM %1$s e WHERE rowlog_internal.entry_weight(coalesce(id, 0)) IS NOT NULL$view$, log, hstore_schema, relid));

    RETURN QUERY VALUES ('transaction_details', format($view$
        SELECT e.id, e.transaction_id, e.schema_name, e.table_name, e.pk AS thing_id,
               d.property_name, d.property_action, d.old_value, d.new_value,
               e.author AS author_id, e.is_bot, e.op_note, e.stamp AS created
        FROM %1$s e, rowlog_internal.entry_details(%1$L,
            ROW(e.id, e.transaction_id, e.stamp, e.changed_at, e.operation, e.pk, e.old_pk,
                e.command_id, e.prior_command_id, e.data_old, e.data_new, e.layout),
            e.transaction_id, e.stamp, e.schema_name, e.table_name, e.rel) d
        WHERE rowlog_internal.entry_weight(coalesce(e.id, 0)) IS NOT NULL$view$, log));
END $$;
COMMENT ON FUNCTION rowlog_internal.view_queries IS 'the definitions of a log''s two views';

CREATE OR REPLACE FUNCTION rowlog_internal.create_views(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM rowlog_internal.create_view(log, base_name, query) FROM rowlog_internal.view_queries(log);
END $$;
COMMENT ON FUNCTION rowlog_internal.create_views IS 'creates data_op_log and transaction_details';
