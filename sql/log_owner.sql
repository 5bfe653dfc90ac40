-- An entry is written as the log's owner, and the writer learns and loses nothing by it.
\set SHOW_CONTEXT never
CREATE SCHEMA log_owner;
SET search_path = log_owner, public;
CREATE ROLE regress_log_keeper;
CREATE ROLE regress_table_owner;
CREATE ROLE regress_row_writer;
GRANT ALL ON SCHEMA log_owner TO PUBLIC;
SET ROLE regress_log_keeper;
SELECT rowlog.create_log();
SET ROLE regress_table_owner;
CREATE TABLE t (id serial PRIMARY KEY, a text, secret text DEFAULT 'say "open sesame"');
GRANT INSERT (a), UPDATE (a), SELECT (id, a) ON t TO regress_row_writer;
GRANT USAGE ON t_id_seq TO regress_row_writer;
CREATE FUNCTION add_row() RETURNS void SECURITY DEFINER LANGUAGE sql AS $$
    INSERT INTO log_owner.t (a) VALUES ('definer') $$;

-- Both owners must agree.
SELECT rowlog.enable('t');
RESET ROLE;
GRANT INSERT ON rowlog TO regress_table_owner;
SELECT rowlog.enable('t');
CREATE ROLE regress_table_reader ROLE regress_log_keeper;
GRANT SELECT ON t TO regress_table_reader;
SELECT rowlog.enable('t');

-- The writer needs no right on the log and has none.  The entry names its roles.
ALTER TABLE rowlog ADD written_as text DEFAULT current_user;
SET SESSION AUTHORIZATION regress_row_writer;
INSERT INTO t (a) VALUES ('login');
SELECT add_row();
TABLE rowlog;
DELETE FROM rowlog;
RESET SESSION AUTHORIZATION;
SET ROLE regress_row_writer;
INSERT INTO t (a) VALUES ('set role');
RESET ROLE;
SELECT data_new -> 'a' AS a, nullif(login_role, session_user) AS login_role, active_role, written_as
FROM rowlog ORDER BY id;

-- An open connection notices that a right is gone.
BEGIN;
REVOKE regress_table_reader FROM regress_log_keeper;
INSERT INTO t (a) VALUES ('refused');
ROLLBACK;

-- lastval() is the writer's own: undefined at first, then the new row's id.
SELECT setval('rowlog_id_seq', 1000);
DISCARD SEQUENCES;
UPDATE t SET a = 'x' WHERE id = 1;
SELECT lastval();
INSERT INTO t DEFAULT VALUES RETURNING id;
SELECT lastval();

-- Code on the log has a safe search_path, and leaves no trace in the writer's connection.
SET ROLE regress_log_keeper;
CREATE SEQUENCE counter START 5000;
CREATE FUNCTION busy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'as % with %', current_user, current_setting('search_path');
    PERFORM nextval('log_owner.counter'), set_config('work_mem', '77MB', false),
            set_config('rowlog.author', 'the log', true);
    IF NEW.data_new OPERATOR(public.->) 'a' = 'fail' THEN
        RAISE 'the log is closed';
    ELSIF NEW.data_new OPERATOR(public.->) 'a' = 'temp' THEN
        CREATE TEMP TABLE left_behind ();
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER busy BEFORE INSERT ON rowlog FOR EACH ROW EXECUTE FUNCTION busy();
SET ROLE regress_row_writer;
CREATE VIEW session AS SELECT current_user, current_setting('search_path') AS path,
    current_setting('work_mem') = '77MB' AS work_mem_set, current_setting('rowlog.author') AS author;
BEGIN;
INSERT INTO t (a) VALUES ('fine') RETURNING id;
SELECT lastval(), * FROM session;
SAVEPOINT s;
UPDATE t SET a = 'fail' WHERE id = 1;
ROLLBACK TO s;
TABLE session;
COMMIT;
INSERT INTO t (a) VALUES ('temp');
DISCARD SEQUENCES;
UPDATE t SET a = 'y' WHERE id = 1;
SELECT lastval();
RESET ROLE;
DROP TRIGGER busy ON rowlog;

-- An error keeps its SQLSTATE and constraint, and shows no value.
CREATE FUNCTION failure(OUT state text, OUT "constraint" text, OUT message text, OUT leaks boolean)
    LANGUAGE plpgsql SET role = regress_row_writer AS $$
DECLARE
    detail text; hint text; context text;
BEGIN
    INSERT INTO t (a) VALUES ('o');
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS state = RETURNED_SQLSTATE, "constraint" = CONSTRAINT_NAME, message = MESSAGE_TEXT,
        detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, context = PG_EXCEPTION_CONTEXT;
    leaks := concat(message, detail, hint, context) ~ 'sesam';
END $$;
CREATE FUNCTION fails_after(ddl text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE ddl;
    RAISE '%', (SELECT concat_ws(' / ', state, nullif("constraint", ''), message, CASE WHEN leaks THEN 'LEAK' END)
                FROM failure());
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;
CREATE FUNCTION complain() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$
BEGIN
    EXECUTE format(TG_ARGV[0], NEW.data_new, NEW.data_new -> 'secret');
    RETURN NEW;
END $$;
TRUNCATE rowlog;
SELECT fails_after('ALTER TABLE rowlog ADD ' || addition) FROM (VALUES
    ($$CONSTRAINT never CHECK (false)$$),
    ($$required int NOT NULL$$),
    ($$n int GENERATED ALWAYS AS ((data_new -> 'secret')::int) STORED$$),
    ($$n int GENERATED ALWAYS AS (substr(data_new -> 'secret', 6, 10)::int) STORED$$),
    ($$CHECK ((data_new -> 'secret')::jsonb IS NULL)$$),
    ($$CHECK (1 / (id - id) = 0)$$)
) AS v (addition);
SELECT fails_after(format('CREATE TRIGGER g BEFORE INSERT ON rowlog FOR EACH ROW
                           EXECUTE FUNCTION complain(%L)', statement)) FROM (VALUES
    ($$DO $do$ BEGIN RAISE 'the log is closed' USING DETAIL = %L, HINT = %L; END $do$ $$),
    ($$DO $do$ BEGIN RAISE 'bad: %%', %2$L USING ERRCODE = '23514', CONSTRAINT = 'mine'; END $do$ $$),
    ($$DO $do$ BEGIN RAISE 'bad: %%', slice(%L, '{secret}'); END $do$ $$),
    ($$SELECT %2$I$$),
    ($$SELECT misspelled(%L)$$)
) AS v (statement);

-- It still says where the writer was.
ALTER TABLE rowlog ADD CONSTRAINT never CHECK (false);
\set SHOW_CONTEXT errors
SELECT add_row();
ALTER TABLE rowlog DROP CONSTRAINT never;

-- Forced row security applies to the log's owner.
ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT state, message, leaks FROM failure();
CREATE POLICY anything ON rowlog FOR INSERT WITH CHECK (true);
SELECT state FROM failure();
SELECT count(*) FROM rowlog;

SET client_min_messages = warning;
DROP SCHEMA log_owner CASCADE;
DROP ROLE regress_log_keeper, regress_table_owner, regress_table_reader, regress_row_writer;
