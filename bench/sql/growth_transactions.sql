-- Transactions that are sent as one string share their stamp, so all of them straddle that time.
CREATE TABLE t (id integer PRIMARY KEY, n integer, note text);
INSERT INTO t VALUES (0, 0, '');
SELECT rowlog.enable('t');
CREATE TABLE start AS SELECT clock_timestamp() AS at;
SELECT string_agg(format('BEGIN; INSERT INTO t VALUES (%s, 0); COMMIT;', i), '')
FROM generate_series(1, {{count}}) i \gexec
UPDATE start SET at = (SELECT min(stamp) FROM rowlog);
VACUUM ANALYZE t, rowlog;
