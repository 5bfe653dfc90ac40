-- The view transaction_details.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA transaction_details;
SET search_path = transaction_details, public;

CREATE TABLE books (id integer PRIMARY KEY DEFERRABLE, title text, pages integer, subjects text[], doc jsonb,
    "doc.title" text);
CREATE TABLE authors (id integer PRIMARY KEY, name text, seen integer);
CREATE TABLE notes (body text);
SELECT rowlog.enable('books'), rowlog.enable('authors', 'with=>seen'), rowlog.enable('notes');

SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'transaction_details'::regclass ORDER BY attnum;

-- The rows of the latest transaction that was logged, whose entries are numbered from 1.
CREATE VIEW latest AS
SELECT id - first + 1 AS entry, table_name, thing_id, property_name, property_action, old_value, new_value
FROM transaction_details JOIN (SELECT transaction_id, min(id) AS first FROM rowlog GROUP BY 1
                               ORDER BY 2 DESC LIMIT 1) t USING (transaction_id)
ORDER BY 2, 3, 4, 1;

-- A new row creates what is not empty.
INSERT INTO books VALUES (1, 'Tides', 0, '{}', '{"title": "Tides", "note": "", "tags": [], "extra": {"a": null}}', '');
TABLE latest;
-- One field, then several.
UPDATE books SET title = 'Tide Tables';
TABLE latest;
UPDATE books SET title = 'Tides', pages = 90, subjects = '{sea}';
TABLE latest;
-- A list grows; a list and a string are emptied.
UPDATE books SET subjects = subjects || '{moon}';
TABLE latest;
UPDATE books SET subjects = '{}', title = '';
TABLE latest;
-- From one kind of empty to another; a save that changes nothing.
UPDATE books SET subjects = NULL, title = NULL, doc = '{"title": "Tides", "note": null, "tags": {}}';
UPDATE books SET title = title, doc = doc;
TABLE latest;

-- Paths.
UPDATE books SET doc = '{"title": "Ebb", "size": {"cm": {"w": 12}}, "tags": ["a"], "authors": [{"author": "/a/1"}]}';
TABLE latest;
UPDATE books SET doc = jsonb_insert(doc, '{authors,1}', '{"author": "/a/2"}') || '{"tags": ["a", "b"], "size": 3}';
TABLE latest;
-- A value that only goes to another item.
UPDATE books SET doc = '{"authors": [{"author": "/a/1", "main": true}, {"author": "/a/2"}]}';
UPDATE books SET doc = '{"authors": [{"author": "/a/1"}, {"author": "/a/2", "main": true}]}';
TABLE latest;
-- A dot in a name is not a step of a path.
UPDATE books SET doc = NULL;
UPDATE books SET doc = '{"title": 1, "a.b": 2, "a": {"b": 3}}', "doc.title" = 'column';
TABLE latest;
UPDATE books SET doc = '"text"', "doc.title" = NULL;
TABLE latest;

-- Long text.
UPDATE books SET title = (SELECT string_agg(sha256(n::text::bytea)::text, '') FROM generate_series(1, 2000) n);
SELECT property_name, property_action, new_value = to_jsonb(title) AS whole FROM latest, books;
TRUNCATE books;
SELECT property_name, property_action, new_value FROM latest;

-- Several rows and tables.  Rows without a key are not merged.
BEGIN;
INSERT INTO books (id, title) VALUES (1, 'A'), (2, 'B');
INSERT INTO authors VALUES (1, 'Ana', 1);
INSERT INTO notes VALUES ('x'), ('y');
UPDATE books SET title = 'B2' WHERE id = 2;
COMMIT;
TABLE latest;

-- A "with" column has a row only when it changed.
UPDATE authors SET name = 'Ann';
TABLE latest;

-- The net effect.
BEGIN;
UPDATE books SET title = 'temporary', pages = 1, doc = '{"a": 1, "b": 1, "c": 1}' WHERE id = 1;
UPDATE books SET title = 'A', pages = 2, doc = '{"a": 1, "b": 2}' WHERE id = 1;
SAVEPOINT s;
UPDATE books SET pages = 3 WHERE id = 1;
ROLLBACK TO s;
INSERT INTO books (id, title) VALUES (3, 'never seen');
DELETE FROM books WHERE id IN (2, 3);
INSERT INTO books (id, title, pages) VALUES (2, 'B2', 5);
COMMIT;
TABLE latest;
-- It is the same from whichever entry the query starts.
SELECT property_name, old_value, new_value FROM transaction_details
WHERE id = (SELECT min(id) FROM rowlog WHERE stamp = (SELECT max(stamp) FROM rowlog));

-- It follows the order of the changes, also when a trigger's entry is written first.
CREATE FUNCTION add_page() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN UPDATE books SET pages = pages + 1 WHERE id = NEW.id; RETURN NULL; END $$;
CREATE TRIGGER add_page AFTER UPDATE ON books FOR EACH ROW WHEN (NEW.pages = 10) EXECUTE FUNCTION add_page();
UPDATE books SET pages = 10 WHERE id = 2;
TABLE latest;

-- A row is followed across a change of its key; thing_id is the key in the last entry involved.
BEGIN;
UPDATE books SET title = 'temporary', pages = 20 WHERE id = 1;
UPDATE books SET id = 5 WHERE id = 1;
INSERT INTO books (id, title) VALUES (1, 'newcomer');
UPDATE books SET id = 6, title = 'A' WHERE id = 5;
UPDATE books SET pages = 21 WHERE id = 6;
COMMIT;
TABLE latest;
BEGIN;
UPDATE books SET title = 'swapped' WHERE id = 1;
UPDATE books SET id = 3 - id WHERE id < 3;
UPDATE books SET title = 'newcomer' WHERE id = 2;
COMMIT;
TABLE latest;

-- Each property has the context of its last change.  The first is anonymous.
BEGIN;
UPDATE books SET title = 'C', pages = 30, doc = '{"a": 2, "b": 2}' WHERE id = 6;
SELECT rowlog.set_context(author => 'ana', is_bot => false, op_note => 'typo', revision_id => 'r');
UPDATE books SET pages = 31, doc = '{"a": 2, "b": 3}' WHERE id = 6;
SELECT rowlog.set_context(author => 'importer', is_bot => true, op_note => 'import');
UPDATE books SET doc = '{"a": 2, "b": 3, "c": 1}' WHERE id = 6;
SELECT schema_name, property_name, old_value, new_value, author_id, is_bot, op_note, created = now() AS created
FROM transaction_details WHERE transaction_id = pg_current_xact_id()::text::bigint ORDER BY 2;
COMMIT;

-- After a restore a transaction id can come again, with another stamp.
UPDATE authors SET name = 'Bo';
UPDATE authors SET name = 'Ann';
UPDATE rowlog SET transaction_id = 1 WHERE id > (SELECT max(id) - 2 FROM rowlog);
TABLE latest;

-- For random transactions, the rows are the differences between two copies of the table.
CREATE TABLE cells (id integer PRIMARY KEY, a integer, doc jsonb);
CREATE TABLE wanted (transaction_id bigint, thing_id text, property_name text, old_value jsonb, new_value jsonb);
CREATE VIEW flat AS SELECT id::text, name, value FROM cells,
    LATERAL (VALUES ('id', to_jsonb(id)), ('a', to_jsonb(a)), ('doc.x', doc -> 'x'), ('doc.y', doc -> 'y')) v (name, value);
CREATE TABLE before AS TABLE flat;
CREATE FUNCTION upto(n integer) RETURNS integer RETURN floor(random() * n);
SELECT rowlog.enable('cells'), setseed(0.5);
DO $$
DECLARE
    key integer;
BEGIN
    FOR i IN 1 .. 100 LOOP
        DELETE FROM before;
        INSERT INTO before TABLE flat;
        FOR j IN 0 .. upto(12) LOOP
            key := upto(4);
            CASE upto(5)
                WHEN 0 THEN DELETE FROM cells WHERE id = key;
                WHEN 1 THEN INSERT INTO cells VALUES (key, upto(2), '{}') ON CONFLICT DO NOTHING;
                WHEN 2 THEN UPDATE cells SET a = nullif(upto(3), 0);
                ELSE UPDATE cells SET doc = doc || jsonb_build_object(chr(ascii('x') + upto(2)), upto(2)) WHERE id = key;
            END CASE;
        END LOOP;
        INSERT INTO wanted SELECT pg_current_xact_id()::text::bigint, id, name, b.value, f.value
        FROM before b FULL JOIN flat f USING (id, name) WHERE b.value IS DISTINCT FROM f.value;
        COMMIT;
    END LOOP;
END $$;
CREATE VIEW got AS SELECT transaction_id, thing_id, property_name, old_value, new_value
FROM transaction_details WHERE table_name = 'cells';
SET work_mem = '64kB';
SELECT count(*) > 200 AS many FROM wanted;
(TABLE wanted EXCEPT ALL TABLE got) UNION ALL (TABLE got EXCEPT ALL TABLE wanted);

-- The comparison notices when entries are not merged.
UPDATE rowlog SET stamp = changed_at WHERE table_name = 'cells';
SELECT EXISTS (TABLE got EXCEPT ALL TABLE wanted) AS differs;

DROP SCHEMA transaction_details CASCADE;
