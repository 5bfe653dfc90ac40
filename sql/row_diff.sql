-- rowlog.row_diff(), and the views, on dklab's log.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA row_diff;
SET search_path = row_diff, public;

CREATE TABLE rowlog (id bigserial PRIMARY KEY, stamp timestamptz NOT NULL DEFAULT now(), author bigint,
    rel regclass NOT NULL, data_old hstore NOT NULL, data_new hstore NOT NULL,
    operation rowlog.enum_tg_op NOT NULL, pk bigint);
CREATE TABLE t (id bigint PRIMARY KEY, n integer, ok boolean, at timestamptz, tags text[], items jsonb,
    pin integer, hits integer);
CREATE TRIGGER t_rowlog AFTER INSERT OR DELETE OR UPDATE ON t FOR EACH ROW
    EXECUTE PROCEDURE rowlog.t_rowlog_aiud('diff=>*', 'always=>id', 'json=>items:objectArray:sku', 'mask=>pin', 'nodiff=>hits');
CREATE VIEW diffs AS SELECT id, d.* FROM rowlog, rowlog.row_diff(rel, data_old, data_new) d ORDER BY id;

INSERT INTO t VALUES (1, 1, false, NULL, '{a}', '[{"sku": "x", "n": 1}]', 1, 0);
UPDATE t SET n = 2, ok = true, at = '2024-01-01 00:00Z', pin = 2, hits = 1;
UPDATE t SET tags = '{a,b}', items = '[{"sku": "x", "n": 2}]';
TABLE diffs;

-- dklab_rowlog stored times as its writer's settings printed them.
SELECT (rowlog.row_diff('t', '', hstore('at', stored))).diff ->> 'at' AS change
FROM unnest('{2024-01-01 03:00:00+03, 2024-01-01 05:45:00+05:45, 01.02.2024 03:00:00 MSK}'::text[]) stored;

-- Today's types count.  A column or table that is gone has strings.
ALTER TABLE t ALTER n TYPE text, DROP ok, DROP tags;
SELECT * FROM diffs WHERE id > 1;
SELECT * FROM rowlog.row_diff(0, 'n=>1', 'n=>2');
SELECT * FROM rowlog.row_diff('t', NULL, 'n=>2');

-- In the completed log, the older entries have no kinds and no transaction.
DROP VIEW diffs;
SELECT rowlog.create_log();
UPDATE t SET id = 2;
SELECT id, table_name, data_id, action, diff, modified_at IS NOT NULL AS has_time FROM data_op_log WHERE id > 1 ORDER BY id;
SELECT id, property_name, old_value, new_value FROM transaction_details WHERE id IN (2, 4) ORDER BY 1, 2;

DROP SCHEMA row_diff CASCADE;
