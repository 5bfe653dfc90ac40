-- The upgrade script on every server version.  t/022_update.pl tests it from the released files.
\set home :DBNAME
\pset format unaligned
\pset tuples_only on
CREATE DATABASE regress_rowlog_update;
\c regress_rowlog_update
SET client_min_messages = warning;
CREATE EXTENSION rowlog VERSION '1.0' CASCADE;
CREATE TABLE t (id integer PRIMARY KEY, v text);
CREATE TABLE gone (id integer PRIMARY KEY);
SELECT rowlog.enable('t');
INSERT INTO t VALUES (1, 'before');
INSERT INTO rowlog (rel, dropped_rel, schema_name, table_name, operation, pk, data_old, data_new)
VALUES (0, 'gone'::regclass, 'public', 'gone', 'INSERT', '1', '', 'id=>1');
SELECT 'gone'::regclass::oid AS gone \gset
DROP TABLE gone;

CREATE VIEW tables AS SELECT DISTINCT rel FROM rowlog;
CREATE MATERIALIZED VIEW stored AS TABLE tables;
CREATE VIEW logs AS SELECT rel, other FROM rowlog.journal JOIN stored USING (rel) WHERE event = 'log';
CREATE POLICY only_t ON rowlog USING (rel = 't'::regclass);
CREATE FUNCTION entries(tbl regclass) RETURNS bigint RETURN (SELECT count(*) FROM rowlog WHERE rel = tbl);
CREATE TRIGGER keep BEFORE UPDATE OF rel ON rowlog FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE RULE never AS ON DELETE TO rowlog WHERE OLD.rel = 't'::regclass DO INSTEAD NOTHING;

-- A migration may have locks of its own by then, and keeps them.
BEGIN;
LOCK t IN SHARE ROW EXCLUSIVE MODE;
ALTER EXTENSION rowlog UPDATE;
SELECT mode FROM pg_locks WHERE relation = 't'::regclass AND mode = 'ShareRowExclusiveLock';
UPDATE t SET v = 'after';
COMMIT;
DELETE FROM rowlog WHERE table_name = 't';
SELECT new_values FROM rowlog.history('t', 1);
SELECT table_name, relid = :gone FROM data_op_log ORDER BY id;
SELECT rel, pg_typeof(rel) FROM stored ORDER BY rel::text;
SELECT *, pg_typeof(rel), entries(rel) FROM logs;
SELECT pg_get_expr(polqual, polrelid) FROM pg_policy;
SELECT tgname FROM pg_trigger WHERE tgrelid = 'rowlog'::regclass AND tgname = 'keep';
SELECT count(*) FROM pg_attribute WHERE attname = 'dropped_rel';

\c :home
DROP DATABASE regress_rowlog_update;
