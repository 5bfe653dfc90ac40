-- A value's text, and what counts as a change.
\set SHOW_CONTEXT never
CREATE SCHEMA value_text;
SET search_path = value_text, public;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT operation, data_old, data_new FROM e ORDER BY id'

-- Types without an equality operator.
CREATE TABLE shapes (j json, p point, b box);
SELECT rowlog.enable('shapes');
INSERT INTO shapes VALUES ('{"a": 1}', '(1,2)', '(1,1),(0,0)');
UPDATE shapes SET j = '{"a": 1}', p = '(1,3)';
UPDATE shapes SET j = '{"a":1}', b = '(2,0.5),(0,0)';
:entries;

-- A change is a change of text.
CREATE TABLE t (s text, n numeric, f float8, list int[], c bpchar, i interval);
INSERT INTO t VALUES (NULL, 1.0, 0, '{1}', 'a', '1 day');
SELECT rowlog.enable('t');
UPDATE t SET s = '';
UPDATE t SET n = 1.00;
UPDATE t SET f = '-0';
UPDATE t SET i = '24 hours';
UPDATE t SET list = list || 2;
UPDATE t SET list = '{2,1}';
UPDATE t SET c = 'a  ', s = s, n = n + 0;
SELECT json_diff FROM data_op_log WHERE json_diff IS NOT NULL ORDER BY id;
:entries;

-- The text is that of PostgreSQL's own casts; a user's cast never runs.
CREATE TYPE mood AS ENUM ('calm');
CREATE FUNCTION shout(mood) RETURNS text RETURN 'CAST RAN';
CREATE CAST (mood AS text) WITH FUNCTION shout AS IMPLICIT;
CREATE DOMAIN flag AS boolean;
CREATE TABLE casts (b bool, c char(5), i inet, bs bool[], m mood, f flag, j jsonb);
SELECT rowlog.enable('casts');
INSERT INTO casts VALUES (true, 'ab', '10.0.0.1', '{t,f}', 'calm', false, '{"a": [1]}');
SELECT raw_data -> 'j' AS j, jsonb_typeof(raw_data -> 'j') FROM data_op_log;
:entries;

-- The writer's settings reach no depth of a value, and stay as they were.
CREATE TYPE nest AS (at timestamptz[], days daterange, span interval, f float8, raw bytea, r regclass);
CREATE TABLE deep (at timestamptz, n nest[]);
SELECT rowlog.enable('deep');
SET TimeZone = 'Asia/Kathmandu';
SET DateStyle = 'German';
SET IntervalStyle = 'iso_8601';
SET extra_float_digits = -5;
SET bytea_output = 'escape';
INSERT INTO deep VALUES ('2020-02-03 04:05+00', ARRAY[
    ('{2020-02-03 04:05+00}', '[2020-02-03,2020-03-04)', '1 day 2 hours', 0.1::float8 + 0.2, 'A', 'deep')::nest]);
SELECT key, value FROM rowlog, each(data_new);
SELECT * FROM deep;
ALTER TABLE rowlog ADD CONSTRAINT closed CHECK (false) NOT VALID;
INSERT INTO deep SELECT * FROM deep;
SELECT * FROM deep;
ALTER TABLE rowlog DROP CONSTRAINT closed;
TRUNCATE rowlog;

-- A composite type gains an attribute that depends on search_path.
CREATE TYPE pair AS (a int);
CREATE TABLE pairs (p pair);
SELECT rowlog.enable('pairs');
INSERT INTO pairs VALUES ('(1)');
ALTER TYPE pair ADD ATTRIBUTE r regclass;
INSERT INTO pairs VALUES ('(2,pairs)');
:entries;

-- An unchanged large value is neither read nor stored, and a new pointer alone is no change.
CREATE TABLE docs (counter int, doc text);
ALTER TABLE docs ALTER doc SET STORAGE EXTERNAL;
INSERT INTO docs VALUES (0, repeat('0123456789', 1000000));
SELECT rowlog.enable('docs');
SELECT reltoastrelid AS toast FROM pg_class WHERE oid = 'docs'::regclass \gset
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched(:toast) AS before \gset
UPDATE docs SET counter = 1;
SELECT pg_stat_get_xact_blocks_fetched(:toast) - :before AS blocks_read;
UPDATE docs SET doc = doc || '';
SELECT pg_stat_get_xact_blocks_fetched(:toast) > :before AS blocks_are_counted;
COMMIT;
:entries;
DELETE FROM docs;
SELECT data_old -> 'doc' = repeat('0123456789', 1000000) AS stored_whole FROM rowlog;

SET client_min_messages = warning;
DROP SCHEMA value_text CASCADE;
