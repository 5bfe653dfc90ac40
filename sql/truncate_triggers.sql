-- No row leaves by TRUNCATE without an entry, whatever other TRUNCATE triggers do.
\set VERBOSITY terse
CREATE SCHEMA truncate_triggers;
SET search_path = truncate_triggers, public;
CREATE TABLE t (id int PRIMARY KEY, v text);
CREATE TABLE other ();
SELECT rowlog.enable('t');
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE TG_ARGV[0]; RETURN NULL; END $$;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT operation, pk FROM e ORDER BY id'
INSERT INTO t VALUES (1);

-- A trigger that fires before rowlog's, or after the truncation, is free.
CREATE TRIGGER a BEFORE TRUNCATE ON t EXECUTE FUNCTION run('INSERT INTO t VALUES (2)');
CREATE TRIGGER seed AFTER TRUNCATE ON t EXECUTE FUNCTION run('INSERT INTO t VALUES (3); UPDATE t SET v = 1');
TRUNCATE t;
BEGIN;
TRUNCATE t;
TRUNCATE t;
CLUSTER t USING t_pkey;
COMMIT;
:entries;
DROP TRIGGER a ON t;

-- One that fires in between fails the command: for each kind of change, and from another table.
CREATE TRIGGER z BEFORE TRUNCATE ON t EXECUTE FUNCTION run('INSERT INTO t VALUES (4)');
TRUNCATE t;
CREATE OR REPLACE TRIGGER z BEFORE TRUNCATE ON t EXECUTE FUNCTION run('UPDATE t SET v = 2');
TRUNCATE t;
DROP TRIGGER z ON t;
CREATE TRIGGER z BEFORE TRUNCATE ON other EXECUTE FUNCTION run('DELETE FROM t');
TRUNCATE t, other;
TRUNCATE other, t;
:entries;

-- Also where the empty table is truncated in place, and a seed row takes the lost row's place.
BEGIN;
DROP TRIGGER seed ON t;
TRUNCATE t;
CREATE TRIGGER z BEFORE TRUNCATE ON t EXECUTE FUNCTION run('INSERT INTO t VALUES (4)');
CREATE TRIGGER seed AFTER TRUNCATE ON t EXECUTE FUNCTION run('INSERT INTO t VALUES (4)');
TRUNCATE t;
ROLLBACK;

-- A change that was rolled back does not count.
CREATE TRIGGER z BEFORE TRUNCATE ON t EXECUTE FUNCTION run(
    'DO $$ BEGIN INSERT INTO t VALUES (4); RAISE $m$no$m$; EXCEPTION WHEN raise_exception THEN END $$');
TRUNCATE t;
:entries;

-- The TRUNCATE may be what loads the module.
CREATE OR REPLACE TRIGGER z BEFORE TRUNCATE ON t EXECUTE FUNCTION run('INSERT INTO t VALUES (4)');
\c
SET search_path = truncate_triggers, public;
TRUNCATE t;
TABLE t;
:entries;

SET client_min_messages = warning;
DROP SCHEMA truncate_triggers CASCADE;
