-- rowlog.revert(): entries, columns, ignore and fill, and how its own entries are marked.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_arguments;
SET search_path = revert_arguments, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set mark 'SELECT transaction_id AS x FROM rowlog ORDER BY id DESC LIMIT 1 \\gset'
\set show 'TABLE t ORDER BY 1;'
CREATE TABLE t (id int PRIMARY KEY, price int, "Note" text, twice int GENERATED ALWAYS AS (price * 2) STORED);
INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b');
SELECT rowlog.enable('t');

-- Any set of entries, in any order, also twice.  An empty set is no work.
UPDATE t SET price = price + 1;
UPDATE t SET price = price + 1;
SELECT id, pk, outcome FROM rowlog.revert(entries => '{1, 3, 1}');
SELECT count(*) FROM rowlog.revert(entries => '{}');
SELECT * FROM rowlog.revert(entries => '{2}');
:show

-- Its entries name what they undo.  The caller's context is kept, in them and afterwards.
SELECT op_type, meta FROM rowlog WHERE id > 4 ORDER BY id;
BEGIN;
SELECT rowlog.set_context('ana', op_type => 'FIX', revision_id => 'r', meta => '{"ticket": 7}');
SELECT count(*) FROM rowlog.revert(4);
SET LOCAL rowlog.meta = '[1]';
SET LOCAL rowlog.op_type = '';
SELECT count(*) FROM rowlog.revert(2);
UPDATE t SET price = 21 WHERE id = 2;
COMMIT;
SELECT author, op_type, meta FROM rowlog WHERE revision_id = 'r' ORDER BY id;

-- Each of a long statement's, but not what a trigger writes, nor anything after a failure.
CREATE TABLE bulk (id int PRIMARY KEY);
CREATE TABLE echo (id serial PRIMARY KEY);
SELECT rowlog.enable('bulk'), rowlog.enable('echo');
INSERT INTO bulk SELECT generate_series(1, 2000);
:mark
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO echo DEFAULT VALUES; RETURN OLD; END';
CREATE TRIGGER echo BEFORE DELETE ON bulk FOR EACH ROW WHEN (OLD.id % 7 = 0) EXECUTE FUNCTION echo();
SELECT count(*) FROM rowlog.revert(transaction_id => :x);
SELECT r.table_name, r.op_type, r.pk = undone.pk, count(*)
FROM rowlog r LEFT JOIN rowlog undone ON undone.id = (r.meta ->> 'reverts')::bigint
WHERE r.table_name = 'echo' OR r.operation = 'DELETE' GROUP BY 1, 2, 3 ORDER BY 1;
SELECT count(*) FROM rowlog.revert(transaction_id => :x);
INSERT INTO bulk VALUES (1);
SELECT op_type IS NULL, meta IS NULL FROM rowlog ORDER BY id DESC LIMIT 1;

-- Other columns are neither compared nor written.
BEGIN; UPDATE t SET price = 0, "Note" = 'bad'; UPDATE t SET "Note" = 'worse' WHERE id = 2; COMMIT;
:mark
UPDATE t SET "Note" = 'edited' WHERE id = 1;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x);
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, ignore => '{note}', dry_run => true);
ALTER TABLE t RENAME price TO cost;
SELECT name, count(*) FILTER (WHERE outcome = 'reverted')
FROM unnest(ARRAY['cost', ' COST ', '"cost"', 't.cost', 'price']) name,
     rowlog.revert(transaction_id => :x, columns => ARRAY[name], dry_run => true) GROUP BY 1 ORDER BY 1;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, columns => '{cost}');
:show

-- A key change that is left standing is followed, also where rows took each other's keys.
BEGIN;
UPDATE t SET cost = 5;
UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET id = 1, cost = 6 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 3;
COMMIT;
:mark
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, columns => '{cost}');
:show

-- An INSERT is undone whole.  Only "ignore" lets it take a newer value along.
INSERT INTO t VALUES (3, 30, 'new');
:mark
UPDATE t SET "Note" = 'edited' WHERE id = 3;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, columns => '{cost}');
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, ignore => '{Note}');

-- fill serves where the entry lacks a value, and only there.
CREATE TABLE account (id int PRIMARY KEY, name text, password text, tags text[], settings jsonb);
SELECT rowlog.enable('account', 'mask=>password', 'exclude=>tags', 'exclude=>settings');
SELECT max(id) AS start FROM rowlog \gset
INSERT INTO account VALUES (1, 'ana', 'secret'), (2, 'ben', NULL);
UPDATE account SET password = 'newer' WHERE id = 1;
DELETE FROM account;
:mark
\set fill '''{"Password": "!", "name": "x", "tags": ["a", "b"], "settings": {"k": 1}}'''
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, on_conflict => 'skip', fill => '{"tags": null, "settings": null}', dry_run => true);
SELECT pk, outcome FROM rowlog.revert(entries => ARRAY(SELECT id FROM rowlog WHERE id > :start), fill => :fill, dry_run => true);
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, fill => :fill);
TABLE account ORDER BY 1;
SELECT rowlog.erase('account', 2, with_key => true);
SELECT outcome FROM rowlog.revert(:start + 2, on_conflict => 'skip');

-- A column added since takes fill, its default, or the constant that the rows were given.
CREATE TABLE grown (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE grown_all PARTITION OF grown DEFAULT;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
INSERT INTO grown VALUES (1), (2);
SELECT rowlog.enable('grown');
DELETE FROM grown WHERE id = 1;
:mark
ALTER TABLE grown ADD dropped text NOT NULL DEFAULT 'then', ADD changed int DEFAULT 1, ADD plain int,
                  ADD filled int DEFAULT 1, ADD stable name DEFAULT current_schema;
ALTER TABLE grown ADD rewrote positive NOT NULL DEFAULT 7;
ALTER TABLE grown ADD volatile float NOT NULL DEFAULT random() * 0;
ALTER TABLE grown ALTER dropped DROP DEFAULT, ALTER changed SET DEFAULT 2, ALTER stable DROP DEFAULT,
                  ALTER rewrote DROP DEFAULT, ALTER volatile DROP DEFAULT;
ALTER TABLE grown RENAME dropped TO renamed;
VACUUM FULL grown;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, on_conflict => 'skip');
BEGIN;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, fill => '{"volatile": 0.5, "filled": 3}');
TABLE grown ORDER BY 1;
ROLLBACK;
ALTER TABLE grown ALTER renamed TYPE text USING upper(renamed);
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, fill => '{"volatile": 0.5}');

-- Hints, and wrong calls
\set VERBOSITY default
\set SHOW_CONTEXT errors
SELECT * FROM rowlog.revert(transaction_id => :x);
SELECT * FROM rowlog.revert(1);
SELECT * FROM rowlog.revert(entries => (SELECT array_agg(id) FROM rowlog WHERE false));
SELECT * FROM rowlog.revert(1, entries => '{1}');
SELECT * FROM rowlog.revert(entries => '{1, NULL}');
SELECT * FROM rowlog.revert(entries => '{1, 999999, 888888}');
SELECT * FROM rowlog.revert(1, columns => '{}');
SELECT * FROM rowlog.revert(1, columns => '{NULL}');
SELECT * FROM rowlog.revert(1, columns => ARRAY['cost, Note']);
SELECT * FROM rowlog.revert(1, columns => '{twice}');
SELECT * FROM rowlog.revert(1, columns => '{cost}', ignore => '{price}');
SELECT * FROM rowlog.revert(entries => ARRAY[1, :start], ignore => '{missing}');
SELECT * FROM rowlog.revert(1, fill => '[1]');
SELECT * FROM rowlog.revert(1, fill => '{"missing": 1}');
SELECT * FROM rowlog.revert(1, fill => '{"cost": "much"}');

DROP SCHEMA revert_arguments CASCADE;
