-- Random statements, with a list after each of which row refers to which.  An entry is in a
-- tree if its row could be reached from the root just before its statement or just after.
CREATE SCHEMA tree_model;
SET search_path = tree_model, public;
SET client_min_messages = warning;
SET work_mem = '64kB';
SET jit = off;
CREATE FUNCTION pick(n int) RETURNS int RETURN floor(random() * n);

-- uid tells the rows apart, whatever their keys.
CREATE SEQUENCE uid;
CREATE TABLE customer (id int PRIMARY KEY, code numeric UNIQUE, favorite int, v int DEFAULT 0,
    uid int DEFAULT nextval('uid'));
CREATE TABLE orders (id int PRIMARY KEY, region int, v int DEFAULT 0, uid int DEFAULT nextval('uid'),
    buyer bigint REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE,
    payer numeric REFERENCES customer (code) ON UPDATE CASCADE ON DELETE SET NULL,
    UNIQUE (region, id));
ALTER TABLE customer ADD FOREIGN KEY (favorite) REFERENCES orders ON UPDATE CASCADE ON DELETE SET NULL;
CREATE TABLE line (order_id int REFERENCES orders ON UPDATE CASCADE ON DELETE CASCADE, n int,
    v int DEFAULT 0, uid int DEFAULT nextval('uid'), PRIMARY KEY (order_id, n));
CREATE TABLE note (id int PRIMARY KEY, region int, order_id int, v int DEFAULT 0, uid int DEFAULT nextval('uid'),
    reply_to int REFERENCES note ON UPDATE CASCADE ON DELETE SET NULL,
    FOREIGN KEY (region, order_id) REFERENCES orders (region, id) ON UPDATE CASCADE ON DELETE CASCADE);

CREATE VIEW reference (child, parent) AS
    SELECT o.uid, c.uid FROM orders o JOIN customer c ON o.buyer = c.id OR o.payer = c.code
    UNION SELECT c.uid, o.uid FROM customer c JOIN orders o ON c.favorite = o.id
    UNION SELECT l.uid, o.uid FROM line l JOIN orders o ON l.order_id = o.id
    UNION SELECT n.uid, o.uid FROM note n JOIN orders o ON (n.region, n.order_id) = (o.region, o.id)
    UNION SELECT n.uid, p.uid FROM note n JOIN note p ON n.reply_to = p.id;
CREATE TABLE edges (step int, child int, parent int);
CREATE INDEX ON edges (step, parent);

CREATE FUNCTION random_statement() RETURNS text LANGUAGE sql AS $$
    SELECT format((ARRAY[
        'INSERT INTO customer (id, code) VALUES (%1$s, %2$s)',
        'INSERT INTO customer (id, code) VALUES (%1$s, %2$s.0)',
        'INSERT INTO orders (id, region, buyer) VALUES (%1$s, %4$s, %2$s)',
        'INSERT INTO orders (id, region, buyer, payer) VALUES (%1$s, %4$s, %2$s, %3$s.00)',
        'INSERT INTO line (order_id, n) SELECT id, %4$s FROM orders WHERE id >= %1$s ON CONFLICT DO NOTHING',
        'INSERT INTO note (id, region, order_id) SELECT %1$s, region, id FROM orders WHERE id = %2$s',
        'INSERT INTO note (id, reply_to) VALUES (%1$s, %2$s)',
        'UPDATE customer SET v = v + 1 WHERE id >= %1$s',
        'UPDATE orders SET v = v + 1 WHERE id >= %1$s',
        'UPDATE line SET v = v + 1 WHERE order_id >= %1$s',
        'UPDATE note SET v = v + 1 WHERE id >= %1$s',
        'UPDATE customer SET id = %2$s WHERE id = %1$s',
        'UPDATE customer SET code = %2$s WHERE id = %1$s',
        'UPDATE customer SET favorite = %2$s WHERE id = %1$s',
        'UPDATE orders SET id = %2$s WHERE id = %1$s',
        'UPDATE orders SET region = %4$s WHERE id = %1$s',
        'UPDATE orders SET buyer = %2$s WHERE id = %1$s',
        'UPDATE orders SET payer = nullif(%2$s, %3$s) WHERE id = %1$s',
        'UPDATE line SET order_id = %2$s WHERE order_id = %1$s AND n = %4$s',
        'UPDATE note SET id = %2$s WHERE id = %1$s',
        'UPDATE note SET order_id = %2$s WHERE id = %1$s',
        'UPDATE note SET region = %4$s, order_id = %2$s WHERE id = %1$s',
        'UPDATE note SET reply_to = %2$s WHERE id = %1$s',
        'DELETE FROM customer WHERE id = %1$s AND %4$s = 0',
        'DELETE FROM orders WHERE id = %1$s AND %4$s = 0',
        'DELETE FROM line WHERE order_id = %1$s AND n = %4$s',
        'DELETE FROM note WHERE id = %1$s'
    ])[1 + pick(27)], pick(7), pick(7), pick(7), pick(2))
$$;

-- A transaction has about three statements.  op_note is the statement's number.
CREATE PROCEDURE run(first int, last int) LANGUAGE plpgsql AS $$
BEGIN
    FOR step IN first .. last LOOP
        PERFORM set_config('rowlog.op_note', step::text, true);
        BEGIN
            EXECUTE random_statement();
        EXCEPTION WHEN unique_violation OR foreign_key_violation THEN
        END;
        INSERT INTO edges SELECT step, * FROM reference;
        IF pick(3) = 0 THEN COMMIT; END IF;
    END LOOP;
END $$;

-- Some rows are older than the log, and one table has a log of its own.
SELECT FROM setseed(0.13);
CALL run(-150, 0);
CREATE TABLE first_keys AS SELECT 'customer' AS tbl, id, uid FROM customer
    UNION ALL SELECT 'orders', id, uid FROM orders UNION ALL SELECT 'note', id, uid FROM note;
SELECT FROM rowlog.create_log('tree_model.line_log');
SELECT FROM unnest('{customer,orders,note}'::regclass[]) t, rowlog.enable(t, 'diff=>*, with=>uid');
SELECT FROM rowlog.enable('line', 'diff=>*, with=>uid, rowlog=>line_log');
CALL run(1, 900);

CREATE TABLE entry AS
    SELECT table_name, id, op_note::int AS step, ((data_old || data_new) -> 'uid')::int AS uid
    FROM (TABLE rowlog UNION ALL TABLE line_log) logs;
ANALYZE edges, entry;

CREATE FUNCTION twin(tbl text, key int, depth int) RETURNS TABLE (table_name text, id bigint)
    LANGUAGE sql AS $$
    WITH RECURSIVE root AS (
        SELECT (coalesce(old_values, new_values) ->> 'uid')::int AS uid FROM rowlog.history(tbl::regclass, key)
        UNION SELECT uid FROM first_keys f WHERE (f.tbl, f.id) = ($1, key)),
    reached (step, uid, level) AS (
        SELECT step, uid, 0 FROM root, generate_series(0, 900) step
        UNION SELECT step, child, level + 1 FROM reached JOIN edges USING (step)
        WHERE parent = uid AND level < depth)
    SELECT DISTINCT table_name, id FROM entry e
    JOIN (SELECT step + later AS step, uid FROM reached, generate_series(0, 1) later) r USING (step, uid)
$$;
CREATE TABLE expected AS
    SELECT tbl, key, depth, twin.*
    FROM (VALUES ('customer', 1), ('customer', 2), ('customer', 3), ('customer', 30), ('orders', 1),
                 ('orders', 2), ('note', 1), ('note', 30)) calls (tbl, depth),
         generate_series(0, 6) key, twin(tbl, key, depth);

CREATE VIEW comparison AS
    WITH got AS (
        SELECT tbl, key, depth, table_name, id,
               op_note::int < lag(op_note::int) OVER (PARTITION BY tbl, key, depth ORDER BY ordinality) AS misplaced
        FROM (SELECT DISTINCT tbl, key, depth FROM expected) calls,
             rowlog.history_tree(tbl::regclass, key, depth) WITH ORDINALITY)
    SELECT tbl, depth, count(*) > 100 AS many, count(*) FILTER (WHERE got.id IS NULL) AS missing,
           count(*) FILTER (WHERE expected.id IS NULL) AS extra,
           count(*) - count(DISTINCT (key, table_name, id)) AS repeated,
           count(*) FILTER (WHERE misplaced) AS misplaced
    FROM got FULL JOIN expected USING (tbl, key, depth, table_name, id)
    GROUP BY 1, 2 ORDER BY 1, 2;
TABLE comparison;

-- The same with the indexes that the manual gives.
SELECT format('CREATE INDEX ON %1$s ((data_old -> %2$L)) WHERE data_old -> %2$L IS NOT NULL', log, name)
FROM unnest('{rowlog,line_log}'::text[]) log, unnest('{buyer,favorite,order_id,region,reply_to}'::text[]) name
\set ECHO none
\gexec
\set ECHO all
TABLE comparison;

-- And from packs.
SELECT rowlog.pack(rowlog.create_log(log, packed => true)) > 0 AS packed
FROM unnest('{tree_model.rowlog,tree_model.line_log}'::text[]) log;
TABLE comparison;

DROP SCHEMA tree_model CASCADE;
