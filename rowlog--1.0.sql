\echo Use "CREATE EXTENSION rowlog CASCADE" to load this file. \quit

-- An existing schema is adopted, and its owner could replace what superusers call.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
               WHERE n.nspname = 'rowlog' AND NOT r.rolsuper) THEN
        RAISE 'schema "rowlog" already exists, and no superuser owns it'
            USING ERRCODE = 'duplicate_schema',
                  HINT = 'Rename or drop it first.';
    END IF;
END $$;

GRANT USAGE ON SCHEMA rowlog TO PUBLIC;

CREATE TYPE rowlog.enum_tg_op AS ENUM ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE');
COMMENT ON TYPE rowlog.enum_tg_op IS 'the operation column of a dklab_rowlog log';


--
-- The extension's own state
--

CREATE TABLE rowlog.journal (
    rel            regclass NOT NULL,
    at             timestamptz NOT NULL,
    event          text NOT NULL,
    subject        text,
    detail         text,
    other          regclass,
    login_role     text NOT NULL,
    transaction_id bigint NOT NULL,
    stamp          timestamptz NOT NULL
);
COMMENT ON TABLE rowlog.journal IS 'gaps, column changes and erasures of logged tables';
CREATE INDEX journal_rel_idx ON rowlog.journal (rel);
CREATE INDEX journal_other_idx ON rowlog.journal (other);
ALTER TABLE rowlog.journal REPLICA IDENTITY FULL;
SELECT pg_extension_config_dump('rowlog.journal',
    'WHERE rel IN (SELECT oid FROM pg_catalog.pg_class)
       AND (other IS NULL OR other IN (SELECT oid FROM pg_catalog.pg_class))');

CREATE UNLOGGED SEQUENCE rowlog.lastval_seq MINVALUE -9223372036854775808 CYCLE;
COMMENT ON SEQUENCE rowlog.lastval_seq IS 'puts lastval() back after a log''s own triggers ran';


--
-- Triggers
--

CREATE FUNCTION rowlog.t_rowlog_aiud() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_trigger';
COMMENT ON FUNCTION rowlog.t_rowlog_aiud IS 'the trigger that logs a table''s changes';

CREATE FUNCTION rowlog.t_rowlog_leaf_truncate() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_leaf_truncate';
COMMENT ON FUNCTION rowlog.t_rowlog_leaf_truncate IS 'internal: logs the TRUNCATE of one partition';

CREATE FUNCTION rowlog.t_rowlog_removal() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_removal';
COMMENT ON FUNCTION rowlog.t_rowlog_removal IS 'internal: records that a log lost entries';

CREATE FUNCTION rowlog.t_rowlog_ddl() RETURNS event_trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_ddl';
COMMENT ON FUNCTION rowlog.t_rowlog_ddl IS 'internal: checks, follows and records DDL';


--
-- Who and why
--

CREATE FUNCTION rowlog.set_context(author anycompatible DEFAULT NULL::text,
    op_type text DEFAULT NULL, op_note text DEFAULT NULL, revision_id text DEFAULT NULL,
    is_bot boolean DEFAULT NULL, meta jsonb DEFAULT NULL) RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_set_context';
COMMENT ON FUNCTION rowlog.set_context IS
    'says who makes this transaction''s changes and why; returns the revision id';

CREATE FUNCTION rowlog.skip(tbl regclass, reason text) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_skip';
COMMENT ON FUNCTION rowlog.skip IS
    'leaves a table unlogged for the rest of this transaction, and records the gap';

--
-- Diffs
--

CREATE FUNCTION rowlog.json_diff(old jsonb, new jsonb, config jsonb DEFAULT NULL) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_json_diff';
COMMENT ON FUNCTION rowlog.json_diff IS 'how two JSON values differ; NULL if they do not';

CREATE FUNCTION rowlog.row_diff(rel regclass, data_old hstore, data_new hstore,
    OUT diff jsonb, OUT json_diff jsonb)
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 100 AS 'MODULE_PATHNAME', 'rowlog_row_diff';
COMMENT ON FUNCTION rowlog.row_diff IS 'the diffs of an entry of any log, by today''s column types';

CREATE FUNCTION rowlog.entry_raw_data(data_old hstore, data_new hstore, layout text) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_entry_raw_data';
COMMENT ON FUNCTION rowlog.entry_raw_data IS 'internal: data_op_log.raw_data';

CREATE FUNCTION rowlog.entry_diff(data_old hstore, data_new hstore, layout text) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_entry_diff';
COMMENT ON FUNCTION rowlog.entry_diff IS 'internal: data_op_log.diff';

CREATE FUNCTION rowlog.entry_json_diff(data_old hstore, data_new hstore, layout text) RETURNS jsonb
    LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'rowlog_entry_json_diff';
COMMENT ON FUNCTION rowlog.entry_json_diff IS 'internal: data_op_log.json_diff';

CREATE FUNCTION rowlog.entry_time(stored text) RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'rowlog_entry_time';
COMMENT ON FUNCTION rowlog.entry_time IS 'internal: data_op_log.modified_at';

-- For one table's latest entries, the planner would walk the whole log backwards by id, expecting
-- to meet them soon.  A condition that is always true but looks costly makes it count the
-- entries that it passes over, and take the index on table_name.
CREATE FUNCTION rowlog.entry_weight(id bigint) RETURNS bigint
    LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE COST 300 AS 'int8up';
COMMENT ON FUNCTION rowlog.entry_weight IS 'internal: steers the planner; returns its argument';

CREATE FUNCTION rowlog.entry_details(log regclass, entry record, transaction_id bigint,
    stamp timestamptz, schema_name text, table_name text, rel anyelement)
    RETURNS TABLE (property_name text, property_action text, old_value jsonb, new_value jsonb)
    LANGUAGE c STABLE PARALLEL RESTRICTED COST 1000 ROWS 2 SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'rowlog_entry_details';
COMMENT ON FUNCTION rowlog.entry_details IS 'internal: one entry''s rows of transaction_details';


--
-- Going back, and letting go
--

CREATE FUNCTION rowlog.history(tbl regclass, key anycompatible)
    RETURNS TABLE (id bigint, changed_at timestamptz, operation text, author text, op_type text,
        op_note text, revision_id text, transaction_id bigint, old_values jsonb, new_values jsonb)
    LANGUAGE c STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'rowlog_history';
COMMENT ON FUNCTION rowlog.history IS 'one row''s entries, in the order of the changes';

CREATE FUNCTION rowlog.as_of(tbl anyelement, at timestamptz, key anycompatible DEFAULT ROW(),
    partial boolean DEFAULT false) RETURNS SETOF anyelement
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_as_of';
COMMENT ON FUNCTION rowlog.as_of IS 'a table, or one row, as it was: as_of(NULL::users, time)';

-- A function with a standard SQL body is parsed once, here.  So it can read the
-- caller's search_path without being steered by it.
CREATE FUNCTION rowlog.default_log() RETURNS regclass STABLE
    RETURN (SELECT c.oid FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, position)
            JOIN pg_namespace n ON n.nspname = path.name
            JOIN pg_class c ON c.relnamespace = n.oid
            WHERE c.relname = 'rowlog' AND c.relpersistence <> 't' ORDER BY position LIMIT 1);
COMMENT ON FUNCTION rowlog.default_log IS 'the first table named rowlog on search_path, temporary ones aside';

CREATE FUNCTION rowlog.revert(entry bigint DEFAULT NULL, transaction_id bigint DEFAULT NULL,
    revision_id text DEFAULT NULL, log regclass DEFAULT rowlog.default_log(),
    on_conflict text DEFAULT 'error', dry_run boolean DEFAULT false, stamp timestamptz DEFAULT NULL)
    RETURNS TABLE (id bigint, rel regclass, pk text, outcome text)
    LANGUAGE c AS 'MODULE_PATHNAME', 'rowlog_revert';
COMMENT ON FUNCTION rowlog.revert IS 'undoes one entry, transaction or revision, all or nothing';

CREATE FUNCTION rowlog.erase(tbl regclass, key anycompatible, columns text[] DEFAULT NULL)
    RETURNS bigint
    LANGUAGE c SET search_path = pg_catalog, pg_temp AS 'MODULE_PATHNAME', 'rowlog_erase';
COMMENT ON FUNCTION rowlog.erase IS
    'replaces one row''s logged values by [erased]; returns the number of entries';

CREATE FUNCTION rowlog.prune(log regclass, before timestamptz) RETURNS bigint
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


--
-- Creating a log
--

CREATE FUNCTION rowlog.is_log(tbl regclass) RETURNS boolean
    LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'rowlog_is_log';
COMMENT ON FUNCTION rowlog.is_log IS 'internal: whether a table has the columns of a log';

CREATE FUNCTION rowlog.make_private(object regclass, owner regrole) RETURNS void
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
COMMENT ON FUNCTION rowlog.make_private IS 'internal: undoes default privileges on a new object';

CREATE FUNCTION rowlog.complete_log(log regclass) RETURNS void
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
            FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_removal();
        CREATE OR REPLACE TRIGGER t_rowlog_truncate BEFORE TRUNCATE ON %1$s
            FOR EACH STATEMENT EXECUTE FUNCTION rowlog.t_rowlog_removal();
        ALTER TABLE %1$s ENABLE ALWAYS TRIGGER t_rowlog_delete,
                         ENABLE ALWAYS TRIGGER t_rowlog_truncate', log);
END $$;
COMMENT ON FUNCTION rowlog.complete_log IS
    'internal: adds the columns, indexes and triggers of the full log';

CREATE FUNCTION rowlog.create_view(log regclass, base_name text, query text) RETURNS void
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
    PERFORM rowlog.make_private(qualified::regclass, of_log.relowner);
END $$;
COMMENT ON FUNCTION rowlog.create_view IS 'internal: creates one of a log''s views, unless it is there';

CREATE FUNCTION rowlog.create_views(log regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hstore_schema regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'hstore');

    -- In a central log rel is text, and names no table of this database.
    relid text := (
        SELECT CASE atttypid WHEN 'regclass'::regtype
            THEN 'CASE WHEN dropped_rel IS NULL THEN rel::oid
                       WHEN NOT EXISTS (SELECT FROM pg_class c WHERE c.oid = e.dropped_rel)
                       THEN dropped_rel END'
            ELSE 'NULL::oid' END
        FROM pg_attribute WHERE attrelid = log AND attname = 'rel');
BEGIN
    PERFORM rowlog.create_view(log, 'data_op_log', format($view$
        SELECT id,
               coalesce(rowlog.entry_time(data_new OPERATOR(%2$s.->) 'modified_at'::text),
                        changed_at, stamp) AS modified_at,
               coalesce(nullif(nullif(data_new OPERATOR(%2$s.->) 'modified_by'::text, '[masked]'),
                               '[erased]'), author) AS modified_by,
               schema_name, table_name, pk AS data_id, op_type, op_note, revision_id,
               CASE WHEN operation <> 'UPDATE'
                    THEN rowlog.entry_raw_data(data_old, data_new, layout) END AS raw_data,
               CASE WHEN operation = 'UPDATE'
                    THEN rowlog.entry_diff(data_old, data_new, layout) END AS diff,
               CASE WHEN operation = 'UPDATE'
                    THEN rowlog.entry_json_diff(data_old, data_new, layout) END AS json_diff,
               %3$s AS relid, login_role AS session_user_name, stamp AS action_tstamp_tx,
               statement_at AS action_tstamp_stm, changed_at AS action_tstamp_clk, transaction_id,
               client_addr, client_port, query AS client_query, left(operation, 1) AS action,
               false AS statement_only, author, is_bot, meta
        FROM %1$s e WHERE rowlog.entry_weight(coalesce(id, 0)) IS NOT NULL$view$, log, hstore_schema, relid));

    PERFORM rowlog.create_view(log, 'transaction_details', format($view$
        SELECT e.id, e.transaction_id, e.schema_name, e.table_name, e.pk AS thing_id,
               d.property_name, d.property_action, d.old_value, d.new_value,
               e.author AS author_id, e.is_bot, e.op_note, e.stamp AS created
        FROM %1$s e, rowlog.entry_details(%1$L,
            ROW(e.id, e.transaction_id, e.stamp, e.changed_at, e.operation, e.pk, e.old_pk,
                e.command_id, e.prior_command_id, e.data_old, e.data_new, e.layout),
            e.transaction_id, e.stamp, e.schema_name, e.table_name, e.rel) d
        WHERE rowlog.entry_weight(coalesce(e.id, 0)) IS NOT NULL$view$, log));
END $$;
COMMENT ON FUNCTION rowlog.create_views IS 'internal: creates data_op_log and transaction_details';

CREATE FUNCTION rowlog.build_log(schema text, name text, owner regrole) RETURNS regclass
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
        PERFORM rowlog.make_private(log, owner);
        PERFORM rowlog.make_private(pg_get_serial_sequence(qualified, 'id')::regclass, owner);
    ELSIF NOT rowlog.is_log(log) THEN
        RAISE '% exists, and is not a log', log
            USING ERRCODE = 'wrong_object_type',
                  DETAIL = 'A log has the columns id, stamp, author, rel, data_old, data_new, operation and pk.',
                  HINT = 'Choose another name.';
    END IF;
    PERFORM rowlog.complete_log(log);
    PERFORM rowlog.create_views(log);
    RETURN log;
END $$;
COMMENT ON FUNCTION rowlog.build_log IS 'internal: create_log() for a given schema and owner';

CREATE FUNCTION rowlog.default_schema(path name[]) RETURNS text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schema text := (SELECT s FROM unnest(path) s
                    WHERE s <> 'rowlog' AND NOT starts_with(s, 'pg_') LIMIT 1);
BEGIN
    IF schema IS NULL THEN
        RAISE 'search_path has no schema for the log'
            USING ERRCODE = 'invalid_schema_name',
                  HINT = 'Put a schema on search_path, or qualify the log''s name.';
    END IF;
    RETURN schema;
END $$;
COMMENT ON FUNCTION rowlog.default_schema IS 'internal: the first schema of a path that can hold a log';

CREATE FUNCTION rowlog.create_log(name text DEFAULT 'rowlog') RETURNS regclass STRICT
    RETURN (SELECT rowlog.build_log(
                       coalesce(nullif(array_to_string(trim_array(parts, 1), '.'), ''),
                                rowlog.default_schema(current_schemas(false))),
                       parts[cardinality(parts)], quote_ident(current_user)::regrole)
            FROM parse_ident(name) AS parts);
COMMENT ON FUNCTION rowlog.create_log IS
    'makes a full log and its two views, or completes an existing log';


--
-- Turning it on and off
--

CREATE FUNCTION rowlog.inspect_trigger(trigger_oid oid, OUT args text[], OUT log regclass,
    OUT hidden text[], OUT in_clear text[], OUT problem text)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_inspect_trigger';
COMMENT ON FUNCTION rowlog.inspect_trigger IS 'internal: what a rowlog trigger logs, and where';

CREATE FUNCTION rowlog.inspect_arguments(tbl regclass, args text[])
    RETURNS TABLE (column_name text, present boolean)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_inspect_arguments';
COMMENT ON FUNCTION rowlog.inspect_arguments IS 'internal: the columns that arguments require';

CREATE FUNCTION rowlog.argument(key text, value text) RETURNS text IMMUTABLE
    RETURN key || '=>' || CASE WHEN value ~ '^[A-Za-z0-9_.:*]+$' AND lower(value) <> 'null' THEN value
                               ELSE '"' || regexp_replace(value, '["\\]', '\\\&', 'g') || '"' END;
COMMENT ON FUNCTION rowlog.argument IS 'one trigger argument, with its value quoted as needed';

CREATE FUNCTION rowlog.drop_triggers(tbl regclass, keep name[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    found_trigger record;
BEGIN
    IF tbl IS NULL THEN
        RAISE 'the table must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    FOR found_trigger IN
        SELECT tgname, tgparentid FROM pg_trigger
        WHERE tgrelid = tbl AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc
          AND (tgname <> ALL (keep) OR tgparentid <> 0 OR tgconstraint <> 0)
    LOOP
        IF found_trigger.tgparentid <> 0 THEN
            RAISE '% is a partition, which is logged under its parent', tbl
                USING ERRCODE = 'wrong_object_type', HINT = 'Name the partitioned table instead.';
        END IF;
        EXECUTE format('DROP TRIGGER %I ON %s', found_trigger.tgname, tbl);
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog.drop_triggers IS 'internal: drops a table''s rowlog triggers but for some';

CREATE FUNCTION rowlog.enable(tbl regclass, VARIADIC args text[] DEFAULT '{}') RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = on AS $$
DECLARE
    own_names CONSTANT name[] := '{t_rowlog,t_rowlog_truncate}';
    was_hidden text[];
    unmasked text;
    modes text;
    part record;
BEGIN
    IF args IS NULL OR array_position(args, NULL) IS NOT NULL THEN
        RAISE 'a rowlog argument must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    IF NOT rowlog.is_log(tbl) AND EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = tbl AND tgname = ANY (own_names)
                                 AND tgfoid <> 'rowlog.t_rowlog_aiud'::regproc) THEN
        RAISE '% already has a trigger named t_rowlog or t_rowlog_truncate', tbl
            USING ERRCODE = 'duplicate_object', HINT = 'Rename that trigger first.';
    END IF;

    -- Replacing a trigger resets it to fire on the origin only.
    SELECT array_agg(hidden_column),
           string_agg(DISTINCT format('ENABLE %s TRIGGER %I',
                                      CASE tgenabled WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END, tgname),
                      ', ') FILTER (WHERE tgenabled IN ('A', 'R') AND tgname = ANY (own_names))
    INTO was_hidden, modes
    FROM pg_trigger t LEFT JOIN unnest((rowlog.inspect_trigger(t.oid)).hidden) hidden_column ON true
    WHERE tgrelid = tbl AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc;

    -- A partition that was logged by itself now comes under this table.
    FOR part IN
        SELECT tgrelid::regclass AS rel, array_agg(hidden_column) AS hidden
        FROM pg_partition_tree(tbl) JOIN pg_trigger t ON tgrelid = relid
        LEFT JOIN unnest((rowlog.inspect_trigger(t.oid)).hidden) hidden_column ON true
        WHERE level > 0 AND tgparentid = 0 AND tgname = ANY (own_names)
          AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc
        GROUP BY tgrelid, level ORDER BY level
    LOOP
        was_hidden := was_hidden || part.hidden;
        PERFORM rowlog.drop_triggers(part.rel, '{}');
    END LOOP;

    -- Replacing in place leaves no gap in the journal.  But each trigger is checked
    -- together with the other, so a pair that no longer works must go first.
    PERFORM rowlog.drop_triggers(tbl, ARRAY(
        SELECT tgname FROM pg_trigger t
        WHERE tgrelid = tbl AND tgname = ANY (own_names)
          AND CASE WHEN tgfoid = 'rowlog.t_rowlog_aiud'::regproc
                   THEN (rowlog.inspect_trigger(t.oid)).problem IS NULL END));
    EXECUTE format('
        CREATE OR REPLACE TRIGGER t_rowlog AFTER INSERT OR UPDATE OR DELETE ON %1$s
            FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud(%2$s);
        CREATE OR REPLACE TRIGGER t_rowlog_truncate BEFORE TRUNCATE ON %1$s
            FOR EACH STATEMENT EXECUTE FUNCTION rowlog.t_rowlog_aiud(%2$s)',
        tbl, (SELECT string_agg(quote_literal(arg), ', ') FROM unnest(args) arg));
    IF modes IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', tbl, modes);
    END IF;

    FOR unmasked IN
        SELECT c FROM pg_trigger t, unnest((rowlog.inspect_trigger(t.oid)).in_clear) c
        WHERE tgrelid = tbl AND tgname = 't_rowlog' AND c = ANY (was_hidden)
    LOOP
        RAISE WARNING 'column "%" of % is no longer masked or excluded', unmasked, tbl
            USING HINT = format('Add %L to keep its values out of the log.',
                                rowlog.argument('mask', unmasked));
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog.enable IS 'logs a table''s changes, TRUNCATE too; replaces earlier options';

CREATE FUNCTION rowlog.disable(tbl regclass) RETURNS void
    RETURN rowlog.drop_triggers(tbl, '{}');
COMMENT ON FUNCTION rowlog.disable IS 'stops logging a table, and keeps its entries';

CREATE FUNCTION rowlog.enable_schema(schema anycompatible, VARIADIC args text[] DEFAULT '{}')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The name as the catalog spells it, or else as SQL reads it.
    namespace regnamespace := coalesce(to_regnamespace(quote_ident(schema::text)),
                                       schema::text::regnamespace);
    tables regclass[];
    tbl regclass;
    missing text;
BEGIN
    IF schema IS NULL THEN
        RAISE 'the schema must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;

    -- Parents come first, so that their partitions count as logged.
    tables := ARRAY(SELECT c.oid FROM pg_class c
                    WHERE relnamespace = namespace AND relkind IN ('r', 'p') AND NOT rowlog.is_log(c.oid)
                      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass
                                      AND objid = c.oid AND deptype = 'e')
                    ORDER BY (SELECT count(*) FROM pg_partition_ancestors(c.oid)), relname);

    SELECT column_name INTO missing FROM unnest(tables) t, rowlog.inspect_arguments(t, args)
    GROUP BY column_name HAVING NOT bool_or(present) ORDER BY column_name;
    IF FOUND THEN
        RAISE 'column "%" does not exist in any table of schema %', missing, namespace
            USING ERRCODE = 'undefined_column',
                  HINT = format('Correct the name, or add %L.', rowlog.argument('optional', missing));
    END IF;

    FOREACH tbl IN ARRAY tables LOOP
        CONTINUE WHEN EXISTS (SELECT FROM pg_trigger
                              WHERE tgrelid = tbl AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc);
        PERFORM rowlog.enable(tbl, VARIADIC args || ARRAY(
            SELECT DISTINCT rowlog.argument('optional', column_name)
            FROM rowlog.inspect_arguments(tbl, args) WHERE NOT present));
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog.enable_schema IS 'calls enable() for each table of a schema that is not yet logged';

CREATE FUNCTION rowlog.op_log_enable_in(schema text, tbl regclass, excluded_fields text[],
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
        PERFORM rowlog.build_log(schema, 'rowlog', relowner) FROM pg_class WHERE oid = tbl;
        RAISE NOTICE 'created log %', log;
    END IF;
    PERFORM rowlog.enable(tbl, VARIADIC args);
END $$;
COMMENT ON FUNCTION rowlog.op_log_enable_in IS 'internal: op_log_enable() with the log''s schema';

CREATE FUNCTION rowlog.op_log_enable(target_table regclass, excluded_fields text[] DEFAULT NULL,
    json_fields jsonb DEFAULT NULL, array_fields text[] DEFAULT NULL) RETURNS void
    RETURN rowlog.op_log_enable_in(rowlog.default_schema(current_schemas(false)), target_table,
                                   excluded_fields, json_fields, array_fields);
COMMENT ON FUNCTION rowlog.op_log_enable IS 'enable() with the arguments of pg_op_log';

CREATE FUNCTION rowlog.op_log_disable(target_table regclass) RETURNS void
    RETURN rowlog.disable(target_table);
COMMENT ON FUNCTION rowlog.op_log_disable IS 'disable() under the name that pg_op_log uses';

CREATE VIEW rowlog.status WITH (security_invoker) AS
SELECT c.oid::regclass AS rel,
       coalesce(t.tgenabled <> 'D', false) AS logged,
       t.log,
       t.args,
       CASE WHEN t.oid IS NULL THEN '{}' ELSE ARRAY(
           SELECT format('trigger %I on %s is %s', d.tgname, d.tgrelid::regclass,
                         CASE d.tgenabled WHEN 'D' THEN 'disabled' ELSE 'disabled but for replicas' END)
           FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) AS tree (relid)
           JOIN pg_trigger d ON d.tgrelid = tree.relid
           WHERE d.tgenabled IN ('D', 'R')
             AND d.tgfoid IN ('rowlog.t_rowlog_aiud'::regproc, 'rowlog.t_rowlog_leaf_truncate'::regproc)
           UNION ALL
           SELECT 'no TRUNCATE trigger' WHERE NOT EXISTS (
               SELECT FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_ancestors(c.oid)) AS up (relid)
               JOIN pg_trigger u ON u.tgrelid = up.relid
               WHERE u.tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND u.tgtype & 32 <> 0)
           UNION ALL
           SELECT DISTINCT format('writer %s can change the log', who.name)
           FROM pg_class either, aclexplode(coalesce(either.relacl, acldefault('r', either.relowner))) a,
                LATERAL (SELECT CASE a.grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(a.grantee) END) AS who (name)
           WHERE either.oid IN (c.oid, t.log) AND a.grantee <> c.relowner
             AND NOT EXISTS (SELECT FROM pg_roles WHERE oid = a.grantee AND rolsuper)
             AND (has_table_privilege(who.name, c.oid, 'DELETE, TRUNCATE')
                  OR has_any_column_privilege(who.name, c.oid, 'INSERT, UPDATE'))
             AND (has_table_privilege(who.name, t.log, 'DELETE, TRUNCATE')
                  OR has_any_column_privilege(who.name, t.log, 'INSERT, UPDATE'))
           UNION ALL
           SELECT format('triggers %I and %I both write to log %s', a.tgname, b.tgname, i.log)
           FROM pg_trigger a JOIN pg_trigger b USING (tgrelid, tgfoid), rowlog.inspect_trigger(a.oid) i
           WHERE tgrelid = c.oid AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc AND a.tgname < b.tgname
             AND a.tgtype & b.tgtype & 60 <> 0 AND i.log = (rowlog.inspect_trigger(b.oid)).log
           UNION ALL
           SELECT 'writes fail: ' || t.problem WHERE t.problem IS NOT NULL)
       END AS warnings
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN LATERAL (
    SELECT g.oid, g.tgenabled, i.*
    FROM (SELECT oid, tgenabled FROM pg_trigger
          WHERE tgrelid = c.oid AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc
          ORDER BY tgtype & 1 DESC, tgenabled = 'D', tgname LIMIT 1) g,  -- an enabled row trigger first
         rowlog.inspect_trigger(g.oid) i) t ON true
WHERE c.relkind IN ('r', 'p', 'f') AND NOT pg_is_other_temp_schema(n.oid)
  AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'rowlog');
COMMENT ON VIEW rowlog.status IS 'each table, whether and how it is logged, and what is amiss';


--
-- Privileges and event triggers, last so that they see none of the above
--

SELECT rowlog.make_private(object, quote_ident(current_user)::regrole)
FROM unnest('{rowlog.journal,rowlog.lastval_seq,rowlog.status}'::regclass[]) object;
GRANT SELECT ON rowlog.journal, rowlog.lastval_seq, rowlog.status TO PUBLIC;

-- Each function checks its caller's rights, so none needs default privileges' protection.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA rowlog TO PUBLIC;

CREATE EVENT TRIGGER rowlog_ddl_start ON ddl_command_start
    WHEN TAG IN ('ALTER TABLE', 'DROP SCHEMA', 'DROP TABLE') EXECUTE FUNCTION rowlog.t_rowlog_ddl();
COMMENT ON EVENT TRIGGER rowlog_ddl_start IS 'records the entries that a log loses with a partition';
CREATE EVENT TRIGGER rowlog_ddl_end ON ddl_command_end EXECUTE FUNCTION rowlog.t_rowlog_ddl();
COMMENT ON EVENT TRIGGER rowlog_ddl_end IS 'checks new rowlog triggers, and follows migrations';
CREATE EVENT TRIGGER rowlog_drop ON sql_drop EXECUTE FUNCTION rowlog.t_rowlog_ddl();
COMMENT ON EVENT TRIGGER rowlog_drop IS 'follows dropped columns, triggers and tables';

ALTER EVENT TRIGGER rowlog_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER rowlog_ddl_end ENABLE ALWAYS;
ALTER EVENT TRIGGER rowlog_drop ENABLE ALWAYS;
