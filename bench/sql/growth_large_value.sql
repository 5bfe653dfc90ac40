-- One transaction writes many versions of a large value.
CREATE TABLE t (id integer PRIMARY KEY, n integer, note text);
INSERT INTO t VALUES (0, 0, '');
SELECT rowlog.enable('t');
CREATE TABLE start AS SELECT clock_timestamp() AS at;
DO $$ BEGIN
    FOR i IN 1 .. {{count}} LOOP UPDATE t SET note = i || repeat('x', 1000000); END LOOP;
END $$;
VACUUM ANALYZE t, rowlog;
