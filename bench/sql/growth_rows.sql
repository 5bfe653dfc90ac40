-- Rows with one entry each.
CREATE TABLE t (id integer PRIMARY KEY, note text);
SELECT rowlog.enable('t');
INSERT INTO t SELECT i, 'Row ' || i FROM generate_series(1, {{count}}) i;
VACUUM ANALYZE t, rowlog;
