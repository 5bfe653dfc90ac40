CREATE OR REPLACE FUNCTION rowlog_internal.make_private(object regclass, owner regrole) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
        FROM pg_class c, aclexplode(c.relacl) a
        WHERE c.oid = object AND a.grantee <> c.relowner
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', object, grantee);
    END LOOP;
    IF (SELECT relowner <> owner FROM pg_class WHERE oid = object) THEN
        EXECUTE format('ALTER TABLE %s OWNER TO %s', object, owner);
    END IF;
END $$;
COMMENT ON FUNCTION rowlog_internal.make_private IS 'undoes default privileges on a new object';

CREATE OR REPLACE FUNCTION rowlog_internal.complete_log(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    had_names boolean := EXISTS (SELECT FROM pg_attribute
                                 WHERE attrelid = log AND attname = 'table_name');
    has_orphans boolean;
    commands text;
    wanted record;
BEGIN
    -- The indexed names and keys compare as bytes: faster, and safe across OS upgrades.
    SELECT string_agg(
               CASE WHEN a.attnum IS NULL THEN format('ADD %I %s', w.name, w.type)
                    ELSE format('ALTER %1$I TYPE %2$s USING %1$I::%3$s',
                                w.name, w.type, split_part(w.type, ' ', 1)) END,
               ', ' ORDER BY w.position)
    INTO commands
    FROM (SELECT split_part(d, ' ', 1) AS name, substr(d, strpos(d, ' ') + 1) AS type, position
          FROM unnest(ARRAY[
              'id bigint', 'author text', 'operation text', 'pk text COLLATE "C"',
              'transaction_id bigint', 'statement_at timestamptz', 'changed_at timestamptz',
              'command_id integer', 'prior_command_id integer', 'client_port integer',
              'dropped_rel oid', 'client_addr inet', 'schema_name text',
              'table_name text COLLATE "C"', 'old_pk text COLLATE "C"', 'layout text',
              'login_role text', 'active_role text', 'application_name text', 'query text',
              'op_type text', 'op_note text', 'revision_id text', 'is_bot boolean', 'meta jsonb'
          ]) WITH ORDINALITY AS definitions (d, position)) w
    LEFT JOIN pg_attribute a ON a.attrelid = log AND a.attname = w.name
    WHERE a.atttypid IS DISTINCT FROM split_part(w.type, ' ', 1)::regtype;
    IF commands IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', log, commands);
    END IF;

    -- Older entries get today's names, which a rewrite does without firing triggers.
    -- Those that get none are a dropped table's.
    IF NOT had_names AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = log
                                 AND attname = 'rel' AND atttypid = 'regclass'::regtype) THEN
        EXECUTE format('ALTER TABLE %s
            ALTER schema_name TYPE text USING %2$s[1],
            ALTER table_name TYPE text COLLATE "C" USING %2$s[2]', log,
            $n$(pg_identify_object_as_address('pg_class'::regclass, rel, 0)).object_names$n$);
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE table_name IS NULL)', log) INTO has_orphans;
    END IF;
    IF has_orphans THEN
        EXECUTE format('UPDATE %s SET dropped_rel = rel, rel = 0 WHERE table_name IS NULL', log);
    END IF;

    -- The keys hardly repeat, so looking for duplicates would only slow page splits.
    FOR wanted IN
        SELECT * FROM (VALUES
            ('{id}'::name[], '(id)'),
            ('{table_name,id}', '(table_name, id) WITH (deduplicate_items = off)'),
            ('{pk,table_name,rel,transaction_id}',
             '(pk, table_name, rel, transaction_id) WITH (deduplicate_items = off)'),
            ('{old_pk}', '(old_pk) WHERE old_pk IS NOT NULL'),
            ('{changed_at,stamp}', 'USING brin (changed_at, stamp, transaction_id)')
        ) AS indexes (columns, definition)
        WHERE NOT EXISTS (
            SELECT FROM pg_index i
            WHERE i.indrelid = log AND i.indisvalid
              AND columns = (ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = i.indexrelid
                                   ORDER BY attnum))[1:cardinality(columns)])
    LOOP
        EXECUTE format('CREATE INDEX ON %s %s', log, wanted.definition);
    END LOOP;

    EXECUTE format('
        CREATE OR REPLACE TRIGGER t_rowlog_delete AFTER DELETE ON %1$s
            FOR EACH ROW EXECUTE FUNCTION rowlog_internal.t_rowlog_removal();
        CREATE OR REPLACE TRIGGER t_rowlog_truncate BEFORE TRUNCATE ON %1$s
            FOR EACH STATEMENT EXECUTE FUNCTION rowlog_internal.t_rowlog_removal();
        ALTER TABLE %1$s ENABLE ALWAYS TRIGGER t_rowlog_delete,
                         ENABLE ALWAYS TRIGGER t_rowlog_truncate', log);
END $$;
COMMENT ON FUNCTION rowlog_internal.complete_log IS
    'adds the columns, indexes and triggers of the full log';

CREATE OR REPLACE FUNCTION rowlog_internal.build_log(schema text, name text, owner regrole) RETURNS regclass
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = on AS $$
DECLARE
    qualified text := format('%I.%I', schema, name);
    log regclass := to_regclass(qualified);
BEGIN
    IF log IS NULL THEN
        EXECUTE format('
            CREATE TABLE %s (
                id             bigserial PRIMARY KEY,
                stamp          timestamptz NOT NULL DEFAULT now(),
                changed_at     timestamptz,
                transaction_id bigint,
                rel            regclass NOT NULL,
                table_name     text COLLATE "C",
                pk             text COLLATE "C",
                old_pk         text COLLATE "C",  -- indexing reads a row no further than this
                operation      text NOT NULL,
                author         text,
                data_old       %2$s.hstore NOT NULL,
                data_new       %2$s.hstore NOT NULL
            ) WITH (autovacuum_vacuum_insert_threshold = 100000,  -- keeps the BRIN index current
                    autovacuum_vacuum_insert_scale_factor = 0)',
            qualified, (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'hstore'));
        log := qualified::regclass;
        PERFORM rowlog_internal.make_private(log, owner);
        PERFORM rowlog_internal.make_private(pg_get_serial_sequence(qualified, 'id')::regclass, owner);
    ELSIF NOT rowlog.is_log(log) THEN
        RAISE '% exists, and is not a log', log
            USING ERRCODE = 'wrong_object_type',
                  DETAIL = 'A log has the columns id, stamp, author, rel, data_old, data_new, operation and pk.',
                  HINT = 'Choose another name.';
    END IF;
    PERFORM rowlog_internal.complete_log(log);
    PERFORM rowlog_internal.create_views(log);
    RETURN log;
END $$;
COMMENT ON FUNCTION rowlog_internal.build_log IS 'create_log() for a given schema and owner';

CREATE OR REPLACE FUNCTION rowlog.create_log(name text DEFAULT 'rowlog') RETURNS regclass STRICT
    RETURN (SELECT rowlog_internal.build_log(
                       coalesce(nullif(array_to_string(trim_array(parts, 1), '.'), ''),
                                rowlog_internal.default_schema(current_schemas(false))),
                       parts[cardinality(parts)], quote_ident(current_user)::regrole)
            FROM parse_ident(name) AS parts);
COMMENT ON FUNCTION rowlog.create_log IS
    'makes a full log and its two views, or completes an existing log';
