-- rowlog.revert(on_conflict => 'skip') and rows that break a constraint.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_skip;
SET search_path = revert_skip, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set mark 'SELECT transaction_id AS x FROM rowlog ORDER BY id DESC LIMIT 1 \\gset'
\set skip 'SELECT rel, outcome, count(*) FROM rowlog.revert(transaction_id => :x, on_conflict => ''skip'') GROUP BY 1, 2 ORDER BY 1, 2;'
CREATE DOMAIN amount AS int;
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE t (id int PRIMARY KEY, checked int, required int, amount amount, code int UNIQUE,
                late_code int UNIQUE DEFERRABLE INITIALLY DEFERRED,
                span int4range, EXCLUDE USING gist (span WITH &&) DEFERRABLE,
                parent int REFERENCES parent, late_parent int REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE child (id int PRIMARY KEY, t int REFERENCES t ON DELETE CASCADE);
CREATE INDEX ON child (t);
INSERT INTO parent VALUES (1), (2);
INSERT INTO t SELECT g, (g % 10 <> 1)::int, nullif(g % 10, 2), (g % 10 <> 3)::int, g, g, int4range(g, g + 1),
                     1 + (g % 10 = 7)::int, 1 + (g % 10 = 8)::int FROM generate_series(1, 1500) g;
INSERT INTO child SELECT id, id FROM t;
SELECT rowlog.enable_schema('revert_skip');

-- Eight rows in ten break a constraint of some kind, and their children must stay away too.
DELETE FROM t;
:mark
ALTER TABLE t ADD CHECK (checked = 1), ALTER required SET NOT NULL;
ALTER DOMAIN amount ADD CHECK (VALUE = 1);
INSERT INTO t (id, required, code, late_code, span)
SELECT -g, 0, g + 4, g + 5, int4range(g + 6, g + 7) FROM generate_series(0, 1499, 10) g;
DELETE FROM parent WHERE id = 2;
SELECT count(*) FROM rowlog.revert(transaction_id => :x);
:skip
SELECT id % 10, count(*) FROM t WHERE required > 0 OR id > 0 GROUP BY 1 ORDER BY 1;
SELECT count(*) FROM child;

-- UPDATEs: the former parent is gone; the row has new children under its new key.
CREATE TABLE note (t int REFERENCES t);
TRUNCATE child;
INSERT INTO parent VALUES (2);
UPDATE t SET late_parent = 2 WHERE id = 9;
UPDATE t SET late_parent = 1, id = id + 5000 WHERE id IN (9, 10, 19);
:mark
DELETE FROM parent WHERE id = 2;
INSERT INTO note VALUES (5010);
:skip
SELECT id FROM t WHERE id > 5000 OR id = 19 ORDER BY 1;

-- The caller's constraints stay deferred, and a check of the caller's own is left to the commit.
DELETE FROM t WHERE id = 19;
:mark
BEGIN;
UPDATE t SET late_parent = 3 WHERE id = 20;
:skip
INSERT INTO parent VALUES (3);
COMMIT;

-- Long chains, in which each skipped row rules out the next
CREATE TABLE chain (id int PRIMARY KEY, previous int REFERENCES chain ON DELETE CASCADE);
CREATE INDEX ON chain (previous);
SELECT rowlog.enable('chain');
INSERT INTO chain VALUES (0);
INSERT INTO chain SELECT g, g - 1 FROM generate_series(1, 300) g;
:mark
INSERT INTO chain VALUES (-1, 250);
:skip
DELETE FROM chain WHERE id = 1;
:mark
DELETE FROM chain WHERE id = 0;
:skip

-- A row that moved between partitions is neither lost nor doubled.  A statement trigger sees only what is kept.
CREATE TABLE moved (id int PRIMARY KEY, n int, parent int REFERENCES parent) PARTITION BY RANGE (id);
CREATE TABLE moved_low PARTITION OF moved FOR VALUES FROM (0) TO (10);
CREATE TABLE moved_high PARTITION OF moved DEFAULT;
CREATE TABLE noticed (id int);
INSERT INTO moved VALUES (1, 1, 1), (2, 2, 1), (3, 3, 3), (4, 4, 1);
SELECT rowlog.enable('moved');
UPDATE moved SET id = id + 10, n = 0, parent = 1;
:mark
UPDATE t SET late_parent = 1 WHERE id = 20;
DELETE FROM parent WHERE id = 3;
UPDATE moved SET n = 9 WHERE id = 14;
ALTER TABLE moved ADD CHECK (n <> 2);
CREATE FUNCTION notice() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO noticed SELECT id FROM added; RETURN NULL; END';
CREATE TRIGGER notice AFTER INSERT ON moved REFERENCING NEW TABLE AS added EXECUTE FUNCTION notice();
:skip
SELECT id FROM moved ORDER BY 1;
TABLE noticed;

-- What is no fault of the row's still fails the call.
INSERT INTO chain VALUES (1);
:mark
ALTER TABLE rowlog ADD CONSTRAINT no_deletes CHECK (operation <> 'DELETE') NOT VALID;
:skip
ALTER TABLE rowlog DROP CONSTRAINT no_deletes;
SELECT rowlog.enable('chain', 'require=>author');
:skip

DROP SCHEMA revert_skip CASCADE;
