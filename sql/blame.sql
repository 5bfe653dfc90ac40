CREATE SCHEMA blame;
SET search_path = blame, public;
\set SHOW_CONTEXT never
CREATE TABLE t (id int PRIMARY KEY, a text, b int[], pw text, seen int, tenant int);
CREATE PROCEDURE enable(VARIADIC args text[] DEFAULT '{diff=>*}') LANGUAGE sql
    SET client_min_messages = warning AS $$SELECT rowlog.enable('t', VARIADIC args)$$;
CREATE FUNCTION blame(key int) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('%s=%s by %s', column_name, value, author), ', ') FROM rowlog.blame('t', key)
$$;
CREATE PROCEDURE act(who text, command text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('rowlog.author', who, true);
    IF who = 'nobody' THEN PERFORM rowlog.skip('t', 'test'); END IF;
    EXECUTE command;
END $$;
INSERT INTO t VALUES (9, 'old', '{1}', 'secret', 0, 1);
CALL enable('diff=>id, diff=>a, always=>b, mask=>pw, with=>tenant');
\pset format unaligned
\pset tuples_only on

-- An entry that only repeats a value did not set it.  Unmonitored columns are left out.
CALL act('ann', $$INSERT INTO t VALUES (1, 'x', '{1,2}', 'secret', 0, 1)$$);
CALL act('bob', $$UPDATE t SET a = NULL, seen = 1, tenant = 2$$);
CALL act('cy', $$UPDATE t SET pw = 'other' WHERE id = 1$$);
SELECT blame(1);
-- A row that is older than the log has only what was set since.
SELECT blame(9);
SELECT blame(5) IS NULL;
SELECT count(*), bool_and((b.changed_at, b.op_note) IS NOT DISTINCT FROM (l.changed_at, l.op_note))
FROM rowlog.blame('t', 1) b JOIN rowlog l USING (id, author);

-- A key change is followed.  The key then names its next row, and a deleted row has its last values.
CALL act('dee', 'UPDATE t SET id = 2 WHERE id = 1');
SELECT blame(2);
SELECT blame(1) = blame(2);
CALL act('eve', 'UPDATE t SET id = 1 WHERE id = 9');
SELECT blame(1);
CALL act('fay', 'DELETE FROM t WHERE id = 2');
SELECT blame(2);
CALL act('gus', 'INSERT INTO t (id) VALUES (2)');
SELECT blame(2);

-- Today's names.  A dropped column is gone, and an added or rewritten one has no entry until it is set.
CALL act('ann', $$INSERT INTO t VALUES (3, '5', '{}', NULL, 0, 1)$$);
ALTER TABLE t RENAME a TO c;
ALTER TABLE t DROP seen, DROP tenant, ADD a int DEFAULT 4;
CALL enable('diff=>*');
SELECT blame(3);
ALTER TABLE t ALTER c TYPE int USING c::int + 1;
CALL act('bob', 'UPDATE t SET a = 5 WHERE id = 3');
SELECT blame(3);

-- Neither a value that is masked today nor an erased one is shown.
CALL enable('diff=>*, mask=>a');
SELECT rowlog.erase('t', 3, '{b}');
SELECT blame(3);

-- After a gap the values are compared with the row.
DROP VIEW data_op_log, transaction_details;
DROP TABLE t, rowlog;
CREATE TABLE t (id int PRIMARY KEY, a int, b int);
CALL enable();
CALL act('ann', 'INSERT INTO t SELECT i, 0, 0 FROM generate_series(1, 6) i');
CALL act('ann', 'DELETE FROM t WHERE id = 5');
CALL act('nobody', 'UPDATE t SET a = 1 WHERE id IN (2, 4); DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (5)');
CALL act('bob', 'DELETE FROM t WHERE id = 4');
SELECT blame(1);
SELECT blame(2);
SELECT blame(3);
SELECT blame(4);
SELECT blame(5) IS NULL;
CALL act('bob', 'UPDATE t SET a = 2 WHERE id = 2');
SELECT blame(2);
-- So they are after a time when the column was not monitored, and while logging is off.
CALL act('cy', 'INSERT INTO t VALUES (7, 0, 0)');
CALL enable('diff=>id, diff=>a');
CALL act('cy', 'UPDATE t SET b = 1 WHERE id = 7');
SELECT blame(7);
CALL enable('diff=>*');
SELECT blame(7);
CALL act('cy', 'INSERT INTO t VALUES (8, 0, 0)');
SELECT FROM rowlog.disable('t');
SELECT blame(8);
UPDATE t SET a = 1 WHERE id = 8;
SELECT blame(8);
-- A masked value cannot be compared.
CALL enable('mask=>b');
SELECT blame(6);

-- Bad arguments.
SELECT rowlog.blame(NULL, 1);
SELECT rowlog.blame('t', NULL::int);
SELECT rowlog.blame('t', 'x'::text);
SELECT rowlog.blame('t', ROW(1, 2));
SELECT rowlog.blame('pg_class', 1);

SET client_min_messages = warning;
DROP SCHEMA blame CASCADE;
