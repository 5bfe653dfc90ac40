-- Each way to misuse the trigger is refused, with the cause.
\set SHOW_CONTEXT never
CREATE SCHEMA misuse;
SET search_path = misuse, public;
CREATE TABLE t (id int PRIMARY KEY, a text, b text, "Twin" int, "TWIN" int);
CREATE VIEW v AS TABLE t;
SELECT rowlog.create_log();

-- The wrong moment.
SELECT rowlog.t_rowlog_aiud();
CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
\set VERBOSITY terse
CREATE TRIGGER g AFTER UPDATE ON t FOR EACH STATEMENT EXECUTE FUNCTION rowlog.t_rowlog_aiud();
CREATE TRIGGER g AFTER TRUNCATE ON t EXECUTE FUNCTION rowlog.t_rowlog_aiud();
CREATE TRIGGER g BEFORE TRUNCATE OR DELETE ON t EXECUTE FUNCTION rowlog.t_rowlog_aiud();
CREATE TRIGGER g INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
\set VERBOSITY default
CREATE TRIGGER g AFTER INSERT ON rowlog FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();

CREATE PROCEDURE try(args text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW
                    EXECUTE FUNCTION rowlog.t_rowlog_aiud(%L)', args);
END $$;

-- Arguments that do not parse.
CALL try('dif=>a');
CALL try('a');
CALL try('diff=a');
CALL try('diff=>a,b');
CALL try('diff=>a diff=>b');
CALL try('diff=>"a');
CALL try('pk=>');
CALL try('diff=>NULL');
CALL try('require=>note');
CALL try('query=>maybe');
CALL try('json=>a');
CALL try('json=>a:list');
CALL try('json=>a:array:id');

-- Unknown columns.
CALL try('diff=>c');
CALL try('mask=>"two words"');
CALL try('always=>*');
CALL try('pk=>ctid');
CALL try('diff=>twin');

-- Contradictions.
CALL try('mask=>id');
CALL try('author=>a, mask=>a');
CALL try('diff=>a, exclude=>a');
CALL try('mask=>a, exclude=>a');
CALL try('author=>a, author=>b');
CALL try('rowlog=>one, rowlog=>two');
CALL try('pk=>"", pk=>id');
CALL try('json=>a:array, json=>a:object');
CALL try('query=>on, mask=>a');
CALL try('query=>on, exclude=>a');

-- Unusable logs.
CALL try('rowlog=>absent');
CALL try('rowlog=>nowhere.rowlog');
CALL try('rowlog=>a.b.c');
CALL try('rowlog=>""');
CALL try('rowlog=>v');
CALL try('rowlog=>t');
CREATE TABLE bad (LIKE rowlog INCLUDING DEFAULTS);
ALTER TABLE bad ALTER data_new TYPE text;
CALL try('rowlog=>bad');
ALTER TABLE bad ALTER data_new TYPE hstore USING '', ADD CONSTRAINT late UNIQUE (id) DEFERRABLE;
CALL try('rowlog=>bad');
ALTER TABLE bad DROP CONSTRAINT late, SET UNLOGGED;
CALL try('rowlog=>bad');
CREATE TEMP TABLE fleeting (LIKE bad);
CALL try('rowlog=>pg_temp.fleeting');

SELECT count(*) AS triggers FROM pg_trigger WHERE tgrelid = 't'::regclass;

-- With check_function_bodies off nothing is checked, created or recorded, and the write fails.
DROP TABLE bad, rowlog CASCADE;
SET check_function_bodies = off;
CALL try('diff=>a');
SELECT to_regclass('misuse.rowlog') AS log, count(*) AS recorded
FROM rowlog.journal WHERE rel = 't'::regclass;
INSERT INTO t VALUES (1);
DROP TRIGGER g ON t;
SELECT rowlog.create_log();
CALL try('diff=>c');
INSERT INTO t VALUES (1);
SELECT logged, warnings FROM rowlog.status WHERE rel = 't'::regclass;
DROP TRIGGER g ON t;
CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
INSERT INTO t VALUES (1);
SELECT count(*) AS written FROM t;

SET client_min_messages = warning;
DROP SCHEMA misuse CASCADE;
