-- rowlog.feed(): its rows, their order inside a transaction, and its arguments.
CREATE SCHEMA fed;
SET search_path = fed, public;
CREATE TABLE t (id integer PRIMARY KEY, n integer, secret text);
SELECT rowlog.enable('t', 'mask=>secret');
CREATE VIEW everything AS SELECT * FROM rowlog.feed(NULL, 1000000) WITH ORDINALITY;
CREATE FUNCTION newest() RETURNS text RETURN (SELECT bookmark FROM everything ORDER BY ordinality DESC LIMIT 1);
CREATE FUNCTION after(bookmark text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', id, operation, table_name, old_pk || ' to', regexp_replace(pk, ':\w+', ''), old_values, new_values)
    FROM rowlog.feed(bookmark) $$;
SELECT count(*) FROM rowlog.feed();

SET rowlog.author = 'ana';
INSERT INTO t VALUES (1, 10, 'one'), (2, 20, 'two');
UPDATE t SET id = 3, secret = 'three' WHERE id = 1;
DELETE FROM t WHERE id = 2;
TRUNCATE t;
SELECT id, schema_name, table_name, operation, pk, old_pk, author, old_values, new_values FROM rowlog.feed();
SELECT count(*) FROM rowlog.feed() JOIN rowlog USING (id, transaction_id, changed_at);

-- max is passed only to finish a transaction.
SELECT max, ARRAY(SELECT id FROM rowlog.feed(max => max)) FROM unnest('{1,2,3,2147483647}'::integer[]) max;

-- An AFTER trigger's change is written before the one that caused it.
CREATE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN UPDATE t SET n = n + 1 WHERE id = NEW.id; RETURN NULL; END $$;
CREATE TRIGGER a_bump AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION bump();
SELECT newest() AS bookmark \gset
INSERT INTO t VALUES (1, 10), (2, 20);
SELECT after(:'bookmark');
DROP TRIGGER a_bump ON t;

-- A BEFORE trigger frees a key for the earlier command that fired it.
CREATE FUNCTION replace() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN DELETE FROM t WHERE id = NEW.id; RETURN NEW; END $$;
CREATE TRIGGER replace BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION replace();
SELECT newest() AS bookmark \gset
INSERT INTO t VALUES (1, 100);
SELECT after(:'bookmark');

-- It does so by a key change, for which it has freed another key.
CREATE OR REPLACE FUNCTION replace() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN DELETE FROM t WHERE id = -NEW.id; UPDATE t SET id = -id WHERE id = NEW.id; RETURN NEW; END $$;
INSERT INTO t VALUES (1, 200);
SELECT newest() AS bookmark \gset
INSERT INTO t VALUES (1, 300);
SELECT after(:'bookmark');
DROP TRIGGER replace ON t;

-- Under a deferrable key two rows share one for a while, and each row's changes are in order.
CREATE TABLE seats (id integer PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, guest text);
SELECT rowlog.enable('seats');
INSERT INTO seats VALUES (1, 'ana'), (2, 'bo');
SELECT newest() AS bookmark \gset
BEGIN;
UPDATE seats SET id = 2 WHERE guest = 'ana';
UPDATE seats SET id = 1 WHERE guest = 'bo';
COMMIT;
SELECT after(:'bookmark');

-- An erasure has its place among its transaction's entries.
SELECT newest() AS bookmark \gset
BEGIN;
DELETE FROM t WHERE id = 2;
SELECT rowlog.erase('t', 2);
INSERT INTO t VALUES (2, 0);
SELECT rowlog.erase_column('seats', 'guest');
COMMIT;
SELECT rowlog.erase('t', 3, with_key => true);
SELECT after(:'bookmark');
SELECT count(*) FROM rowlog.feed() WHERE concat(old_values, new_values) ~ 'one|two|three|ana|bo';

-- Every row's bookmark resumes right after it.
SELECT count(*) AS bookmarks,
       bool_and(ARRAY(SELECT id FROM rowlog.feed(e.bookmark))
              = ARRAY(SELECT id FROM everything WHERE ordinality > e.ordinality)) AS resume
FROM everything e;

-- Arguments.
SELECT newest() AS bookmark \gset
SELECT count(*) FROM rowlog.feed(' ' || :'bookmark' || E'\n');
SELECT rowlog.feed('');
SELECT rowlog.feed('42');
SELECT rowlog.feed(left(:'bookmark', -1));
\set VERBOSITY terse
SELECT rowlog.feed(:'bookmark' || '0');
SELECT rowlog.feed(overlay(:'bookmark' PLACING '_' FROM 4));
SELECT rowlog.feed('f1.' || repeat('Z', 1000));
SELECT rowlog.feed(max => 0);
SELECT rowlog.feed(max => NULL);
SELECT rowlog.feed(log => NULL);
SELECT rowlog.feed(log => 't');
\set VERBOSITY default

-- It refuses where it cannot tell what is final, and needs no write.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT rowlog.feed();
ROLLBACK;
BEGIN;
DELETE FROM t;
SELECT rowlog.feed();
ROLLBACK;
BEGIN READ ONLY;
SELECT count(*) FROM rowlog.feed();
COMMIT;

-- Entries from before the log was completed come one by one, in the order of their ids.
CREATE TABLE old_log (id serial PRIMARY KEY, stamp timestamptz NOT NULL DEFAULT now(), author text, rel regclass,
                      data_old hstore, data_new hstore, operation text, pk text);
INSERT INTO old_log (id, rel, data_old, data_new, operation, pk)
VALUES (-1, 't', '', 'id=>1', 'INSERT', 1), (DEFAULT, 't', 'n=>1', 'n=>2', 'UPDATE', 1), (DEFAULT, 't', 'id=>1', '', 'DELETE', 1);
SELECT rowlog.create_log('old_log');
SELECT id, transaction_id, changed_at IS NOT NULL AS has_time, table_name, operation, old_values, new_values
FROM rowlog.feed(log => 'old_log');
SELECT bookmark FROM rowlog.feed(NULL, 1, 'old_log') \gset
DELETE FROM old_log WHERE id = -1;
SELECT id FROM rowlog.feed(:'bookmark', 1, 'old_log');
DELETE FROM old_log WHERE id = 1;
\set VERBOSITY terse
SELECT id FROM rowlog.feed(:'bookmark', 1, 'old_log');

SET client_min_messages = warning;
DROP SCHEMA fed CASCADE;
