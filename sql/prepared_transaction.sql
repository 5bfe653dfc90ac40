-- Entries share a prepared transaction's fate.  prepared_transaction_1.out is for a server without them.
SELECT current_setting('max_prepared_transactions')::int = 0 AS skip \gset
\if :skip
\quit
\endif
CREATE SCHEMA prepared_transaction;
SET search_path = prepared_transaction, public;
CREATE TABLE t (id int PRIMARY KEY);
SELECT rowlog.enable('t');
BEGIN;
SET LOCAL rowlog.author = 'ana';
INSERT INTO t VALUES (1);
PREPARE TRANSACTION 'regress_rowlog';
INSERT INTO t VALUES (2);
SELECT pk, author FROM rowlog;
COMMIT PREPARED 'regress_rowlog';
BEGIN;
INSERT INTO t VALUES (3);
PREPARE TRANSACTION 'regress_rowlog';
ROLLBACK PREPARED 'regress_rowlog';
SELECT pk, author FROM rowlog ORDER BY id;
SET client_min_messages = warning;
DROP SCHEMA prepared_transaction CASCADE;
