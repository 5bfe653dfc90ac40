-- Partitioned tables are logged under the table that has the trigger.
\set SHOW_CONTEXT never
CREATE SCHEMA partitions;
SET search_path = partitions, public;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT rel, operation, pk, data_old, data_new FROM e ORDER BY id'
CREATE TABLE t (id int PRIMARY KEY, a text, secret text) PARTITION BY RANGE (id);
CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10);
SELECT rowlog.enable('t', 'mask=>secret');

-- Later leaves: in another schema, with another column order, two levels down.
CREATE SCHEMA partitions_far;
CREATE TABLE partitions_far.t_mid (secret text, gone int, a text, id int NOT NULL);
ALTER TABLE partitions_far.t_mid DROP gone;
ALTER TABLE t ATTACH PARTITION partitions_far.t_mid FOR VALUES FROM (10) TO (20);
CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (20) TO (40) PARTITION BY RANGE (id);
CREATE TABLE t_high_1 PARTITION OF t_high FOR VALUES FROM (20) TO (30);
INSERT INTO t VALUES (1, 'low', 's'), (11, 'mid', 's'), (21, 'high', NULL);
UPDATE partitions_far.t_mid SET a = 'direct';
:entries;

-- A row that moves is a DELETE and an INSERT.
UPDATE t SET id = 12 WHERE id = 1;
MERGE INTO t USING (VALUES (12)) AS s (id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = 2;
:entries;

-- TRUNCATE logs each row once, whichever level it names.
BEGIN;
TRUNCATE partitions_far.t_mid;
TRUNCATE t_high;
:entries;
ROLLBACK;
BEGIN;
TRUNCATE t, t_low;
:entries;
ROLLBACK;
BEGIN;
ALTER TABLE t_low DISABLE TRIGGER t_rowlog_leaf;
TRUNCATE t;
:entries;
ROLLBACK;

-- The WHEN of a TRUNCATE trigger holds for the leaves too.
CREATE OR REPLACE TRIGGER t_rowlog_truncate BEFORE TRUNCATE ON t
    WHEN (current_setting('application_name') = 'watched')
    EXECUTE FUNCTION rowlog.t_rowlog_aiud('diff=>a');
BEGIN;
TRUNCATE t_high;
SET LOCAL application_name = 'watched';
TRUNCATE t_low;
RESET application_name;
TRUNCATE t;
:entries;
ROLLBACK;

-- A partition is not turned on or off by itself.
SELECT rowlog.enable('t_low');
SELECT rowlog.disable('t_low');

-- A detached leaf, and the leaves of a disabled table, keep no trigger.
ALTER TABLE t DETACH PARTITION t_low;
INSERT INTO t_low VALUES (3);
TRUNCATE t_low;
SELECT rowlog.disable('t');
TRUNCATE t;
SELECT count(*) AS entries FROM rowlog;
SELECT count(*) AS triggers FROM pg_trigger
WHERE tgrelid = 't_low'::regclass OR tgrelid IN (SELECT relid FROM pg_partition_tree('t'));

-- A trigger on a middle level logs under that level.
SELECT rowlog.enable('t_high', 'diff=>a');
INSERT INTO t VALUES (13, 'not logged'), (22, 'logged');
TRUNCATE t;
:entries;

-- With plain inheritance each table has its own trigger.
CREATE TABLE base (id int);
CREATE TABLE heir () INHERITS (base);
SELECT rowlog.enable('base'), rowlog.enable('heir');
INSERT INTO base VALUES (1);
INSERT INTO heir VALUES (2);
TRUNCATE base;
:entries;

SET client_min_messages = warning;
DROP SCHEMA partitions, partitions_far CASCADE;
