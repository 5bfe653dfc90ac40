-- Triggers follow migrations, and the journal records them.  t/ has the cases that need two connections.
CREATE SCHEMA following;
SET search_path = following, public;
SET client_min_messages = warning;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

CREATE TABLE t (id int PRIMARY KEY, a text, pin text, n int) PARTITION BY LIST (id);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
SELECT rowlog.enable('t', 'mask=>pin', 'nodiff=>a');
INSERT INTO t VALUES (1, 'a', 'secret', 1);
CREATE VIEW options AS SELECT rel, log, args, warnings FROM rowlog.status WHERE rel::text ~ '^(t|u)1?$' AND logged
    ORDER BY rel::text;
SELECT max(at) AS start FROM rowlog.journal \gset

ALTER TABLE t RENAME a TO b;
ALTER TABLE t DROP pin, ALTER n TYPE bigint;
TABLE options;

-- The mask finds its column again, in any letter case, and stays with it.
ALTER TABLE t ADD "PIN" text DEFAULT 'secret';
ALTER TABLE t RENAME "PIN" TO code;
ALTER TABLE t ALTER n TYPE numeric(5, 1), ADD serial_no serial;
ALTER TABLE t RENAME TO u;
ALTER TABLE rowlog RENAME TO trail;
TABLE options;
UPDATE t1 SET code = 'secret2', b = 'b';
SELECT rel, table_name, data_new FROM trail ORDER BY id;

CREATE TABLE t2 (LIKE u);
INSERT INTO t2 (id, serial_no) VALUES (2, 2);
ALTER TABLE u ATTACH PARTITION t2 FOR VALUES IN (2);
ALTER TABLE u DETACH PARTITION t2;
ALTER TABLE u DISABLE TRIGGER t_rowlog;
ALTER TABLE u ENABLE TRIGGER t_rowlog;
SELECT event, subject, CASE WHEN detail !~ '^\d' THEN detail END FROM rowlog.journal
WHERE rel = 'u'::regclass AND at > :'start' ORDER BY at;

-- A column can also go with its type.
CREATE DOMAIN word AS text;
CREATE TABLE typed (id int PRIMARY KEY, w word);
SELECT rowlog.enable('typed', 'mask=>w', 'rowlog=>trail');
DROP DOMAIN word CASCADE;
INSERT INTO typed VALUES (1);
SELECT args FROM rowlog.status WHERE rel = 'typed'::regclass;

-- A migration that begins with a dump's settings is followed all the same.
SET check_function_bodies = off;
SET row_security = off;
ALTER TABLE typed ADD w text;
ALTER TABLE typed RENAME w TO secret;
RESET check_function_bodies;
RESET row_security;
SELECT args FROM rowlog.status WHERE rel = 'typed'::regclass;

-- A dump's triggers come without a journal; their log and entries are looked after all the same.
CREATE SCHEMA following_restored;
SET check_function_bodies = off;
SET row_security = off;
CREATE TABLE following_restored.r (id int PRIMARY KEY);
CREATE TRIGGER t AFTER INSERT ON following_restored.r FOR EACH ROW
    EXECUTE FUNCTION rowlog.t_rowlog_aiud('rowlog=>following.trail');
RESET check_function_bodies;
RESET row_security;
INSERT INTO following_restored.r VALUES (1);
DROP TABLE u, typed;
DROP TABLE trail CASCADE;
DROP SCHEMA following_restored CASCADE;
SELECT table_name, rel FROM trail ORDER BY id;

DROP SCHEMA following CASCADE;
SELECT table_name, rel FROM rowlog.journal WHERE at > :'start' AND event = 'drop table' ORDER BY table_name;
