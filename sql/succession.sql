-- A table's history outlives its OID: swaps, drops, namesakes and adopt().
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
CREATE SCHEMA succession;
SET search_path = succession, public;
SELECT rowlog.create_log();
CREATE FUNCTION story(tbl regclass, key integer) RETURNS text
    RETURN (SELECT string_agg(operation || ' ' || coalesce(new_values - 'id', '{}'), ', ')
            FROM rowlog.history(tbl, key));

-- Copy, swap the names, drop the old table.
CREATE TABLE t (id integer PRIMARY KEY, a text, pw text);
SELECT rowlog.enable('t', 'mask=>pw');
INSERT INTO t VALUES (1, 'first', 'secret'), (2, 'other', NULL);
ALTER TABLE t RENAME a TO b;
UPDATE t SET b = 'second' WHERE id = 1;
SELECT now() AS before_swap \gset
CREATE TABLE shadow (LIKE t INCLUDING ALL);
INSERT INTO shadow TABLE t;
BEGIN;
ALTER TABLE t RENAME TO t_old;
ALTER TABLE shadow RENAME TO t;
SELECT rowlog.enable('t');
COMMIT;
SELECT now() AS after_swap \gset
UPDATE t SET b = 'third', pw = 'secret2' WHERE id = 1;
SELECT story('t', 1);

-- What then happens to the old table is not this row's history, but it has this row's values.
TRUNCATE t_old;
SELECT story('t', 1);
DROP TABLE t_old;
SELECT story('t', 1);

-- The joint is a gap for everything else.
\set VERBOSITY terse
SELECT * FROM rowlog.as_of(NULL::t, :'before_swap', partial => true);
\set VERBOSITY default
SELECT reason FROM rowlog.gaps WHERE schema_name = 'succession' AND table_name = 't';
SELECT id, b FROM rowlog.as_of(NULL::t, :'after_swap', partial => true) ORDER BY id;
SELECT * FROM rowlog.revert(entry => 3);

-- erase knows the column's former name in the old table, and leaves no value behind.
SELECT rowlog.erase('t', 1, '{b}');
SELECT count(*) FROM rowlog e WHERE e::text ~ 'first|second|third|secret';

-- A second swap: by a drop, from another schema, with the key added last.
CREATE SCHEMA staging;
CREATE TABLE staging.t AS TABLE t;
BEGIN;
DROP TABLE t;
ALTER TABLE staging.t SET SCHEMA succession;
ALTER TABLE t ADD PRIMARY KEY (id);
COMMIT;
ALTER TABLE t RENAME pw TO password;
SELECT rowlog.enable('t');
UPDATE t SET b = 'changed', password = 'secret3' WHERE id = 2;
SELECT story('t', 2);
DROP SCHEMA staging;

-- No successors: another key, another owner, another transaction, a new table, a swap rolled back.
CREATE ROLE regress_succession;
CREATE PROCEDURE retire(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %1$I (id integer PRIMARY KEY, v text); SELECT rowlog.enable(%1$L);
                    INSERT INTO %1$I VALUES (1, ''old''); DROP TABLE %1$I', name);
END $$;
BEGIN;
CALL retire('other_key');
CREATE TABLE n (id integer, v text PRIMARY KEY);
ALTER TABLE n RENAME TO other_key;
CALL retire('other_owner');
CREATE TABLE n (id integer PRIMARY KEY, v text);
ALTER TABLE n OWNER TO regress_succession;
ALTER TABLE n RENAME TO other_owner;
CALL retire('created');
CREATE TABLE created (id integer PRIMARY KEY, v text);
ALTER TABLE created ALTER v SET DEFAULT '';
CALL retire('later');
CREATE TABLE n (id integer PRIMARY KEY, v text);
SAVEPOINT s;
ALTER TABLE n RENAME TO later;
ROLLBACK TO s;
COMMIT;
ALTER TABLE n RENAME TO later;
SELECT table_name, count(*) FROM rowlog.journal
WHERE event = 'continue' AND schema_name = 'succession' GROUP BY 1 ORDER BY 1;
DROP TABLE other_owner;
DROP ROLE regress_succession;

-- A namesake's entries are warned of where there are any, until they are adopted.
SELECT rowlog.enable('created');
INSERT INTO created VALUES (1, 'new'), (2, 'new');
SELECT story('created', 1);
SELECT story('created', 2);
SELECT rowlog.erase('created', 1);
SELECT rowlog.adopt('created');
SELECT story('created', 1);
SELECT rowlog.erase('created', 1);
SELECT rowlog.adopt('later');
SELECT rowlog.adopt(NULL);
SELECT rowlog.adopt('data_op_log');

-- A table that was renamed away is no namesake, and one that is swapped back has both histories.
CREATE TABLE blue (id integer PRIMARY KEY, v text);
SELECT rowlog.enable('blue');
INSERT INTO blue VALUES (1, 'blue');
CREATE TABLE green (LIKE blue INCLUDING ALL);
INSERT INTO green TABLE blue;
BEGIN;
ALTER TABLE blue RENAME TO spare;
ALTER TABLE green RENAME TO blue;
SELECT rowlog.enable('blue');
COMMIT;
UPDATE blue SET v = 'green';
BEGIN;
ALTER TABLE blue RENAME TO green;
ALTER TABLE spare RENAME TO blue;
COMMIT;
UPDATE blue SET v = 'blue again';
SELECT story('blue', 1);
ALTER TABLE blue RENAME TO away;
CREATE TABLE blue (id integer PRIMARY KEY, v text);
DROP TABLE green;
SELECT rowlog.enable('blue');
INSERT INTO blue VALUES (2, 'fresh');
SELECT story('blue', 2);

-- A table that becomes a partition hands its history to its parent, logged before that or after.
CREATE TABLE events (id integer PRIMARY KEY, v text);
SELECT rowlog.enable('events');
INSERT INTO events VALUES (1, 'whole');
BEGIN;
ALTER TABLE events RENAME TO events_old;
CREATE TABLE events (id integer PRIMARY KEY, v text) PARTITION BY RANGE (id);
ALTER TABLE events ATTACH PARTITION events_old FOR VALUES FROM (0) TO (10);
SELECT rowlog.enable('events');
COMMIT;
UPDATE events SET v = 'parted';
CREATE TABLE staged (id integer, v text, note text);
SELECT rowlog.enable('staged');
INSERT INTO staged VALUES (10, 'staged');
ALTER TABLE staged DROP v, DROP note, ADD v text;
SELECT rowlog.disable('staged');
ALTER TABLE staged ALTER id SET NOT NULL;
ALTER TABLE events ATTACH PARTITION staged FOR VALUES FROM (10) TO (20);
UPDATE events SET v = 'attached' WHERE id = 10;
SELECT story('events', 1), story('events', 10);

-- The partition's own past says nothing about the parent's columns.
SELECT now() AS before_spare \gset
UPDATE events SET v = 'parted again' WHERE id = 1;
CREATE TABLE spare_part (id integer NOT NULL, v text, code text PRIMARY KEY);
SELECT rowlog.enable('spare_part'), rowlog.disable('spare_part');
ALTER TABLE spare_part DROP v, DROP code, ADD v text;
ALTER TABLE events ATTACH PARTITION spare_part DEFAULT;
UPDATE events SET v = 'parted last' WHERE id = 1;
SELECT * FROM rowlog.as_of(NULL::events, :'before_spare', 1);
SELECT rowlog.erase('events', 1, '{v}'), rowlog.erase('events', 10);
SELECT count(*) FROM rowlog WHERE data_new::text ~ 'whole|parted|staged|attached';

-- Gaps stay on record under the table's last name, with the drop, and no entry is touched.
CREATE TABLE g (id integer PRIMARY KEY, v integer);
SELECT rowlog.enable('g');
INSERT INTO g VALUES (1, 1);
ALTER TABLE g DISABLE TRIGGER t_rowlog;
SELECT reason, ended_at IS NULL FROM rowlog.gaps WHERE schema_name = 'succession' AND table_name = 'g';
ALTER TABLE g ENABLE TRIGGER t_rowlog;
ALTER TABLE g ALTER v TYPE integer USING v + 1;
ALTER TABLE g RENAME TO gone;
ALTER SCHEMA succession RENAME TO succession_moved;
SET search_path = succession_moved, public;
SELECT xmin AS entry_version FROM rowlog WHERE table_name = 'g' \gset
BEGIN;
SELECT rowlog.skip('gone', 'backfill');
UPDATE gone SET v = 3;
DROP TABLE gone;
COMMIT;
SELECT schema_name, table_name, reason, started_at <= ended_at, login_role = session_user
FROM rowlog.gaps WHERE schema_name ~ '^succession' AND table_name = 'gone' ORDER BY ended_at;
SELECT rel, xmin::text = :'entry_version' FROM rowlog WHERE table_name = 'g';

SET client_min_messages = warning;
DROP SCHEMA succession_moved CASCADE;
