-- Every kind of statement gives one entry for each row that it changes.
\set SHOW_CONTEXT never
CREATE SCHEMA statements;
SET search_path = statements, public;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT table_name, operation, pk, data_old, data_new FROM e ORDER BY id'
CREATE TABLE parent (id int PRIMARY KEY, v text);
CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE SET NULL);
SELECT rowlog.enable_schema('statements');

COPY parent FROM stdin;
1	a
2	b
\.
WITH made AS (INSERT INTO parent VALUES (3, 'c') RETURNING id)
INSERT INTO child SELECT id * 10, id FROM made UNION ALL VALUES (10, 1), (20, 2);
:entries;
INSERT INTO parent VALUES (1, 'upsert'), (4, 'd') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
INSERT INTO parent VALUES (1, 'ignored') ON CONFLICT DO NOTHING;
MERGE INTO parent USING (VALUES (1), (4), (5)) AS s (id) ON parent.id = s.id
WHEN MATCHED AND s.id = 1 THEN UPDATE SET v = 'merge' WHEN MATCHED THEN DELETE
WHEN NOT MATCHED THEN INSERT VALUES (s.id);
:entries;

-- Foreign keys' actions, and TRUNCATE's own cascade.
DELETE FROM parent WHERE id = 1;
UPDATE parent SET id = 6 WHERE id = 2;
:entries;
TRUNCATE parent CASCADE;
TRUNCATE parent, child;
:entries;

-- Entries share their change's fate, and the next statement sees them.
BEGIN;
INSERT INTO parent VALUES (1, 'kept');
SAVEPOINT s;
INSERT INTO parent VALUES (2, 'rolled back');
TRUNCATE parent CASCADE;
SELECT count(*) FROM rowlog;
ROLLBACK TO s;
DO $$ BEGIN
    INSERT INTO parent VALUES (3, 'caught');
    INSERT INTO parent VALUES (1, 'duplicate');
EXCEPTION WHEN unique_violation THEN
    INSERT INTO parent VALUES (4, 'handler');
END $$;
COMMIT;
BEGIN;
DELETE FROM parent;
ROLLBACK;
:entries;

-- The log shows what BEFORE triggers let be stored, and a later AFTER trigger sees the entry.
CREATE FUNCTION edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.v := upper(NEW.v);
    RETURN CASE WHEN NEW.v <> 'CANCEL' THEN NEW END;
END $$;
CREATE FUNCTION peek() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'the log has %', (SELECT data_new FROM rowlog WHERE pk = NEW.id::text);
    RETURN NULL;
END $$;
CREATE TRIGGER edit BEFORE INSERT ON parent FOR EACH ROW EXECUTE FUNCTION edit();
CREATE TRIGGER z_peek AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION peek();
INSERT INTO parent VALUES (7, 'edit'), (8, 'cancel'), (9, 'more');
:entries;

-- Any subset of events, WHEN, UPDATE OF, and a deferred trigger.
CREATE TABLE some_events (id int, a int, b int);
CREATE TRIGGER g1 AFTER UPDATE OF a ON some_events FOR EACH ROW WHEN (NEW.a > 1)
    EXECUTE FUNCTION rowlog.t_rowlog_aiud();
CREATE CONSTRAINT TRIGGER g2 AFTER DELETE ON some_events INITIALLY DEFERRED FOR EACH ROW
    EXECUTE FUNCTION rowlog.t_rowlog_aiud('diff=>b');
INSERT INTO some_events VALUES (1, 0, 0);
UPDATE some_events SET a = 1;
UPDATE some_events SET a = 2;
UPDATE some_events SET b = 3;
DELETE FROM some_events;
:entries;

-- Generated columns, a default that old rows lack, a dropped column, and no columns at all.
CREATE TABLE shapes (id int GENERATED ALWAYS AS IDENTITY, gone int, a int,
                     twice int GENERATED ALWAYS AS (a * 2) STORED);
CREATE TABLE bare ();
INSERT INTO shapes (a) VALUES (1), (2);
SELECT rowlog.enable_schema('statements');
ALTER TABLE shapes DROP gone, ADD late text DEFAULT 'late';
UPDATE shapes SET a = 5 WHERE id = 1;
TRUNCATE shapes;
INSERT INTO bare DEFAULT VALUES;
:entries;

-- Rows that COPY froze no longer say that this transaction made them.
BEGIN;
CREATE TABLE frozen (id int PRIMARY KEY, n int);
SELECT rowlog.enable('frozen');
COPY frozen (id) FROM PROGRAM 'seq 2' (FREEZE);
UPDATE frozen SET n = 1 WHERE id = 1;
TRUNCATE frozen;
SELECT operation, old_values, new_values FROM rowlog.history('frozen', 1);
ROLLBACK;

-- A replica logs only with ENABLE ALWAYS.
SET session_replication_role = replica;
INSERT INTO child VALUES (1);
ALTER TABLE child ENABLE ALWAYS TRIGGER t_rowlog;
INSERT INTO child VALUES (2);
RESET session_replication_role;
:entries;

-- A read-only transaction writes to no permanent log.
CREATE TEMP TABLE scratch (id int);
SELECT rowlog.enable('scratch', 'rowlog=>statements.rowlog');
BEGIN READ ONLY;
INSERT INTO scratch VALUES (1);
ROLLBACK;
DROP TABLE scratch;

-- Neither search_path nor a temporary table redirects an entry.
CREATE TEMP TABLE rowlog (LIKE rowlog INCLUDING ALL);
INSERT INTO child VALUES (3);
SET search_path = '';
INSERT INTO statements.child VALUES (4);
SELECT (SELECT count(*) FROM pg_temp.rowlog) AS temporary, count(*) AS logged FROM statements.rowlog;

SET client_min_messages = warning;
DROP SCHEMA statements CASCADE;
