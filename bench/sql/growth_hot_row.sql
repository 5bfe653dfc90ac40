-- Many transactions update one row. Another table has a row with the same key.
CREATE TABLE t (id integer PRIMARY KEY, n integer);
CREATE TABLE other (LIKE t INCLUDING ALL);
SELECT rowlog.enable('t'), rowlog.enable('other');
INSERT INTO other VALUES (0, 0);
INSERT INTO t VALUES (0, 0);
DO $$ BEGIN
    FOR i IN 1 .. {{count}} LOOP UPDATE t SET n = i; COMMIT; END LOOP;
END $$;
VACUUM ANALYZE t, rowlog;
