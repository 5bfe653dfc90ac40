-- One transaction changes one row's key many times.
CREATE TABLE t (id integer PRIMARY KEY, n integer, note text);
INSERT INTO t VALUES (0, 0, '');
SELECT rowlog.enable('t');
CREATE TABLE start AS SELECT clock_timestamp() AS at;
DO $$ BEGIN
    SET LOCAL enable_seqscan = off;
    FOR i IN 1 .. {{count}} LOOP UPDATE t SET id = i WHERE id = i - 1; END LOOP;
END $$;
VACUUM ANALYZE t, rowlog;
