-- A watched table that becomes a partition loses its journal only if nothing refers to that.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA attach;
SET search_path = attach, public;
SELECT rowlog.watch_schema('attach');
CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY LIST (id);

-- It is empty, but has entries.
BEGIN;
CREATE TABLE inserted (id int PRIMARY KEY);
INSERT INTO inserted VALUES (1);
TRUNCATE inserted;
ALTER TABLE parted ATTACH PARTITION inserted FOR VALUES IN (1);
COMMIT;
SELECT operation FROM rowlog.history('parted', 1);
SELECT rowlog.erase('parted', 1);

BEGIN;
CREATE TABLE selected AS SELECT 2 AS id;
TRUNCATE selected;
ALTER TABLE selected ADD PRIMARY KEY (id);
ALTER TABLE parted ATTACH PARTITION selected FOR VALUES IN (2);
COMMIT;
SELECT operation FROM rowlog.history('parted', 2);

-- It took the place of a table that has entries.
CREATE TABLE swapped (id int PRIMARY KEY);
INSERT INTO swapped VALUES (3);
BEGIN;
CREATE TABLE copy (id int PRIMARY KEY);
DROP TABLE swapped;
ALTER TABLE copy RENAME TO swapped;
ALTER TABLE parted ATTACH PARTITION swapped FOR VALUES IN (3);
COMMIT;
SELECT operation FROM rowlog.history('parted', 3);

-- A seal covers its journal.
BEGIN;
CREATE TABLE sealed (id int PRIMARY KEY);
SELECT rowlog.seal('rowlog') AS digest \gset
ALTER TABLE parted ATTACH PARTITION sealed FOR VALUES IN (4);
COMMIT;
SELECT bool_and(ok) FROM rowlog.verify('rowlog', :'digest');

-- None of those.
BEGIN;
CREATE TABLE unused (id int PRIMARY KEY);
ALTER TABLE parted ATTACH PARTITION unused FOR VALUES IN (5);
COMMIT;
SELECT count(*) FROM rowlog.gaps WHERE schema_name = 'attach' AND table_name = 'unused';

-- The watch finds a table whose query changed search_path.
CREATE TABLE pathless AS SELECT set_config('search_path', '', true) AS path;
SELECT operation FROM rowlog WHERE table_name = 'pathless';

DROP SCHEMA attach CASCADE;
