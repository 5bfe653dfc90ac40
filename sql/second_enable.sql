-- What a second enable() keeps, hidden columns that older entries hold, and the warnings of status.
CREATE SCHEMA again;
CREATE SCHEMA again_audit;
SET search_path = again, public;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text, editor text);
CREATE VIEW options AS SELECT rel, log, args, warnings FROM rowlog.status
    WHERE logged AND rel IN (SELECT oid FROM pg_class WHERE relnamespace = 'again'::regnamespace) ORDER BY rel::text;
SELECT rowlog.create_log('again_audit.rowlog'), rowlog.create_log();

-- The log, the author, require and the hidden columns stay; all else is replaced.
SELECT rowlog.enable('t', 'rowlog=>again_audit.rowlog', 'author=>editor', 'require=>author', 'mask=>a', 'exclude=>c', 'nodiff=>b');
SELECT rowlog.enable('t', 'mask=>b');
INSERT INTO t VALUES (1, 'secret', 'secret', 'secret', 'ana');
SELECT author, data_new FROM again_audit.rowlog;
TABLE options;

-- diff=>* names no column.  A dropped column's mask waits for its return.
ALTER TABLE t DROP b;
SELECT rowlog.enable('t', 'diff=>*');
TABLE options;

-- Each can be undone, in any letter case.
SELECT rowlog.enable('t', 'rowlog=>rowlog', 'author=>""', 'require=>""', 'with=>A', 'mask=>c');
TABLE options;
SELECT reason FROM rowlog.gaps WHERE schema_name = 'again';
DROP TABLE t;

-- A column that is filled from a masked one, and then takes its name.
CREATE TABLE users (id int PRIMARY KEY, pw text, note text);
SELECT rowlog.enable('users', 'mask=>pw');
INSERT INTO users VALUES (1, 'secret', NULL);
ALTER TABLE users ADD _new_pw text;
UPDATE users SET _new_pw = pw;
ALTER TABLE users DROP pw;
ALTER TABLE users RENAME _new_pw TO pw;
ALTER TABLE users RENAME pw TO password;
TABLE options;
SELECT rowlog.erase_column('users', 'password');
TABLE options;
SELECT count(*) FROM rowlog e WHERE e::text ~ 'secret';

-- A mask that comes late is noticed only if there was a value.
SELECT rowlog.enable('users', 'mask=>note');
SELECT rowlog.enable('users', 'diff=>*', 'diff=>note');
UPDATE users SET note = 'private';
SELECT rowlog.disable('users');
SELECT rowlog.enable('users', 'exclude=>note');
TABLE options;
DROP TABLE users;

-- Of two columns that differ only in case, one does not inherit the other's arguments.
CREATE TABLE twins (id int PRIMARY KEY, pin text, "PIN" text);
SELECT rowlog.enable('twins', 'exclude=>PIN');
ALTER TABLE twins DROP "PIN";
INSERT INTO twins VALUES (1, 'logged');
SELECT rowlog.enable('twins');
INSERT INTO twins VALUES (2, 'logged');
ALTER TABLE twins ADD "PIN" text;
INSERT INTO twins VALUES (3, 'logged', 'secret');
SELECT data_new FROM rowlog WHERE table_name = 'twins' ORDER BY id;

-- A healthy schema gives the monitoring query no row.  A view may be renamed, but not dropped.
CREATE VIEW amiss AS SELECT rel, warnings FROM rowlog.status JOIN pg_class c ON c.oid = rel
    WHERE (NOT logged OR warnings <> '{}') AND relnamespace::regnamespace::text ~ '^again';
ALTER VIEW data_op_log RENAME TO changes;
TABLE amiss;
DROP VIEW transaction_details;
TABLE amiss;

-- A partitioned log needs a partition for now.
CREATE TABLE parted (id bigserial, stamp timestamptz NOT NULL, author text, rel regclass,
    data_old hstore, data_new hstore, operation text, pk text) PARTITION BY RANGE (stamp);
CREATE TABLE parted_past PARTITION OF parted FOR VALUES FROM ('2000-01-01') TO ('2001-01-01');
SELECT rowlog.create_log('parted'), rowlog.enable('twins', 'rowlog=>parted');
TABLE amiss;
CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
TABLE amiss;

-- Entries that move out of the default partition, as pg_partman moves them, are not lost.
SELECT clock_timestamp() AS before \gset
UPDATE twins SET pin = 'later';
CREATE PROCEDURE move_entries(all_of_them boolean) LANGUAGE plpgsql AS $$
BEGIN
    CREATE TEMP TABLE moving (LIKE parted) ON COMMIT DROP;
    WITH gone AS (DELETE FROM parted_rest RETURNING *) INSERT INTO moving TABLE gone;
    IF all_of_them THEN
        CREATE TABLE parted_now PARTITION OF parted FOR VALUES FROM ('2001-01-01') TO ('3000-01-01');
    END IF;
    INSERT INTO parted SELECT * FROM moving WHERE all_of_them OR pk <> '2';
END $$;
\set VERBOSITY terse
CALL move_entries(true);
SELECT id, pin FROM rowlog.as_of(NULL::twins, :'before', partial => true) ORDER BY id;
SELECT count(*) FROM parted_now;
DROP TABLE parted_now;
SELECT clock_timestamp() AS before \gset
UPDATE twins SET pin = 'last';
CALL move_entries(false);
SELECT id, pin FROM rowlog.as_of(NULL::twins, :'before', partial => true);

-- A partition of the log that could lose entries unnoticed is a gap too.
ALTER TABLE parted_rest DISABLE TRIGGER ALL;
ALTER TABLE parted_rest ENABLE TRIGGER ALL;
SELECT reason, ended_at IS NOT NULL FROM rowlog.gaps WHERE table_name = 'twins' AND started_at > :'before';

SET client_min_messages = warning;
DROP SCHEMA again, again_audit CASCADE;
