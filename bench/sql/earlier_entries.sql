-- A log's first megabyte is not typical: its BRIN range is summarised from the start.
INSERT INTO rowlog (id, changed_at, transaction_id, rel, table_name, pk, operation, data_old, data_new)
SELECT i - {{count}}, now(), i, 'source', 'source', i, 'UPDATE', 'n=>0', 'n=>1'
FROM generate_series(1, {{count}}) i
