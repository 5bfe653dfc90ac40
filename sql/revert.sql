-- rowlog.revert(): conflicts, special columns and triggers.
\set SHOW_CONTEXT never
CREATE SCHEMA revert;
SET search_path = revert, public;
SET client_min_messages = warning;
\pset format unaligned
\set VERBOSITY terse
CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, a text, n int,
                twice int GENERATED ALWAYS AS (n * 2) STORED);
SELECT rowlog.enable('t');
CREATE FUNCTION latest() RETURNS bigint RETURN (SELECT transaction_id FROM rowlog ORDER BY id DESC LIMIT 1);
\set mark 'SELECT latest() AS x \\gset'
\set undo 'SELECT pk, outcome FROM rowlog.revert(transaction_id => :x);'
\set skip 'SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, on_conflict => ''skip'');'
\set show 'SELECT * FROM t ORDER BY 1;'
INSERT INTO t (a, n) VALUES ('a', 1), ('b', 2), (NULL, 3);

-- An UPDATE without its WHERE.  A later change to another column is no conflict.
UPDATE t SET n = 0;
:mark
UPDATE t SET a = 'later' WHERE id = 1;
SELECT * FROM rowlog.revert(transaction_id => :x, dry_run => true);
SELECT (SELECT sum(n) FROM t), (SELECT count(*) FROM rowlog);
SELECT * FROM rowlog.revert(transaction_id => :x);
SELECT (SELECT sum(n) FROM t), (SELECT count(*) FROM rowlog);
:undo

-- Identity and generated columns; one entry of several
TRUNCATE t;
:mark
SELECT outcome FROM rowlog.revert((SELECT max(id) FROM rowlog));
:undo
:skip
:show

-- A conflict stops all, or with 'skip' all of that row's entries.
BEGIN; UPDATE t SET a = 'x'; UPDATE t SET n = 9; COMMIT;
:mark
UPDATE t SET a = 'newer' WHERE id = 2;
DELETE FROM t WHERE id = 3;
:undo
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, on_conflict => 'skip', dry_run => true);
:skip
:show

-- A revision of two transactions, with another between them
SET rowlog.revision_id = 'r1';
INSERT INTO t (a, n) VALUES ('new', 4);
RESET rowlog.revision_id;
UPDATE t SET a = 'between' WHERE id = 1;
SET rowlog.revision_id = 'r1';
UPDATE t SET n = n + 100;
RESET rowlog.revision_id;
SELECT pk, outcome FROM rowlog.revert(revision_id => 'r1');
:show

-- Columns renamed, dropped, added and rewritten since
DELETE FROM t WHERE id = 2;
:mark
ALTER TABLE t RENAME a TO b;
ALTER TABLE t DROP twice, ADD a text DEFAULT 'default', ALTER n TYPE bigint;
:undo
:show
INSERT INTO t (b) VALUES ('five'), ('six');
:mark
ALTER TABLE t ADD added int DEFAULT 1;
UPDATE t SET added = 2 WHERE b = 'five';
:skip
UPDATE t SET added = 1 WHERE b = 'five';
:skip
UPDATE t SET n = 5 WHERE id = 1;
:mark
ALTER TABLE t ALTER n TYPE int USING n + 0;
:undo
UPDATE t SET id = DEFAULT WHERE id = 1;
:mark
:undo
ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (b);
:undo

-- Keys swapped by two statements, under a deferred constraint
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, a text);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
SELECT rowlog.enable('t'), clock_timestamp() AS before \gset
BEGIN; UPDATE t SET id = 2 WHERE a = 'a'; UPDATE t SET id = 1 WHERE a = 'b'; COMMIT;
:mark
SELECT * FROM rowlog.as_of(NULL::t, :'before') ORDER BY 1;
:undo
:show

-- Two rows that reach one key in the same statement cannot be told apart.
BEGIN; UPDATE t SET id = 3; UPDATE t SET id = 4 WHERE a = 'a'; COMMIT;
:mark
SELECT * FROM rowlog.as_of(NULL::t, :'before');
:undo

-- No marker is ever written, though a value that looks like one is.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a text, secret text);
INSERT INTO t VALUES (1, '[masked]', NULL), (2, 'b', 's2'), (3, 'c', NULL), (4, 'd', NULL);
SELECT rowlog.enable('t', 'mask=>secret');
UPDATE t SET a = 'x', secret = 'new';
:mark
SELECT rowlog.erase('t', 3, '{a}');
UPDATE t SET secret = 'newer' WHERE id = 4;
:skip
:show
DELETE FROM t;
:mark
SELECT rowlog.erase('t', 3);
:skip
:show
UPDATE t SET secret = 'first';
:mark
BEGIN; SELECT rowlog.skip('t', 'reset'); UPDATE t SET secret = 'second'; COMMIT;
:undo
SELECT rowlog.enable('t', 'exclude=>secret');
DELETE FROM t;
:mark
:undo

-- A with=> column is put back where it can be, and is never a conflict.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a text, version int);
INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1);
SELECT rowlog.enable('t', 'with=>version');
UPDATE t SET a = 'x', version = 2;
:mark
UPDATE t SET version = 7 WHERE id = 2;
:undo
:show

-- A BEFORE trigger that stamps each update; as a monitored column, its value is reported.
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN NEW.version := OLD.version + 1; RETURN NEW; END';
CREATE TRIGGER bump BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION bump();
\set twice 'BEGIN; UPDATE t SET a = ''x'' WHERE id = 1; UPDATE t SET a = ''y'' WHERE id = 1; COMMIT;'
:twice
:mark
:undo
SELECT rowlog.enable('t');
:twice
:mark
:undo
:show

-- What it sets in one row hides no conflict in another.
CREATE OR REPLACE TRIGGER bump BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION bump();
BEGIN; UPDATE t SET version = 20 WHERE id = 2; UPDATE t SET a = 'z'; COMMIT;
:mark
UPDATE t SET version = 30 WHERE id = 2;
:undo

-- Triggers that cancel the change, move the row, or change it again
CREATE FUNCTION interfere() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CASE TG_ARGV[0] WHEN 'cancel' THEN RETURN NULL;
                    WHEN 'move' THEN NEW.id := 99;
                    ELSE UPDATE t SET a = 'again' WHERE id = NEW.id; END CASE;
    RETURN NEW;
END $$;
DELETE FROM t WHERE id = 2;
:mark
CREATE TRIGGER i BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION interfere('cancel');
:undo
CREATE OR REPLACE TRIGGER i BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION interfere('move');
:skip
CREATE OR REPLACE TRIGGER i AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION interfere('again');
:undo
DROP TRIGGER i ON t;
:show

-- Under the caller's rights, and logged as the caller's change
CREATE ROLE regress_revert;
GRANT USAGE ON SCHEMA revert TO regress_revert;
GRANT SELECT ON t, rowlog TO regress_revert;
SET ROLE regress_revert;
:undo
RESET ROLE; GRANT INSERT ON t TO regress_revert; SET ROLE regress_revert;
:undo
SELECT operation, active_role FROM rowlog WHERE transaction_id = latest();
RESET ROLE;

-- A transaction id that repeats, as after a restore, and an entry that was edited
UPDATE t SET a = 'first' WHERE id = 2;
:mark
SELECT clock_timestamp() AS before \gset
INSERT INTO t VALUES (3);
UPDATE rowlog SET transaction_id = :x WHERE transaction_id = latest();
\set VERBOSITY sqlstate
:undo
\set VERBOSITY terse
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, stamp => (SELECT max(stamp) FROM rowlog));
UPDATE rowlog SET layout = NULL WHERE transaction_id = latest();
SELECT * FROM rowlog.revert((SELECT max(id) FROM rowlog));
SELECT * FROM rowlog.as_of(NULL::t, :'before');

-- Only tables that are now logged to that log
:mark
SELECT rowlog.create_log('other'), rowlog.enable('t', 'rowlog=>other');
:undo
SELECT rowlog.disable('t');
:undo
DROP TABLE t;
:undo

-- Wrong calls
SELECT * FROM rowlog.revert();
SELECT * FROM rowlog.revert(1, revision_id => 'r1');
SELECT * FROM rowlog.revert(revision_id => 'none');
SELECT * FROM rowlog.revert(1, on_conflict => 'force');
SELECT * FROM rowlog.revert(1, dry_run => NULL);
BEGIN READ ONLY; SELECT * FROM rowlog.revert(1); ROLLBACK;

DROP SCHEMA revert CASCADE;
DROP ROLE regress_revert;
