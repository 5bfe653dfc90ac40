-- Writes a log and its evidence as CSV files into the current folder, for scripts/check-export.
--
-- Usage, as the log's owner: psql -X -v log=SCHEMA.LOG -f export-log.sql

\set ON_ERROR_STOP on
\set QUIET on
\if :{?log}
\else
    \set log rowlog
\endif

-- One snapshot, taken after the lock, so that no partition goes without its receipt.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
LOCK TABLE :log IN ACCESS SHARE MODE;
SELECT :'log'::regclass::oid AS log_oid \gset
SET LOCAL search_path = pg_catalog;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL timezone = 'UTC';
SET LOCAL datestyle = 'ISO';
SET LOCAL bytea_output = 'hex';
SET LOCAL row_security = off;

-- A table that the log has not needed yet gives an empty file.
SELECT :log_oid::regclass AS entries,
       coalesce(rowlog_internal.side_table(:log_oid, 'seals')::text, '(SELECT 0 LIMIT 0) t (link)') AS seals,
       coalesce(rowlog_internal.side_table(:log_oid, 'receipts')::text, '(SELECT 0 LIMIT 0) t (number)') AS receipts,
       coalesce(rowlog_internal.side_table(:log_oid, 'erased')::text, '(SELECT 0, 0 LIMIT 0) t (receipt, id)') AS erased
\gset

COPY (SELECT * FROM :entries ORDER BY id) TO STDOUT (FORMAT csv, HEADER) \g entries.csv
COPY (SELECT * FROM :seals ORDER BY link) TO STDOUT (FORMAT csv, HEADER) \g seals.csv
COPY (SELECT * FROM :receipts ORDER BY number) TO STDOUT (FORMAT csv, HEADER) \g receipts.csv
COPY (SELECT * FROM :erased ORDER BY receipt, id) TO STDOUT (FORMAT csv, HEADER) \g erased.csv
COPY (SELECT * FROM rowlog.journal ORDER BY table_id, seq) TO STDOUT (FORMAT csv, HEADER) \g journal.csv
COMMIT;
