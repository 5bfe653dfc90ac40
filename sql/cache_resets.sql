-- One short pass through everything that rowlog keeps between calls, or across a lock.
-- make test-assertions runs it again with debug_discard_caches=1, which is so slow
-- that the set-up turns it off.
SET debug_discard_caches = 0;
SET client_min_messages = warning;
CREATE SCHEMA cache_resets;
SET search_path = cache_resets, public;

CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TABLE items (id serial PRIMARY KEY, mood mood, secret text, doc jsonb);
SELECT rowlog.create_log('cache_resets.rowlog') IS NOT NULL AS created \gset
SELECT rowlog.enable('items', 'rowlog=>cache_resets.rowlog', 'mask=>secret', 'json=>doc:object') IS NOT NULL AS enabled \gset
CREATE INDEX ON rowlog USING gin (data_new) WHERE operation = 'INSERT';
CREATE INDEX ON rowlog USING gist (data_old);
CREATE INDEX ON rowlog (lower(pk));

-- A partitioned table, whose log is partitioned and has a default, a check and a trigger.
CREATE TABLE parts (id integer PRIMARY KEY, v text) PARTITION BY LIST (id);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);
CREATE TABLE parts_log (
    id bigserial, stamp timestamptz DEFAULT now(), author text, rel regclass, data_old hstore, data_new hstore,
    operation text CHECK (operation <> ''), pk text, site text DEFAULT upper('here')
) PARTITION BY LIST (operation);
CREATE TABLE parts_inserts PARTITION OF parts_log FOR VALUES IN ('INSERT');
CREATE TABLE parts_others PARTITION OF parts_log DEFAULT;
CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.site := lower(NEW.site); RETURN NEW; END';
CREATE TRIGGER mark BEFORE INSERT ON parts_others FOR EACH ROW EXECUTE FUNCTION mark();
CREATE TRIGGER t AFTER INSERT OR UPDATE OR DELETE ON parts
    FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud('rowlog=>cache_resets.parts_log');

RESET debug_discard_caches;
INSERT INTO items (mood, secret, doc) VALUES ('sad', 'a', '{"n": 1}'), ('sad', 'b', '{"n": 2}');
SELECT now() AS inserted \gset
BEGIN;
SET LOCAL rowlog.author = 'ana';
UPDATE items SET mood = 'glad', doc = '{"n": 3}' WHERE id = 1;
SAVEPOINT undone;
DELETE FROM items;
ROLLBACK TO undone;
UPDATE items SET id = 3 WHERE id = 2;
COMMIT;
SELECT lastval();

INSERT INTO parts VALUES (1, 'a'), (2, 'b');
DELETE FROM parts WHERE id = 2;

SELECT count(*) FROM rowlog.history('items', 3);
SELECT id, mood, doc FROM rowlog.as_of(NULL::items, :'inserted', 1, partial => true);
ALTER TABLE items RENAME secret TO hidden;
TRUNCATE items;

SET debug_discard_caches = 0;
SELECT operation, pk, old_pk, author, data_old, data_new FROM rowlog ORDER BY id;
SELECT tableoid::regclass, operation, data_old, data_new, site FROM parts_log ORDER BY id;
DROP SCHEMA cache_resets CASCADE;
