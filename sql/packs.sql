-- Packed logs: writing, reading, moving and removing entries.
CREATE SCHEMA packs;
SET search_path = packs, public;
SELECT rowlog.create_log(packed => true);
SELECT rowlog.create_log(packed => true);
SELECT rowlog.create_log('plain');
SELECT relname, relkind FROM pg_class
WHERE relnamespace = 'packs'::regnamespace AND relkind IN ('r', 'f') ORDER BY 1;

CREATE TABLE t (id integer PRIMARY KEY, v text, n numeric);
CREATE TABLE child (id text PRIMARY KEY, t integer REFERENCES t ON DELETE CASCADE);
SELECT rowlog.enable('t'), rowlog.enable('child');
CREATE VIEW counts AS
SELECT (SELECT count(*) FROM rowlog) AS entries, (SELECT count(*) FROM ONLY rowlog) AS plain,
       (SELECT count(*) FROM rowlog_packs) AS packs;

-- A long statement goes into packs but for a connection's first entries.  A short one does not.
INSERT INTO t SELECT i, 'v' || i, i / 4.0 FROM generate_series(1, 5000) i;
TABLE counts;
INSERT INTO child SELECT 'c' || i, i FROM generate_series(1, 5) i;
TABLE counts;
INSERT INTO child SELECT 'c' || i, i FROM generate_series(6, 20) i;
TABLE counts;
BEGIN;
SELECT rowlog.set_context(author => 'ana', op_note => 'é', is_bot => true, meta => '{"a": [1.50]}') AS revision \gset
UPDATE t SET v = NULL, id = id + 10000 WHERE id BETWEEN 101 AND 200;
COMMIT;
DELETE FROM t WHERE id <= 50;
TABLE counts;
SELECT min(id), max(id), count(DISTINCT id) FROM rowlog;
SELECT id, rel, operation, pk, old_pk, data_old, data_new, layout, author, op_note, is_bot, meta
FROM rowlog WHERE id IN (3000, 5100, 5190) ORDER BY id;
SELECT operation, old_values, new_values FROM rowlog.history('t', 10150);

-- Entries share their change's fate, and show at the same moment.
BEGIN;
UPDATE t SET n = 0 WHERE id BETWEEN 1001 AND 1100;
SAVEPOINT s;
UPDATE t SET n = 1;
SELECT entries FROM counts;
ROLLBACK TO s;
SELECT entries FROM counts;
ROLLBACK;
SELECT entries FROM counts;

-- Another trigger reads the log in a savepoint that it rolls back, and writes in one that it keeps.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    BEGIN
        ASSERT EXISTS (SELECT FROM rowlog WHERE pk = NEW.id::text AND data_new -> 'n' = '-1');
        RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
    END;
    BEGIN
        INSERT INTO child VALUES ('m' || NEW.id, NEW.id);
    EXCEPTION WHEN division_by_zero THEN
    END;
    RETURN NULL;
END $$;
CREATE TRIGGER z AFTER UPDATE ON t FOR EACH ROW WHEN (NEW.id % 50 = 0) EXECUTE FUNCTION meddle();
SELECT max(id) AS before FROM rowlog \gset
UPDATE t SET n = -1 WHERE id BETWEEN 2001 AND 2120;
DROP TRIGGER z ON t;
SELECT table_name, count(*), count(DISTINCT pk) AS keys,
       (array_agg(id - :before ORDER BY id))[1:3] AS first_ids, max(id) - :before AS last_id
FROM rowlog WHERE id > :before GROUP BY 1 ORDER BY 1;

-- pack() changes no column of any entry.
CREATE TABLE copy AS TABLE rowlog;
CREATE VIEW differences AS
SELECT count(*) FROM (SELECT id, e::text FROM rowlog e) a FULL JOIN (SELECT id, e::text FROM copy e) b USING (id)
WHERE a.e IS DISTINCT FROM b.e;
ANALYZE rowlog;
SELECT rowlog.pack(before => '2000-01-01');
SELECT plain = rowlog.pack() AS moved_all FROM (SELECT plain FROM counts OFFSET 0) c;
SELECT entries, plain FROM counts;
TABLE differences;
SELECT rowlog.pack('plain');
SELECT rowlog.pack(before => NULL);

-- Each condition gives what the copy gives, and reads only the packs that it needs.
CREATE FUNCTION probe(query text, OUT entries bigint, OUT same boolean, OUT packs_read integer)
LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('SELECT cardinality(a), a = b FROM (SELECT ARRAY(SELECT id FROM rowlog %1$s) a,
                    ARRAY(SELECT id FROM copy %1$s) b OFFSET 0) s',
                   query || CASE WHEN query ~ 'ORDER' THEN '' ELSE ' ORDER BY id' END) INTO entries, same;
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) SELECT id FROM rowlog ' || query INTO plan;
    packs_read := jsonb_path_query_first(plan, 'strict $.**."Packs Read"');
END $$;
SELECT count(*) AS packs FROM rowlog_packs;
SELECT query, probe.* FROM (VALUES
    ('ORDER BY id'), ('ORDER BY id DESC'), ('ORDER BY id LIMIT 3'), ('ORDER BY id DESC LIMIT 3'),
    ('WHERE id > 2500 ORDER BY id LIMIT 3'), ('WHERE id = 3000'), ('WHERE 3000::smallint >= id AND id > 2990'),
    ('WHERE id = ANY (''{3000,NULL,3000,3001,-1}'')'), ('WHERE id = (SELECT NULL::bigint)'),
    ('WHERE pk = ''4000'''), ('WHERE pk IN (''4000'', ''c7'', ''none'')'), ('WHERE pk = ''none'''),
    ('WHERE old_pk = ''150'''), ('WHERE pk = ''150'' OR old_pk = ''150'''), ('WHERE old_pk <> pk'),
    ('WHERE pk > ''990'''), ('WHERE pk = ''7'' AND table_name = ''child'''),
    ('WHERE rel = ''child''::regclass ORDER BY id DESC LIMIT 3'), ('WHERE table_name = ''child''::name'),
    ('WHERE table_name IN (''t'', ''child'') ORDER BY id DESC'),
    ('WHERE transaction_id = (SELECT transaction_id FROM copy WHERE id = 5100)'),
    ('WHERE stamp = (SELECT stamp FROM copy WHERE id = 5100)'),
    ('WHERE changed_at > (SELECT max(changed_at) FROM copy)'),
    ('WHERE changed_at >= current_date - 2'), ('WHERE stamp < ''2000-01-01''::timestamp'),
    ('WHERE stamp < ''5000000-01-01''::date'), ('WHERE stamp > ''-infinity''')
) q (query), probe(query);

-- A nested loop passes its values down, and workers share the packs.
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SELECT k, count(*) FROM (VALUES ('7'), ('c7'), ('2050')) v (k) JOIN rowlog ON pk = k GROUP BY 1 ORDER BY 1;
RESET enable_hashjoin;
RESET enable_mergejoin;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT count(*), sum(id) FROM rowlog;
SELECT (SELECT (count(*), sum(id)) FROM rowlog) = (SELECT (count(*), sum(id)) FROM copy) AS same;
COMMIT;

-- Users cannot change packed entries, nor read them but through the log.
UPDATE rowlog SET author = 'x' WHERE id = 1;
DELETE FROM rowlog;
SELECT count(*) FROM rowlog_packed;
SELECT count(*) FROM (TABLE rowlog_packed UNION ALL TABLE rowlog_packed) u;
SELECT count(*) FROM (SELECT FROM rowlog WHERE id < 30 FOR SHARE) locked;

CREATE ROLE regress_packs_reader IN ROLE pg_read_all_data;
ALTER TABLE rowlog ENABLE ROW LEVEL SECURITY;
CREATE POLICY children ON rowlog USING (table_name = 'child');
ANALYZE rowlog, rowlog_packed, rowlog_pieces;
SET ROLE regress_packs_reader;
SELECT (SELECT count(*) FROM rowlog) AS entries, (SELECT count(*) FROM rowlog_packs) AS packs,
       (SELECT count(*) FROM rowlog_contents) AS contents, (SELECT count(*) FROM rowlog_pieces) AS pieces,
       (SELECT count(*) FROM pg_stats WHERE schemaname = 'packs' AND tablename ~ '^rowlog') AS statistics;
SELECT rowlog.unpack();
RESET ROLE;
SELECT sum(pg_relation_size(reltoastrelid)) AS toasted FROM pg_class
WHERE oid IN ('rowlog_packs'::regclass, 'rowlog_contents'::regclass, 'rowlog_pieces'::regclass);
DROP POLICY children ON rowlog;
ALTER TABLE rowlog DISABLE ROW LEVEL SECURITY;
DROP ROLE regress_packs_reader;

-- Erasing reaches the packs and their key terms, and seals hold throughout.
SELECT rowlog.seal() AS digest \gset
CREATE TABLE terms AS SELECT DISTINCT unnest(key_terms) AS term FROM rowlog_contents;
SELECT rowlog.erase('t', 3000), rowlog.erase('child', 'm2050'::text, with_key => true);
SELECT data_new FROM rowlog WHERE id = 3000;
SELECT count(*) FROM rowlog WHERE pk = 'm2050' OR data_new -> 'id' = 'm2050';
SELECT count(*) AS terms_gone FROM (TABLE terms EXCEPT SELECT unnest(key_terms) FROM rowlog_contents) gone;
TABLE differences;

-- prune drops whole packs and cuts the others.
SELECT stamp AS cut FROM rowlog WHERE id = 5100 \gset
SELECT rowlog.prune('rowlog', :'cut');
SELECT min(id), count(*) FROM rowlog;
SELECT (SELECT count(DISTINCT last_id) FROM rowlog_contents) = count(*) AS contents,
       (SELECT count(DISTINCT last_id) FROM rowlog_pieces) = count(*) AS pieces FROM rowlog_packs;
SELECT at = (SELECT max(changed_at) FROM copy WHERE stamp < :'cut') AS newest_lost
FROM rowlog.journal WHERE rel = 'rowlog'::regclass AND event = 'remove entries';
SELECT bool_and(ok) FROM rowlog.verify(digest => :'digest');

-- A damaged pack gives an error.
\set VERBOSITY sqlstate
BEGIN;
SAVEPOINT whole;
UPDATE rowlog_pieces SET bytes = set_byte(bytes, length(bytes) - 1, get_byte(bytes, length(bytes) - 1) # 1);
SELECT count(data_new) FROM rowlog;
ROLLBACK TO whole;
UPDATE rowlog_packs SET size = 2000000000;
SELECT count(*) FROM rowlog;
ROLLBACK TO whole;
UPDATE rowlog_packs SET rels = '{}';
SELECT count(*) FROM rowlog;
ROLLBACK TO whole;
DELETE FROM rowlog_pieces;
SELECT count(*) FROM rowlog;
ROLLBACK TO whole;
ALTER EVENT TRIGGER rowlog_ddl_start DISABLE;
ALTER TABLE rowlog_pieces ALTER bytes TYPE integer USING 1;
SELECT count(*) FROM rowlog;
ROLLBACK;
\set VERBOSITY default

-- A header that claims a section of a terabyte.
BEGIN;
UPDATE rowlog_pieces SET bytes = overlay(bytes PLACING 'RLP\001\001\004UTF8'::bytea || '\x808080808020' FROM 1);
SELECT count(*) FROM rowlog WHERE id = 5100;
ROLLBACK;

-- unpack() gives the same entries back as rows.
TRUNCATE copy;
INSERT INTO copy TABLE rowlog;
DROP VIEW counts;
SELECT rowlog.unpack() = (SELECT count(*) FROM copy) AS moved_all, rowlog.unpack() AS again;
TABLE differences;
UPDATE t SET n = 2 WHERE id BETWEEN 3001 AND 3100;
SELECT count(*) FROM ONLY rowlog;
SELECT bool_and(ok) FROM rowlog.verify(digest => :'digest');

-- A large value, and TRUNCATE.
SET client_min_messages = warning;
SELECT rowlog.create_log(packed => true);
UPDATE t SET v = (SELECT string_agg(md5(id || '/' || i), '') FROM generate_series(1, 12000) i) WHERE id BETWEEN 51 AND 70;
SELECT rowlog.pack();
SELECT count(*) FROM rowlog e JOIN t ON e.pk = t.id::text AND e.data_new -> 'v' = t.v AND length(t.v) > 1000;
TRUNCATE rowlog;
SELECT (SELECT count(*) FROM rowlog) AS entries, (SELECT count(*) FROM rowlog_pieces) AS pieces;

-- prune reads no pack that it drops whole, sealed or not, so it does not notice that these are blank.
SELECT rowlog.create_log('blank', packed => true);
CREATE TABLE u (id integer PRIMARY KEY);
SELECT rowlog.enable('u', 'rowlog=>blank');
INSERT INTO u SELECT generate_series(1, 3000);
UPDATE blank_pieces SET bytes = '';
SELECT rowlog.prune('blank', now());
DELETE FROM u;
SELECT rowlog.seal('blank') IS NOT NULL AS sealed, count(*) > 1 AS has_packs FROM blank_packs;
UPDATE blank_pieces SET bytes = '';
SELECT rowlog.prune('blank', now());
SELECT (SELECT count(*) FROM blank) AS entries, (SELECT count(*) FROM blank_pieces) AS pieces;

DROP SCHEMA packs CASCADE;
