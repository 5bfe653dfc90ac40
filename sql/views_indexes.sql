-- The usual reads of both views come from an index, and decode few entries.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA views_indexes;
SET search_path = views_indexes, public;

CREATE TABLE quiet (id integer PRIMARY KEY, n integer);
CREATE TABLE busy (LIKE quiet INCLUDING ALL);
SELECT rowlog.enable('quiet'), rowlog.enable('busy');
ALTER TABLE rowlog SET (autovacuum_enabled = off);
INSERT INTO quiet SELECT n, n FROM generate_series(1, 1000) n;
DO $$
BEGIN
    FOR i IN 1 .. 4000 LOOP
        PERFORM set_config('rowlog.author', 'user ' || i % 400, true);
        INSERT INTO busy VALUES (i, 0);
        COMMIT;
    END LOOP;
END $$;
ANALYZE rowlog;
SELECT transaction_id FROM rowlog WHERE id = 2000 \gset
SET track_functions = 'all';

-- Entries fetched, also by the views' own queries, and calls of their C functions.
CREATE FUNCTION counters(OUT entries bigint, OUT calls bigint) LANGUAGE sql AS $$
    SELECT pg_stat_get_xact_tuples_returned('rowlog'::regclass) + (
               SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid = 'rowlog'::regclass),
           (SELECT coalesce(sum(calls), 0) FROM pg_stat_xact_user_functions
            WHERE funcname IN ('entry_raw_data', 'entry_diff', 'entry_json_diff', 'entry_details'))
$$;

-- Runs a query on each view.  The planner's own probes of an index account for the slack.
CREATE FUNCTION reading(clauses text, expected integer, reads_each integer DEFAULT 2)
    RETURNS TABLE (view text, rows bigint, few_entries boolean, few_calls boolean) LANGUAGE plpgsql AS $$
DECLARE
    before record;
BEGIN
    FOREACH view IN ARRAY '{data_op_log,transaction_details}'::text[] LOOP
        before := counters();
        EXECUTE format('SELECT count(v::text) FROM (SELECT * FROM %s %s) v', view, CASE view
            WHEN 'data_op_log' THEN clauses
            ELSE replace(replace(clauses, 'data_id', 'thing_id'), 'author', 'author_id') END) INTO rows;
        SELECT entries - before.entries <= reads_each * expected + 10, calls - before.calls BETWEEN 1 AND 2 * expected
        INTO few_entries, few_calls FROM counters();
        RETURN NEXT;
    END LOOP;
END $$;

SELECT * FROM reading('ORDER BY id DESC LIMIT 50', 50);
SELECT * FROM reading($$WHERE table_name = 'quiet' ORDER BY id DESC LIMIT 50$$, 50);
SELECT * FROM reading($$WHERE schema_name = 'views_indexes' AND table_name = 'busy' ORDER BY id DESC LIMIT 50$$, 50);
SELECT * FROM reading($$WHERE table_name = 'busy' AND data_id = '7' ORDER BY id$$, 1);

-- By author and by transaction: without the further indexes, then with them.
SELECT * FROM reading($$WHERE author = 'user 7'$$, 10);
CREATE INDEX ON rowlog (author, stamp);
CREATE INDEX ON rowlog (transaction_id);
SELECT * FROM reading($$WHERE author = 'user 7'$$, 10);
SELECT * FROM reading('WHERE transaction_id = ' || :transaction_id, 1);
SELECT property_name, count(*) FROM transaction_details
WHERE author_id = 'user 7' AND created >= now() - interval '1 month' GROUP BY 1 ORDER BY 1;

-- A transaction that is far larger than the statistics suggest is not read once for each entry.
UPDATE busy SET n = 1 WHERE id <= 500;
SELECT * FROM reading('WHERE id > 5000', 500, 20);

-- Nor are rows that one transaction changes in turn, however little memory there is.
DO $$ BEGIN FOR i IN 1 .. 200 LOOP UPDATE busy SET n = n + 1 WHERE id <= 10; END LOOP; END $$;
SET work_mem = '64kB';
SELECT * FROM reading('WHERE id > 5500', 2000, 20);

DROP SCHEMA views_indexes CASCADE;
