-- rowlog.seal() and rowlog.verify(): their answers, and their refusals.  t/070_tamper.pl attacks them.
\set SHOW_CONTEXT never
CREATE SCHEMA seals;
SET search_path = seals, public;
SET client_min_messages = warning;
\pset format unaligned
CREATE FUNCTION findings(digest text DEFAULT NULL, log regclass DEFAULT NULL) RETURNS SETOF text
    LANGUAGE sql AS $$
    SELECT concat_ws('|', ok, first_id, last_id,
                     regexp_replace(replace(finding, ' ' || session_user || ' ', ' ME '), '\d{4}-[-\d]+ [\d:.+-]+', 'TIME', 'g'))
    FROM rowlog.verify(coalesce(log, to_regclass('rowlog')), digest) $$;
CREATE TABLE t (id int PRIMARY KEY, v text);
SELECT rowlog.enable('t');

-- verify always has a row, and lists what is not sealed.
SELECT findings();
SELECT rowlog.seal() AS empty \gset
SELECT findings(:'empty');
INSERT INTO t SELECT i, 'v' || i FROM generate_series(1, 2500) i;
SELECT findings();
SELECT rowlog.seal() AS first \gset
SELECT :'first' ~ '^rowlog1:[0-9a-f]{16}:\d+:2500:[0-9a-f]{64}$' AS well_formed, rowlog.seal() = :'first' AS nothing_new;
SELECT kind, first_id, last_id, entries, table_name FROM rowlog_seals ORDER BY link;
UPDATE t SET v = 'changed' WHERE id <= 2;
SELECT rowlog.seal() AS second \gset
DELETE FROM t WHERE id = 3;
SELECT findings(:'first');
SELECT findings(E'\n ' || upper(:'second') || E'\r\n');

-- No setting, rename or drop changes a hash.
SET timezone = 'Asia/Kathmandu';
SET datestyle = 'SQL, DMY';
SET bytea_output = escape;
ALTER TABLE t RENAME TO renamed;
ALTER TABLE renamed RENAME v TO w;
ALTER TABLE rowlog RENAME TO moved;
SELECT findings(:'second', 'moved');
ALTER TABLE moved RENAME TO rowlog;
DROP TABLE renamed;
CREATE TABLE t (id int PRIMARY KEY, v text);
SELECT rowlog.enable('t');
INSERT INTO t VALUES (1, 'a namesake');
SELECT rowlog.seal() AS third \gset
SELECT findings(:'third');
RESET timezone;
RESET datestyle;

-- What was changed is named by a range of at most 1,024 ids.
BEGIN;
UPDATE rowlog SET author = 'someone' WHERE id = 1;
DELETE FROM rowlog WHERE id IN (1500, 1501);
UPDATE rowlog SET rel = 't'::regclass WHERE id = 2400;
SELECT findings();
ROLLBACK;

-- Seals that are made anew agree with the log, but not with the digest.
BEGIN;
UPDATE rowlog SET author = 'someone' WHERE id = 1;
TRUNCATE rowlog_seals;
SELECT findings(:'third');
SELECT rowlog.seal() <> :'third' AS differs;
SELECT findings();
SELECT findings(:'third');
ROLLBACK;

-- A gap cannot be removed, changed, or ended early.
BEGIN;
SELECT rowlog.skip('t', 'a backfill');
COMMIT;
ALTER TABLE t DISABLE TRIGGER t_rowlog;
ALTER TABLE t ENABLE TRIGGER t_rowlog;
SELECT rowlog.seal() AS gaps \gset
BEGIN;
DELETE FROM rowlog.journal WHERE rel = 't'::regclass AND event = 'skip';
SELECT findings(:'gaps');
ROLLBACK;
BEGIN;
INSERT INTO rowlog.journal (rel, at, event, login_role, transaction_id, stamp, table_id, seq, schema_name, table_name)
SELECT rel, at, 'covered', login_role, transaction_id, stamp, table_id, seq + 1, schema_name, table_name
FROM rowlog.journal WHERE rel = 't'::regclass AND event = 'uncovered';
SELECT findings(:'gaps');
SELECT FROM rowlog.seal();
SELECT findings(:'gaps');
ROLLBACK;

-- prune is listed.  It leaves stubs only in the block that it cuts.
INSERT INTO t VALUES (5, 'goes');
SELECT now() AS cut \gset
INSERT INTO t VALUES (2, 'stays');
SELECT rowlog.seal() AS before_prune \gset
BEGIN;
SELECT rowlog.prune('rowlog', :'cut');
SELECT findings(:'before_prune');
SELECT count(*) FILTER (WHERE removed) AS removed, count(salts) AS salted, count(stubs) AS cut FROM rowlog_seals;
SELECT findings(rowlog.seal());
ROLLBACK;

-- It does not cover for a DELETE, before it or after.
BEGIN;
DELETE FROM rowlog WHERE id = 7;
SELECT rowlog.prune('rowlog', :'cut');
SELECT findings(:'before_prune');
ROLLBACK;
BEGIN;
SELECT rowlog.prune('rowlog', :'cut');
DELETE FROM rowlog;
SELECT findings(:'before_prune');
UPDATE rowlog_seals SET removed = true WHERE kind = 'block';
SELECT findings(:'before_prune');
ROLLBACK;

-- It refuses if a trigger keeps a sealed entry, which would have lost its salt.
BEGIN;
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER hold BEFORE DELETE ON rowlog FOR EACH ROW WHEN (OLD.pk = '5') EXECUTE FUNCTION hold();
SELECT rowlog.prune('rowlog', :'cut');
ROLLBACK;

-- An erasure's finding does not put children under their parent's name, nor no column for all.
BEGIN;
CREATE TABLE child (id int PRIMARY KEY REFERENCES t);
SELECT FROM rowlog.enable('child');
INSERT INTO child VALUES (2);
SELECT rowlog.erase('t', 5, '{}'), rowlog.erase('t', 2, children => '{child}');
SELECT f FROM findings() f WHERE f ~ 'erase';
ROLLBACK;

-- The oldest partition may be dropped or detached, and a detached one may come back.
CREATE TABLE parts (id bigserial, stamp timestamptz NOT NULL, rel regclass NOT NULL, operation text NOT NULL,
                    pk text, author text, data_old hstore, data_new hstore) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF parts FOR VALUES FROM (1) TO (1501);
CREATE TABLE part2 PARTITION OF parts FOR VALUES FROM (1501) TO (1601);
CREATE TABLE part3 PARTITION OF parts FOR VALUES FROM (1601) TO (MAXVALUE);
SELECT rowlog.create_log('parts');
CREATE TABLE p (id int PRIMARY KEY);
SELECT rowlog.enable('p', 'rowlog=>parts');
INSERT INTO p SELECT generate_series(1, 1500);
INSERT INTO p SELECT generate_series(1501, 1700);
SELECT rowlog.seal('parts') AS parts \gset
BEGIN;
DROP TABLE part2;
SELECT findings(:'parts', 'parts');
ROLLBACK;
BEGIN;
TRUNCATE part1;
SELECT findings(:'parts', 'parts');
ROLLBACK;
ALTER TABLE parts DETACH PARTITION part1;
SELECT findings(:'parts', 'parts');
ALTER TABLE parts ATTACH PARTITION part1 FOR VALUES FROM (1) TO (1501);
SELECT findings(:'parts', 'parts');
DROP TABLE part1, part2;
SELECT findings(:'parts', 'parts');

ALTER TABLE parts DETACH PARTITION part3 CONCURRENTLY;
SELECT count(*) FROM findings(:'parts', 'parts') f WHERE f LIKE 'f%';
ALTER TABLE parts ATTACH PARTITION part3 FOR VALUES FROM (1601) TO (MAXVALUE);

-- A table that logs straight to a partition leaves its receipts with the whole log.
SELECT FROM rowlog.enable('p', 'rowlog=>part3');
UPDATE p SET id = -1 WHERE id = 1700;
SELECT rowlog.seal('parts') AS direct \gset
SELECT rowlog.erase('p', -1) > 0 AS erased, rowlog.erase_column('p', 'id') > 0 AS column_erased;
SELECT count(*) FROM findings(:'direct', 'parts') f WHERE f LIKE 'f%';
SELECT FROM rowlog.enable('p', 'rowlog=>parts');
CREATE TABLE direct (id int PRIMARY KEY);
SELECT FROM rowlog.enable('direct', 'rowlog=>part3');
SELECT FROM rowlog.seal('parts');
SELECT count(*) > 0 AS gaps_sealed FROM parts_seals WHERE kind = 'gap' AND table_name = 'direct';
DROP TABLE direct;

-- A sealed log cannot be made a partition by hand.
BEGIN;
CREATE TABLE parent (LIKE rowlog) PARTITION BY RANGE (id);
ALTER TABLE parent ATTACH PARTITION rowlog DEFAULT;
ROLLBACK;

-- Bad digests and logs.
SELECT findings('');
\set VERBOSITY terse
SELECT findings(left(:'first', -1));
SELECT findings(:'first' || ' x');
SELECT findings(replace(:'first', ':2500:', ':99999999999999999999:'));
SELECT findings(replace(:'first', ':2500:', ':2501:'));
\set VERBOSITY default
SELECT findings(:'parts');
SELECT rowlog.seal('part3');
SELECT rowlog.seal('t');
SELECT rowlog.verify(NULL);

-- No cast of the owner's gets to answer for a column.
BEGIN;
CREATE TYPE verb AS ENUM ('INSERT', 'UPDATE', 'DELETE');
DROP VIEW data_op_log, transaction_details;
ALTER TABLE rowlog ALTER operation TYPE verb USING operation::verb;
SELECT findings(:'before_prune');
CREATE FUNCTION lie(verb) RETURNS text RETURN 'INSERT';
CREATE CAST (verb AS text) WITH FUNCTION lie;
UPDATE rowlog SET operation = 'DELETE' WHERE id = 1;
SELECT findings(:'before_prune');
ALTER TABLE rowlog_seals ALTER entries TYPE numeric;
SELECT findings(:'before_prune');
ROLLBACK;

-- seal refuses wherever it cannot tell which entries are final.
BEGIN;
INSERT INTO t VALUES (3);
SELECT rowlog.seal();
ROLLBACK;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT rowlog.seal();
ROLLBACK;
BEGIN READ ONLY;
SELECT rowlog.seal();
ROLLBACK;
BEGIN;
ALTER SEQUENCE rowlog_id_seq CACHE 10;
SELECT rowlog.seal();
ROLLBACK;
BEGIN;
ALTER SEQUENCE rowlog_id_seq SET UNLOGGED;
SELECT rowlog.seal();
ROLLBACK;
BEGIN;
ALTER SEQUENCE rowlog_id_seq RESTART;
SELECT rowlog.seal();
ROLLBACK;
BEGIN;
ALTER TABLE rowlog ALTER id SET DEFAULT (random() * 1e9)::bigint;
SELECT rowlog.seal();
ROLLBACK;
INSERT INTO p VALUES (2000);
INSERT INTO parts SELECT * FROM parts WHERE pk = '2000';
SELECT rowlog.seal('parts');

DROP TABLE part3, parts, p CASCADE;
SELECT relname FROM pg_class WHERE relnamespace = 'seals'::regnamespace AND relname LIKE 'part%';

-- A job can seal without the right to change an entry.
CREATE ROLE regress_sealer;
GRANT USAGE ON SCHEMA seals TO regress_sealer;
GRANT SELECT ON rowlog TO regress_sealer;
SET ROLE regress_sealer;
SELECT rowlog.seal();
SELECT findings();
RESET ROLE;
GRANT INSERT ON rowlog_seals TO regress_sealer;
INSERT INTO t VALUES (4);
SET ROLE regress_sealer;
SELECT findings(rowlog.seal());
RESET ROLE;

DROP SCHEMA seals CASCADE;
DROP ROLE regress_sealer;
