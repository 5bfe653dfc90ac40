-- pg_read_all_data reads no log past a logged table's row security, and grants on the log work.
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_policy_owner;
CREATE ROLE regress_policy_keeper;
CREATE ROLE regress_policy_granted;
CREATE ROLE regress_policy_friend;
CREATE ROLE regress_policy_all IN ROLE pg_read_all_data;
CREATE ROLE regress_policy_both IN ROLE pg_read_all_data, regress_policy_granted;
CREATE SCHEMA log_policy;
GRANT ALL ON SCHEMA log_policy TO PUBLIC;
SET search_path = log_policy, public;

-- What each role sees of a table: the granted one, pg_read_all_data, and one that is both.
CREATE FUNCTION seen(tbl regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    role text;
    shown text;
    result text;
BEGIN
    FOREACH role IN ARRAY '{granted,all,both}'::text[] LOOP
        EXECUTE 'SET LOCAL ROLE regress_policy_' || role;
        BEGIN
            EXECUTE format('SELECT string_agg(data_new -> ''v'', '' '' ORDER BY id) FROM %s', tbl) INTO shown;
        EXCEPTION WHEN insufficient_privilege THEN
            shown := 'denied';
        END;
        result := concat_ws('; ', result, role || ': ' || coalesce(shown, 'nothing'));
    END LOOP;
    RETURN result;
END $$;

SET ROLE regress_policy_keeper;
SELECT rowlog.create_log(), rowlog.create_log('earlier');
GRANT INSERT ON rowlog, earlier TO regress_policy_owner, regress_policy_all;
GRANT SELECT ON rowlog, earlier TO regress_policy_granted;
SET ROLE regress_policy_owner;
CREATE TABLE open (id integer PRIMARY KEY, v text);
CREATE TABLE closed (id integer PRIMARY KEY, v text);
GRANT SELECT ON open, closed TO regress_policy_keeper, regress_policy_granted;
SELECT rowlog.enable('open'), rowlog.enable('closed', 'rowlog=>earlier');
INSERT INTO closed VALUES (0, 'older');
SELECT rowlog.enable('closed', 'rowlog=>rowlog');
SELECT now() AS start \gset
INSERT INTO open VALUES (1, 'open');
INSERT INTO closed VALUES (1, 'secret');
RESET ROLE;
SELECT seen('rowlog'), relrowsecurity FROM pg_class WHERE oid = 'rowlog'::regclass;

-- The table's owner does not own the logs.
SET ROLE regress_policy_owner;
ALTER TABLE closed ENABLE ROW LEVEL SECURITY;
INSERT INTO closed VALUES (2, 'later');
RESET ROLE;
SELECT seen('rowlog');
SELECT seen('earlier');
SET ROLE regress_policy_all;
SELECT table_name FROM data_op_log;
SELECT DISTINCT table_name FROM transaction_details;
SELECT count(*) FROM rowlog.history('closed', 1);
SELECT count(*) FROM rowlog.as_of(NULL::open, :'start');
CREATE VIEW lent AS TABLE rowlog;
GRANT SELECT ON lent TO PUBLIC;
SET ROLE regress_policy_friend;
SELECT DISTINCT table_name FROM lent;
SET ROLE regress_policy_granted;
SELECT count(*) FROM rowlog.as_of(NULL::open, :'start');
SET ROLE regress_policy_both;
SELECT count(*) FROM rowlog.as_of(NULL::open, :'start');
RESET ROLE;
DROP VIEW lent;

-- The log's owner can open it again, and it stays so.
ALTER TABLE earlier DISABLE ROW LEVEL SECURITY;
ALTER TABLE closed ENABLE ROW LEVEL SECURITY;
SELECT seen('earlier');

-- Row security of the log's own takes the place of rowlog's.
ALTER TABLE earlier ENABLE ROW LEVEL SECURITY;
SELECT seen('earlier');
BEGIN;
CREATE POLICY mine ON rowlog USING (pk = '2');
SELECT seen('rowlog');
ROLLBACK;

-- A dropped table's entries stay hidden.
DROP TABLE closed;
SELECT seen('rowlog');

-- A table that has row security first, dklab's log, and partitions of any age.
CREATE TABLE parted (id bigserial, stamp timestamptz, author bigint, rel regclass, data_old hstore,
                     data_new hstore, operation rowlog.enum_tg_op, pk bigint) PARTITION BY RANGE (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (1) TO (2);
GRANT SELECT ON parted TO regress_policy_granted;
CREATE TABLE closed (id integer PRIMARY KEY, v text);
ALTER TABLE closed ENABLE ROW LEVEL SECURITY;
CREATE TRIGGER t AFTER INSERT ON closed FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud('rowlog=>parted');
CREATE TABLE parted_2 PARTITION OF parted FOR VALUES FROM (2) TO (3);
CREATE TABLE parted_3 (LIKE parted);
ALTER TABLE parted ATTACH PARTITION parted_3 DEFAULT;
INSERT INTO closed VALUES (1, 'a'), (2, 'b'), (3, 'c');
SELECT rowlog.create_log('parted');
SELECT tbl, seen(tbl) FROM unnest('{parted,parted_1,parted_2,parted_3}'::regclass[]) tbl;

-- One trigger that makes its own log, and a migration that has a dump's settings.
CREATE SCHEMA log_policy_one;
CREATE TABLE log_policy_one.t (id integer PRIMARY KEY, v text);
ALTER TABLE log_policy_one.t ENABLE ROW LEVEL SECURITY;
CREATE TRIGGER t AFTER INSERT ON log_policy_one.t FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
INSERT INTO log_policy_one.t VALUES (1, 'secret');
SELECT seen('log_policy_one.rowlog');
DROP SCHEMA log_policy_one CASCADE;
CREATE TABLE migrated (id integer PRIMARY KEY, v text);
SELECT rowlog.create_log('migrated_log'), rowlog.enable('migrated', 'rowlog=>migrated_log');
INSERT INTO migrated VALUES (1, 'secret');
BEGIN;
SET LOCAL check_function_bodies = off;
SET LOCAL row_security = off;
ALTER TABLE migrated ENABLE ROW LEVEL SECURITY;
ALTER TABLE parted DETACH PARTITION parted_3;
CREATE TABLE parted_4 PARTITION OF parted DEFAULT;
COMMIT;
INSERT INTO closed VALUES (4, 'd');
SELECT seen('migrated_log'), seen('parted_4');

-- A stranger can neither give a log row security nor take its policies away.
SELECT rowlog.create_log('bare');
SET ROLE regress_policy_friend;
CREATE TEMP TABLE migrated_log (id integer PRIMARY KEY);
INSERT INTO migrated_log VALUES (1);
BEGIN;
ALTER TABLE migrated_log ENABLE ROW LEVEL SECURITY,
    ALTER id TYPE bigint USING length(set_config('search_path', 'log_policy, pg_temp', true));
COMMIT;
DROP TABLE pg_temp.migrated_log;
CREATE TABLE strangers (id integer PRIMARY KEY);
ALTER TABLE strangers ENABLE ROW LEVEL SECURITY;
SET check_function_bodies = off;
CREATE TRIGGER t AFTER INSERT ON strangers FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud('rowlog=>bare');
RESET check_function_bodies;
RESET ROLE;
SELECT relname, relrowsecurity, (SELECT count(*) FROM pg_policy WHERE polrelid = c.oid)
FROM pg_class c WHERE oid IN ('bare'::regclass, 'migrated_log'::regclass) ORDER BY 1;

DROP SCHEMA log_policy CASCADE;
DROP ROLE regress_policy_owner, regress_policy_keeper, regress_policy_granted, regress_policy_friend,
    regress_policy_all, regress_policy_both;
