-- rowlog.as_of(): changed columns, unknown values, gaps and other refusals.
\set SHOW_CONTEXT never
CREATE SCHEMA as_of;
SET search_path = as_of, public;
SET client_min_messages = warning;
\pset format unaligned
\set VERBOSITY terse
\set mark 'SELECT clock_timestamp() AS t \\gset'
\set past 'SELECT * FROM rowlog.as_of(NULL::t, :''t'') ORDER BY 1;'
\set partial 'SELECT * FROM rowlog.as_of(NULL::t, :''t'', partial => true) ORDER BY 1;'

CREATE TABLE t (id int PRIMARY KEY, a text, b int, twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO t VALUES (1, 'older than the log', 1), (2, 'two', 2);
:mark
:past
SELECT rowlog.enable('t');
:past

-- Whole transactions only, whichever table has the last entry
CREATE TABLE u (id int PRIMARY KEY);
SELECT rowlog.enable('u');
BEGIN;
UPDATE t SET b = 10 WHERE id = 1;
:mark
INSERT INTO u VALUES (1);
COMMIT;
:past
SELECT b FROM rowlog.as_of(NULL::t, :'t', 1);
SELECT b FROM rowlog.as_of(NULL::t, (SELECT max(changed_at) FROM rowlog), 1);

-- Columns renamed, swapped, widened, added, and dropped and added again
:mark
UPDATE t SET a = 'new', b = b + 1;
ALTER TABLE t RENAME a TO c;
ALTER TABLE t RENAME b TO a;
ALTER TABLE t RENAME c TO b;
ALTER TABLE t ALTER a TYPE bigint, ADD added int NOT NULL DEFAULT 7;
DELETE FROM t WHERE id = 2;
:past
ALTER TABLE t DROP b, DROP twice;
ALTER TABLE t ADD b text DEFAULT 'unrelated';
:past
ALTER TABLE t ALTER a TYPE int USING a * 100;
:past
:partial

-- Unknown values
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a text, secret text);
INSERT INTO t VALUES (1, 'a', 's1'), (2, '[masked]', NULL), (3, 'c', 's3');
SELECT rowlog.enable('t', 'exclude=>secret');
:mark
:past
:partial
SELECT rowlog.enable('t', 'mask=>secret');
:past
:mark
UPDATE t SET a = 'x' WHERE id = 1;
UPDATE t SET a = 'y', secret = 's2' WHERE id = 2;
:past
DELETE FROM t WHERE id = 3;
:past
SELECT * FROM rowlog.as_of(NULL::t, :'t', 1);
SELECT rowlog.erase('t', 1);
SELECT * FROM rowlog.as_of(NULL::t, :'t', 1);
:partial

-- Each gap, and that a later time works again
ALTER TABLE t DROP secret;
:mark
SELECT rowlog.disable('t'), rowlog.enable('t');
:past
:mark
ALTER TABLE t DISABLE TRIGGER ALL;
:past
ALTER TABLE t ENABLE TRIGGER ALL;
:past
:mark
SELECT rowlog.skip('t', 'backfill');
:past
:mark
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, a);
:past
:mark
UPDATE t SET a = a || '1';
DELETE FROM rowlog WHERE id = (SELECT min(id) FROM rowlog);
:past
DELETE FROM rowlog;
:past
:mark
TRUNCATE rowlog;
:past

DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a text) PARTITION BY LIST (id);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
SELECT rowlog.enable('t');
INSERT INTO t VALUES (1, 'one');
:mark
CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
UPDATE t SET id = 2;
TRUNCATE t2;
:past
SELECT * FROM rowlog.as_of(NULL::t1, :'t');
CREATE TABLE t3 (id int PRIMARY KEY, a text);
INSERT INTO t3 VALUES (3, 'three');
ALTER TABLE t ATTACH PARTITION t3 FOR VALUES IN (3);
:past
:mark
ALTER TABLE t DETACH PARTITION t3;
:past
:mark
DROP TABLE t2;
:past

-- Changes that went around the trigger
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a text);
INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'a');
SELECT rowlog.enable('t');
:mark
UPDATE t SET a = 'b';
DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (4, 'a');
\set VERBOSITY default
BEGIN;
-- Only tampering lets a row change with neither an entry nor a gap.
CREATE OR REPLACE FUNCTION rowlog_internal.t_rowlog_replica() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SET LOCAL session_replication_role = replica;
\set ON_ERROR_ROLLBACK on
SAVEPOINT s; UPDATE t SET a = 'c' WHERE id = 1;
:past
SELECT * FROM rowlog.as_of(NULL::t, :'t', 1);
ROLLBACK TO s; DELETE FROM t WHERE id = 2;
:past
SELECT * FROM rowlog.as_of(NULL::t, :'t', 2);
ROLLBACK TO s; INSERT INTO t VALUES (3, 'b');
:past
SELECT * FROM rowlog.as_of(NULL::t, :'t', 3);
ROLLBACK TO s; DELETE FROM t WHERE id = 4;
:past
SELECT * FROM rowlog.as_of(NULL::t, :'t', 4);
ROLLBACK;
\set VERBOSITY terse

-- Changes whose entries are not written yet
WITH changed AS (UPDATE t SET a = 'z' RETURNING id)
SELECT p.* FROM changed, rowlog.as_of(NULL::t, :'t', changed.id) p;

-- Rights and row security
CREATE ROLE regress_as_of;
GRANT USAGE ON SCHEMA as_of TO regress_as_of;
SET ROLE regress_as_of;
:past
RESET ROLE; GRANT SELECT ON t TO regress_as_of; SET ROLE regress_as_of;
:past
RESET ROLE; GRANT SELECT ON rowlog TO regress_as_of; SET ROLE regress_as_of;
:past
RESET ROLE; ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY; SET ROLE regress_as_of;
:past
SELECT * FROM rowlog.revert(1);
RESET ROLE; ALTER TABLE rowlog DISABLE ROW LEVEL SECURITY;
ALTER TABLE t ENABLE ROW LEVEL SECURITY; SET ROLE regress_as_of;
:past
SELECT * FROM rowlog.revert((SELECT max(id) FROM rowlog));
RESET ROLE;

-- Triggers that do not log enough; revert can do without TRUNCATE.
CREATE FUNCTION with_trigger(definition text, OUT as_of text, OUT revert text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM rowlog.disable('t');
    EXECUTE format('CREATE TRIGGER t AFTER %s', replace(definition, 'RUN', 'EXECUTE FUNCTION rowlog.t_rowlog_aiud'));
    INSERT INTO t SELECT max(id) + 1, 'a' FROM t;
    BEGIN PERFORM rowlog.as_of(NULL::t, now()); EXCEPTION WHEN others THEN as_of := SQLERRM; END;
    SELECT outcome INTO revert FROM rowlog.revert((SELECT max(id) FROM rowlog));
EXCEPTION WHEN others THEN revert := SQLERRM;
END $$;
SELECT r.* FROM unnest(ARRAY[
    'INSERT OR UPDATE OR DELETE ON t FOR EACH ROW RUN()',
    'INSERT OR UPDATE ON t FOR EACH ROW RUN()',
    'INSERT OR UPDATE OF a OR DELETE ON t FOR EACH ROW RUN()',
    'INSERT OR UPDATE OR DELETE ON t FOR EACH ROW WHEN (true) RUN()',
    'INSERT OR UPDATE OR DELETE ON t FOR EACH ROW RUN(''diff=>a'')',
    'INSERT OR UPDATE OR DELETE ON t FOR EACH ROW RUN(''pk=>a'')']) d, with_trigger(d) r;
SELECT * FROM rowlog.as_of(1, now());
SELECT * FROM rowlog.as_of(NULL::u, NULL);

-- A virtual column (PostgreSQL 18) is computed from the past row, and reads like a stored one.
DROP TABLE t;
SELECT CASE WHEN current_setting('server_version_num')::int < 180000 THEN 'STORED' ELSE 'VIRTUAL' END AS kind \gset
CREATE TABLE t (id int PRIMARY KEY, loud text GENERATED ALWAYS AS (upper(a)) :kind, a text);
INSERT INTO t (id, a) VALUES (1, 'kept'), (2, 'changed'), (3, 'deleted');
SELECT rowlog.enable('t');
:mark
UPDATE t SET a = 'x' WHERE id = 2;
DELETE FROM t WHERE id = 3;
:past
SELECT outcome FROM rowlog.revert((SELECT max(id) FROM rowlog));
SELECT rowlog.erase('t', 2);
:partial

DROP SCHEMA as_of CASCADE;
DROP ROLE regress_as_of;
