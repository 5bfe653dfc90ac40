-- Where the log leaves a doubt about a row, every answer refuses or warns.
\set SHOW_CONTEXT never
CREATE SCHEMA doubt;
SET search_path = doubt, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION blame(tbl regclass, key text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(column_name || '=' || value, ' ') FROM rowlog.blame(tbl, key)
$$;
CREATE FUNCTION tree(key int) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(concat_ws(' ', table_name, pk, operation), ', ') FROM rowlog.history_tree('p'::text, key)
$$;
CREATE TABLE p (id int PRIMARY KEY);
CREATE TABLE c (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, p int REFERENCES p, v text);
SELECT rowlog.enable('p'), rowlog.enable('c');

-- Two rows get one key from one statement, and one of them moves on.  Neither can be followed.
INSERT INTO p VALUES (1), (2), (3);
INSERT INTO c VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
SELECT now() AS before \gset
BEGIN;
UPDATE c SET id = 5 WHERE id < 3;
UPDATE c SET id = 7 WHERE v = 'b';
COMMIT;
SELECT * FROM rowlog.as_of(NULL::c, :'before', 1);
SELECT * FROM rowlog.as_of(NULL::c, :'before', 2);
SELECT count(*) FROM rowlog.history('c', 2);
SELECT rowlog.erase('c', 7);
SELECT blame('c', '5');
SELECT blame('c', '7');
SELECT tree(1);
SELECT tree(2);
-- The shared key has both, and other rows are not affected, even at those keys.
SELECT count(*) FROM rowlog.history('c', 5);
SELECT blame('c', '3'), tree(3);
DELETE FROM c WHERE id = 5;
INSERT INTO c VALUES (5, NULL, 'new');
SELECT blame('c', '5');
-- Rows that come to the key one by one can be told apart.
BEGIN;
UPDATE c SET id = 9 WHERE id = 3;
UPDATE c SET id = 9 WHERE id = 5;
UPDATE c SET id = 10 WHERE v = 'c';
COMMIT;
SELECT blame('c', '9'), blame('c', '10');

-- An entry was removed, and older ones stayed.
DROP TABLE c, p, rowlog CASCADE;
CREATE TABLE p (id int PRIMARY KEY, v int, pw text);
CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p, v int);
SELECT rowlog.enable('p', 'mask=>pw'), rowlog.enable('c');
INSERT INTO p VALUES (1, 0, NULL), (2, 0, NULL), (3, 0, 'first');
SELECT max(id) AS inserted FROM rowlog \gset
INSERT INTO c VALUES (1, 1, 0);
BEGIN;
SET LOCAL rowlog.op_note = 'lost';
UPDATE p SET v = 1 WHERE id = 1;
UPDATE p SET pw = 'second' WHERE id = 3;
UPDATE c SET p = 2;
COMMIT;
UPDATE c SET v = 1;
DELETE FROM rowlog WHERE op_note = 'lost';
SELECT blame('p', '1');
SELECT blame('p', '2');
SELECT tree(1);
SELECT outcome FROM rowlog.revert(:inserted, on_conflict => 'skip');

-- A child that was deleted and then erased may have been any parent's of that time.
DROP TABLE c, p, rowlog CASCADE;
CREATE TABLE p (id int PRIMARY KEY);
CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p, v int);
SELECT rowlog.enable('p'), rowlog.enable('c');
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1, 0), (2, 1, 0);
DELETE FROM c WHERE id = 2;
SELECT rowlog.erase('c', 1);
SELECT tree(1);
SELECT rowlog.erase('c', 2);
INSERT INTO p VALUES (2);
SELECT tree(1);
SELECT tree(2);
CREATE INDEX ON rowlog ((data_old -> 'p')) WHERE data_old -> 'p' IS NOT NULL;
SELECT tree(1);
SELECT tree(2);

-- A key that became a token is no spelling of another key.
CREATE TABLE f (a float8, b int, v text, PRIMARY KEY (a, b));
SELECT rowlog.enable('f');
INSERT INTO f VALUES (1, 1, 'gone'), (2, 1, 'kept');
DELETE FROM f WHERE a = 1;
SELECT rowlog.erase('f', ROW(1, 1), with_key => true);
SELECT count(*) FROM rowlog.history('f', ROW(2, 1));
SELECT count(*) FROM rowlog.blame('f', ROW(2, 1));
SELECT rowlog.erase('f', ROW(2, 1));

-- Ids from two logs must not reach one revert.
CREATE TABLE far (id int PRIMARY KEY, p int REFERENCES p);
SELECT FROM rowlog.create_log('doubt.other');
SELECT rowlog.enable('far', 'rowlog=>other');
SET client_min_messages = notice;
SELECT tree(2);
INSERT INTO far VALUES (1, 2);
SELECT tree(2);
SET client_min_messages = warning;

-- fill cannot undo an UPDATE of a rewritten column, so the hint is ignore.
UPDATE c SET v = 1, p = 2;
SELECT max(id) AS updated FROM rowlog \gset
ALTER TABLE c ALTER v TYPE int USING v * 2;
SELECT outcome FROM rowlog.revert(:updated);
SELECT outcome FROM rowlog.revert(:updated, ignore => '{v}');

DROP SCHEMA doubt CASCADE;
