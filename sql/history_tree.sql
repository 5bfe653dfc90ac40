CREATE SCHEMA tree;
SET search_path = tree, public;
\set SHOW_CONTEXT never
CREATE PROCEDURE enable(tables regclass[], VARIADIC args text[] DEFAULT '{diff=>*}') LANGUAGE sql
    SET client_min_messages = warning AS 'SELECT rowlog.enable(t, VARIADIC args) FROM unnest(tables) t';
CREATE FUNCTION tree(tbl regclass, key text, depth int DEFAULT 1) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' ', table_name, pk, operation, old_values, '->', new_values)
    FROM rowlog.history_tree(tbl, key, depth)
$$;
CREATE PROCEDURE start_afresh() LANGUAGE sql SET client_min_messages = warning AS $$
    DROP TABLE IF EXISTS p, c, g, rowlog, other CASCADE;
    CREATE TABLE p (id int PRIMARY KEY, v int);
    CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON UPDATE CASCADE ON DELETE CASCADE DEFERRABLE, v int);
$$;
\pset format unaligned
\pset tuples_only on

-- A child that is older than the log, one that moves, one that is deleted, and a cascade.
CALL start_afresh();
INSERT INTO p VALUES (1), (2);
INSERT INTO c VALUES (10, 1, 0), (11, 1, 0);
CALL enable('{p,c}');
UPDATE c SET v = 1;
UPDATE c SET p = 2 WHERE id = 11;
UPDATE c SET v = 2 WHERE id = 11;
DELETE FROM p WHERE id = 1;
SELECT tree('p', '1');
SELECT tree('p', '2');
SELECT tree('p', '1', 0);
SELECT tree('p', '3');
-- The columns are history's.
SELECT to_jsonb(t) - 'table_name' - 'pk' = to_jsonb(h) FROM rowlog.history_tree('p', 1, 0) t, rowlog.history('p', 1) h;

-- Bad arguments.
SELECT rowlog.history_tree('p', 1, -1);
SELECT rowlog.history_tree('p', 1, NULL);
SELECT rowlog.history_tree(NULL, 1);
SELECT rowlog.history_tree('p', NULL::int);
SELECT rowlog.history_tree('p', 'x'::text);
SELECT rowlog.history_tree('p', ROW(1, 2));
SELECT rowlog.history_tree('pg_class', 1);

-- A deferred constraint lets the child come first and go last.
CALL start_afresh();
CALL enable('{p,c}');
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO c VALUES (10, 1);
INSERT INTO p VALUES (1);
COMMIT;
SELECT tree('p', '1');

-- One statement hands key 1 to another parent.  Each keeps its own children.
INSERT INTO p VALUES (0);
INSERT INTO c VALUES (20, 0);
UPDATE p SET id = id + 1;
UPDATE c SET v = 1;
SELECT tree('p', '0');
SELECT tree('p', '2');

-- Renames are followed.  A foreign key's column that was added ties no earlier entry to the parent.
CALL start_afresh();
CALL enable('{p,c}');
INSERT INTO p VALUES (1), (2);
INSERT INTO c VALUES (10, 1), (11, 1), (12, NULL);
DELETE FROM c WHERE id = 10;
ALTER TABLE c RENAME p TO parent;
ALTER TABLE c RENAME v TO p;
ALTER TABLE c RENAME TO g;
ALTER TABLE g ADD second int DEFAULT 2 REFERENCES p;
UPDATE g SET p = 5;
SELECT tree('p', '1');
SELECT tree('p', '2');

-- Equal values with other texts.
CALL start_afresh();
CREATE EXTENSION citext SCHEMA tree;
CREATE TABLE users (name citext PRIMARY KEY);
CREATE TABLE posts (id int PRIMARY KEY, name citext REFERENCES users, v int);
CALL enable('{users,posts}');
INSERT INTO users VALUES ('Ann'), ('Bob');
INSERT INTO posts VALUES (1, 'ANN'), (2, 'ann'), (3, 'bob');
UPDATE posts SET v = 1;
DELETE FROM posts WHERE id = 1;
SELECT tree('users', 'aNN');
DROP TABLE posts, users;

-- Keys of many types, also to a column that is not the primary key, and with odd names.  Each parent
-- has a child that is older than the log and one that is deleted: 3 entries, with or without the index.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE pair AS (a int, b text);
CREATE FUNCTION entries_by_type(parent text, child text, one text, other text) RETURNS text
    LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    counts text;
BEGIN
    EXECUTE format($q$
        CREATE TABLE "P ;" (id int PRIMARY KEY, "k'" %1$s UNIQUE);
        CREATE TABLE "C ;" (id int PRIMARY KEY, "f""'" %2$s REFERENCES "P ;" ("k'"), v int);
        INSERT INTO "P ;" VALUES (1, %3$L), (2, %4$L);
        INSERT INTO "C ;" VALUES (1, %3$L), (2, %4$L);
        CALL enable('{"\"P ;\"", "\"C ;\""}');
        UPDATE "C ;" SET v = 1;
        INSERT INTO "C ;" VALUES (3, %3$L), (4, %4$L);
        DELETE FROM "C ;" WHERE id > 2$q$, parent, child, one, other);
    counts := count(*) FROM tree('"P ;"', '1');
    CREATE INDEX ON rowlog ((data_old -> 'f"''')) WHERE data_old -> 'f"''' IS NOT NULL;
    counts := counts || ' ' || count(*) FROM tree('"P ;"', '1');
    DROP TABLE "C ;", "P ;", rowlog CASCADE;
    RETURN counts;
END $$;
CALL start_afresh();
SELECT parent, child, entries_by_type(parent, child, one, other) FROM (VALUES
    ('bigint', 'smallint', '1', '2'), ('numeric(5, 2)', 'int', '1', '2'), ('positive', 'positive', '1', '2'),
    ('float8', 'float4', '0.1171875', '2'), ('varchar(5)', 'text', 'a', 'b'), ('text', 'char(4)', 'a', 'b'),
    ('char(3)', 'char(5)', 'a', 'b'), ('char(3)', 'varchar', 'a ', 'b'), ('name', 'text', 'a', 'b'),
    ('text COLLATE "C"', 'text COLLATE "POSIX"', '', '[masked]'), ('mood', 'mood', 'sad', 'ok'),
    ('timestamp', 'date', '2020-01-01', '2020-01-02'), ('timestamptz', 'timestamptz', '2020-01-01', 'infinity'),
    ('uuid', 'uuid', repeat('A', 32), repeat('1', 32)), ('bytea', 'bytea', 'a', 'b'), ('boolean', 'boolean', 't', 'f'),
    ('int[]', 'int[]', '{1}', '{1,2}'), ('pair', 'pair', '(1,a)', '(1,b)'), ('money', 'money', '1', '2'),
    ('interval', 'interval', '1 day', '1 hour'), ('inet', 'cidr', '10.0.0.0/8', '10.1.0.0/16')
) types (parent, child, one, other);

-- Partitions on both sides.  One constraint is on a partition alone, and one table is logged by partition.
CREATE TABLE pp (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE pp1 PARTITION OF pp DEFAULT;
CREATE TABLE pc (v int, id int, year int, p int REFERENCES pp, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE pc1 PARTITION OF pc FOR VALUES IN (1);
CREATE TABLE pc2 (p int, year int NOT NULL, id int NOT NULL, v int);
ALTER TABLE pc ATTACH PARTITION pc2 FOR VALUES IN (2);
CREATE TABLE pay (id int PRIMARY KEY, p int) PARTITION BY RANGE (id);
CREATE TABLE pay1 PARTITION OF pay (FOREIGN KEY (p) REFERENCES pp) DEFAULT;
CREATE TABLE apart (id int PRIMARY KEY, p int REFERENCES pp) PARTITION BY LIST (id);
CREATE TABLE apart1 PARTITION OF apart FOR VALUES IN (1);
CREATE TABLE apart2 PARTITION OF apart FOR VALUES IN (2);
CALL enable('{pp,pc,pay,apart1}');
INSERT INTO pp VALUES (1), (2);
INSERT INTO pc VALUES (0, 10, 1, 1), (0, 11, 1, 2);
UPDATE pc SET year = 2;
UPDATE pc SET v = 1;
INSERT INTO pay VALUES (1, 1);
INSERT INTO apart VALUES (1, 1), (2, 1);
SELECT tree('pp', '1');
DROP TABLE pp, pc, pay, apart;

-- An unlogged child, and one without a key.
CALL start_afresh();
CREATE TABLE g (p int REFERENCES p, v int);
CALL enable('{p,g}');
INSERT INTO p VALUES (1), (2);
INSERT INTO g VALUES (1, 0), (2, 0);
UPDATE g SET p = 1 WHERE p = 2;
DELETE FROM g;
SELECT tree('p', '2');
DROP TABLE c;
INSERT INTO g VALUES (2, 0);
UPDATE g SET v = 1;
SELECT count(*) FROM tree('p', '2');

-- A foreign key that the log does not show is refused, unless it is part of the child's key.
CALL start_afresh();
CALL enable('{p}');
CALL enable('{c}', 'mask=>p');
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (10, 1);
SELECT tree('p', '1');
DELETE FROM c;
CALL enable('{c}', 'diff=>*, diff=>p');
SELECT tree('p', '1');
CALL enable('{c}', 'exclude=>p');
SELECT tree('p', '1');
INSERT INTO c VALUES (11, 1);
CALL enable('{c}', 'diff=>*, diff=>p');
SELECT tree('p', '1');
-- A parent that is younger than all that is not affected.
INSERT INTO p VALUES (2);
UPDATE c SET p = 2;
SELECT tree('p', '2');
DROP TABLE c;
CREATE TABLE g (p int REFERENCES p, n int, v int, PRIMARY KEY (p, n));
CALL enable('{g}', 'diff=>v');
INSERT INTO g VALUES (2, 1, 0);
UPDATE g SET v = 1;
DELETE FROM g;
SELECT tree('p', '2');

-- A move in a gap is placed by the gap's time, or refused if there are two.
CALL start_afresh();
CALL enable('{p,c}');
INSERT INTO p VALUES (1), (2);
INSERT INTO c VALUES (10, 1, 0);
UPDATE c SET v = 1;
BEGIN;
SELECT FROM rowlog.skip('c', 'move');
UPDATE c SET p = 2;
COMMIT;
UPDATE c SET v = 2;
SELECT tree('p', '1');
SELECT tree('p', '2');
ALTER TABLE c DISABLE TRIGGER USER;
SELECT tree('p', '2');

-- A trigger that logs only some changes.
CALL start_afresh();
CALL enable('{p}');
CREATE TRIGGER t AFTER UPDATE OF v ON c FOR EACH ROW EXECUTE FUNCTION rowlog.t_rowlog_aiud();
SELECT tree('p', '1');

-- A foreign key's column that was rewritten.
CALL start_afresh();
CALL enable('{p,c}');
INSERT INTO p VALUES (1), (2);
INSERT INTO c VALUES (10, 1, 0);
ALTER TABLE c ALTER p TYPE int USING p + 1;
UPDATE c SET v = 1;
SELECT tree('p', '1');
SELECT tree('p', '2');

-- A child whose table moved to another log.
CALL start_afresh();
INSERT INTO p VALUES (1), (2);
INSERT INTO c VALUES (10, 1, 0);
CALL enable('{p,c}');
UPDATE c SET v = 1;
SELECT FROM rowlog.create_log('tree.other');
CALL enable('{c}', 'rowlog=>other');
UPDATE c SET p = 2, id = 20;
UPDATE c SET v = 2;
SELECT tree('p', '1');
SELECT tree('p', '2');

-- The caller must be able to read all of a child's entries and rows.
CREATE ROLE regress_tree;
GRANT USAGE ON SCHEMA tree TO regress_tree;
GRANT SELECT ON p, c, rowlog TO regress_tree;
SET ROLE regress_tree;
SELECT tree('p', '1');
RESET ROLE;
GRANT SELECT ON other TO regress_tree;
ALTER TABLE other ENABLE ROW LEVEL SECURITY;
SET ROLE regress_tree;
SELECT tree('p', '1');
RESET ROLE;
ALTER TABLE other DISABLE ROW LEVEL SECURITY;
REVOKE SELECT ON c FROM regress_tree;
SET ROLE regress_tree;
SELECT tree('p', '1');
RESET ROLE;
GRANT SELECT (id, p) ON c TO regress_tree;
SET ROLE regress_tree;
SET client_min_messages = error;
SELECT count(*) FROM tree('p', '1');
RESET client_min_messages;
RESET ROLE;
DROP OWNED BY regress_tree;
DROP ROLE regress_tree;

-- A child table that was swapped for a copy.
CALL start_afresh();
CALL enable('{p,c}');
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (10, 1, 0), (11, 1, 0);
DELETE FROM c WHERE id = 11;
CREATE TABLE g (LIKE c INCLUDING ALL, FOREIGN KEY (p) REFERENCES p);
INSERT INTO g TABLE c;
BEGIN;
DROP TABLE c;
ALTER TABLE g RENAME TO c;
CALL enable('{c}');
COMMIT;
UPDATE c SET v = 1;
SELECT tree('p', '1');

-- Erasure cuts the tie to a deleted child.  A live one still has it.
CALL start_afresh();
CALL enable('{p,c}');
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (10, 1, 7), (11, 1, 7), (12, 1, 7);
DELETE FROM c WHERE id > 10;
SELECT rowlog.erase('c', 10), rowlog.erase('c', 11, with_key => true);
SELECT tree('p', '1');
SELECT rowlog.erase_column('c', 'p');
SELECT tree('p', '1');

-- A deep tree takes a few scans of the log, not one for each level.  With the index it takes none.
CALL start_afresh();
CREATE TABLE g (id int PRIMARY KEY, up int REFERENCES g, v int);
CALL enable('{g}');
INSERT INTO g SELECT i, nullif(i - 1, 0) FROM generate_series(1, 500) i;
UPDATE g SET v = 1;
DELETE FROM g WHERE id > 400;
CREATE FUNCTION entries_read(depth int, OUT entries bigint, OUT times_the_log bigint) LANGUAGE plpgsql AS $$
DECLARE
    count_reads text := $q$SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_all_tables WHERE relid = 'rowlog'::regclass$q$;
    before bigint;
BEGIN
    EXECUTE count_reads INTO before;
    entries := count(*) FROM rowlog.history_tree('g', 1, depth);
    EXECUTE count_reads INTO times_the_log;
    times_the_log := (times_the_log - before) / 1100;
END $$;
SELECT entries, times_the_log < 12 FROM entries_read(1000);
SELECT * FROM entries_read(3);
CREATE INDEX ON rowlog ((data_old -> 'up')) WHERE data_old -> 'up' IS NOT NULL;
SELECT * FROM entries_read(3);
SELECT entries FROM entries_read(1000);

-- One customer out of a purge returns with all children, in one call.
CALL start_afresh();
CREATE TABLE g (c int REFERENCES c ON DELETE CASCADE, n int, v int, PRIMARY KEY (c, n));
INSERT INTO p SELECT i, i FROM generate_series(1, 50) i;
CALL enable('{p,c,g}');
INSERT INTO c SELECT i, i % 50 + 1, i FROM generate_series(1, 200) i;
INSERT INTO g SELECT id, n, id * n FROM c, generate_series(1, 3) n;
UPDATE c SET p = 7 WHERE id = 1;
DELETE FROM c WHERE id = 56;
CREATE VIEW family AS SELECT p.id, to_jsonb(p.*) AS p, to_jsonb(c.*) AS c, to_jsonb(g.*) AS g
    FROM p LEFT JOIN c ON c.p = p.id LEFT JOIN g ON g.c = c.id;
CREATE TABLE kept AS SELECT * FROM family WHERE id IN (7, 50);
SELECT clock_timestamp() AS purge \gset
DELETE FROM p WHERE id < 50;
SELECT rel, outcome, count(*) FROM rowlog.revert(entries => ARRAY(
    SELECT id FROM rowlog.history_tree('p', 7, depth => 2) WHERE changed_at > :'purge')) GROUP BY 1, 2 ORDER BY 3;
SELECT count(*) FROM family;
SELECT count(*) FROM ((TABLE kept EXCEPT ALL TABLE family) UNION ALL (TABLE family EXCEPT ALL TABLE kept)) d;

SET client_min_messages = warning;
DROP SCHEMA tree CASCADE;
