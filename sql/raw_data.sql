-- data_op_log.raw_data against to_jsonb() and the stored text.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA raw_data;
SET search_path = raw_data, public;

SELECT rowlog.create_log();
CREATE DOMAIN amount AS numeric;
CREATE DOMAIN counts AS integer[];
CREATE DOMAIN document AS jsonb;
CREATE TYPE mood AS ENUM ('sad', 'NULL', '1');
CREATE TYPE pair AS (n integer, s text);

CREATE TABLE samples (type text, as_json boolean, literals text[]);
INSERT INTO samples VALUES
    ('boolean', true, '{t,f}'),
    ('smallint', true, '{0,-32768}'),
    ('integer', true, '{2147483647}'),
    ('bigint', true, '{-9223372036854775808}'),
    ('real', true, '{0.1,-0,1e-45,3.4e38,NaN,-Infinity}'),
    ('float8', true, '{0.1,5e-324,1.7976931348623157e308,NaN,Infinity}'),
    ('numeric', true, '{1.00,-0.000,123456789012345678901234567890.123456789,1e1000,NaN,Infinity,-Infinity}'),
    ('amount', true, '{1.50}'),
    ('counts', true, '{"{1,NULL}"}'),
    ('json', true, ARRAY['{"b": 1.10, "a": [], "b": 2}', 'null', '"s"', '1e3', ' [ true ] ']),
    ('jsonb', true, ARRAY['{"a": {"b": "é\n\\"}}', 'null', '"1"', '[]', 'false']),
    ('document', true, ARRAY['{"a": 1}']),
    ('timestamp', true, '{2024-05-06 07:08:09.123456,0044-03-15 00:00 BC,12024-01-01,infinity}'),
    ('timestamptz', true, '{2024-05-06 07:08:09.5+05:45,0044-03-15 00:00Z BC,12024-01-01 00:00Z,-infinity}'),
    ('date', true, '{2024-02-29,0044-03-15 BC,infinity}'),
    ('text', true, ARRAY['', 'NULL', '1', 'true', '{"a": 1}', ' a,"b\ ', '[masked]', E'∆\t']),
    ('mood', true, '{sad,"NULL",1}'),
    ('uuid', true, '{00000000-0000-0000-0000-000000000001}'),
    ('bytea', true, ARRAY['\x00ff', '']),
    ('interval', true, '{1 year 2 days 00:00:03}'),
    ('timetz', true, '{07:08:09+02}'),
    ('oid', true, '{42}'),
    ('bit(3)', true, '{101}'),
    ('box', true, '{"(1,1),(0,0)"}'),
    ('int4range', true, '{"[1,3)",empty}'),
    ('tstzrange', true, '{"[2024-01-01 00:00Z,)"}'),
    ('char(5)', false, '{ab}'),
    ('inet', false, '{10.0.0.1}'),
    ('hstore', false, '{a=>1}'),
    ('int2vector', false, '{1 2}'),
    ('pair', false, '{"(1,a)"}');

SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';

-- Stores a value, and arrays of it in several shapes.  Returns those that read back wrong.
CREATE FUNCTION mismatches(sample samples, OUT checked bigint, OUT wrong text) LANGUAGE plpgsql AS $$
DECLARE
    shapes text[] := CASE WHEN NOT sample.as_json OR sample.type = 'counts' THEN '{v}'
        ELSE '{v, "ARRAY[v, NULL]", "ARRAY[[v, v], [NULL, v]]", "(ARRAY[v])[2:1]",
               "array_fill(v, ''{2}'', ''{-1}'')"}' END::text[];
BEGIN
    EXECUTE format('CREATE TABLE source AS SELECT id, %s FROM (SELECT id, literal::%s AS v
                    FROM unnest(%L::text[] || NULL::text) WITH ORDINALITY AS l (literal, id)) s',
        (SELECT string_agg(format('%s AS c%s', shape, n), ', ') FROM unnest(shapes) WITH ORDINALITY AS s (shape, n)),
        sample.type, sample.literals);
    CREATE TABLE t (LIKE source);
    PERFORM rowlog.enable('t');
    INSERT INTO t TABLE source;
    EXECUTE format('SELECT count(*), string_agg(raw_data::text, '' '') FILTER (WHERE raw_data::text <> %s::text)
                    FROM t JOIN data_op_log ON relid = ''t''::regclass AND data_id = t.id::text',
        CASE WHEN sample.as_json THEN 'to_jsonb(t)' ELSE 'jsonb_build_object(''id'', t.id, ''c1'', c1::text)' END)
    INTO checked, wrong;
    DROP TABLE source, t;
END $$;
SELECT type, checked, wrong FROM samples, mismatches(samples);

-- The reader's settings change nothing.
CREATE TABLE before AS SELECT id, raw_data::text FROM data_op_log;
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
SET array_nulls = off;
SET extra_float_digits = -5;
SELECT id, raw_data::text FROM data_op_log EXCEPT TABLE before;
SHOW array_nulls;
RESET array_nulls;

-- An array's items are what they would be alone, and no cast or domain check runs.
CREATE FUNCTION to_json(pair) RETURNS json LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran'; END $$;
CREATE CAST (pair AS json) WITH FUNCTION to_json(pair);
CREATE TABLE t (id integer, p pair, ps pair[], amounts amount[]);
SELECT rowlog.enable('t');
INSERT INTO t VALUES (1, '(1,a)', '{"(1,a)"}', '{1.5}');
DROP TABLE t;
ALTER DOMAIN amount ADD CHECK (VALUE < 0) NOT VALID;
SELECT raw_data FROM data_op_log ORDER BY id DESC LIMIT 1;

DROP SCHEMA raw_data CASCADE;
