-- Random values of every built-in type, under random settings, against a twin in plain SQL.
\set SHOW_CONTEXT never
CREATE SCHEMA value_random;
SET search_path = value_random, public;
SELECT FROM setseed(0.42);
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text
    RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE FUNCTION n(below float8) RETURNS bigint RETURN floor(random() * below);
CREATE FUNCTION word() RETURNS text
    RETURN pick('', 'a', 'NULL', ' ', '∆', '"', '\', E'\n', '{,}') || pick('', 'é', ' ', '''', n(99)::text);
CREATE FUNCTION f() RETURNS text RETURN ((random() - 0.5) * 10 ^ (n(40) - 20))::text;
CREATE FUNCTION day() RETURNS text RETURN format('%s-%s-%s', 1000 + n(2000), 1 + n(12), 1 + n(28));
CREATE FUNCTION clock() RETURNS text RETURN format('%s:%s:%s.%s', n(24), n(60), n(60), n(10 ^ n(7)));
CREATE FUNCTION xy() RETURNS text RETURN format('(%s,%s)', f(), f());

-- For each type, an expression that gives a random literal.
CREATE TABLE makers (type regtype, maker text);
INSERT INTO makers SELECT unnest(types::regtype[]), maker FROM (VALUES
    ('{bool}', $$pick('t', 'f')$$),
    ('{int2}', $$pick('-32768', '0', n(32768)::text)$$),
    ('{int4}', $$pick('-2147483648', n(2e9)::text)$$),
    ('{int8}', $$pick('-9223372036854775808', n(9e18)::text)$$),
    ('{oid,xid,xid8,cid}', $$n(4e9)$$),
    ('{float4,float8,numeric}', $$pick(f(), f(), f(), pick('NaN', '-0', '0', '1.0', '1.00', '-Infinity'))$$),
    ('{money}', $$n(1e9) - 5e8 || '.25'$$),
    ('{text,varchar,bpchar,name,refcursor}', $$word()$$),
    ('{"\"char\""}', $$pick('', 'a', '\', '\351')$$),
    ('{bytea}', $$'\x' || left(md5(f()), 2 * n(9)::int)$$),
    ('{uuid}', $$md5(f())$$),
    ('{bit,varbit}', $$n(256)::bit(8)$$),
    ('{date}', $$pick(day(), day() || ' BC', 'infinity', '5874897-12-31')$$),
    ('{time,timetz}', $$clock() || pick('+00', '-03:30')$$),
    ('{timestamp,timestamptz}', $$pick(day() || ' ' || clock() || pick('+00', '+05:45', '-08 BC'), '-infinity')$$),
    ('{interval}', $$format('%s months %s days %s', n(50) - 25, n(9) - 4, pick('-', '') || clock())$$),
    ('{json,jsonb}', $$pick('null', f(), to_json(word())::text, json_build_object(word(), ARRAY[n(3)])::text)$$),
    ('{jsonpath}', $$format('$.a[%s] ? (@ > %s)', n(9), n(9))$$),
    ('{xml}', $$pick('', '<?xml version="1.0"?>') || format('<a>%s</a>', n(3))$$),
    ('{inet}', $$pick('10.0.0.', '::ffff:1.2.3.') || n(256) || pick('', '/24')$$),
    ('{cidr}', $$pick('10.' || n(256) || '/16', '10.0.0.1', '2001:db8::/32')$$),
    ('{macaddr,macaddr8}', $$left(md5(f()), 12)$$),
    ('{point}', $$xy()$$),
    ('{lseg,box,path,polygon}', $$xy() || ',' || xy()$$),
    ('{line}', $$format('{1,%s,%s}', f(), f())$$),
    ('{circle}', $$format('<%s,%s>', xy(), random())$$),
    ('{tsvector,tsquery}', $$pick('cat', 'dog') || n(3)$$),
    ('{tid}', $$format('(%s,%s)', n(99), n(99))$$),
    ('{pg_lsn}', $$n(99) || '/' || n(99)$$),
    ('{pg_snapshot,txid_snapshot}', $$'10:20:' || 10 + n(9)$$),
    ('{int2vector,oidvector}', $$n(3) || ' ' || n(3)$$),
    ('{aclitem}', $$pick('', 'pg_monitor') || '=r/pg_monitor'$$),
    ('{regclass,regtype}', $$pick('pg_class', 'value_random.makers')$$),
    ('{regproc}', $$pick('now', 'value_random.word')$$),
    ('{regprocedure}', $$pick('now()', 'value_random.n(float8)')$$),
    ('{regoper}', $$pick('||/', 'public.%#')$$),
    ('{regoperator}', $$pick('+(int,int)', 'public.->(public.hstore,text)')$$),
    ('{regconfig,regdictionary}', $$'simple'$$),
    ('{regcollation}', $$pick('"C"', '"POSIX"')$$),
    ('{regnamespace}', $$pick('public', 'value_random')$$),
    ('{regrole}', $$pick('pg_monitor', 'pg_signal_backend')$$),
    ('{int4range,int8range,numrange}', $$pick('empty', format('(%s,%s]', -n(9), n(9)))$$),
    ('{daterange,tsrange,tstzrange}', $$format('[%s %s+02,)', day(), clock())$$),
    ('{int4multirange,int8multirange,nummultirange}', $$format('{[0,%s],[5,9)}', n(9))$$),
    ('{datemultirange,tsmultirange,tstzmultirange}', $$format('{[%s %s+02,)}', day(), clock())$$)
) AS v (types, maker);

-- Only the server's internal types are left out.
SELECT oid::regtype AS left_out FROM pg_type
WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
  AND typname !~ '^_' AND oid NOT IN (SELECT type FROM makers) ORDER BY typname;
DO $$ BEGIN
    PERFORM '<a/>'::xml;
EXCEPTION WHEN feature_not_supported THEN
    DELETE FROM makers WHERE type = 'xml'::regtype;
END $$;

-- The twin stores what ::text gives under the canonical settings.
CREATE TABLE twin (id serial, operation text, data_old hstore, data_new hstore);
CREATE FUNCTION twin() RETURNS trigger LANGUAGE plpgsql
    SET search_path = pg_catalog SET TimeZone = 'UTC' SET DateStyle = 'ISO'
    SET IntervalStyle = 'postgres' SET extra_float_digits = 1 SET bytea_output = 'hex'
    SET lc_monetary = 'C' SET quote_all_identifiers = off AS $$
BEGIN
    EXECUTE $q$
        INSERT INTO value_random.twin (operation, data_old, data_new)
        SELECT $3, CASE $3 WHEN 'INSERT' THEN '' ELSE public.hstore(array_agg(name), array_agg(was)) END,
                   CASE $3 WHEN 'DELETE' THEN '' ELSE public.hstore(array_agg(name), array_agg(now)) END
        FROM (VALUES ('plain', ($1).plain::text COLLATE "C", ($2).plain::text COLLATE "C"),
                     ('domain', ($1).domain::text, ($2).domain::text),
                     ('list', ($1).list::text, ($2).list::text),
                     ('nested', ($1).nested::text, ($2).nested::text)) AS c (name, was, now)
        WHERE $3 <> 'UPDATE' OR was IS DISTINCT FROM now HAVING count(*) > 0 $q$
    USING OLD, NEW, TG_OP;
    RETURN NULL;
END $$;

CREATE FUNCTION write_under_random_settings(statement text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('TimeZone', pick('UTC', 'Asia/Kathmandu', 'America/St_Johns'), true),
            set_config('DateStyle', pick('ISO', 'SQL', 'German', 'Postgres') || pick(',DMY', ',MDY'), true),
            set_config('IntervalStyle', pick('postgres', 'postgres_verbose', 'sql_standard', 'iso_8601'), true),
            set_config('extra_float_digits', (n(19) - 15)::text, true),
            set_config('bytea_output', pick('hex', 'escape'), true),
            set_config('quote_all_identifiers', pick('on', 'off'), true),
            set_config('search_path', pick('value_random', 'public, value_random'), true);
    EXECUTE statement;
    SET LOCAL search_path = value_random, public;
    SET LOCAL extra_float_digits = 1;
END $$;

SELECT rowlog.create_log();
CREATE PROCEDURE exercise(type text, maker text) LANGUAGE plpgsql AS $$
DECLARE
    literal text;
    value text;
BEGIN
    EXECUTE format('CREATE DOMAIN d AS %1$s; CREATE TYPE c AS (one %1$s, many d[]);
                    CREATE TABLE t (plain %1$s, domain d, list %1$s[], nested c[])', type);
    CREATE TRIGGER twin AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION twin();
    PERFORM rowlog.enable('t');
    FOR step IN 0..23 LOOP
        -- A value is often used again, so that some updates change nothing.
        IF step = 0 OR random() < 0.7 THEN
            EXECUTE format('SELECT (%s)::text', maker) INTO literal;
        END IF;
        value := format('%L::%s', CASE WHEN random() < 0.9 THEN literal END, type);
        PERFORM write_under_random_settings(format(CASE step % 8
            WHEN 0 THEN 'INSERT INTO t (plain, domain, list[1], nested[1].one, nested[1].many[1])
                         VALUES (%1$s, %1$s, %1$s, %1$s, %1$s)'
            WHEN 7 THEN 'DELETE FROM t'
            ELSE 'UPDATE t SET ' || pick('plain = %1$s', 'plain = %1$s, domain = %1$s', 'list[1] = %1$s',
                                         'nested[1].one = %1$s, nested[1].many[1] = %1$s') END, value));
    END LOOP;
    DROP TABLE t;
    DROP TYPE c, d;
END $$;
DO $$
DECLARE
    m record;
BEGIN
    FOR m IN SELECT format_type(type, -1) AS type, maker FROM makers LOOP
        CALL exercise(m.type, m.maker);
        COMMIT;
    END LOOP;
END $$;

CREATE VIEW differences AS
SELECT * FROM (SELECT row_number() OVER (ORDER BY id) AS position,
                      (operation, data_old, data_new)::text AS logged FROM rowlog) l
FULL JOIN (SELECT row_number() OVER (ORDER BY id) AS position,
                  (operation, data_old, data_new)::text AS wanted FROM twin) w USING (position)
WHERE logged IS DISTINCT FROM wanted;
SELECT * FROM differences ORDER BY position LIMIT 3;

-- Many updates had an entry and many had none; and the comparison notices a wrong one.
SELECT count(*) / (18.0 * (SELECT count(*) FROM makers)) BETWEEN 0.5 AND 0.9 AS mixed
FROM rowlog WHERE operation = 'UPDATE';
UPDATE rowlog SET data_new = data_new || 'plain=>t' WHERE id = 1;
SELECT position FROM differences;

SET client_min_messages = warning;
DROP SCHEMA value_random CASCADE;
