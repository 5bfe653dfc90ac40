CREATE TABLE t (LIKE source, PRIMARY KEY (id)) PARTITION BY RANGE (id);
SELECT format('CREATE TABLE t_%s PARTITION OF t FOR VALUES FROM (%s) TO (%s)',
              n, 1 + n * step, 1 + (n + 1) * step)
FROM generate_series(0, {{count}} - 1) n, ceil({{rows}}.0 / {{count}}) step \gexec
