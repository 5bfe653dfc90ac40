-- A table with many partitions, and one row.
CREATE TABLE t (id integer PRIMARY KEY, n integer) PARTITION BY LIST (id);
SELECT format('CREATE TABLE t_%1$s PARTITION OF t FOR VALUES IN (%1$s)', i)
FROM generate_series(0, {{count}} - 1) i \gexec
SELECT rowlog.enable('t');
INSERT INTO t VALUES (0, 0);
