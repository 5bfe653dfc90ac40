SELECT format('CREATE TABLE t%s (id bigint PRIMARY KEY, name text, total numeric)', n)
FROM generate_series(1, {{count}}) n \gexec
