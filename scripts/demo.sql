-- A short tour, run by `make demo` and `make demo-shell`.
\set ON_ERROR_STOP on
\pset pager off
\pset footer off
\set ECHO queries

CREATE EXTENSION rowlog CASCADE;

CREATE TABLE users (
    id       bigint PRIMARY KEY,
    name     text,
    password text,
    profile  jsonb
);
SELECT rowlog.enable('users', 'mask=>password');

\echo '-- Change some rows.'
INSERT INTO users VALUES
    (1, 'Alice', 'hunter2', '{"age": 30}'),
    (2, 'Bob', 'letmein', NULL);
UPDATE users SET password = 'correct horse' WHERE id = 2;
DELETE FROM users WHERE id = 2;

\echo
\echo '-- Each change has an entry. No password is in the log.'
SELECT id, operation, pk, data_old, data_new FROM rowlog ORDER BY id;

\echo '-- One more change, this time saying who and why.'
BEGIN;
SELECT rowlog.set_context(author => 'ana', op_type => 'RENAME', op_note => 'ticket 812');
UPDATE users SET name = 'Alice Wang', profile = '{"age": 31, "city": "Oslo"}' WHERE id = 1;
COMMIT;

\x on
\echo
\echo '-- That change as hstore,'
SELECT author, op_note, data_old, data_new FROM rowlog WHERE author = 'ana';

\echo '-- as a JSON diff,'
SELECT author, op_note, diff, json_diff FROM data_op_log WHERE author = 'ana';
\x off

\echo '-- and per field.'
SELECT thing_id, property_name, property_action, old_value, new_value
FROM transaction_details WHERE author_id = 'ana' ORDER BY property_name;
