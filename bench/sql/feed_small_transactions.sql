-- Each row of t is inserted and then updated, each time in a transaction of its own.
CREATE TEMPORARY TABLE pending AS SELECT {{columns}} FROM generate_series(1, {{rows}}) i;
CREATE TABLE t (LIKE pending, PRIMARY KEY (id));
SELECT rowlog.enable('t');

DO $$
DECLARE
    next pending;
BEGIN
    FOR next IN TABLE pending LOOP
        INSERT INTO t SELECT next.*;
        COMMIT;
        UPDATE t SET status = 'held', total = total + 1, note = 'Call first' WHERE id = next.id;
        COMMIT;
    END LOOP;
END $$;

DROP TABLE pending;
