-- A long statement's entries are stored in batches.  Nothing may be able to tell.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA batches;
SET search_path = batches, public;
CREATE TABLE t (id int PRIMARY KEY, n int);
SELECT rowlog.enable('t');

-- Each row has one entry of the operation, and the indexes find it.
CREATE FUNCTION complete(wanted text, count int) RETURNS boolean LANGUAGE sql
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
    SELECT (SELECT count(*) FROM rowlog WHERE id > 0 AND operation = wanted) = count
       AND (SELECT count(*) FROM rowlog WHERE table_name = 't' AND operation = wanted) = count
       AND (SELECT count(DISTINCT pk) FROM rowlog WHERE pk > '' AND operation = wanted) = count $$;

-- The next statement sees them all, in the order of the rows.
BEGIN;
INSERT INTO t SELECT i, 0 FROM generate_series(1, 1234) i;
SELECT complete('INSERT', 1234), bool_and(id = pk::int) FROM rowlog;
COMMIT;

-- So does a later trigger, whichever way it reads, and whether its savepoint stays or not.
CREATE FUNCTION peek() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    seen bigint;
BEGIN
    IF NEW.id % 50 <> 0 THEN
        RETURN NULL;
    END IF;
    BEGIN
        BEGIN
            CASE NEW.id / 50 % 3
                WHEN 0 THEN SELECT count(*) INTO seen FROM data_op_log WHERE action = 'U';
                WHEN 1 THEN SELECT count(*) INTO seen FROM rowlog WHERE operation = 'UPDATE';
                ELSE
                    CREATE TEMPORARY TABLE copied AS TABLE rowlog;
                    SELECT count(*) INTO seen FROM copied WHERE operation = 'UPDATE';
                    DROP TABLE copied;
            END CASE;
            ASSERT seen = NEW.id, format('row %s saw %s entries', NEW.id, seen);
            PERFORM 1 / (NEW.id / 50 % 4);
        EXCEPTION WHEN division_by_zero THEN
        END;
        PERFORM 1 / (NEW.id / 50 % 5);
    EXCEPTION WHEN division_by_zero THEN
    END;
    RETURN NULL;
END $$;
CREATE TRIGGER z_peek AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION peek();
UPDATE t SET n = 1;
SELECT complete('UPDATE', 1234);
DROP TRIGGER z_peek ON t;

-- A later trigger's own changes share the fate of its savepoint, and the waiting ones do not.
CREATE TABLE side (id int, n int);
SELECT rowlog.enable('side');
CREATE FUNCTION fan_out() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO side SELECT OLD.id, i FROM generate_series(1, 40) i;
    PERFORM 1 / (OLD.id % 200);
    RETURN NULL;
EXCEPTION WHEN division_by_zero THEN
    RETURN NULL;
END $$;
CREATE TRIGGER z_fan_out AFTER DELETE ON t FOR EACH ROW WHEN (OLD.id % 100 = 0) EXECUTE FUNCTION fan_out();
DELETE FROM t;
SELECT complete('DELETE', 1234), (SELECT count(*) FROM side), count(*) FROM rowlog WHERE table_name = 'side';
DROP TABLE side;

-- A statement that fails leaves none, in this transaction or the next.
TRUNCATE rowlog;
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
CREATE TRIGGER z_fail AFTER INSERT ON t FOR EACH ROW WHEN (NEW.n = 100) EXECUTE FUNCTION fail();
\set VERBOSITY terse
INSERT INTO t SELECT i, i FROM generate_series(1, 200) i;
DO $$
BEGIN
    INSERT INTO t SELECT i, 0 FROM generate_series(1, 60) i;
    BEGIN
        INSERT INTO t SELECT i, i FROM generate_series(61, 200) i;
    EXCEPTION WHEN raise_exception THEN
    END;
END $$;
SELECT complete('INSERT', 60);

-- COPY has no executor whose end would store them.
CREATE TABLE lines (id int);
SELECT rowlog.enable('lines');
CREATE PROCEDURE copy_lines() LANGUAGE plpgsql AS $$ BEGIN COPY lines FROM PROGRAM 'seq 100'; END $$;
TRUNCATE rowlog;
COPY lines FROM PROGRAM 'seq 100';
BEGIN;
CALL copy_lines();
SAVEPOINT s;
CALL copy_lines();
ROLLBACK TO s;
CALL copy_lines();
COPY (SELECT count(*) FROM rowlog) TO STDOUT;
CALL copy_lines();

-- Nor may parallel workers miss them.
CREATE FUNCTION entries() RETURNS bigint STABLE PARALLEL SAFE LANGUAGE plpgsql
    AS $$ BEGIN RETURN (SELECT count(*) FROM rowlog); END $$;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_leader_participation = off;
CALL copy_lines();
SELECT min(entries() + id * 0) FROM lines WHERE id = 1;
COMMIT;
SELECT count(*) FROM rowlog;

-- A batch that cannot be stored fails its own statement, also a connection's first.
INSERT INTO rowlog (id, rel, operation, data_old, data_new) SELECT max(id) + 30, 0, '', '', '' FROM rowlog;
SELECT max(id) - 30 AS last_id FROM rowlog \gset
\set VERBOSITY default
\c
SELECT setval('batches.rowlog_id_seq', :last_id) > 0;
BEGIN;
COPY batches.lines FROM PROGRAM 'seq 100';
ROLLBACK;
SELECT setval('batches.rowlog_id_seq', :last_id) > 0;
BEGIN;
COPY batches.lines FROM PROGRAM 'seq 100';
ROLLBACK;
SELECT setval('batches.rowlog_id_seq', :last_id) > 0;
INSERT INTO batches.lines SELECT generate_series(1, 1000);
SET client_min_messages = warning;
SET search_path = batches, public;

-- A writer needs no right on the functions of the log's indexes.
BEGIN;
CREATE FUNCTION size_of(text) RETURNS int IMMUTABLE STRICT LANGUAGE internal AS 'textlen';
REVOKE ALL ON FUNCTION size_of FROM PUBLIC;
CREATE INDEX ON rowlog (size_of(pk));
CREATE ROLE regress_batches;
GRANT USAGE ON SCHEMA batches TO regress_batches;
GRANT INSERT ON lines TO regress_batches;
SET ROLE regress_batches;
INSERT INTO lines SELECT generate_series(1, 100);
SELECT current_user, current_setting('search_path');
ROLLBACK;

-- A unique index of the user's fails the row itself, and hides its values.
CREATE UNIQUE INDEX once ON rowlog (pk) WHERE table_name = 't';
INSERT INTO t VALUES (150, 0);
WITH gone AS (DELETE FROM t RETURNING id) SELECT count(*) FROM gone;

DROP SCHEMA batches CASCADE;
