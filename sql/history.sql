-- rowlog.history(), and the ways to give a key.
\set SHOW_CONTEXT never
CREATE SCHEMA history;
SET search_path = history, public;
SET client_min_messages = warning;
\pset format unaligned

CREATE TABLE users (id bigint PRIMARY KEY, name text, password text);
SELECT rowlog.enable('users', 'mask=>password');
INSERT INTO users VALUES (1, 'a', 'secret'), (5, 'other', NULL);
BEGIN;
SELECT rowlog.set_context('ana', 'RENAME', 'ticket', 'r1');
UPDATE users SET name = 'b', password = 'other' WHERE id = 1;
COMMIT;
UPDATE users SET id = 2 WHERE id = 1;
ALTER TABLE users RENAME name TO nick;
ALTER TABLE users RENAME TO people;
DELETE FROM people WHERE id = 2;
INSERT INTO people VALUES (2, 'again');

-- Across a key change, renames and reuse; the same under either key
SELECT id, operation, author, op_type, op_note, revision_id, old_values, new_values
FROM rowlog.history('people', 1);
SELECT array_agg(id) FROM rowlog.history('people', 2);
SELECT count(*) FROM rowlog.history('people', 3);

-- One key, as people type it and as drivers send it
SELECT (SELECT id FROM rowlog.history('people', '5')) AS quoted,
       (SELECT id FROM rowlog.history('people', ' 05')) AS padded,
       (SELECT id FROM rowlog.history('people', 5::smallint)) AS smallint,
       (SELECT id FROM rowlog.history('people', 5::numeric)) AS numeric,
       (SELECT id FROM rowlog.history('people', ROW(5))) AS row;
PREPARE untyped AS SELECT id FROM rowlog.history($1, $2);
EXECUTE untyped('people', '5');
PREPARE typed (int) AS SELECT id, nick FROM rowlog.as_of(NULL::people, now(), $1);
EXECUTE typed(5);
PREPARE past AS SELECT id, nick FROM rowlog.as_of(NULL::people, $1, $2);
EXECUTE past(now(), '5');
SELECT p.id, count(*) FROM people p, rowlog.history('people', p.id) GROUP BY 1 ORDER BY 1;

CREATE TABLE parts (u uuid, code char(4), price numeric(5, 2), at timestamptz,
                    PRIMARY KEY (u, code, price, at));
SELECT rowlog.enable('parts');
SET TimeZone = 'Asia/Tokyo';
INSERT INTO parts VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '∆\', 1.5, '2020-01-02 09:00');
SELECT operation FROM rowlog.history('parts',
    ROW('A0EEBC999C0B4EF8BB6D6BB9BD380A11', '∆\ ', 1.5, '2020-01-02 09:00'));
SELECT h.operation FROM parts p, rowlog.history('parts', (p.u, p.code, p.price, p.at)) h;
SELECT h.operation FROM rowlog e, rowlog.history('parts', e.pk) h WHERE e.table_name = 'parts';
SELECT count(*) FROM parts p, rowlog.history('parts', (p.u, p.code, 1.504, p.at));
SELECT count(*) FROM parts p, rowlog.as_of(NULL::parts, now(), (p.u, p.code, 1.504, p.at)) a;
RESET TimeZone;

-- Equal keys whose text differs
CREATE TABLE amounts (n numeric PRIMARY KEY, note text);
INSERT INTO amounts VALUES (3.0, 'untouched');
SELECT rowlog.enable('amounts');
INSERT INTO amounts VALUES (1.0, 'deleted'), (2.0, 'respelled');
SELECT clock_timestamp() AS t \gset
DELETE FROM amounts WHERE n = 1;
UPDATE amounts SET n = 2.00 WHERE n = 2;
INSERT INTO amounts VALUES (4.0, 'later');
SELECT operation FROM rowlog.history('amounts', 1);
SELECT key, p.* FROM unnest('{1,2.00,3,4}'::numeric[]) key, rowlog.as_of(NULL::amounts, :'t', key) p;
INSERT INTO amounts VALUES (1, 'again');
SELECT rowlog.erase('amounts', 1);

-- Not a key
SELECT * FROM rowlog.history('people', NULL);
SELECT * FROM rowlog.history('people', 'x');
SELECT * FROM rowlog.history('people', ROW());
SELECT * FROM rowlog.history('people', ROW(1, 2));
SELECT * FROM rowlog.history('parts', 1);
SELECT * FROM rowlog.history(NULL, 1);
CREATE TABLE keyless (a int);
SELECT * FROM rowlog.history('keyless', 1);
SELECT rowlog.enable('keyless');
SELECT * FROM rowlog.history('keyless', 1);

-- It outlasts the trigger, but not the key's definition.
SELECT rowlog.disable('people');
SELECT count(*) FROM rowlog.history('people', 5);
ALTER TABLE amounts DROP CONSTRAINT amounts_pkey, ADD PRIMARY KEY (note);
SET client_min_messages = notice;
SELECT count(*) FROM rowlog.history('amounts', '2.0');
SET client_min_messages = warning;

-- A row is followed from log to log, but not onto another row that had its key.
CREATE TABLE moved (id int PRIMARY KEY, v text);
SELECT rowlog.enable('moved');
INSERT INTO moved VALUES (1, 'other');
UPDATE moved SET id = 9;
INSERT INTO moved VALUES (1, 'private');
SELECT rowlog.create_log('later'), rowlog.enable('moved', 'rowlog=>later');
UPDATE moved SET id = 3 WHERE id = 1;
UPDATE moved SET v = 'kept' WHERE id = 9;
SELECT new_values FROM rowlog.history('moved', 3);
SELECT rowlog.erase('moved', 3);
SELECT new_values FROM rowlog.history('moved', 1);

-- It needs the full log.
CREATE TABLE small (id bigserial, stamp timestamptz, author bigint, rel regclass, data_old hstore,
                    data_new hstore, operation text, pk bigint);
CREATE TABLE old_style (id int PRIMARY KEY);
SELECT rowlog.enable('old_style', 'rowlog=>small');
SELECT * FROM rowlog.history('old_style', 1);
SELECT * FROM rowlog.as_of(NULL::old_style, now());
SELECT * FROM rowlog.revert(1, log => 'small');

-- A key that was used again under another spelling has one history.
CREATE TABLE spelled (id numeric PRIMARY KEY);
SELECT rowlog.enable('spelled');
INSERT INTO spelled VALUES (1.0), (10), (1.05), (1.50);
DELETE FROM spelled;
INSERT INTO spelled VALUES (1), (1.5);
SELECT string_agg(coalesce(new_values, old_values) ->> 'id', ' ') FROM rowlog.history('spelled', 1);
SELECT string_agg(coalesce(new_values, old_values) ->> 'id', ' ') FROM rowlog.history('spelled', 1.5);

DROP SCHEMA history CASCADE;
