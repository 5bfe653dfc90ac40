-- rowlog.revert() takes two values as equal where the foreign key does.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_equality;
SET search_path = revert_equality, public;
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse

-- "a" and "b" are equal keys in other texts.
CREATE PROCEDURE try(parent_type text, child_type text, a text, b text,
                     INOUT inserted text DEFAULT NULL, INOUT replaced text DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    xid bigint;
BEGIN
    DROP TABLE IF EXISTS parent, child;
    EXECUTE format('CREATE TABLE parent (k %s PRIMARY KEY)', parent_type);
    EXECUTE format('CREATE TABLE child (id int PRIMARY KEY, k %s REFERENCES parent ON DELETE CASCADE)', child_type);
    PERFORM rowlog.enable('parent'), rowlog.enable('child');
    COMMIT;

    -- Undoing the parent's INSERT would take a newer child along.
    EXECUTE format('INSERT INTO parent VALUES (%L)', a);
    xid := txid_current();
    COMMIT;
    EXECUTE format('INSERT INTO child VALUES (1, %L)', b);
    inserted := outcome FROM rowlog.revert(transaction_id => xid, on_conflict => 'skip');
    COMMIT;

    -- Deleting the second parent must not cascade to the first one's child.
    DELETE FROM parent;
    EXECUTE format('INSERT INTO parent VALUES (%L)', a);
    xid := txid_current();
    COMMIT;
    PERFORM rowlog.revert(transaction_id => xid);
    replaced := count(*) || ' child' FROM child;
END $$;

CALL try('numeric', 'numeric', '1.0', '1.00');
CALL try('numeric', 'int', '1.0', '1');
CALL try('interval', 'interval', '1 day', '24 hours');
CALL try('timestamp', 'date', '2020-01-01 00:00', '2020-01-01');
CALL try('char(3)', 'varchar', 'a', 'a ');

-- revert_equality_1.out is for a server that was built without ICU.
SELECT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu') AS has_icu \gset
\if :has_icu
CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
-- PostgreSQL 18 refuses a foreign key between two such collations.
SELECT CASE WHEN current_setting('server_version_num')::int < 180000 THEN 'text' ELSE 'text COLLATE ci' END AS child \gset
CALL try('text COLLATE ci', :'child', 'abc', 'ABC');
\endif

DROP SCHEMA revert_equality CASCADE;
