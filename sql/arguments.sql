-- Each argument of the trigger, and the ways that people type them.
\set SHOW_CONTEXT never
CREATE SCHEMA arguments;
SET search_path = arguments, public;
\set entries 'WITH e AS (DELETE FROM rowlog RETURNING *) SELECT operation, pk, author, data_old, data_new FROM e ORDER BY id'
CREATE TABLE t (id int PRIMARY KEY, a text, b text, editor text);
SELECT rowlog.create_log();

-- Inserts a row, changes a, b, editor and nothing in turn, and deletes it.
CREATE FUNCTION try(VARIADIC args text[] DEFAULT '{}')
    RETURNS TABLE (operation text, pk text, author text, data_old hstore, data_new hstore)
    LANGUAGE sql SET client_min_messages = error AS $$
    SELECT rowlog.disable('t'), rowlog.enable('t', VARIADIC args);
    INSERT INTO t VALUES (1, 'a', NULL, 'ana');
    UPDATE t SET a = 'A';
    UPDATE t SET b = 'B';
    UPDATE t SET editor = 'bo';
    UPDATE t SET a = a;
    DELETE FROM t;
    WITH e AS (DELETE FROM rowlog RETURNING *)
    SELECT operation, pk, author, data_old, data_new FROM e ORDER BY id $$;

SELECT * FROM try();
SELECT * FROM try('diff=>a');
SELECT * FROM try('always=>a');
SELECT * FROM try('always=>a', 'diff=>b');
SELECT * FROM try('diff=>a', 'author=>editor');
SELECT * FROM try('diff=>a', 'pk=>editor', 'pk=>id');
SELECT * FROM try('diff=>a', 'pk=>""');
SELECT * FROM try('with=>editor');
SELECT * FROM try('diff=>a', 'with=>editor', 'diff=>editor');
SELECT * FROM try('exclude=>a', 'exclude=>id');
SELECT * FROM try('mask=>a', 'mask=>b');
SELECT * FROM try('diff=>a', 'mask=>b');
SELECT * FROM try('always=>a', 'mask=>a');

-- nodiff and json change only what the views show.
SELECT rowlog.disable('t');
SELECT rowlog.enable('t', 'nodiff=>a', 'json=>b:other');
INSERT INTO t VALUES (1, 'a', '[1]');
UPDATE t SET a = 'A', b = '[2]', editor = 'bo';
SELECT diff, json_diff FROM data_op_log WHERE action = 'U';
:entries;

-- An optional column's arguments, and diff=>*, apply from the moment that it exists.
SELECT rowlog.enable('t', 'optional=>pin, mask=>pin', 'optional=>by, author=>by');
UPDATE t SET a = 'before';
ALTER TABLE t ADD pin int, ADD by text, ADD later int DEFAULT 1;
UPDATE t SET pin = 1234, by = 'cy', later = 2;
:entries;

-- An unqualified log is in the table's schema, whatever search_path says.
CREATE SCHEMA "Other Logs";
SELECT rowlog.create_log('"Other Logs".changes'), rowlog.create_log('changes'),
       rowlog.create_log('"Other Logs"."My.Log"');
SET search_path = "Other Logs", arguments, public;
SELECT rowlog.enable('t', 'rowlog=>changes');
UPDATE t SET a = 'here';
SELECT rowlog.enable('t', 'rowlog=>"Other Logs.changes"');
UPDATE t SET a = 'there';
SELECT rowlog.enable('t', rowlog.argument('rowlog', '"Other Logs"."My.Log"'));
UPDATE t SET a = 'dotted';
SET search_path = arguments, public;
SELECT (SELECT data_new FROM changes) AS unqualified,
       (SELECT data_new FROM "Other Logs".changes) AS qualified,
       (SELECT data_new FROM "Other Logs"."My.Log") AS quoted;

-- Each of these lists the columns that an INSERT then stores.
CREATE TABLE odd (a int, b int, "Mixed" int, "two words" int, "x,y=>z" int, "say ""hi""" int,
                  "back\slash" int, "it's" int, "null" int, "größe" int);
CREATE FUNCTION stored(VARIADIC args text[]) RETURNS text LANGUAGE sql AS $$
    SELECT rowlog.disable('odd'), rowlog.enable('odd', VARIADIC args);
    INSERT INTO odd DEFAULT VALUES;
    DELETE FROM rowlog RETURNING array_to_string(akeys(data_new), ' + ') $$;
SELECT typed, stored(typed) FROM (VALUES
    ('diff => a'), ('  "diff"=>"a"  '), ('DIFF=>A'), ('diff=>a,diff=>b'), ('diff=>a, diff=>b, '),
    (E'diff=>a,\n\tdiff=>b'), ('diff=>a, diff=>a'), ('diff=>Mixed'), ('diff=>mixed'),
    ('diff=>"two words"'), ('diff=>two\ words'), ('diff => "x,y=>z" , diff=>a'),
    ('diff=>"say \"hi\"", diff=>a'), ('diff=>"back\\slash"'), ('diff=>it''s'), ('diff=>"null"'),
    ('diff=>größe'), ('diff=>a, rowlog=>ARGUMENTS.RowLog'), ('diff=>a, query=>off, mask=>b')
) AS v (typed);
SELECT stored('', 'diff=>a', ' ');

-- A name is cut at 63 bytes, as in SQL.
SELECT repeat('x', 70) AS long \gset
ALTER TABLE odd ADD :long int;
SELECT stored('diff=>' || :'long', 'optional=>' || :'long');

-- A cancel that arrives while the arguments are read is reported as a cancel.
SELECT rowlog_internal.inspect_arguments('odd', CASE WHEN pg_cancel_backend(pg_backend_pid()) THEN '{"diff=>id, =>"}'::text[] END);

SET client_min_messages = warning;
DROP SCHEMA arguments, "Other Logs" CASCADE;
