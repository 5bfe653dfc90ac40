-- The key of an entry.
\set SHOW_CONTEXT never
CREATE SCHEMA keys;
SET search_path = keys, public;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT table_name, operation, pk, old_pk FROM e ORDER BY id'
CREATE TABLE by_uuid (u uuid PRIMARY KEY, id int);
CREATE TABLE by_two (a text, b text, c int, PRIMARY KEY (b, a) INCLUDE (c));
CREATE TABLE by_text (a text PRIMARY KEY);
CREATE TABLE by_id (id int);
CREATE TABLE by_nothing (a int UNIQUE);
SELECT rowlog.enable_schema('keys');
INSERT INTO by_uuid VALUES ('A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 1);
INSERT INTO by_two VALUES ('a', 'b'), ('x∆y', 'z'), ('y', 'z∆x'), ('\', ''), ('', '\');
INSERT INTO by_text VALUES ('x∆y\');
INSERT INTO by_id VALUES (1), (NULL);
INSERT INTO by_nothing VALUES (1);
:entries;

-- An UPDATE is under the new key.
UPDATE by_two SET a = 'new' WHERE a = 'a';
UPDATE by_two SET c = 1 WHERE a = 'new';
:entries;

-- The default follows the primary key.
ALTER TABLE by_nothing ADD PRIMARY KEY (a);
ALTER TABLE by_uuid DROP CONSTRAINT by_uuid_pkey;
DELETE FROM by_nothing;
DELETE FROM by_uuid;
:entries;

-- Where the log's pk cannot hold the primary key, id is used; with no id, the trigger is refused.
CREATE TABLE narrow (LIKE rowlog INCLUDING DEFAULTS);
ALTER TABLE narrow ALTER pk TYPE bigint USING NULL;
ALTER TABLE by_uuid ADD PRIMARY KEY (u);
SELECT rowlog.enable('by_uuid', 'rowlog=>narrow');
SELECT rowlog.enable('by_uuid', 'rowlog=>narrow', 'pk=>u');
SELECT rowlog.enable('by_two', 'rowlog=>narrow');
SELECT rowlog.enable('by_text', 'rowlog=>narrow');
SELECT rowlog.enable('by_text', 'rowlog=>narrow', 'pk=>a');
SELECT rowlog.enable('by_two', 'rowlog=>narrow', 'pk=>""');
INSERT INTO by_uuid VALUES (gen_random_uuid(), 7);
INSERT INTO by_text VALUES ('8');
INSERT INTO by_two VALUES ('no', 'key');
SELECT table_name, pk FROM narrow ORDER BY id;

-- pk and author may have any type.
CREATE TABLE typed (LIKE rowlog INCLUDING DEFAULTS);
ALTER TABLE typed ALTER pk TYPE uuid USING NULL, ALTER author TYPE varchar(3);
SELECT rowlog.enable('by_uuid', 'rowlog=>typed', 'author=>id');
INSERT INTO by_uuid VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 123);
INSERT INTO by_uuid VALUES (gen_random_uuid(), 1234);
SELECT pk, author FROM typed;

SET client_min_messages = warning;
DROP SCHEMA keys CASCADE;

-- An encoding without the separator uses 0x1F.
\set home :DBNAME
CREATE DATABASE regress_rowlog_latin1 TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C';
\c regress_rowlog_latin1
SET client_encoding = 'UTF8';
CREATE EXTENSION rowlog CASCADE;
CREATE TABLE t (a text, "é" text, PRIMARY KEY (a, "é"));
SELECT rowlog.enable('t', 'diff=>a, diff=>é');
INSERT INTO t VALUES ('å', E'b\x1Fc');
SELECT pk, data_new FROM rowlog;
SELECT operation FROM rowlog.history('t', ROW('å', E'b\x1Fc'));
\c :home
DROP DATABASE regress_rowlog_latin1;

-- So does a multibyte one.
CREATE DATABASE regress_rowlog_euc TEMPLATE template0 ENCODING 'EUC_KR' LOCALE 'C';
\c regress_rowlog_euc
SET client_encoding = 'UTF8';
CREATE EXTENSION rowlog CASCADE;
CREATE TABLE t (a text, "값" text, PRIMARY KEY (a, "값"));
SELECT rowlog.enable('t', 'diff=>a, diff=>값');
INSERT INTO t VALUES ('가', '나\');
SELECT pk, data_new FROM rowlog;
SELECT operation FROM rowlog.history('t', ROW('가', '나\'));
\c :home
DROP DATABASE regress_rowlog_euc;
