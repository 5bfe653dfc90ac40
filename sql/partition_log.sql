-- partition_log in one call, without the guide's preparation.
\pset format unaligned
\pset tuples_only on
CREATE SCHEMA "Partition Log";
SET search_path = "Partition Log", public;
SELECT rowlog.create_log('"My Log"');
COMMENT ON TABLE "My Log" IS 'mine';
CREATE TABLE t (id int PRIMARY KEY, v int);
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SELECT rowlog.enable('t', 'rowlog=>"My Log"');
INSERT INTO t VALUES (1, 1);
SELECT now() AS earlier, rowlog.seal('"My Log"') AS digest \gset
SELECT bookmark FROM rowlog.feed(log => '"My Log"') \gset

SELECT rowlog.partition_log('"My Log"', '2000-01-01');
SELECT rowlog.partition_log('"My Log"', 'infinity');
SELECT rowlog.partition_log('"My Log"', '2100-01-01');
UPDATE t SET v = 2;

SELECT tableoid::regclass, id, operation FROM "My Log" ORDER BY id;
SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = '"My Log"'::regclass AND contype = 'p';
SELECT obj_description('"My Log"'::regclass, 'pg_class');
SELECT policyname FROM pg_policies WHERE tablename = 'My Log' ORDER BY 1;
SELECT count(*) FROM "My Log_transaction_details";
SELECT log, warnings FROM rowlog.status WHERE rel = 't'::regclass;
SELECT * FROM rowlog.as_of(NULL::t, :'earlier');
SELECT id, operation FROM rowlog.feed(:'bookmark', log => '"My Log"');
SELECT ok, finding FROM rowlog.verify('"My Log"', :'digest');

SET client_min_messages = warning;
DROP SCHEMA "Partition Log" CASCADE;
