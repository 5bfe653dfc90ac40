-- An UPDATE's entry has exactly the changed columns, however the two rows are laid out.
SET client_min_messages = warning;
CREATE SCHEMA row_compare;
SET search_path = row_compare, public;
SELECT setseed(0.25);

-- Every alignment and length, in a random order.  Few distinct values make equal bytes likely.
CREATE TABLE kinds AS SELECT * FROM (VALUES
    ('bool', '(random() < 0.5)'), ('int2', '(random() * 2)::int'), ('int4', '(random() * 2)::int'),
    ('int8', '(random() * 2)::int'), ('name', $$repeat('n', (random() * 2)::int)$$),
    ('text', $$repeat('x', (random() * 9)::int)$$), ('text', $$repeat('x', 120 + (random() * 16)::int)$$),
    ('int8[]', 'array_fill(0, ARRAY[(random() * 2)::int])'), ('macaddr', $$'0:0:0:0:0:' || (random() * 2)::int$$)
) AS k (type, value);
CREATE TABLE columns AS
SELECT 'c' || row_number() OVER (ORDER BY random()) AS name, * FROM kinds, generate_series(1, 3);
SELECT format('CREATE TABLE t (gone text, %s, id int PRIMARY KEY, last text)', string_agg(name || ' ' || type, ', ' ORDER BY name))
       AS create_table FROM columns \gset
:create_table;
INSERT INTO t (id, gone) SELECT generate_series(1, 40), 'stored';
ALTER TABLE t DROP gone, ADD added int DEFAULT 5;
SELECT rowlog.enable('t');

CREATE TABLE wanted (n serial, id int, data_old hstore, data_new hstore);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO wanted (id, data_old, data_new)
    SELECT NEW.id, hstore(OLD) - hstore(NEW), hstore(NEW) - hstore(OLD) WHERE hstore(OLD) <> hstore(NEW);
    RETURN NULL;
END $$;
CREATE TRIGGER z AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
DO $$ BEGIN
    FOR round IN 0..150 LOOP
        EXECUTE (SELECT 'UPDATE t SET last = CASE WHEN id % 2 = 0 THEN id END, '
                        || string_agg(format('%s = CASE WHEN id %% 4 > 0 OR random() < 0.8 THEN (%s)::%s END', name, value, type), ', ')
                 FROM (SELECT * FROM columns ORDER BY random() LIMIT CASE round WHEN 0 THEN 99 ELSE 1 + round % 3 END) c);
    END LOOP;
END $$;

-- hstore() prints a boolean as t or f.
CREATE FUNCTION plain(hstore) RETURNS text RETURN replace(replace($1::text, '"true"', '"t"'), '"false"', '"f"');
SELECT count(*) > 3000 AS many, count(*) FILTER (WHERE (w.id::text, w.data_old::text, w.data_new::text)
       IS DISTINCT FROM (e.pk, plain(e.data_old), plain(e.data_new))) AS wrong
FROM wanted w FULL JOIN (SELECT row_number() OVER (ORDER BY id) AS n, * FROM rowlog) e USING (n);

DROP SCHEMA row_compare CASCADE;
