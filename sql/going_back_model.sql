-- Random transactions, with a copy of the table after each.  as_of, history, blame, changes,
-- transaction_details and revert must all agree with the copies.
CREATE SCHEMA model;
SET search_path = model, public;
SET client_min_messages = warning;
SET work_mem = '64kB';
SET jit = off;

-- v / 1000 tells the rows apart, and v % 1000 counts a row's updates.
CREATE SEQUENCE fresh INCREMENT 1000 START 1000;
CREATE TABLE copies (n serial, at timestamptz, xid bigint, rows jsonb);
CREATE FUNCTION pick(n int) RETURNS int RETURN floor(random() * n);

CREATE FUNCTION random_statement() RETURNS text LANGUAGE sql AS $$
    SELECT format((ARRAY[
        'INSERT INTO t (id, a) VALUES (%1$s, %3$s)',
        'INSERT INTO t (id, b) SELECT g, %4$L FROM generate_series(%1$s, %1$s + 4) g EXCEPT SELECT id, %4$L FROM t ORDER BY 1',
        'INSERT INTO t (id, a) VALUES (%1$s, %3$s) ON CONFLICT ON CONSTRAINT k DO UPDATE SET a = excluded.a, v = t.v + 1',
        'MERGE INTO t USING generate_series(%1$s, %1$s + 2) g ON id = g
         WHEN MATCHED AND a = %3$s THEN DELETE WHEN MATCHED THEN UPDATE SET b = %4$L, v = v + 1
         WHEN NOT MATCHED THEN INSERT (id, a) VALUES (g, %3$s)',
        'UPDATE t SET a = %3$s, v = v + 1 WHERE id = %1$s',
        'UPDATE t SET a = nullif(%3$s, a), b = %4$L, v = v + 1 WHERE id BETWEEN %1$s AND %2$s',
        'UPDATE t SET a = a WHERE id >= %1$s',
        'UPDATE t SET id = %2$s, v = v + 1 WHERE id = %1$s',
        'UPDATE t SET id = (id + 1) %% 10, v = v + 1 WHERE id >= %1$s',
        'UPDATE t SET id = %1$s + %2$s - id, v = v + 1 WHERE id IN (%1$s, %2$s)',
        'DELETE FROM t WHERE id = %1$s',
        'DELETE FROM t WHERE id = %1$s; INSERT INTO t (id, b) VALUES (%1$s, %4$L)',
        'WITH gone AS (DELETE FROM t WHERE id = %1$s RETURNING id) INSERT INTO t (id) TABLE gone',
        CASE pick(4) WHEN 0 THEN 'TRUNCATE t' ELSE 'DELETE FROM t WHERE a = %3$s' END
    ])[1 + pick(14)], pick(10), pick(10), pick(4),
    (ARRAY[NULL, '', '[masked]', repeat('long', 400), 'x'])[1 + pick(5)])
$$;

-- A statement that fails, as on a duplicate key, is a savepoint rolled back.
CREATE FUNCTION try(statement text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    IF pick(10) = 0 THEN RAISE unique_violation; END IF;
EXCEPTION WHEN unique_violation OR triggered_data_change_violation OR object_in_use
            OR cardinality_violation OR object_not_in_prerequisite_state THEN
END $$;

CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('model.meddle') = 'on' AND pg_trigger_depth() < 3 THEN
        IF TG_WHEN = 'BEFORE' AND TG_OP = 'INSERT' AND pick(8) = 0 THEN
            DELETE FROM t WHERE id = NEW.id;
        ELSIF TG_WHEN = 'AFTER' AND pick(12) = 0 THEN
            UPDATE t SET a = pick(4), v = v + 1 WHERE v = NEW.v;
        ELSIF pick(20) = 0 THEN
            PERFORM try(random_statement());
        END IF;
    END IF;
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;

CREATE FUNCTION live() RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(t ORDER BY id), '[]') FROM t);
END $$;

CREATE PROCEDURE take_copy() LANGUAGE sql AS $$
    INSERT INTO copies (at, xid, rows) VALUES (clock_timestamp(), txid_current(), live())
$$;

CREATE FUNCTION disagreements(suffix text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT 'as_of' FROM copies
    WHERE rows <> (SELECT coalesce(jsonb_agg(p ORDER BY id), '[]') FROM rowlog.as_of(NULL::t, at) p);

    RETURN QUERY SELECT 'one-row as_of' FROM copies, generate_series(0, 13) key
    WHERE (key + n) % 4 = 0
      AND jsonb_path_query_array(rows, '$[*] ? (@.id == $key)', jsonb_build_object('key', key))
          <> (SELECT coalesce(jsonb_agg(p), '[]') FROM rowlog.as_of(NULL::t, at, key || suffix) p);

    -- Each row's versions follow one another, and none that had the key is missing.
    RETURN QUERY
    WITH entries AS (
        SELECT key, ordinality, (old_values -> 'v')::bigint AS old, (new_values -> 'v')::bigint AS new
        FROM generate_series(0, 13) key, rowlog.history('t', key || suffix) WITH ORDINALITY)
    SELECT 'order of history'
    FROM (SELECT old, lag(new) OVER (PARTITION BY key, coalesce(old, new) / 1000 ORDER BY ordinality)
          FROM entries) e
    WHERE old IS DISTINCT FROM lag AND old > 3000
    UNION ALL
    SELECT 'extent of history'
    FROM (SELECT id, v FROM copies, jsonb_populate_recordset(NULL::t, rows) WHERE v > 3000
          EXCEPT SELECT key, new FROM entries) missing;

    -- changes is the difference of two copies, key by key.  The last pairs reach to now.
    RETURN QUERY
    WITH spans AS (
        SELECT a.n, b.n AS m, a.at AS since, nullif(b.at, (SELECT max(at) FROM copies)) AS until,
               a.rows AS before, b.rows AS after
        FROM copies a JOIN copies b ON b.n - a.n IN (0, 1, 3, 11) OR (a.n % 5 = 0 AND b.n = (SELECT max(n) FROM copies))),
    twin AS (
        SELECT n, m, id || suffix AS pk,
               CASE WHEN old IS NULL THEN 'INSERT' WHEN new IS NULL THEN 'DELETE' ELSE 'UPDATE' END,
               old - same, new - same
        FROM spans, LATERAL (
            SELECT *, ARRAY(SELECT key FROM jsonb_each(old) WHERE value = new -> key) AS same
            FROM (SELECT r ->> 'id', r FROM jsonb_array_elements(before) r) o (id, old)
            FULL JOIN (SELECT r ->> 'id', r FROM jsonb_array_elements(after) r) n (id, new) USING (id)) d
        WHERE old IS DISTINCT FROM new),
    got AS (SELECT n, m, c.* FROM spans, rowlog.changes('t', since, until) c)
    SELECT 'changes' FROM ((TABLE twin EXCEPT ALL TABLE got) UNION ALL (TABLE got EXCEPT ALL TABLE twin)) d;

    -- blame names the live row's last entry that has each column, and gives the live value.
    RETURN QUERY
    WITH twin AS (
        SELECT DISTINCT ON (t.id, c.key) t.id, c.key, to_jsonb(t) -> c.key, h.id
        FROM t, rowlog.history('t', t.id || suffix) WITH ORDINALITY h, jsonb_each(new_values) c
        WHERE (new_values -> 'v')::bigint / 1000 = t.v / 1000
        ORDER BY t.id, c.key, ordinality DESC),
    got AS (SELECT t.id, column_name, value, b.id FROM t, rowlog.blame('t', t.id || suffix) b)
    SELECT 'blame' FROM ((TABLE twin EXCEPT ALL TABLE got) UNION ALL (TABLE got EXCEPT ALL TABLE twin)) d;

    -- A transaction's details lead from one copy to the next.
    RETURN QUERY
    WITH pairs AS (SELECT xid, lag(rows) OVER (ORDER BY n) AS before, rows FROM copies),
    terms AS (
        SELECT xid, c.key, c.value, sign
        FROM pairs, LATERAL (VALUES (before, -1), (rows, 1)) s (side, sign),
             jsonb_array_elements(side) r, jsonb_each(r) c
        WHERE before IS NOT NULL AND c.value NOT IN ('null', '""')
        UNION ALL
        SELECT transaction_id, property_name, value, sign
        FROM transaction_details, LATERAL (VALUES (old_value, 1), (new_value, -1)) s (value, sign)
        WHERE value IS NOT NULL)
    SELECT 'transaction_details' FROM terms GROUP BY xid, key, value HAVING sum(sign) <> 0;
END $$;

CREATE PROCEDURE run(key text, partitioned boolean, seed int, transactions int,
                     INOUT operations text DEFAULT NULL, INOUT wrong text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    copy record;
BEGIN
    DROP TABLE IF EXISTS t, rowlog CASCADE;
    TRUNCATE copies;
    ALTER SEQUENCE fresh RESTART;
    EXECUTE format($t$CREATE TABLE t (id int, sub text DEFAULT '∆\', a int, b text,
                      v bigint DEFAULT nextval('fresh'), CONSTRAINT k PRIMARY KEY %s) %s$t$,
                   key, CASE WHEN partitioned THEN 'PARTITION BY RANGE (id)' END);
    IF partitioned THEN
        CREATE TABLE low (v bigint, b text, a int, sub text NOT NULL, id int NOT NULL);
        ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (5);
        CREATE TABLE high PARTITION OF t DEFAULT;
    END IF;
    INSERT INTO t (id) VALUES (1), (4), (7);  -- older than the log
    PERFORM rowlog.enable('t');
    CREATE TRIGGER a_before BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
    CREATE TRIGGER a_after AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
    CREATE TRIGGER z_after AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
    CALL take_copy();
    COMMIT;

    PERFORM setseed(1.0 / seed);
    SET model.meddle = on;
    FOR i IN 1..transactions LOOP
        PERFORM try(random_statement()) FROM generate_series(0, pick(6));
        CALL take_copy();
        COMMIT;
    END LOOP;
    SET model.meddle = off;
    SELECT string_agg(DISTINCT CASE WHEN old_pk IS NULL THEN operation ELSE 'KEY' END, ' ')
    INTO operations FROM rowlog;

    FOR copy IN SELECT xid, lag(rows) OVER (ORDER BY n) AS before FROM copies ORDER BY n DESC LOOP
        CONTINUE WHEN NOT EXISTS (SELECT FROM rowlog WHERE transaction_id = copy.xid);
        PERFORM rowlog.revert(transaction_id => copy.xid);
        IF live() <> copy.before THEN wrong := 'revert'; END IF;
        CALL take_copy();
        COMMIT;
    END LOOP;

    -- This covers the reverts' own entries too.
    SELECT concat_ws(', ', wrong, string_agg(DISTINCT d, ', ')) INTO wrong
    FROM disagreements(CASE WHEN key LIKE '%sub%' THEN '∆\∆\\' ELSE '' END) d;
END $$;

CALL run('(id)', false, 1, 20);
CALL run('(id, sub)', false, 2, 20);
CALL run('(id)', true, 3, 20);
CALL run('(id) DEFERRABLE', false, 4, 20);
CALL run('(id, sub) DEFERRABLE', true, 5, 20);

-- The last log again, from packs.
SELECT rowlog.pack(rowlog.create_log('model.rowlog', packed => true)) > 0 AS packed;
SELECT disagreements('∆\∆\\');

-- The checks can fail: spoil the copies.
UPDATE copies SET rows = jsonb_set(rows, '{0,v}', '999999');
SELECT DISTINCT disagreements('∆\∆\\') ORDER BY 1;

DROP SCHEMA model CASCADE;
