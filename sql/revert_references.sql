-- rowlog.revert() and foreign keys.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_references;
SET search_path = revert_references, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE TABLE shop (id int PRIMARY KEY, name text);
CREATE TABLE folder (id int PRIMARY KEY, shop int REFERENCES shop ON DELETE CASCADE ON UPDATE CASCADE,
                     parent int REFERENCES folder ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE item (id int PRIMARY KEY, folder int REFERENCES folder ON DELETE CASCADE ON UPDATE CASCADE,
                   maker int REFERENCES shop ON DELETE SET NULL ON UPDATE SET NULL,
                   seller int REFERENCES shop DEFERRABLE INITIALLY DEFERRED);
INSERT INTO shop VALUES (1, 'one'), (2, 'two');
INSERT INTO folder VALUES (3, 1, 2), (2, 1, 1), (1, 1, 3), (4, 2, 4), (5, 2, 2);
INSERT INTO item VALUES (1, 3, 2), (2, 4, 1), (3, 5, 1);
SELECT rowlog.enable_schema('revert_references');

CREATE VIEW state AS SELECT ARRAY(SELECT t::text FROM shop t UNION ALL SELECT t::text FROM folder t
                                  UNION ALL SELECT t::text FROM item t ORDER BY 1) AS rows;

-- Runs the change, reverts it, and says whether all is as before.
CREATE PROCEDURE round_trip(change text, INOUT entries int DEFAULT 0, INOUT same boolean DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    before text[] := rows FROM state;
    xid bigint := txid_current();
    planned text[];
BEGIN
    EXECUTE change;
    COMMIT;
    planned := ARRAY(SELECT r::text FROM rowlog.revert(transaction_id => xid, dry_run => true) r);
    ASSERT planned = ARRAY(SELECT r::text FROM rowlog.revert(transaction_id => xid) r);
    COMMIT;
    SELECT cardinality(planned), rows = before INTO entries, same FROM state;
END $$;

CALL round_trip('DELETE FROM shop WHERE id = 1');
CALL round_trip('TRUNCATE shop CASCADE');
CALL round_trip('UPDATE shop SET id = id + 10');
CALL round_trip('UPDATE folder SET id = id + 10');
CALL round_trip('INSERT INTO shop VALUES (3); INSERT INTO folder VALUES (6, 3, 7), (7, 3, 6)');

-- A key that is freed and taken again
CALL round_trip('DELETE FROM shop WHERE id = 1; INSERT INTO shop VALUES (1); INSERT INTO folder VALUES (1, 1)');
CALL round_trip('DELETE FROM shop WHERE id = 1; UPDATE shop SET id = 1');
CALL round_trip('UPDATE shop SET id = 9 WHERE id = 1; UPDATE shop SET id = 1 WHERE id = 2;
                 UPDATE shop SET id = 2 WHERE id = 9');

-- Under a deferred constraint the child can come first.
CALL round_trip('UPDATE item SET seller = 3; INSERT INTO shop VALUES (3)');
CALL round_trip('INSERT INTO item (id, seller) VALUES (4, 3); UPDATE shop SET name = NULL;
                 INSERT INTO shop VALUES (3)');
CALL round_trip('DELETE FROM shop WHERE id = 1; INSERT INTO shop VALUES (3); UPDATE item SET maker = 3;
                 DELETE FROM folder');

-- Random mixes of all that
CREATE FUNCTION random_change() RETURNS text LANGUAGE sql AS $$
    SELECT 'DO $do$BEGIN ' || string_agg(format('BEGIN ' || (ARRAY[
        'DELETE FROM shop WHERE id = %1$s', 'DELETE FROM folder WHERE id = %1$s',
        'INSERT INTO shop VALUES (%1$s)', 'INSERT INTO folder VALUES (%1$s, %2$s, %3$s)',
        'INSERT INTO folder VALUES (%1$s, %2$s)', 'INSERT INTO item VALUES (%3$s + 3, %1$s, %2$s)',
        'UPDATE shop SET id = %2$s WHERE id = %1$s', 'UPDATE folder SET id = %3$s + 3 WHERE id = %1$s',
        'UPDATE folder SET id = %2$s WHERE id = %3$s + 3', 'UPDATE item SET maker = %1$s WHERE id = %2$s'
    ])[ceil(random() * 10)] || '; EXCEPTION WHEN integrity_constraint_violation THEN END;',
        ceil(random() * 3), ceil(random() * 3), ceil(random() * 3)), ' ')
        || 'UPDATE shop SET name = ''changed''; INSERT INTO item VALUES (0); END$do$'
    FROM generate_series(1, 10)
$$;
DO $$
DECLARE
    same boolean;
    entries int;
    change text;
BEGIN
    PERFORM setseed(0.5);
    FOR i IN 1..30 LOOP
        change := random_change();
        CALL round_trip(change, entries, same);
        ASSERT same, change;
    END LOOP;
END $$;

-- A row that moves between partitions is deleted and inserted.
CREATE TABLE region (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE region1 PARTITION OF region FOR VALUES IN (1);
CREATE TABLE region2 PARTITION OF region DEFAULT;
INSERT INTO region VALUES (1);
ALTER TABLE shop ADD region int DEFAULT 1 REFERENCES region ON UPDATE CASCADE;
SELECT rowlog.enable('region');
CALL round_trip('UPDATE region SET id = 2');

-- Undoing an INSERT takes no newer row along, also when the key changed on the way.
\set undo 'SELECT rel, pk, outcome FROM rowlog.revert(transaction_id => :x);'
BEGIN;
INSERT INTO shop VALUES (3), (4);
INSERT INTO folder VALUES (6, 4);
SELECT txid_current() AS x \gset
COMMIT;
INSERT INTO item VALUES (4, 6);
:undo
SELECT rel, pk, outcome FROM rowlog.revert(transaction_id => :x, on_conflict => 'skip');
BEGIN;
INSERT INTO shop VALUES (5);
UPDATE shop SET id = 6 WHERE id = 5;
SELECT txid_current() AS x \gset
COMMIT;
INSERT INTO folder VALUES (7, 6);
:undo
SELECT * FROM folder WHERE id > 5 ORDER BY 1;

-- The parent of a deleted row is gone since; a dry run sees a deferred constraint too.
INSERT INTO shop VALUES (7);
INSERT INTO item (id, seller) VALUES (5, 7);
DELETE FROM item WHERE id = 5 RETURNING txid_current() AS x \gset
DELETE FROM shop WHERE id = 7;
SELECT * FROM rowlog.revert(transaction_id => :x, dry_run => true);

-- One statement that shifts keys onto each other would cascade over the rows put back.
TRUNCATE shop CASCADE;
INSERT INTO shop VALUES (2), (3);
INSERT INTO folder VALUES (2, 2), (3, 3);
WITH u AS (UPDATE shop SET id = id - 1 RETURNING 1) SELECT txid_current() AS x \gset
:undo

DROP SCHEMA revert_references CASCADE;
