-- PostgreSQL 18's virtual columns.  virtual_columns_1.out is for older versions.
SELECT current_setting('server_version_num')::int < 180000 AS skip \gset
\if :skip
\quit
\endif
\set SHOW_CONTEXT never
CREATE SCHEMA virtual_columns;
SET search_path = virtual_columns, public;

-- One is never stored, not even as the key, and naming one is an error.
CREATE TABLE t (a int, id int GENERATED ALWAYS AS (a * 2) VIRTUAL, b int);
SELECT rowlog.enable('t');
INSERT INTO t (a, b) VALUES (1, 1);
UPDATE t SET a = 2;
TRUNCATE t;
SELECT operation, pk, data_old, data_new FROM rowlog ORDER BY id;
SELECT rowlog.enable('t', 'diff=>id');
SELECT rowlog.enable('t', 'pk=>id');
SELECT rowlog.enable('t', 'exclude=>id');

-- On a log they behave as for an INSERT.
ALTER TABLE rowlog ADD b int GENERATED ALWAYS AS (length(operation)) VIRTUAL NOT NULL CHECK (b > 0);
TRUNCATE rowlog;
ALTER TABLE rowlog ADD CONSTRAINT short CHECK (b < 7);
INSERT INTO t (a) VALUES (3);
TRUNCATE t;
ALTER TABLE rowlog DROP CONSTRAINT short;
TRUNCATE t;
SELECT operation, b FROM rowlog ORDER BY id;

SET client_min_messages = warning;
DROP SCHEMA virtual_columns CASCADE;
