-- Who and why.
\set SHOW_CONTEXT never
CREATE SCHEMA context;
SET search_path = context, public;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT pk, author, op_type, op_note, short(revision_id) AS revision_id, is_bot, meta FROM e ORDER BY id'
CREATE FUNCTION short(id text) RETURNS text RETURN regexp_replace(id, '^[-0-9a-f]{36}$', 'a UUID');
CREATE TABLE t (id int PRIMARY KEY, editor text);
SELECT rowlog.enable('t', 'author=>editor');

-- It lasts for the transaction, follows savepoints, and may change between statements.
BEGIN;
SELECT rowlog.set_context('ana', 'RENAME', 'ticket 812', 'r1', true, '{"ip": "::1"}');
INSERT INTO t VALUES (1);
SAVEPOINT s;
SELECT rowlog.set_context(author => 'bo', op_note => '');
INSERT INTO t VALUES (2);
RELEASE s;
SAVEPOINT s;
SELECT rowlog.set_context(author => 'undone', revision_id => 'r2');
ROLLBACK TO s;
INSERT INTO t VALUES (3);
COMMIT;
INSERT INTO t VALUES (4);
:entries;

-- A transaction has one revision id, and the next has another.
BEGIN;
SELECT rowlog.set_context() AS first \gset
SELECT rowlog.set_context(author => 42) = :'first' AS same;
INSERT INTO t VALUES (5);
SELECT revision_id = :'first' AS stored FROM rowlog;
COMMIT;
BEGIN;
SELECT rowlog.set_context(author => 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid) <> :'first' AS new;
INSERT INTO t VALUES (6);
SELECT short(rowlog.set_context(author => 9007199254740993));
INSERT INTO t VALUES (7);
COMMIT;
:entries;

-- It warns only where it can have no effect.
SELECT rowlog.set_context(revision_id => 'alone');
SELECT * FROM rowlog.set_context(revision_id => 'alone');
PREPARE say (text) AS SELECT rowlog.set_context(author => $1, revision_id => 'prepared');
EXECUTE say('ana');
INSERT INTO t SELECT 8 FROM rowlog.set_context('same statement');
WITH w AS (INSERT INTO t VALUES (9)) SELECT rowlog.set_context('beside a CTE', revision_id => 'r');
SELECT rowlog.set_context('one message', revision_id => 'r') \; INSERT INTO t VALUES (10);
CREATE FUNCTION log_in(who text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN PERFORM rowlog.set_context(who); END $$;
DO $$ DECLARE r record; BEGIN
    FOR r IN SELECT rowlog.set_context('cursor') LOOP END LOOP;
    PERFORM log_in('function');
    INSERT INTO t VALUES (11);
    COMMIT;
    INSERT INTO t VALUES (12);
END $$;
:entries;

-- Each field is a setting.  A bad value fails the write.
BEGIN;
SET LOCAL rowlog.author = 'ana';
SET LOCAL rowlog.op_type = 'FIX';
SET LOCAL rowlog.op_note = 'why';
SET LOCAL rowlog.revision_id = 17;
SET LOCAL rowlog.is_bot = off;
SET LOCAL rowlog.meta = '[1]';
INSERT INTO t VALUES (13);
:entries;
\set SHOW_CONTEXT errors
SAVEPOINT s;
SET LOCAL rowlog.is_bot = 'perhaps';
INSERT INTO t VALUES (14);
ROLLBACK TO s;
SET LOCAL rowlog.meta = '{';
INSERT INTO t VALUES (14);
ROLLBACK;
\set SHOW_CONTEXT never
SET rowlog.auhtor = 'ana';

-- The author is the first of: the setting, each source, the new row's column.
SET rowlog.author_from = 'request.jwt.claims:sub, hasura.user:x-hasura-user-id,app.user';
INSERT INTO t VALUES (20, 'column');
BEGIN;
SET LOCAL app."user" = 'plain';
INSERT INTO t VALUES (21, 'column');
SET LOCAL hasura."user" = '{"x-hasura-user-id": 7}';
SET LOCAL request.jwt.claims = '{"sub": null}';
INSERT INTO t VALUES (22, 'column');
SET LOCAL request.jwt.claims = '{"sub": "jwt"}';
INSERT INTO t VALUES (23, 'column');
SET LOCAL rowlog.author = 'setting';
INSERT INTO t VALUES (24, 'column');
COMMIT;
DELETE FROM t WHERE id = 24;
SELECT data_id, author, modified_by FROM data_op_log WHERE action = 'D';
SELECT property_name, author_id FROM transaction_details WHERE property_action = 'delete' ORDER BY 1;
:entries;
BEGIN;
SET LOCAL rowlog.author_from = 'request.jwt.claims:https://example.org/user';
SET LOCAL request.jwt.claims = '{"https://example.org/user": "namespaced"}';
INSERT INTO t VALUES (25);
:entries;
SET LOCAL request.jwt.claims = 'not JSON';
INSERT INTO t VALUES (26);
ROLLBACK;
RESET rowlog.author_from;

-- require=>author concerns only changes that have an entry.
SELECT rowlog.enable('t', 'author=>editor', 'require=>author');
INSERT INTO t VALUES (30);
INSERT INTO t VALUES (30, 'ana');
UPDATE t SET id = id;
DELETE FROM t WHERE id = 30;
TRUNCATE t;
DELETE FROM t USING rowlog.set_context('bo') WHERE id = 30;
:entries;

-- The statement's text is stored only on request, and cut at a character.
SELECT rowlog.enable('t', 'author=>""', 'require=>""');
INSERT INTO t VALUES (40);
SELECT rowlog.enable('t', 'query=>on');
INSERT INTO t VALUES (41);
SELECT repeat('∆', 400) AS long \gset
INSERT INTO t VALUES (42, :'long');
SELECT left(query, 30) AS query, octet_length(query) FROM rowlog ORDER BY id;
TRUNCATE rowlog;

-- The rest of an entry.
BEGIN;
SET LOCAL application_name = 'billing';
INSERT INTO t VALUES (43);
SELECT schema_name, table_name, application_name,
       transaction_id = pg_current_xact_id()::text::bigint AS transaction,
       stamp = now() AND stamp < statement_at AND statement_at < changed_at
           AND changed_at < statement_timestamp() AS times,
       (client_addr, client_port) IS NOT DISTINCT FROM (inet_client_addr(), inet_client_port()) AS client
FROM rowlog;
ROLLBACK;

-- temp_op_meta supplies what is unset.  It may be empty, change, and go.
CREATE TEMP TABLE temp_op_meta (op_type text, op_note text, revision_id text);
INSERT INTO t VALUES (50);
BEGIN;
INSERT INTO temp_op_meta VALUES ('IMPORT', 'from the table', 'r1');
INSERT INTO t VALUES (51);
UPDATE temp_op_meta SET revision_id = 'r2';
SELECT rowlog.set_context(op_note => 'from the call');
INSERT INTO t VALUES (52);
COMMIT;
INSERT INTO temp_op_meta TABLE temp_op_meta;
INSERT INTO t VALUES (53);
INSERT INTO temp_op_meta VALUES ('IMPORT', 'another', 'r2');
INSERT INTO t VALUES (54);
DROP TABLE temp_op_meta;
BEGIN;
CREATE TEMP TABLE temp_op_meta ON COMMIT DROP AS SELECT 17 AS revision_id, 'short' AS op_note;
INSERT INTO t VALUES (55);
COMMIT;
INSERT INTO t VALUES (56);
:entries;

-- Only a plain temporary table counts, and it is read as the writer.
CREATE TABLE temp_op_meta AS SELECT 'permanent' AS op_type;
CREATE TEMP VIEW temp_op_meta AS SELECT 'view' AS op_type;
INSERT INTO t VALUES (57);
DROP VIEW temp_op_meta;
CREATE TEMP TABLE temp_op_meta AS SELECT 'granted' AS op_type;
CREATE ROLE regress_context_writer;
GRANT USAGE ON SCHEMA context TO regress_context_writer;
GRANT INSERT ON t TO regress_context_writer;
SET ROLE regress_context_writer;
INSERT INTO t VALUES (58);
RESET ROLE;
GRANT SELECT ON temp_op_meta TO PUBLIC;
SET ROLE regress_context_writer;
INSERT INTO t VALUES (58);
RESET ROLE;
:entries;

SET client_min_messages = warning;
DROP SCHEMA context CASCADE;
DROP ROLE regress_context_writer;
