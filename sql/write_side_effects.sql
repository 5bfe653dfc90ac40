-- A logged write leaves the writer's session as an unlogged one would, and a log's defaults give
-- what they would in an INSERT.
\set SHOW_CONTEXT never
CREATE SCHEMA write_side_effects;
SET search_path = write_side_effects, public;
CREATE TABLE t (id int PRIMARY KEY);
SELECT rowlog.enable('t');
CREATE SEQUENCE mine;
CREATE SEQUENCE theirs START 500;

-- A default's own sequence, of any width, does not show in currval() or lastval().
ALTER TABLE rowlog ADD n int DEFAULT nextval('theirs'), ADD small smallint GENERATED ALWAYS AS IDENTITY;
DISCARD SEQUENCES;
SELECT setval('mine', 10);
INSERT INTO t VALUES (1), (2);
SELECT currval('mine');
SELECT lastval();
SELECT pk, n, small FROM rowlog ORDER BY id;
ALTER SEQUENCE theirs RESTART 2147483648;
INSERT INTO t VALUES (3);
ALTER TABLE rowlog DROP n, DROP small;

-- The first entry is like the second, also beside code that needs a safe search_path.
TRUNCATE t, rowlog;
ALTER TABLE rowlog ADD here text DEFAULT current_schema();
INSERT INTO t VALUES (1), (2);
ALTER TABLE rowlog ADD same_id bigint;
ALTER TABLE rowlog ALTER same_id SET DEFAULT currval('rowlog_id_seq');
INSERT INTO t VALUES (3), (4);
SELECT pk, here, same_id = id AS same_id FROM rowlog WHERE operation = 'INSERT' ORDER BY id;
SELECT currval('mine');
ALTER TABLE rowlog DROP here, DROP same_id;

-- A trigger on the log may use sequences, and then fail.
CREATE FUNCTION count_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    ASSERT currval('write_side_effects.rowlog_id_seq') = NEW.id;
    PERFORM nextval('write_side_effects.theirs');
    RETURN CASE WHEN 1 / NEW.pk::int IS NOT NULL THEN NEW END;
END $$;
CREATE TRIGGER g BEFORE INSERT ON rowlog FOR EACH ROW EXECUTE FUNCTION count_entry();
SELECT nextval('mine');
INSERT INTO t VALUES (5);
SELECT lastval(), currval('mine');
INSERT INTO t VALUES (0);
SELECT lastval(), currval('mine');
DO $$ BEGIN
    PERFORM nextval('mine');
    INSERT INTO t VALUES (0);
EXCEPTION WHEN division_by_zero THEN
    RAISE NOTICE 'lastval is %', lastval();
END $$;
DISCARD SEQUENCES;
INSERT INTO t VALUES (0);
SELECT lastval();
DROP TRIGGER g ON rowlog;

-- A key that the log's index cannot hold fails the change, and the error says what to do.
CREATE TABLE long_keys (id text);
SELECT rowlog.enable('long_keys');
DO $$
DECLARE
    hint text;
BEGIN
    INSERT INTO long_keys SELECT string_agg(md5(i::text), '') FROM generate_series(1, 100) i;
EXCEPTION WHEN program_limit_exceeded THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE NOTICE '%', hint;
END $$;

-- The module may first be loaded inside a parallel query.
CREATE TABLE numbers AS SELECT to_jsonb(i) AS j FROM generate_series(1, 100) i;
CREATE FUNCTION differs(a jsonb) RETURNS boolean PARALLEL SAFE IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RETURN rowlog.json_diff(a, '1') IS NOT NULL; END $$;
\c
SET search_path = write_side_effects, public;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers = 0;  -- so that the leader does the work
SET rowlog.author = 'ana';
SELECT count(*) FROM numbers WHERE differs(j);
INSERT INTO t VALUES (6);
SELECT author FROM rowlog WHERE pk = '6';

-- A cascade is put down to the role that ran the statement, also as a connection's first write.
CREATE TABLE parent (id int PRIMARY KEY);
CREATE TABLE child (id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE);
INSERT INTO parent VALUES (1), (2), (3);
INSERT INTO child TABLE parent;
SELECT rowlog.enable('child');
CREATE ROLE regress_deleter;
CREATE ROLE regress_definer;
GRANT USAGE ON SCHEMA write_side_effects TO PUBLIC;
GRANT SELECT, DELETE ON parent TO PUBLIC;
CREATE FUNCTION remove(int) RETURNS void SECURITY DEFINER LANGUAGE sql
    AS 'DELETE FROM write_side_effects.parent WHERE id = $1';
ALTER FUNCTION remove OWNER TO regress_definer;
\c
SET search_path = write_side_effects, public;
SET ROLE regress_deleter;
DELETE FROM parent WHERE id = 1;
DELETE FROM parent WHERE id = 2;
SELECT remove(3);
RESET ROLE;
SELECT pk, active_role FROM rowlog WHERE table_name = 'child' ORDER BY id;

SET client_min_messages = warning;
DROP SCHEMA write_side_effects CASCADE;
DROP ROLE regress_deleter, regress_definer;
