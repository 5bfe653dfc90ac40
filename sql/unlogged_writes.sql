-- Rows that change without entries leave a gap.  t/ has subscriptions and real restores.
CREATE SCHEMA unlogged_writes;
SET search_path = unlogged_writes, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE TABLE t (id int PRIMARY KEY, v int);
CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
CREATE TABLE p1 PARTITION OF p DEFAULT;
CREATE TABLE keyless (v int);
SELECT rowlog.enable('t'), rowlog.enable('p'), rowlog.enable('keyless');
INSERT INTO t VALUES (1);
SELECT clock_timestamp() AS since \gset
\set gaps 'SELECT table_name, reason, ended_at IS NOT NULL FROM rowlog.gaps WHERE schema_name = ''unlogged_writes'' AND started_at > :''since'' ORDER BY 1, started_at; SELECT clock_timestamp() AS since \\gset'
CREATE VIEW modes AS SELECT tgrelid::regclass, string_agg(tgname || ' ' || tgenabled::text, ', ' ORDER BY tgname) FROM pg_trigger
    WHERE tgrelid IN ('t'::regclass, 'p1'::regclass, 'rowlog'::regclass) AND tgname ~ 'replica|leaf|delete' GROUP BY 1 ORDER BY 1;

-- Replica mode: one gap for each table and transaction, and none if no row changes or it rolls back.
SET session_replication_role = replica;
BEGIN;
INSERT INTO t SELECT generate_series(2, 100);
UPDATE t SET v = 1;
INSERT INTO p VALUES (1);
INSERT INTO keyless VALUES (1);
COMMIT;
:gaps
DELETE FROM t WHERE false;
BEGIN; DELETE FROM t; ROLLBACK;
:gaps
TRUNCATE t, p1;
:gaps

-- A trigger that fires always leaves entries instead.
ALTER TABLE t ENABLE ALWAYS TRIGGER t_rowlog;
INSERT INTO t VALUES (1);
:gaps

-- ENABLE TRIGGER ALL resets every mode.  Those of rowlog's own triggers come back, and cannot be lost.
ALTER TABLE t ENABLE TRIGGER ALL;
ALTER TABLE p1 ENABLE TRIGGER USER;
ALTER TABLE rowlog ENABLE TRIGGER ALL;
ALTER TABLE t DISABLE TRIGGER t_rowlog_replica;
DROP TRIGGER t_rowlog_replica ON p1;
TABLE modes;
UPDATE t SET v = 2;
:gaps
RESET session_replication_role;

-- A table that as_of does not serve has its gaps too.
ALTER TABLE keyless DISABLE TRIGGER ALL;
ALTER TABLE keyless ENABLE TRIGGER ALL;
SELECT rowlog.disable('keyless');
:gaps

-- Its reason does not depend on which trigger was changed last.
SELECT rowlog.disable('t'), rowlog.enable('t');
:gaps

-- A migration that keeps a dump's settings is recorded like any other.
SET check_function_bodies = off;
SET row_security = off;
ALTER TABLE t DISABLE TRIGGER ALL;
UPDATE t SET v = 3;
ALTER TABLE t ENABLE TRIGGER ALL;
CREATE TABLE p2 AS SELECT 2 AS id, 0 AS v;
ALTER TABLE p2 ALTER id SET NOT NULL;
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
DROP TABLE p2;
DROP TRIGGER t_rowlog ON t;
CREATE TRIGGER t_rowlog AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
RESET check_function_bodies;
RESET row_security;
:gaps

-- So it is for an empty table that was enabled in a savepoint, as frameworks' migrations are.
CREATE TABLE nested (id integer PRIMARY KEY);
BEGIN;
SAVEPOINT s;
SELECT rowlog.enable('nested');
COMMIT;
BEGIN;
SET LOCAL check_function_bodies = off;
SET LOCAL row_security = off;
ALTER TABLE nested DISABLE TRIGGER ALL;
INSERT INTO nested VALUES (1);
ALTER TABLE nested ENABLE TRIGGER ALL;
COMMIT;
:gaps
DROP TABLE nested;

-- A schema diff creates and drops the helper triggers by itself.
CREATE TRIGGER t_rowlog_replica AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION rowlog_internal.t_rowlog_replica();
TABLE modes;
DROP TRIGGER t_rowlog ON t;
DROP TRIGGER t_rowlog_replica ON t;

DROP SCHEMA unlogged_writes CASCADE;
