-- rowlog.revert() of random sets of entries, with columns, ignore, fill and 'skip', against a twin in plain SQL.
CREATE SCHEMA revert_model;
SET search_path = revert_model, public;
SET client_min_messages = error;
SET work_mem = '64kB';
CREATE FUNCTION pick(n int) RETURNS int RETURN floor(random() * n);
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched := now(); RETURN NEW; END';
CREATE TABLE allowed (b int PRIMARY KEY);
CREATE TABLE t (id int PRIMARY KEY, a int, b int REFERENCES allowed DEFERRABLE INITIALLY DEFERRED,
                secret text DEFAULT 'own', touched timestamptz);
CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch();
SELECT rowlog.enable('t', 'exclude=>secret');

-- What the row at a key must be afterwards.  "undone" and "compared" are lists of columns.
CREATE FUNCTION twin(key int, chosen bigint[], undone text[], compared text[], OUT result hstore, OUT outcome text)
LANGUAGE plpgsql AS $$
DECLARE
    before hstore := (SELECT hstore(t) - 'touched'::text FROM t WHERE id = key);
    e record;
    changed text[];
BEGIN
    result := before;
    outcome := 'reverted';
    FOR e IN SELECT * FROM rowlog WHERE id = ANY (chosen) AND pk = key::text ORDER BY id DESC LOOP
        changed := akeys(slice(e.data_old - e.data_new, undone));
        IF e.operation = 'INSERT' THEN
            IF NOT coalesce(result @> slice(e.data_new, compared), false) THEN outcome := 'skipped'; END IF;
            result := NULL;
        ELSIF e.operation = 'DELETE' THEN
            IF result IS NOT NULL THEN outcome := 'skipped'; END IF;
            result := (e.data_old - 'touched'::text) || 'secret => filled';
        ELSIF changed <> '{}' THEN
            changed := array_remove(changed, 'touched');
            IF NOT coalesce(result @> slice(e.data_new, changed), false) THEN outcome := 'skipped'; END IF;
            result := result || slice(e.data_old, changed);
        END IF;
        IF result -> 'a' = '7' THEN outcome := 'skipped'; END IF;
    END LOOP;
    IF result -> 'b' = '7' THEN outcome := 'skipped'; END IF;
    IF outcome = 'skipped' THEN result := before; END IF;
END $$;

CREATE TABLE expected (key int, result hstore, outcome text);
CREATE TABLE seen (outcome text);
DO $$
DECLARE
    start bigint;
    chosen bigint[];
    columns text[];
    ignore text[];
    skipped text[];
BEGIN
    PERFORM setseed(0.13);
    FOR round IN 1..60 LOOP
        INSERT INTO allowed SELECT generate_series(0, 7) ON CONFLICT DO NOTHING;
        COMMIT;
        ALTER TABLE t DROP CONSTRAINT IF EXISTS not_seven;
        start := coalesce(max(id), 0) FROM rowlog;
        FOR i IN 1..12 LOOP
            EXECUTE format((ARRAY[
                'INSERT INTO t (id, a, b) SELECT g, %2$s, %3$s FROM generate_series(%1$s, %1$s + 2) g ON CONFLICT DO NOTHING',
                'UPDATE t SET a = %2$s WHERE id %% 4 = %1$s %% 4', 'UPDATE t SET b = %3$s WHERE id %% 3 = %1$s %% 3',
                'UPDATE t SET a = nullif(%2$s, a), b = %3$s WHERE id = %1$s', 'DELETE FROM t WHERE id IN (%1$s, %2$s)'
            ])[1 + pick(5)], pick(12), pick(8), pick(8));
            IF pick(2) = 0 THEN COMMIT; END IF;
        END LOOP;

        -- Seven is now forbidden: in a by a check, and in b by a deferred foreign key.
        UPDATE t SET a = nullif(a, 7), b = nullif(b, 7) WHERE 7 IN (a, b);
        DELETE FROM allowed WHERE b = 7;
        COMMIT;
        ALTER TABLE t ADD CONSTRAINT not_seven CHECK (a <> 7);
        start := start + pick(15);
        chosen := ARRAY(SELECT id FROM rowlog WHERE id > start AND pick(8) > 0 ORDER BY id);
        columns := CASE round % 4 WHEN 1 THEN '{a}' WHEN 2 THEN '{b, touched}' END;
        ignore := CASE round % 4 WHEN 3 THEN '{b}' END;
        TRUNCATE expected;
        INSERT INTO expected SELECT key, twin.*
        FROM generate_series(0, 13) key,
             twin(key, chosen, coalesce(columns, array_remove('{a, b, touched}', ignore[1])), array_remove('{a, b}', ignore[1]));

        WITH done AS (SELECT * FROM rowlog.revert(entries => chosen, columns => columns, ignore => ignore,
                                                  fill => '{"secret": "filled"}', on_conflict => 'skip')),
             noted AS (INSERT INTO seen SELECT regexp_replace(outcome, '[0-9]+|"[ab]"', '_') FROM done)
        SELECT array_agg(DISTINCT pk) FILTER (WHERE outcome LIKE 'skipped%') INTO skipped FROM done;
        COMMIT;
        ASSERT NOT EXISTS (SELECT FROM expected LEFT JOIN t ON id = key
                           WHERE result IS DISTINCT FROM CASE WHEN id IS NOT NULL THEN hstore(t) - 'touched'::text END
                              OR (outcome = 'skipped') <> coalesce(key::text = ANY (skipped), false)), round;
    END LOOP;
END $$;

-- The rounds met every outcome.
SELECT DISTINCT outcome FROM seen ORDER BY 1;

DROP SCHEMA revert_model CASCADE;
