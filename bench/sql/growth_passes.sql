-- One transaction updates the same rows again and again.
CREATE TABLE t (id integer PRIMARY KEY, n integer, note text);
INSERT INTO t SELECT i, 0 FROM generate_series(1, 500) i;
SELECT rowlog.enable('t');
CREATE TABLE start AS SELECT clock_timestamp() AS at;
DO $$ BEGIN
    FOR i IN 1 .. {{count}} LOOP UPDATE t SET n = i, note = i || repeat('x', 10000); END LOOP;
END $$;
VACUUM ANALYZE t, rowlog;
