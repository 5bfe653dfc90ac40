-- rowlog.skip(), rowlog.erase() and rowlog.prune().
\set SHOW_CONTEXT never
CREATE SCHEMA skip_erase_prune;
SET search_path = skip_erase_prune, public;
SET client_min_messages = warning;
\pset format unaligned
\set VERBOSITY terse
CREATE TABLE t (id int PRIMARY KEY, name text, mail text, n int);
CREATE TABLE u (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE u0 PARTITION OF u FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT rowlog.enable('t', 'query=>on'), rowlog.enable('u');

-- skip is for one table, follows savepoints, and ends with the transaction.
BEGIN;
INSERT INTO u VALUES (1);
SAVEPOINT s;
SELECT rowlog.skip('u', 'rolled back');
ROLLBACK TO s;
INSERT INTO u VALUES (2);
SELECT rowlog.skip('u', 'backfill');
INSERT INTO u VALUES (3);
TRUNCATE u0;
INSERT INTO t VALUES (1, 'name1', 'mail1', 1);
COMMIT;
INSERT INTO u VALUES (4);
SELECT rel, operation, pk FROM rowlog ORDER BY id;
SELECT detail FROM rowlog.journal WHERE rel = 'u'::regclass AND event = 'skip';
SELECT rowlog.skip('u', '');
SELECT rowlog.skip('u0', 'a partition');
SELECT rowlog.skip('rowlog', 'not logged');

-- erase follows the row's keys and the column's names, and leaves other rows alone.
BEGIN;
SELECT rowlog.set_context('ana', op_note => 'about mail1', revision_id => 'r', meta => '{"m": "mail1"}');
UPDATE t SET mail = 'mail2';
INSERT INTO t VALUES (5, 'other', 'kept', NULL);
COMMIT;
ALTER TABLE t RENAME mail TO email;
ALTER TABLE t RENAME name TO mail;
UPDATE t SET id = 2, email = NULL WHERE id = 1;
UPDATE t SET n = 2 WHERE id = 2;
\set entries 'SELECT pk, author, data_old, data_new, query IS NOT NULL AS query, op_note, meta FROM rowlog WHERE rel = ''t''::regclass ORDER BY id;'
SELECT rowlog.erase('t', 2, '{email}');
:entries
SELECT diff FROM data_op_log WHERE action = 'U' ORDER BY id;
ALTER TABLE t DROP mail;
SELECT rowlog.erase('t', 1, '{name}');
SELECT count(*) FROM rowlog e WHERE pk <> '5' AND e::text ~ 'name1|mail1|mail2';
SELECT rowlog.erase('t', 2), rowlog.erase('t', 9);
:entries
SELECT detail FROM rowlog.journal WHERE rel = 't'::regclass AND event = 'erase' ORDER BY at;
SELECT rowlog.erase('t', 2, '{never}');
SELECT rowlog.erase('t', 2, '{NULL}');

-- prune keeps a transaction whole, and going back stops where it cut.
SELECT clock_timestamp() AS early \gset
INSERT INTO u VALUES (5);
SELECT clock_timestamp() AS middle \gset
BEGIN;
INSERT INTO u VALUES (6);
SELECT clock_timestamp() AS cut, txid_current() AS x \gset
INSERT INTO u VALUES (7);
COMMIT;
SELECT rowlog.prune('rowlog', :'cut');
SELECT pk FROM rowlog ORDER BY id;
SELECT * FROM rowlog.as_of(NULL::u, :'early');
SELECT * FROM rowlog.as_of(NULL::u, :'middle') ORDER BY 1;
SELECT * FROM rowlog.as_of(NULL::u, :'cut') ORDER BY 1;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, dry_run => true);
DELETE FROM rowlog WHERE pk = '6';
\set VERBOSITY sqlstate
SELECT * FROM rowlog.revert(transaction_id => :x);
\set VERBOSITY terse
SELECT rowlog.prune('t', now());
SELECT rowlog.prune('rowlog', NULL);

-- None of them is for a mere writer or reader.
CREATE ROLE regress_skip_erase_prune;
GRANT USAGE ON SCHEMA skip_erase_prune TO regress_skip_erase_prune;
GRANT ALL ON t TO regress_skip_erase_prune;
GRANT SELECT ON rowlog TO regress_skip_erase_prune;
SET ROLE regress_skip_erase_prune;
SELECT rowlog.skip('t', 'mine');
SELECT rowlog.erase('t', 1);
SELECT rowlog.prune('rowlog', now());
RESET ROLE;

-- A gap that waits for the commit does not keep the extension from going.
SELECT current_database() AS home \gset
CREATE DATABASE regress_skip_erase_prune;
\connect regress_skip_erase_prune
SET client_min_messages = warning;
CREATE EXTENSION rowlog CASCADE;
CREATE TABLE t (id int);
SELECT rowlog.enable('t');
BEGIN;
SELECT rowlog.skip('t', 'leaving');
DROP EXTENSION rowlog CASCADE;
DROP SCHEMA rowlog;
COMMIT;
\connect :home
DROP DATABASE regress_skip_erase_prune;

SET client_min_messages = warning;
DROP SCHEMA skip_erase_prune CASCADE;
DROP ROLE regress_skip_erase_prune;
