CREATE SCHEMA net;
SET search_path = net, public;
SET client_min_messages = warning;
CREATE TABLE marks (name text, at timestamptz);
CREATE PROCEDURE mark(name text) LANGUAGE sql AS 'INSERT INTO marks VALUES (name, clock_timestamp())';
-- A refusal is shown without its hint, which has a time.
CREATE FUNCTION changes(since text, until text DEFAULT NULL) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT concat_ws(' ', pk, operation, old_values, '->', new_values)
    FROM rowlog.changes('t', (SELECT at FROM marks WHERE name = since), (SELECT at FROM marks WHERE name = until));
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN NEXT split_part(SQLERRM, ' (', 1);
END $$;
CREATE TABLE t (id int PRIMARY KEY, a text, doc jsonb, pw text, seen int);
INSERT INTO t SELECT i, 'old', '{"k": [1]}', 'secret', 0 FROM generate_series(1, 6) i;
CALL mark('unlogged');
SELECT FROM rowlog.enable('t', 'mask=>pw, exclude=>seen');
\pset format unaligned
\pset tuples_only on

-- What was put back, or came and went, is no change.  A key change has whole rows, even from
-- entries after the span and from the live row, and those show no masked value either.
CALL mark('1');
UPDATE t SET a = 'new', seen = 1 WHERE id <= 2;
UPDATE t SET a = 'old' WHERE id = 2;
UPDATE t SET pw = 'other' WHERE id = 3;
INSERT INTO t (id) VALUES (7), (8);
UPDATE t SET a = 'x' WHERE id = 7;
DELETE FROM t WHERE id IN (4, 8);
UPDATE t SET id = 50 WHERE id = 5;
CALL mark('2');
UPDATE t SET a = 'later' WHERE id = 50;
DELETE FROM t WHERE id = 7;
INSERT INTO t (id, a) VALUES (7, 'y');
CALL mark('3');
SELECT changes('1', '2');
SELECT changes('2');
SELECT changes('3');
SELECT changes('2', '2');
SELECT changes('unlogged');

-- A key that was changed and changed back is no change, even to a masked column that changed later.
UPDATE t SET id = 30 WHERE id = 3;
UPDATE t SET id = 3 WHERE id = 30;
CALL mark('back');
UPDATE t SET pw = 'third' WHERE id = 3;
SELECT changes('3', 'back');
CALL mark('before');

-- A transaction counts whole, from its last entry.
BEGIN;
UPDATE t SET a = 'first' WHERE id = 1;
CALL mark('inside');
UPDATE t SET a = 'second' WHERE id = 2;
COMMIT;
SELECT changes('before', 'inside');
SELECT changes('inside');

-- Columns have today's names.  One that is added without a default changes no row.
CALL mark('4');
UPDATE t SET a = 'before', doc = NULL WHERE id = 1;
ALTER TABLE t RENAME a TO b;
ALTER TABLE t DROP doc, ADD a int;
UPDATE t SET a = 1, b = 'after' WHERE id = 1;
CALL mark('5');
SELECT changes('4');
ALTER TABLE t ADD c int DEFAULT 1;
CALL mark('6');
ALTER TABLE t ADD d float DEFAULT random();
CALL mark('7');
ALTER TABLE t ALTER a TYPE int USING a + 1;
CALL mark('8');
SELECT changes('5', '6');
SELECT changes('6', '7');
SELECT changes('7', '8');
SELECT changes('4', '5');
ALTER TABLE t DROP c, DROP d;

-- A gap matters only inside the span, or to a row whose key changed.
UPDATE t SET a = 5 WHERE id = 2;
CALL mark('9');
UPDATE t SET id = 60 WHERE id = 6;
CALL mark('10');
BEGIN;
SELECT FROM rowlog.skip('t', 'repair');
UPDATE t SET a = 0;
COMMIT;
CALL mark('11');
SELECT FROM rowlog.disable('t');
CALL mark('12');
SELECT changes('8', '9');
SELECT FROM rowlog.enable('t', 'mask=>pw, exclude=>seen');
CALL mark('13');
UPDATE t SET a = 6 WHERE id = 2;
CALL mark('14');
SELECT changes('8', '9');
SELECT changes('9', '10');
SELECT changes('10', '11');
SELECT changes('11', '11');
SELECT changes('11', '12');
SELECT changes('12', '12');
SELECT changes('12', '13');
SELECT changes('13');
SELECT changes('unlogged', 'unlogged');

-- A column must be monitored for all of the span, or for none of it.
SELECT FROM rowlog.enable('t', 'diff=>*, diff=>seen');
CALL mark('15');
UPDATE t SET seen = 9, b = 'private' WHERE id = 2;
SELECT changes('14');
SELECT changes('13', '14');
SELECT changes('15');
SELECT rowlog.erase('t', 2, '{b}') > 0;
SELECT changes('15');

-- A span in an earlier log is not in today's.
CALL mark('16');
SELECT FROM rowlog.create_log('net.other');
SELECT FROM rowlog.enable('t', 'rowlog=>other');
SELECT changes('15', '16');

-- It does not read the table.
CALL mark('17');
UPDATE t SET a = 7 WHERE id = 1;
DELETE FROM t WHERE id = 2;
BEGIN;
SELECT seq_scan + idx_scan AS scans FROM pg_stat_xact_all_tables WHERE relid = 't'::regclass \gset
SELECT count(*) FROM changes('17');
SELECT seq_scan + idx_scan - :scans FROM pg_stat_xact_all_tables WHERE relid = 't'::regclass;
COMMIT;

-- Bad arguments.
SELECT rowlog.changes(NULL, now());
SELECT rowlog.changes('t', NULL);
SELECT rowlog.changes('t', now(), now() - interval '1 day');
SELECT rowlog.changes('marks', now());
SELECT rowlog.changes(1::oid::regclass, now());
SELECT count(*) FROM rowlog.changes('t', 'infinity', 'infinity');

DROP SCHEMA net CASCADE;
