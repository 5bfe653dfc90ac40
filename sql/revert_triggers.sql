-- rowlog.revert() and columns that a table's own BEFORE trigger sets.
\set SHOW_CONTEXT never
CREATE SCHEMA revert_triggers;
SET search_path = revert_triggers, public;
SET client_min_messages = error;
\pset format unaligned
\pset tuples_only on
\set VERBOSITY terse
\set mark 'SELECT transaction_id AS x FROM rowlog ORDER BY id DESC LIMIT 1 \\gset'
CREATE TABLE t (id int PRIMARY KEY, price int, note text, mark text);
SELECT rowlog.enable('t');
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.mark := CASE TG_ARGV[0]
        WHEN 'now' THEN now()::text
        WHEN 'clock' THEN clock_timestamp()::text
        WHEN 'counter' THEN OLD.mark || '+'
        WHEN 'derived' THEN concat(NEW.price, NEW.note)
        WHEN 'unless set' THEN CASE WHEN NEW.mark = OLD.mark THEN clock_timestamp()::text ELSE NEW.mark END
        WHEN 'lower' THEN lower(NEW.mark) END;
    RETURN NEW;
END $$;

-- An INSERT and three UPDATEs, undone one by one, or the UPDATEs in one call.  A fourth edits another column.
CREATE PROCEDURE undo_all(kind text, how text, INOUT after_updates text DEFAULT NULL, INOUT rows_left int DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    first bigint;
BEGIN
    EXECUTE format('CREATE OR REPLACE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch(%L)', kind);
    INSERT INTO t VALUES (1, 0, 'old', 'start');
    first := max(id) FROM rowlog;
    FOR i IN 1..3 LOOP
        COMMIT;
        UPDATE t SET price = i;
    END LOOP;
    COMMIT;
    UPDATE t SET note = 'new';
    COMMIT;
    IF how = 'one call' THEN
        PERFORM rowlog.revert(entries => ARRAY[first + 1, first + 2, first + 3]);
    ELSE
        FOR i IN REVERSE 3..1 LOOP
            PERFORM rowlog.revert(first + i);
            IF how = 'transactions' THEN COMMIT; END IF;
        END LOOP;
    END IF;
    after_updates := concat_ws(' ', kind, how, price, note) FROM t;
    PERFORM rowlog.revert(first + 4);
    PERFORM rowlog.revert(first);
    rows_left := count(*) FROM t;
END $$;
\set ECHO none
SELECT format('CALL undo_all(%L, %L)', kind, how)
FROM unnest('{now, clock, counter, derived, unless set}'::text[]) kind,
     unnest('{one call, calls, transactions}'::text[]) how ORDER BY kind, how \gexec
\set ECHO all

-- A trigger that only tidies a value leaves the column the user's: a newer value is a conflict.
DROP TRIGGER touch ON t;
INSERT INTO t VALUES (1, 0, 'old', 'FIRST');
SELECT max(id) AS inserted FROM rowlog \gset
UPDATE t SET price = 1, mark = 'SECOND';
:mark
CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch('lower');
UPDATE t SET mark = 'Third';
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x);
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x, on_conflict => 'skip');
SELECT pk, outcome FROM rowlog.revert(:inserted, ignore => '{price}');
TABLE t;

-- Beside a touched column, a real conflict is still one, also if someone has put the old value back.
CREATE OR REPLACE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch('counter');
UPDATE t SET price = 2;
:mark
UPDATE t SET price = 1;
SELECT pk, outcome FROM rowlog.revert(transaction_id => :x);
TABLE t;

-- A BEFORE trigger frees the key by a key change, for which it has freed another key.
CREATE TABLE slots (id int PRIMARY KEY, v text);
INSERT INTO slots VALUES (1, 'current'), (-1, 'spare'), (-2, 'current'), (2, 'spare');
SELECT rowlog.enable('slots');
CREATE FUNCTION make_room() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN DELETE FROM slots WHERE id = -NEW.id; UPDATE slots SET id = -id WHERE id = NEW.id; RETURN NEW; END $$;
CREATE TRIGGER make_room BEFORE INSERT ON slots FOR EACH ROW WHEN (NEW.v = 'new') EXECUTE FUNCTION make_room();
INSERT INTO slots VALUES (1, 'new'), (-2, 'new');
SELECT outcome, count(*) FROM rowlog.revert(entries => ARRAY(SELECT id FROM rowlog WHERE table_name = 'slots')) GROUP BY 1;
SELECT * FROM slots ORDER BY id;

DROP SCHEMA revert_triggers CASCADE;
