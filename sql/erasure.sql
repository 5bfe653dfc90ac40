-- Receipts, children, with_key, erase_column and erase_entries, and how they meet the seals.
\set SHOW_CONTEXT never
CREATE SCHEMA erasure;
SET search_path = erasure, public;
SET client_min_messages = warning;
\pset format unaligned
CREATE FUNCTION findings(digest text DEFAULT NULL) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws('|', ok, first_id, last_id,
                     regexp_replace(replace(finding, ' ' || session_user || ' ', ' ME '), '\d{4}-[-\d]+ [\d:.+-]+', 'TIME', 'g'))
    FROM rowlog.verify(to_regclass('rowlog'), digest) $$;
CREATE FUNCTION short(key text) RETURNS text RETURN regexp_replace(key, '^\[erased:[0-9a-f]{32}\]$', 'TOKEN');
CREATE TABLE people (mail text PRIMARY KEY, name text, phone text);
SELECT rowlog.enable('people', 'query=>on');
CREATE VIEW entries AS
    SELECT id, short(pk) AS pk, short(old_pk) AS old_pk, data_old, data_new, query IS NOT NULL AS query, op_note
    FROM rowlog ORDER BY id;
SET rowlog.op_note = 'a note';
INSERT INTO people VALUES ('ann@old', 'Ann', '111'), ('bob@x', 'Bob', '222');
SELECT now() AS early \gset
UPDATE people SET mail = 'ann@x', phone = '333' WHERE name = 'Ann';
SELECT now() AS late \gset
UPDATE people SET phone = '444' WHERE name = 'Bob';
RESET rowlog.op_note;
SELECT rowlog.seal() AS sealed \gset

-- A partial erasure leaves the old digest true, and its receipt is proved by the next.
SET rowlog.author = 'officer';
SELECT rowlog.erase('people', 'ann@x', '{phone}');
RESET rowlog.author;
SELECT findings(:'sealed');
SELECT rowlog.seal() AS partial \gset
SELECT findings(:'partial');
SELECT number, action, login_role = session_user AS by_me, author, table_name, pk, columns, entries, id FROM rowlog_receipts;
SELECT receipt, id FROM rowlog_erased ORDER BY 1, 2;

-- What it left is still guarded, and a second erasure does not cover for a change to it.
BEGIN;
UPDATE rowlog SET data_new = data_new || 'name=>Eve' WHERE id = 1;
SELECT findings(:'partial');
SELECT rowlog.erase('people', 'ann@x');
SELECT findings(:'partial');
ROLLBACK;
BEGIN;
UPDATE rowlog SET pk = 'eve@x' WHERE id = 1;
SELECT findings(:'sealed');
ROLLBACK;

-- A receipt cannot be changed, or taken away.
BEGIN;
UPDATE rowlog_receipts SET pk = 'eve@x';
SELECT findings(:'partial');
DELETE FROM rowlog_receipts;
SELECT findings(:'partial');
ROLLBACK;

-- with_key gives each key one token, in the earlier receipt too.  Even the author is no trace.
SET rowlog.author = 'ann@x';
SELECT rowlog.erase('people', 'ann@x', with_key => true);
RESET rowlog.author;
TABLE entries;
SELECT (SELECT pk FROM rowlog WHERE id = 1) = old_pk AS still_linked, pk <> old_pk AS two_tokens FROM rowlog WHERE id = 3;
SELECT number, short(author), pk = (SELECT pk FROM rowlog WHERE id = 3) AS same_token, key_salt IS NULL AS salt_gone,
       key_erased_by, earlier_receipts
FROM rowlog_receipts ORDER BY 1;
SELECT receipt, id, salt IS NULL AS salt_gone FROM rowlog_erased ORDER BY 1, 2;
SELECT bool_and(ok) FROM unnest(ARRAY[:'sealed', :'partial', rowlog.seal()]) digest, rowlog.verify('rowlog', digest);
SELECT count(*) FROM rowlog.history('people', 'ann@x');

-- as_of refuses the times that needed those keys, for any row, and no others.
\set VERBOSITY terse
SELECT * FROM rowlog.as_of(NULL::people, :'early', 'ann@x', partial => true);
SELECT * FROM rowlog.as_of(NULL::people, :'early', partial => true);
SELECT * FROM rowlog.as_of(NULL::people, :'late') ORDER BY 1;

-- Beside columns it takes the key's columns too, and every entry's key.
BEGIN;
SELECT rowlog.erase('people', 'bob@x', '{name}', with_key => true);
SELECT * FROM entries WHERE id IN (2, 4);
SELECT bool_and(ok) FROM rowlog.verify('rowlog', :'sealed');
ROLLBACK;

-- erase_column follows former names, and keeps the notes.
ALTER TABLE people RENAME phone TO mobile;
INSERT INTO people VALUES ('cat@x', 'Cat', '555');
UPDATE people SET name = 'Kat' WHERE name = 'Cat';
SELECT rowlog.erase_column('people', 'MOBILE');
SELECT * FROM entries WHERE pk <> 'TOKEN';
SELECT rowlog.erase_column('people', 'phone') AS nothing_left;
SELECT subject, detail FROM rowlog.journal WHERE rel = 'people'::regclass AND subject = 'all entries';
SELECT rowlog.erase_column('people', 'mail');
SELECT rowlog.erase_column('people', 'never');
SELECT rowlog.erase_column('people', NULL);
SELECT rowlog.erase_column('rowlog', 'pk');

-- erase_entries is for entries that no key leads to.  Each row gets a receipt, and the call one finding.
CREATE TABLE keyless (a text, "B" text);
SELECT rowlog.enable('keyless');
INSERT INTO keyless VALUES ('x', 'y'), ('z', 'w');
ALTER TABLE keyless RENAME a TO c;
DROP TABLE keyless;
SELECT array_agg(id) AS keyless FROM rowlog WHERE table_name = 'keyless' \gset
SELECT rowlog.erase_entries(:'keyless', '{c}');
SELECT data_new FROM rowlog WHERE table_name = 'keyless' ORDER BY id;
SELECT rowlog.erase_entries(:'keyless', '{b}');
SELECT rowlog.erase_entries(:'keyless' || '{4,2,4}'::bigint[]);
SELECT number, call, table_name, pk, columns, entries FROM rowlog_receipts WHERE action = 'erase_entries' ORDER BY 1;
SELECT rowlog.erase_entries('{}');
SELECT rowlog.erase_entries('{1,999}');
SELECT rowlog.erase_entries('{1,NULL}');
SELECT rowlog.erase_entries('{1}', '{never}');
SELECT regexp_replace(findings(rowlog.seal()), '\[erased:\w+\]', 'TOKEN');

-- children takes a child's entries for the time when it belonged, through the named tables alone.
CREATE TABLE customers (id int PRIMARY KEY, referrer int REFERENCES customers, name text);
CREATE TABLE orders (id int PRIMARY KEY, customer int REFERENCES customers, address text);
CREATE TABLE lines (id int REFERENCES orders, n int, note text, PRIMARY KEY (id, n));
CREATE TABLE calls (customer int REFERENCES customers, note text);
CREATE TABLE unnamed (id int PRIMARY KEY, customer int REFERENCES customers);
SELECT rowlog.create_log('other');
SELECT FROM unnest('{customers,orders,calls,unnamed}'::regclass[]) t, rowlog.enable(t);
SELECT rowlog.enable('lines', 'rowlog=>other');
INSERT INTO customers VALUES (1, NULL, 'Ann'), (2, 1, 'Bob');
INSERT INTO orders VALUES (10, 1, 'hers'), (11, 1, 'hers at first'), (12, 2, 'his');
INSERT INTO lines VALUES (10, 1, 'her gift'), (12, 1, 'his gift');
INSERT INTO calls VALUES (1, 'her call');
INSERT INTO unnamed VALUES (1, 1);
UPDATE orders SET customer = 2 WHERE id = 11;
UPDATE orders SET address = address || ', changed' WHERE id < 12;
SELECT rowlog.seal() AS family, rowlog.seal('other') AS other \gset
SELECT rowlog.erase('customers', 1, children => '{lines,orders,calls}', with_key => true);
SELECT table_name, operation, short(pk), data_new FROM (TABLE rowlog UNION ALL TABLE other) e
WHERE table_name NOT IN ('people', 'keyless') ORDER BY 1, id;
SELECT table_name, short(pk), entries, number - call AS place FROM (TABLE rowlog_receipts UNION ALL TABLE other_receipts) r
WHERE table_name NOT IN ('people', 'keyless') ORDER BY 1, number;
SELECT bool_and(a.ok AND b.ok) FROM rowlog.verify('rowlog', :'family') a, rowlog.verify('other', :'other') b;
SELECT rowlog.erase('customers', 2, children => '{lines}');
SELECT rowlog.erase('customers', 2, children => '{NULL}');

-- A table's predecessor is erased with it, under the names that it had for a column.
CREATE TABLE swapped (id int PRIMARY KEY, a text, b text);
SELECT rowlog.enable('swapped');
INSERT INTO swapped VALUES (1, 'first', 'kept'), (2, 'second', 'kept');
ALTER TABLE swapped RENAME a TO secret;
BEGIN;
CREATE TABLE copy (LIKE swapped INCLUDING ALL);
INSERT INTO copy TABLE swapped;
DROP TABLE swapped;
ALTER TABLE copy RENAME TO swapped;
SELECT rowlog.enable('swapped');
COMMIT;
ALTER TABLE swapped RENAME secret TO hidden;
UPDATE swapped SET hidden = 'later';
SELECT rowlog.erase('swapped', 1, '{hidden}');
SELECT rowlog.erase_column('swapped', 'a');
SELECT pk, data_old, data_new FROM rowlog WHERE table_name = 'swapped' ORDER BY id;

-- Arguments.
SELECT rowlog.erase('people', 'bob@x', '{name}', children => '{people}');
SELECT rowlog.erase('people', 'bob@x', with_key => NULL);

-- Erasures and prune work in REPEATABLE READ, and on a temporary log.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT rowlog.erase('swapped', 2), rowlog.prune('rowlog', :'late');
SELECT bool_and(ok) FROM rowlog.verify('rowlog', :'family');
COMMIT;
CREATE TEMP TABLE scratch (id int PRIMARY KEY, v text);
SELECT rowlog.enable('scratch');
INSERT INTO scratch VALUES (1, 'x');
SELECT rowlog.seal('pg_temp.rowlog') AS scratch \gset
SELECT rowlog.erase('scratch', 1);
SELECT bool_and(ok) FROM rowlog.verify('pg_temp.rowlog', :'scratch');
DISCARD TEMP;

-- An erasure draws an id, but leaves lastval() alone.
CREATE SEQUENCE mine;
SELECT nextval('mine'), rowlog.erase('people', 'nobody'), lastval();

DROP SCHEMA erasure CASCADE;
