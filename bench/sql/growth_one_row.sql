-- One transaction updates one row many times. By its key, each UPDATE would pass all the dead versions.
CREATE TABLE t (id integer PRIMARY KEY, n integer, note text);
INSERT INTO t VALUES (0, 0, '');
SELECT rowlog.enable('t');
CREATE TABLE start AS SELECT clock_timestamp() AS at;
DO $$
DECLARE
    version tid := (SELECT ctid FROM t);
BEGIN
    SET LOCAL enable_seqscan = off;
    FOR i IN 1 .. {{count}} LOOP UPDATE t SET n = i WHERE ctid = version RETURNING ctid INTO version; END LOOP;
END $$;
VACUUM ANALYZE t, rowlog;
