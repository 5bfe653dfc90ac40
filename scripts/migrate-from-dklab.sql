-- Replaces dklab_rowlog by the extension rowlog, in one transaction.
--
-- Usage: psql -v ON_ERROR_STOP=1 -f scripts/migrate-from-dklab.sql DATABASE
--
-- Run it as a superuser, with the search_path that the application uses.
-- docs/migrating.md says what it does.

BEGIN;
SET LOCAL check_function_bodies = on;

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
                   WHERE p.oid = to_regprocedure('rowlog.t_rowlog_aiud()') AND l.lanname = 'plpgsql') THEN
        RAISE 'dklab_rowlog is not installed in this database';
    END IF;
    PERFORM set_config('search_path', concat_ws(', ', nullif(current_setting('search_path'), '""'),
                                                extnamespace::regnamespace), true)
    FROM pg_extension WHERE extname = 'hstore';
END $$;

CREATE TEMP TABLE dklab_triggers ON COMMIT DROP AS
SELECT oid, tgrelid::regclass AS rel, tgname, tgparentid <> 0 AS is_copy, tgenabled, tgargs,
       substring(pg_get_triggerdef(oid) FROM '^(.*) EXECUTE FUNCTION ') AS head,
       obj_description(oid, 'pg_trigger') AS comment
FROM pg_trigger WHERE tgfoid = 'rowlog.t_rowlog_aiud()'::regprocedure;

-- Of author, pk and rowlog, dklab_rowlog obeys the last.  tgargs ends each argument with a zero byte.
CREATE TEMP TABLE dklab_arguments ON COMMIT DROP AS
SELECT DISTINCT ON (t.oid, key, CASE WHEN key IN ('diff', 'always') THEN value END)
       t.oid, position, key,
       CASE key WHEN 'rowlog' THEN (pg_identify_object('pg_class'::regclass, value::regclass, 0)).identity
                ELSE value END AS value
FROM dklab_triggers t,
     regexp_matches(encode(tgargs, 'hex'), '((?:.[^0]|[^0]0)*)00', 'g') WITH ORDINALITY AS a (hex, position),
     each(convert_from(decode(hex[1], 'hex'), getdatabaseencoding())::hstore)
WHERE NOT is_copy
ORDER BY t.oid, key, CASE WHEN key IN ('diff', 'always') THEN value END, position DESC;

-- Its default key is the column id, whatever the primary key.
INSERT INTO dklab_arguments
SELECT t.oid, 32768, 'pk', 'id'
FROM dklab_triggers t
JOIN pg_attribute id ON id.attrelid = t.rel AND id.attname = 'id'
JOIN pg_constraint c ON c.conrelid = t.rel AND c.contype = 'p' AND c.conkey <> ARRAY[id.attnum]
WHERE NOT EXISTS (SELECT FROM dklab_arguments a WHERE a.oid = t.oid AND key = 'pk');

-- It passes over a column that does not exist.
INSERT INTO dklab_arguments
SELECT DISTINCT oid, 32769, 'optional', value
FROM dklab_arguments JOIN dklab_triggers USING (oid)
WHERE key <> 'rowlog' AND value <> ''
  AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = rel AND attname = value);

ALTER SCHEMA rowlog RENAME TO dklab_rowlog;
CREATE EXTENSION rowlog;

DO $$
DECLARE
    item record;
BEGIN
    -- The locks that this takes keep writers out until the new triggers are in place.
    FOR item IN SELECT * FROM dklab_triggers WHERE NOT is_copy LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', item.tgname, item.rel);
    END LOOP;

    FOR item IN
        SELECT attrelid::regclass AS rel, attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE atttypid = 'dklab_rowlog.enum_tg_op'::regtype AND relkind IN ('r', 'p') AND attinhcount = 0
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %2$I TYPE rowlog.enum_tg_op USING %2$I::text::rowlog.enum_tg_op',
                       item.rel, item.attname);
    END LOOP;

    FOR item IN
        SELECT rel, tgname, head, comment, bool_or(key IN ('diff', 'always')) AS logs,
               string_agg(quote_literal(rowlog.argument(key, value)), ', ' ORDER BY position, key, value) AS args
        FROM dklab_triggers LEFT JOIN dklab_arguments USING (oid)
        WHERE NOT is_copy GROUP BY rel, tgname, head, comment
    LOOP
        IF item.logs THEN
            EXECUTE format('%s EXECUTE FUNCTION rowlog.t_rowlog_aiud(%s)', item.head, item.args);
            EXECUTE format('COMMENT ON TRIGGER %I ON %s IS %L', item.tgname, item.rel, item.comment);
        ELSE
            -- With the same arguments, rowlog would store every column.
            RAISE NOTICE 'dropped trigger % on %, which logged nothing', item.tgname, item.rel;
        END IF;
    END LOOP;

    -- Parents first, since their setting spreads to their partitions.
    FOR item IN
        SELECT old.* FROM dklab_triggers old JOIN pg_trigger t ON (t.tgrelid, t.tgname) = (old.rel, old.tgname)
        ORDER BY (SELECT count(*) FROM pg_partition_ancestors(old.rel))
    LOOP
        EXECUTE format('ALTER TABLE %s %s TRIGGER %I', item.rel,
                       CASE item.tgenabled WHEN 'O' THEN 'ENABLE' WHEN 'D' THEN 'DISABLE'
                                           WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END,
                       item.tgname);
    END LOOP;
END $$;

-- Without CASCADE: if anything of yours is in the schema or depends on it, nothing changes.
DROP FUNCTION dklab_rowlog.t_rowlog_aiud;
DROP FUNCTION IF EXISTS dklab_rowlog.row2hstore;
DROP TYPE dklab_rowlog.enum_tg_op;
DROP SCHEMA dklab_rowlog;

COMMIT;
