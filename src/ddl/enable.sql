CREATE OR REPLACE FUNCTION rowlog_internal.inspect_trigger(trigger_oid oid, OUT args text[], OUT log regclass,
    OUT hidden text[], OUT in_clear text[], OUT problem text)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_inspect_trigger';
COMMENT ON FUNCTION rowlog_internal.inspect_trigger IS 'what a rowlog trigger logs, and where';

CREATE OR REPLACE FUNCTION rowlog_internal.inspect_arguments(tbl regclass, args text[])
    RETURNS TABLE (column_name text, present boolean)
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_inspect_arguments';
COMMENT ON FUNCTION rowlog_internal.inspect_arguments IS 'the columns that arguments require';

CREATE OR REPLACE FUNCTION rowlog_internal.drop_triggers(tbl regclass, keep name[]) RETURNS void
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
        ORDER BY tgtype & 1 DESC, tgname  -- row triggers first, which gives the gap its true reason
    LOOP
        IF found_trigger.tgparentid <> 0 THEN
            RAISE '% is a partition, which is logged under its parent', tbl
                USING ERRCODE = 'wrong_object_type', HINT = 'Name the partitioned table instead.';
        END IF;
        EXECUTE format('DROP TRIGGER %I ON %s', found_trigger.tgname, tbl);
    END LOOP;
END $$;
COMMENT ON FUNCTION rowlog_internal.drop_triggers IS 'drops a table''s rowlog triggers but for some';

CREATE FUNCTION rowlog_internal.enable_arguments(tbl regclass, args text[], named regclass,
    OUT complete text[], OUT kept text[])
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'rowlog_enable_arguments';
COMMENT ON FUNCTION rowlog_internal.enable_arguments IS 'a call''s arguments, with the earlier ones that it keeps';

CREATE FUNCTION rowlog_internal.inheritance_children(tbl regclass) RETURNS SETOF regclass STABLE
    BEGIN ATOMIC
        SELECT c.oid FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
        WHERE inhparent = tbl AND NOT relispartition AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY c.oid;
    END;
COMMENT ON FUNCTION rowlog_internal.inheritance_children IS 'the tables that inherit directly from one, partitions aside';

-- "named" is the table that the user's call named: this one, or one that it inherits from.
CREATE FUNCTION rowlog_internal.enable_tree(tbl regclass, args text[], named regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET check_function_bodies = on AS $$
DECLARE
    own_names CONSTANT name[] := '{t_rowlog,t_rowlog_truncate}';
    kind "char" := (SELECT relkind FROM pg_class WHERE oid = tbl);
    arguments record;
    literals text;
    was_hidden text[];
    unmasked text;
    modes text;
    other regclass;
BEGIN
    IF NOT rowlog.is_log(tbl) AND EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = tbl AND tgname = ANY (own_names)
                                 AND tgfoid <> 'rowlog.t_rowlog_aiud'::regproc) THEN
        RAISE '% already has a trigger named t_rowlog or t_rowlog_truncate', tbl
            USING ERRCODE = 'duplicate_object', HINT = 'Rename that trigger first.';
    END IF;

    -- The lock that CREATE TRIGGER takes, so that no other call changes what this one keeps.
    IF kind IN ('r', 'p') AND has_table_privilege(tbl, 'UPDATE') THEN
        EXECUTE format('LOCK ONLY %s IN SHARE ROW EXCLUSIVE MODE', tbl);
    END IF;
    arguments := rowlog_internal.enable_arguments(tbl, args, named);
    literals := (SELECT string_agg(quote_literal(arg), ', ') FROM unnest(arguments.complete) arg);

    -- Replacing a trigger resets it to fire on the origin only.
    SELECT array_agg(hidden_column),
           string_agg(DISTINCT format('ENABLE %s TRIGGER %I',
                                      CASE tgenabled WHEN 'A' THEN 'ALWAYS' ELSE 'REPLICA' END, tgname),
                      ', ') FILTER (WHERE tgenabled IN ('A', 'R') AND tgname = ANY (own_names))
    INTO was_hidden, modes
    FROM pg_trigger t LEFT JOIN unnest((rowlog_internal.inspect_trigger(t.oid)).hidden) hidden_column ON true
    WHERE tgrelid = tbl AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc;

    -- A partition that was logged by itself now comes under this table.
    FOR other IN
        SELECT relid FROM pg_partition_tree(tbl) JOIN pg_trigger ON tgrelid = relid
        WHERE level > 0 AND tgparentid = 0 AND tgname = ANY (own_names)
          AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc
        GROUP BY relid, level ORDER BY level
    LOOP
        PERFORM rowlog_internal.drop_triggers(other, '{}');
    END LOOP;

    -- Replacing in place leaves no gap in the journal.  But each trigger is checked
    -- together with the other, so a pair that no longer works must go first.
    PERFORM rowlog_internal.drop_triggers(tbl, ARRAY(
        SELECT tgname FROM pg_trigger t
        WHERE tgrelid = tbl AND tgname = ANY (own_names)
          AND CASE WHEN tgfoid = 'rowlog.t_rowlog_aiud'::regproc
                   THEN (rowlog_internal.inspect_trigger(t.oid)).problem IS NULL END));
    EXECUTE format('CREATE OR REPLACE TRIGGER t_rowlog AFTER INSERT OR UPDATE OR DELETE ON %s
                    FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud(%s)', tbl, literals);

    -- The rows that a foreign table's TRUNCATE removes cannot be read as it runs.
    IF kind <> 'f' THEN
        EXECUTE format('CREATE OR REPLACE TRIGGER t_rowlog_truncate BEFORE TRUNCATE ON %s
                        FOR EACH STATEMENT EXECUTE FUNCTION rowlog.t_rowlog_aiud(%s)', tbl, literals);
    END IF;
    IF modes IS NOT NULL THEN
        EXECUTE format('ALTER TABLE %s %s', tbl, modes);
    END IF;

    IF arguments.kept <> '{}' AND (tbl = named OR was_hidden IS NOT NULL) THEN
        RAISE NOTICE 'kept for %: %', tbl, array_to_string(arguments.kept, ', ');
    END IF;
    FOR unmasked IN
        SELECT c FROM pg_trigger t, unnest((rowlog_internal.inspect_trigger(t.oid)).in_clear) c
        WHERE tgrelid = tbl AND tgname = 't_rowlog' AND c = ANY (was_hidden)
    LOOP
        RAISE WARNING 'column "%" of % is no longer masked or excluded', unmasked, tbl
            USING HINT = format('Add %L to keep its values out of the log.',
                                rowlog.argument('mask', unmasked));
    END LOOP;

    PERFORM rowlog_internal.enable_tree(child, args, named) FROM rowlog_internal.inheritance_children(tbl) child;
END $$;
COMMENT ON FUNCTION rowlog_internal.enable_tree IS 'enable() for a table and then its inheritance children';

CREATE OR REPLACE FUNCTION rowlog.enable(tbl regclass, VARIADIC args text[] DEFAULT '{}') RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF tbl IS NULL THEN
        RAISE 'the table must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    ELSIF args IS NULL OR array_position(args, NULL) IS NOT NULL THEN
        RAISE 'a rowlog argument must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;
    PERFORM rowlog_internal.enable_tree(tbl, args, tbl);
END $$;
COMMENT ON FUNCTION rowlog.enable IS 'logs a table''s changes, TRUNCATE too; replaces earlier options';

CREATE OR REPLACE FUNCTION rowlog.disable(tbl regclass) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM rowlog_internal.drop_triggers(tbl, '{}');
    PERFORM rowlog.disable(child) FROM rowlog_internal.inheritance_children(tbl) child;
END $$;
COMMENT ON FUNCTION rowlog.disable IS 'stops logging a table and its inheritance children, and keeps the entries';

CREATE OR REPLACE FUNCTION rowlog.enable_schema(schema anycompatible, VARIADIC args text[] DEFAULT '{}')
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The name as the catalog spells it, or else as SQL reads it.
    namespace regnamespace := coalesce(to_regnamespace(quote_ident(schema::text)),
                                       schema::text::regnamespace);
    tables regclass[];
    tbl regclass;
    missing text;
    left_out text[];
    taken integer;
BEGIN
    IF schema IS NULL THEN
        RAISE 'the schema must not be NULL' USING ERRCODE = 'null_value_not_allowed';
    END IF;

    -- Parents come first, so that their partitions count as logged.
    tables := ARRAY(SELECT c.oid FROM pg_class c
                    WHERE relnamespace = namespace AND relkind IN ('r', 'p') AND NOT rowlog.is_log(c.oid)
                      AND rowlog_internal.side_table_log(c.oid) IS NULL
                      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass
                                      AND objid = c.oid AND deptype = 'e')
                    ORDER BY (SELECT count(*) FROM pg_partition_ancestors(c.oid)), relname);

    SELECT column_name INTO missing FROM unnest(tables) t, rowlog_internal.inspect_arguments(t, args)
    GROUP BY column_name HAVING NOT bool_or(present) ORDER BY column_name;
    IF FOUND THEN
        RAISE 'column "%" does not exist in any table of schema %', missing, namespace
            USING ERRCODE = 'undefined_column',
                  HINT = format('Correct the name, or add %L.', rowlog.argument('optional', missing));
    END IF;

    SELECT array_agg(format('%I (%s)', relname, reason) ORDER BY relname) FILTER (WHERE reason IS NOT NULL),
           count(*) FILTER (WHERE reason IS NULL)
    INTO left_out, taken
    FROM pg_class c, LATERAL (
        SELECT CASE WHEN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid
                                 AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc) THEN 'already logged'
                    WHEN relkind = 'f' THEN 'foreign'
                    WHEN c.oid NOT IN (SELECT unnest(tables)::oid) THEN 'an extension''s' END) AS why (reason)
    WHERE relnamespace = namespace AND relkind IN ('r', 'p', 'f') AND NOT relispartition
      AND NOT rowlog.is_log(c.oid) AND rowlog_internal.side_table_log(c.oid) IS NULL;

    FOREACH tbl IN ARRAY tables LOOP
        CONTINUE WHEN EXISTS (SELECT FROM pg_trigger
                              WHERE tgrelid = tbl AND tgfoid = 'rowlog.t_rowlog_aiud'::regproc);
        PERFORM rowlog.enable(tbl, VARIADIC args || ARRAY(
            SELECT DISTINCT rowlog.argument('optional', column_name)
            FROM rowlog_internal.inspect_arguments(tbl, args) WHERE NOT present));
    END LOOP;
    PERFORM rowlog_internal.report_schema(namespace, taken, left_out);
END $$;
COMMENT ON FUNCTION rowlog.enable_schema IS 'calls enable() for each table of a schema that is not yet logged';
