-- The README's tour, run by `make demo` and `make demo-shell`.
\set ON_ERROR_STOP on
\pset pager off
\pset footer off
\set ECHO queries

\echo '-- Log a table, and change a row, saying who and why.'
CREATE EXTENSION rowlog CASCADE;

CREATE TABLE users (id bigint PRIMARY KEY, name text, password text);
INSERT INTO users VALUES (1, 'Alice', 'hunter2');
SELECT rowlog.enable('users', 'mask=>password');

BEGIN;
SELECT rowlog.set_context(author => 'ana', op_note => 'ticket 812');
UPDATE users SET name = 'Alice Wang' WHERE id = 1;
COMMIT;

\echo
\echo '-- The history of that row.'
SELECT id, author, op_note, old_values, new_values FROM rowlog.history('users', 1);

\echo '-- Go back: see the table as it was, and undo the change.'
SELECT id, name FROM rowlog.as_of(NULL::users, (SELECT stamp FROM rowlog WHERE id = 1));
SELECT * FROM rowlog.revert(entry => 1);

\echo '-- Prove the log whole. Then edit an entry, and be found out.'
SELECT rowlog.seal() AS digest \gset
SELECT ok, finding FROM rowlog.verify(digest => :'digest');

UPDATE rowlog SET author = 'ben' WHERE id = 1;
SELECT ok, finding FROM rowlog.verify(digest => :'digest');

\echo '-- Pack the log. It answers the same queries.'
SELECT rowlog.create_log('rowlog', packed => true);
SELECT rowlog.pack();
SELECT id, data_old, data_new FROM rowlog ORDER BY id;
