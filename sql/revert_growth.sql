-- rowlog.revert() of one row's many changes reads pages in proportion to their number.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_growth;
SET search_path = revert_growth, public;
SET client_min_messages = error;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.touched := clock_timestamp(); RETURN NEW; END';
CREATE FUNCTION pages_read() RETURNS numeric RETURN
    (SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
     WHERE relnamespace = 'revert_growth'::regnamespace AND relkind = 'r');

CREATE PROCEDURE measure(setup text, change text, n int, INOUT pages numeric) LANGUAGE plpgsql AS $$
DECLARE
    xid bigint;
    place tid := '(0,1)';
BEGIN
    DROP TABLE IF EXISTS t, rowlog CASCADE;
    CREATE TABLE t (id int PRIMARY KEY, v int, secret text, touched timestamptz);
    INSERT INTO t VALUES (0, 0, 's');
    PERFORM rowlog.enable('t', 'mask=>secret');
    EXECUTE setup;
    COMMIT;
    SET LOCAL enable_seqscan = off;
    FOR i IN 1..n LOOP
        EXECUTE format('UPDATE t SET %s WHERE ctid = $2 RETURNING ctid', change) INTO place USING i, place;
    END LOOP;
    xid := txid_current();
    COMMIT;
    CLUSTER t USING t_pkey;  -- so that the planner sees one page
    ANALYZE t;
    COMMIT;
    pages := pages_read();
    PERFORM rowlog.revert(transaction_id => xid, fill => '{"secret": "s"}');
    pages := pages_read() - pages;
    ASSERT (SELECT (id, v, secret) = (0, 0, 's'::text) FROM t);
END $$;

CREATE PROCEDURE compare(setup text, change text, INOUT linear boolean DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    few numeric;
    many numeric;
BEGIN
    CALL measure(setup, change, 400, few);
    CALL measure(setup, change, 3200, many);
    linear := many < 10 * few;
END $$;

CALL compare('', 'v = $1');
CALL compare('', 'id = $1');
CALL compare('', 'v = $1, secret = $1');
CALL compare('CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch()', 'v = $1');
CALL compare('ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id) DEFERRABLE', 'v = $1');

DROP SCHEMA revert_growth CASCADE;
