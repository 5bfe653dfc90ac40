-- A log in which each row of t was inserted and then updated three times, 100 rows to a
-- transaction. The table marks has the time after each of these steps.
CREATE VIEW source AS
SELECT {{columns}},
       ARRAY['retail', 'region ' || i % 9, 'trial'] AS tags,
       jsonb_build_object('title', 'Order ' || i, 'priority', i % 5, 'channel', 'web', 'seen', false) AS doc
FROM generate_series(1, {{rows}}) i;

CREATE TABLE t (LIKE source, PRIMARY KEY (id));
CREATE TABLE quiet (LIKE source, PRIMARY KEY (id));
CREATE TABLE marks (name text, at timestamptz, last_id bigint);
CREATE TEMPORARY TABLE pending (LIKE source, PRIMARY KEY (id));
INSERT INTO pending TABLE source;
SELECT rowlog.enable('t'), rowlog.enable('quiet');

CREATE PROCEDURE step(name text, command text, last_row bigint) LANGUAGE plpgsql AS $$
BEGIN
    FOR low IN 1 .. last_row BY 100 LOOP
        EXECUTE command || ' WHERE id BETWEEN $1 AND $1 + 99' USING low;
        COMMIT;
    END LOOP;
    INSERT INTO marks SELECT name, clock_timestamp(), max(id) FROM rowlog;
END $$;

-- Every later entry buries these, which is the hard case for "one table's latest".
CALL step('quiet', 'INSERT INTO quiet SELECT * FROM pending', 100);
CALL step('inserted', 'INSERT INTO t SELECT * FROM pending', {{rows}});
CALL step('scalars', $$UPDATE t SET status = 'held', total = total + 1, note = 'Call first'$$, {{rows}});
CALL step('object', $$UPDATE t SET quantity = quantity + 1,
                                   doc = doc - 'channel' || '{"seen": true, "zip": "0150"}'$$, {{rows}});
CALL step('array', $$UPDATE t SET is_gift = NOT is_gift, tags = tags[1:2] || '{vip}'$$, {{rows}});
CALL step('recent', $$UPDATE t SET status = 'sent'$$, 100);

DROP TABLE pending;
VACUUM ANALYZE t, quiet, marks, rowlog;
