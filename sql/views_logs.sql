-- The views after migrations, and beside other logs.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA views_logs;
SET search_path = views_logs, public;

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE t (id integer PRIMARY KEY, n integer, m mood, tags text[], doc jsonb);
SELECT rowlog.enable('t', 'json=>doc:objectArray');
INSERT INTO t VALUES (1, 1, 'sad', '{a}', '[{"id": 1, "v": 1}]');
BEGIN;
UPDATE t SET n = 2, m = 'glad', tags = '{b}';
UPDATE t SET n = 3, doc = '[{"id": 1, "v": 2}]';
COMMIT;

CREATE VIEW both_views AS SELECT v::text FROM data_op_log v UNION ALL SELECT v::text FROM transaction_details v;
CREATE TABLE before AS TABLE both_views;
CREATE VIEW differences AS (TABLE both_views EXCEPT ALL TABLE before) UNION ALL (TABLE before EXCEPT ALL TABLE both_views);
SELECT count(*) FROM before;

ALTER TABLE t RENAME n TO k;
ALTER TABLE t RENAME TO u;
TABLE differences;
ALTER TABLE u ALTER k TYPE text, ALTER tags TYPE text, DROP doc, DROP m;
DROP TYPE mood;
SELECT rowlog.enable('u', 'mask=>k', 'nodiff=>tags');
TABLE differences;
DROP TABLE u;
TABLE differences;
ALTER TABLE rowlog RENAME TO old_log;
TABLE differences;

-- Another log's views have its name as a prefix.
SELECT rowlog.create_log('"Audit Log"');
CREATE TABLE v (id integer PRIMARY KEY, n integer);
SELECT rowlog.enable('v', rowlog.argument('rowlog', '"Audit Log"'));
BEGIN;
INSERT INTO v VALUES (1, 1);
UPDATE v SET n = 2;
COMMIT;
SELECT action, raw_data, diff FROM "Audit Log_data_op_log" ORDER BY id;
SELECT property_name, old_value, new_value FROM "Audit Log_transaction_details" ORDER BY 1;
TABLE differences;

-- In a central log, rel is text and the tables are elsewhere.  Ids can repeat there.
CREATE TABLE central (LIKE "Audit Log");
ALTER TABLE central ALTER rel TYPE text;
SELECT rowlog.create_log('central');
INSERT INTO central TABLE "Audit Log";
UPDATE central SET rel = 'shop.v', schema_name = 'shop', data_new = data_new || hstore('n', id || '0');
INSERT INTO central TABLE "Audit Log";
DROP TABLE v;
SELECT schema_name, relid, action, raw_data, diff FROM central_data_op_log ORDER BY schema_name, id;
SELECT schema_name, property_name, old_value, new_value FROM central_transaction_details ORDER BY 1, 2;

-- hstore in a schema that is not on the path.
\set home :DBNAME
CREATE DATABASE regress_views_logs;
\c regress_views_logs
CREATE SCHEMA "H Store";
CREATE EXTENSION hstore SCHEMA "H Store";
CREATE EXTENSION rowlog;
CREATE TABLE t (id integer PRIMARY KEY, modified_by text);
SELECT rowlog.enable('t');
BEGIN;
INSERT INTO t VALUES (1, 'ana');
UPDATE t SET modified_by = 'bo';
COMMIT;
SET search_path = '';
SELECT modified_by, raw_data, diff FROM public.data_op_log ORDER BY id;
SELECT property_name, new_value FROM public.transaction_details ORDER BY 1;
SELECT d.* FROM public.rowlog, rowlog.row_diff(rel, data_old, data_new) d WHERE id = 2;
\c :home
SET client_min_messages = warning;
DROP DATABASE regress_views_logs;

DROP SCHEMA views_logs CASCADE;
