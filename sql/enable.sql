-- Turning logging on and off, and the status view.
\set SHOW_CONTEXT never
CREATE SCHEMA enable;
SET search_path = enable, public;
\set status 'SELECT s.* FROM rowlog.status s JOIN pg_class c ON c.oid = rel WHERE relnamespace = ''enable''::regnamespace AND relname <> ''rowlog'' ORDER BY relname'
CREATE TABLE t (id int PRIMARY KEY, pin text, note text);
CREATE VIEW triggers AS SELECT tgname, tgenabled FROM pg_trigger WHERE tgrelid = 't'::regclass ORDER BY 1;

-- A second call replaces the first, and any trigger made by hand.  It warns if it unmasks.
CREATE TRIGGER by_hand AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud('mask=>pin');
:status;
SELECT rowlog.enable('t', 'exclude=>pin', 'mask=>note');
ALTER TABLE t ENABLE ALWAYS TRIGGER t_rowlog, DISABLE TRIGGER t_rowlog_truncate;
:status;
SELECT rowlog.enable('t', 'diff=>pin');
TABLE triggers;

-- A call that fails leaves the earlier one in force; status gives args as enable() takes them.
SELECT rowlog.enable('t', 'diff => ID, mask=>pin');
SELECT rowlog.enable('t', 'mask=>typo');
SELECT rowlog.enable('t', NULL);
SELECT rowlog.enable(NULL);
SELECT rowlog.enable('triggers');
SELECT rowlog.enable('rowlog');
SELECT rowlog.enable(rel, VARIADIC args) FROM rowlog.status WHERE rel = 't'::regclass;
:status;

-- Only the owner turns it on or off, and status names a writer who can change the log.
CREATE ROLE regress_enable_writer;
GRANT USAGE ON SCHEMA enable TO regress_enable_writer;
GRANT SELECT, INSERT, UPDATE, DELETE ON t, rowlog TO regress_enable_writer;
SET ROLE regress_enable_writer;
SELECT rowlog.enable('t');
SELECT rowlog.disable('t');
:status;
RESET ROLE;
REVOKE ALL ON t, rowlog FROM regress_enable_writer;

-- disable() keeps the entries, and may be repeated.
INSERT INTO t VALUES (1, '1234');
SELECT rowlog.disable('t'), rowlog.disable('t');
DELETE FROM t;
TABLE triggers;
SELECT operation, data_new FROM rowlog;
:status;

-- enable_schema() leaves logged tables, partitions, logs and views alone.
CREATE TABLE logged (id int, pin text);
CREATE TABLE no_pin (id int);
CREATE TABLE parted (id int, pin text) PARTITION BY LIST (id);
CREATE TABLE a_leaf PARTITION OF parted DEFAULT;
SELECT rowlog.enable('logged', 'diff=>id');
SELECT rowlog.enable_schema('enable', 'mask=>typo');
SELECT rowlog.enable_schema('enable', 'mask=>pin');
SELECT rowlog.enable_schema('enable');
:status;

-- A leaf that was logged by itself comes under its parent whole, and is logged once.
SELECT rowlog.disable('parted');
SELECT rowlog.enable('a_leaf', 'mask=>pin');
SELECT rowlog.enable('parted');
TRUNCATE rowlog;
INSERT INTO parted VALUES (1, '1234');
TRUNCATE parted;
SELECT rel, operation, data_old, data_new FROM rowlog ORDER BY id;
DROP TABLE logged, no_pin, parted;

-- A temporary table gets a temporary log.
CREATE TEMP TABLE scratch (id int);
SELECT rowlog.enable('scratch');
INSERT INTO scratch VALUES (1);
SELECT data_new FROM pg_temp.rowlog;
DISCARD TEMP;

-- pg_op_log's names.  The log is in the first schema of search_path other than the extension's.
CREATE SCHEMA enable_far;
CREATE TABLE enable_far.users (id int PRIMARY KEY, deleted bool, "odd:name" jsonb, items jsonb,
                               tags text[], modified_by int, modified_at timestamptz);
SET search_path = rowlog, enable, public;
SELECT op_log_enable('enable_far.users', '{deleted}',
    '{"odd:name": {"type": "other"}, "items": {"type": "objectArray", "keyFields": ["a", "b"]}}', '{tags}');
SELECT op_log_enable('t'), 'TRUNCATE'::enum_tg_op;
SELECT log, unnest(args) FROM status WHERE rel = 'enable_far.users'::regclass;
TRUNCATE rowlog;
INSERT INTO enable_far.users (id, deleted, modified_by) VALUES (1, false, 7);
UPDATE enable_far.users SET deleted = true;
INSERT INTO t VALUES (1);
SELECT op_log_disable('t');
DELETE FROM t;
SELECT table_name, action, modified_by, raw_data -> 'deleted' AS deleted, diff FROM data_op_log ORDER BY id;
SELECT op_log_enable('t', '{typo}');
SELECT op_log_enable('t', json_fields => '[]');
SELECT op_log_enable('t', json_fields => '{"note": {"type": "list"}}');
SELECT op_log_enable('t', json_fields => '{"note": {}}');
SELECT op_log_enable('t', '{}', '{}', '{}');

-- A second trigger doubles the entries, and status says so.
SET search_path = enable, public;
CREATE TABLE twice (id int);
SELECT rowlog.enable('twice');
CREATE TRIGGER again AFTER INSERT ON twice FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
SELECT warnings FROM rowlog.status WHERE rel = 'twice'::regclass;

SET client_min_messages = warning;
DROP SCHEMA enable, enable_far CASCADE;
DROP ROLE regress_enable_writer;
