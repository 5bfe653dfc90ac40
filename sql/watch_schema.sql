-- watch_schema logs a schema's tables as they arrive.
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_watcher;
CREATE ROLE regress_guest;
CREATE SCHEMA w AUTHORIZATION regress_watcher;
CREATE SCHEMA elsewhere AUTHORIZATION regress_watcher;
GRANT USAGE, CREATE ON SCHEMA w TO regress_guest;
CREATE VIEW watched AS
SELECT rel::text, logged, args, warnings FROM rowlog.status WHERE rel::text ~ '^w2?\.' ORDER BY rel::text COLLATE "C";
GRANT SELECT ON watched TO PUBLIC;
CREATE TABLE w.member (id int);
ALTER EXTENSION hstore ADD TABLE w.member;
SET ROLE regress_watcher;

-- Bad input, and who may call.
SELECT rowlog.watch_schema(NULL);
SELECT rowlog.watch_schema('nowhere');
SELECT rowlog.watch_schema('w', NULL);
SELECT rowlog.watch_schema('w', '{a,NULL}');
SELECT rowlog.watch_schema('w', ARRAY['a\']);
SELECT rowlog.watch_schema('w', args => '{maks=>a}');
SELECT rowlog.watch_schema('w', args => '{rowlog=>missing}');
SELECT rowlog.unwatch_schema('w');
SET ROLE regress_guest;
SELECT rowlog.watch_schema('w');
SELECT rowlog.unwatch_schema('w');
RESET ROLE;
SELECT rowlog.watch_schema('pg_catalog');
SELECT rowlog.watch_schema('rowlog');

-- Another role's function of the same name starts no watch.
SET ROLE regress_guest;
CREATE FUNCTION w.rowlog_watch(a text[] DEFAULT '{}', b text[] DEFAULT '{}') RETURNS void LANGUAGE sql AS '';
SET ROLE regress_watcher;
CREATE TABLE w.present (id int PRIMARY KEY, password text);
TABLE watched;

-- The present tables.
CREATE TABLE w.own (id int PRIMARY KEY, a text);
CREATE TABLE w.off (id int PRIMARY KEY);
CREATE TABLE w.session_keys (id int PRIMARY KEY);
SELECT rowlog.enable('w.own', 'exclude=>a'), rowlog.enable('w.off'), rowlog.disable('w.off');
SELECT rowlog.watch_schema('W', '{session%,%\\_new}', '{mask=>password}');
TABLE watched;
SELECT rowlog.watch_schema('w'::regnamespace, '{session%,%\\_new}', '{mask=>password}');
DROP TABLE w.present, w.own, w.session_keys;
RESET ROLE;
ALTER EXTENSION hstore DROP TABLE w.member;
DROP TABLE w.member;
SET ROLE regress_watcher;

-- From the first row.
BEGIN;
SELECT FROM rowlog.set_context('ana');
CREATE TABLE w.plain (id int PRIMARY KEY);
INSERT INTO w.plain VALUES (1);
ALTER TABLE w.plain ADD password text;
INSERT INTO w.plain VALUES (2, 'secret');
CREATE TABLE w.copied AS SELECT g AS id, 'secret' AS password FROM generate_series(1, 2) g;
SELECT 7 AS n INTO w.selected;
CREATE TABLE w.empty AS SELECT 1 AS id WITH NO DATA;
PREPARE one AS SELECT 1 AS id;
CREATE TABLE w.executed AS EXECUTE one;
COMMIT;
CREATE TABLE IF NOT EXISTS w.copied AS SELECT 3 AS id;
CREATE TABLE IF NOT EXISTS w.off ();
CREATE TEMP TABLE passing AS SELECT 1 AS id;
CREATE MATERIALIZED VIEW w.summary AS SELECT 1 AS id;
CREATE TABLE w.sessions AS SELECT 1 AS id;
BEGIN; CREATE TABLE w.undone AS SELECT 1 AS id; ROLLBACK;
ALTER TABLE w.selected ADD PRIMARY KEY (n);
INSERT INTO w.selected VALUES (8);
SELECT table_name, operation, pk, author, data_new FROM w.rowlog ORDER BY id;
ALTER TABLE w.copied ADD PRIMARY KEY (id);
SELECT operation, new_values FROM rowlog.history('w.copied', 2);

-- Never a log or its side tables.
SELECT rowlog.create_log('w.second');
SELECT FROM rowlog.seal('w.rowlog');
SELECT count(*) FROM pg_trigger WHERE tgname = 't_rowlog' AND tgrelid::regclass::text ~ '^w.(rowlog|second)';

-- Moved and renamed.
CREATE TABLE elsewhere.moved (id int PRIMARY KEY);
ALTER TABLE elsewhere.moved SET SCHEMA w;
ALTER TABLE w.off SET SCHEMA elsewhere;
ALTER TABLE elsewhere.off SET SCHEMA w;
ALTER TABLE w.off RENAME TO session_off;
ALTER TABLE w.session_off RENAME TO off;
ALTER TABLE w.sessions RENAME TO visits;
ALTER TABLE w.plain RENAME TO session_plain;
TABLE watched;
DROP TABLE w.session_plain, w.copied, w.selected, w.empty, w.executed, w.visits, w.moved, w.off;

-- Partitions and children go with their parent.
CREATE TABLE w.parted (id int PRIMARY KEY, note text) PARTITION BY LIST (id);
SELECT rowlog.enable('w.parted', 'mask=>note');
CREATE TABLE w.parted_1 PARTITION OF w.parted FOR VALUES IN (1);
BEGIN;
CREATE TABLE w.parted_2 (LIKE w.parted);
ALTER TABLE w.parted ATTACH PARTITION w.parted_2 FOR VALUES IN (2);
COMMIT;
SELECT count(*) FROM rowlog.gaps WHERE schema_name = 'w' AND table_name ~ '^parted';
INSERT INTO w.parted VALUES (1, 'secret'), (2, 'secret');
ALTER TABLE w.parted DETACH PARTITION w.parted_1;
DELETE FROM w.parted_1;
CREATE TABLE w.sessions (id int) PARTITION BY LIST (id);
CREATE TABLE w.s1 PARTITION OF w.sessions FOR VALUES IN (1);
CREATE TABLE w.s2 (LIKE w.sessions);
ALTER TABLE w.sessions ATTACH PARTITION w.s2 FOR VALUES IN (2);
INSERT INTO w.sessions VALUES (1), (2);
CREATE TABLE w.parent (id int PRIMARY KEY);
CREATE TABLE w.child (password text) INHERITS (w.parent);
INSERT INTO w.child VALUES (1, 'secret');
SELECT table_name, operation, data_old, data_new FROM w.rowlog WHERE id > 8 ORDER BY id;
TABLE watched;
DROP TABLE w.parted, w.parted_1, w.sessions, w.parent, w.child;

-- A swap: the copy hides what its model hides from the start, and then takes its arguments.
CREATE TABLE w.cards (id int PRIMARY KEY, number text, seen int);
SELECT rowlog.enable('w.cards', 'mask=>number', 'with=>seen');
INSERT INTO w.cards VALUES (1, 'secret', 0);
CREATE TABLE w.cards2 (LIKE w.cards INCLUDING ALL);
INSERT INTO w.cards2 TABLE w.cards;
CREATE TABLE w.backup AS SELECT id, number AS digits FROM w.cards;
BEGIN; DROP TABLE w.cards; ALTER TABLE w.cards2 RENAME TO cards; COMMIT;
TABLE watched;
CREATE TABLE w.cards_new (id int PRIMARY KEY, number text, seen int);
BEGIN; DROP TABLE w.cards; ALTER TABLE w.cards_new RENAME TO cards; COMMIT;
TABLE watched;
BEGIN; DROP TABLE w.cards; CREATE TABLE w.cards (id int PRIMARY KEY, number text); COMMIT;
TABLE watched;
SELECT count(*) FROM w.rowlog e WHERE e::text ~ 'secret';

-- A copy that was spelled out has logged in clear, which is said.
CREATE TABLE w.cards2 (id int PRIMARY KEY, number text);
INSERT INTO w.cards2 VALUES (1, 'secret');
BEGIN; DROP TABLE w.cards; ALTER TABLE w.cards2 RENAME TO cards; COMMIT;
TABLE watched;
DROP TABLE w.cards, w.backup;

-- Another role's table needs the same rights as for enable, and gets none.
SET ROLE regress_guest;
CREATE TABLE w.guest AS SELECT 1 AS id;
TABLE watched;
SET ROLE regress_watcher;
SELECT relacl FROM pg_class WHERE oid IN ('w.guest'::regclass, 'w.rowlog'::regclass);
GRANT INSERT ON w.rowlog TO regress_guest;
SET ROLE regress_guest;
TABLE watched;
ALTER DEFAULT PRIVILEGES IN SCHEMA w GRANT SELECT ON TABLES TO regress_watcher;
GRANT SELECT ON w.guest TO regress_watcher;
CREATE TABLE w.guest2 AS SELECT 1 AS id;
CREATE TABLE w.masked_key (password text PRIMARY KEY);
TABLE watched;
RESET ROLE;
SELECT table_name, active_role FROM w.rowlog WHERE table_name ~ 'guest';
DROP TABLE w.guest, w.guest2, w.masked_key;

-- A row that cannot be logged is not written.
SET ROLE regress_watcher;
SELECT rowlog.watch_schema('w', args => '{require=>author}');
CREATE TABLE w.anonymous AS SELECT 1 AS id;

-- A script made from a dump is left to create its own triggers.
SET check_function_bodies = off;
SET row_security = off;
CREATE TABLE w.dumped (id int);
RESET check_function_bodies;
RESET row_security;
TABLE watched;
DROP TABLE w.dumped;

-- The watch follows its schema, and ends with it.
RESET ROLE;
ALTER SCHEMA w RENAME TO w2;
ALTER SCHEMA w2 OWNER TO regress_guest;
SET ROLE regress_watcher;
ALTER SCHEMA w2 OWNER TO regress_watcher;
SET ROLE regress_guest;
CREATE TABLE w2.still (id int);
SELECT rowlog.unwatch_schema('w2');
CREATE TABLE w2.after (id int);
TABLE watched;
RESET ROLE;
SET client_min_messages = warning;
DROP SCHEMA w2 CASCADE;
CREATE SCHEMA w;
SELECT rowlog.watch_schema('w');
DROP SCHEMA w;
CREATE SCHEMA w CREATE TABLE fresh (id int);
TABLE watched;

-- A child that CREATE SCHEMA makes elsewhere goes with its parent too.
SELECT rowlog.watch_schema('w');
CREATE SCHEMA w2 CREATE TABLE child () INHERITS (w.fresh);
TABLE watched;

-- It hides what the watch hides, though its parent does not.
SELECT rowlog.watch_schema('w', args => '{mask=>pin}');
CREATE TABLE w.child (pin int) INHERITS (w.fresh);

-- The watch follows its log.
ALTER TABLE w.rowlog RENAME TO trail;
ALTER TABLE w.trail SET SCHEMA elsewhere;
ALTER SCHEMA elsewhere RENAME TO audit;
CREATE TABLE w.last (id int);
TABLE watched;

DROP SCHEMA w, w2, audit CASCADE;
DROP VIEW watched;
DROP TABLE passing;
DROP OWNED BY regress_watcher, regress_guest;
DROP ROLE regress_watcher, regress_guest;
