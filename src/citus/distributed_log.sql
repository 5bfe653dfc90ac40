-- transaction_details looks up each entry's siblings, which lie in the same shard.  Citus runs a
-- function on the workers only if it is in the select list, and tableoid names the shard there.
CREATE FUNCTION rowlog_internal.create_distributed_views(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM rowlog_internal.create_view(log, base_name, query)
    FROM rowlog_internal.view_queries(log) WHERE base_name = 'data_op_log';
    PERFORM rowlog_internal.create_view(log, 'transaction_details', format($view$
        SELECT id, transaction_id, schema_name, table_name, pk AS thing_id, (d).*,
               author AS author_id, is_bot, op_note, stamp AS created
        FROM (SELECT tenant, id, transaction_id, schema_name, table_name, pk, author, is_bot, op_note, stamp,
                     rowlog_internal.entry_details(tableoid,
                         ROW(id, transaction_id, stamp, changed_at, operation, pk, old_pk,
                             command_id, prior_command_id, data_old, data_new, layout),
                         transaction_id, stamp, schema_name, table_name, rel) AS d
              FROM %s) e$view$, log));
END $$;
COMMENT ON FUNCTION rowlog_internal.create_distributed_views IS 'create_views() for a log that Citus distributes';

-- The log has no triggers for removals: only going back in time needs their record.  Citus takes
-- one command at a time.
CREATE FUNCTION rowlog_internal.build_distributed_log(tbl regclass, distribution_column text, schema text, name text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    log text := format('%I.%I', schema, name);
    owner regrole := (SELECT relowner FROM pg_class WHERE oid = tbl);
    index text;
BEGIN
    EXECUTE format('CREATE TABLE %s (%s, tenant %s NOT NULL, PRIMARY KEY (id, tenant) WITH (fillfactor = 98))
                    WITH (autovacuum_vacuum_insert_threshold = 100000, autovacuum_vacuum_insert_scale_factor = 0)',
        log,
        (SELECT string_agg(CASE c.name WHEN 'id' THEN 'id bigserial'
                                       WHEN 'rel' THEN 'rel rowlog.node_table_ref NOT NULL'
                                       ELSE concat_ws(' ', c.name, declaration, constraints) END,
                           ', ' ORDER BY position)
         FROM rowlog_internal.full_log_columns() c),
        (SELECT format_type(atttypid, NULL) || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation, '')
         FROM pg_attribute WHERE attrelid = tbl AND attname = distribution_column));
    FOREACH index IN ARRAY ARRAY['(table_name, id) WITH (deduplicate_items = off, fillfactor = 98)', '(pk)',
                                 '(old_pk) WHERE old_pk IS NOT NULL',
                                 'USING brin (changed_at, stamp, transaction_id)'] LOOP
        EXECUTE format('CREATE INDEX ON %s %s', log, index);
    END LOOP;
    PERFORM rowlog_internal.make_private(log::regclass, owner);
    PERFORM rowlog_internal.make_private(pg_get_serial_sequence(log, 'id')::regclass, owner);
    IF (SELECT relrowsecurity FROM pg_class WHERE oid = tbl) THEN
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', log);
    END IF;
    PERFORM create_distributed_table(log::regclass, 'tenant', colocate_with => tbl::text);
    PERFORM rowlog_internal.create_distributed_views(log::regclass);
END $$;
COMMENT ON FUNCTION rowlog_internal.build_distributed_log IS 'makes a log that is colocated with a distributed table';
