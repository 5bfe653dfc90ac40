-- Both views read whatever is stored: odd, masked, erased or edited values.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA views_stored;
SET search_path = views_stored, public;

CREATE TABLE t (id integer PRIMARY KEY, j json, js json[], f float8, n numeric[]);
SELECT rowlog.enable('t');

CREATE VIEW entries AS SELECT id, action, raw_data, diff - 'diffType' AS diff, json_diff FROM data_op_log ORDER BY id;
CREATE VIEW details AS SELECT id, property_name, property_action, old_value, new_value
FROM transaction_details ORDER BY 1, 2;
CREATE PROCEDURE forget() LANGUAGE sql AS 'TRUNCATE rowlog RESTART IDENTITY';

-- What jsonb refuses is a string.
INSERT INTO t VALUES (1, '{"a": "\u0000"}', ARRAY['"\ud800"', '1']::json[], 'NaN', '{Infinity,1}');
UPDATE t SET j = '[1e1000000]', f = '-Infinity', n = '{NaN,1}';
UPDATE t SET j = '{"a": 1}', js = NULL, f = 1e20;
TABLE entries;
TABLE details;

-- So is a document that is nested too deep, or that is short but would print as gigabytes.
CREATE TABLE large (id text PRIMARY KEY, j json, js json[]);
SELECT rowlog.enable('large');
CALL forget();
INSERT INTO large VALUES
    ('arrays 1000', (repeat('[', 1000) || '1' || repeat(']', 1000))::json, NULL),
    ('arrays 1001', (repeat('[', 1001) || '1' || repeat(']', 1001))::json, NULL),
    ('objects 1000', (repeat('{"a":', 1000) || '1' || repeat('}', 1000))::json, NULL),
    ('objects 1001', (repeat('{"a":', 1001) || '1' || repeat('}', 1001))::json, NULL),
    ('in a string', json_build_array('\"' || repeat('[1e99999', 2000)), NULL),
    ('one exponent', '[1e131071]', NULL),
    ('exponents', ('{"a": [0' || repeat(',1e131071', 10000) || ']}')::json, NULL);
UPDATE large SET j = replace(j::text, '1', '0')::json;
SELECT data_id, jsonb_typeof(raw_data -> 'j') FROM data_op_log WHERE action = 'I' ORDER BY id;
SELECT data_id, json_diff #>> '{j,diffType}' AS type FROM data_op_log WHERE action = 'U' ORDER BY id;
SELECT thing_id, length(property_name), jsonb_typeof(old_value) FROM transaction_details
WHERE property_action = 'update' ORDER BY id;
UPDATE large SET js = array_fill('1e131071'::json, '{10000}') WHERE id = 'exponents';
SELECT jsonb_array_length(json_diff #> '{js,newItems}'), json_diff #> '{js,newItems,-1}' AS last
FROM data_op_log ORDER BY id DESC LIMIT 1;

-- Edited values.
CREATE TABLE kinds (id integer PRIMARY KEY, b boolean, j jsonb, n integer, a integer[], at timestamptz);
SELECT rowlog.enable('kinds');
CALL forget();
INSERT INTO kinds VALUES (1, true, '{}', 1, '{1}', '2024-01-01 00:00Z');
UPDATE kinds SET b = false, j = '[]', n = 2, a = '{2}', at = NULL;
UPDATE rowlog SET data_new = data_new || 'b=>maybe, j=>"{\"a\":", n=>1x, a=>"{1,{2}", at=>"5 past noon"';
TABLE entries;
TABLE details;

-- Only the whole text of an array is read as one.
SELECT stored, rowlog_internal.entry_raw_data('', hstore('a', stored), 'S') -> 'a' AS json
FROM unnest(ARRAY['{a,"",NULL,"NULL","\"\\"}', '[-1:-1][2:3]={{a,b}}', '{{{{{{a}}}}}}', '{{{{{{{a}}}}}}}',
                  '', '{', '{a,}', '{,a}', '{a}b', '{"a"b}', '{a"b"}', '{"a', '{"a\', '[1:1]']) stored;

-- Where the layout does not fit the values, all are strings.
UPDATE rowlog SET data_old = 'n=>1', data_new = 'n=>2, x=>NULL' WHERE id = 2;
SELECT layout, rowlog_internal.entry_diff(data_old, data_new, layout) - 'diffType' AS diff
FROM (SELECT data_old, data_new FROM rowlog WHERE id = 2) e,
     unnest(ARRAY['ns', NULL, '', 'n', 'nss', 'n?', 'n@', 'n/', 'n@k"id', 'n@k"\', 'né', 'n/éS']) layout;

-- Edited columns beside them.
UPDATE rowlog SET operation = 'merge', old_pk = pk, command_id = -1, changed_at = NULL, layout = NULL,
    data_old = 'gone=>1', data_new = 'modified_at=>soon' WHERE id = 2;
UPDATE rowlog SET transaction_id = NULL, table_name = NULL, pk = NULL, data_new = '' WHERE id = 1;
SELECT id, action, raw_data, modified_at = action_tstamp_tx AS at_stamp FROM data_op_log WHERE id = 2;
TABLE details;

-- Keys that lead in a circle.
CALL forget();
BEGIN;
UPDATE kinds SET id = 2;
UPDATE kinds SET id = 1, n = 3;
COMMIT;
UPDATE rowlog SET command_id = 0, prior_command_id = 0;
SELECT property_name, old_value, new_value FROM details;

-- A masked change shows as a change, and a masked value that stayed does not.
CREATE TABLE people (id integer PRIMARY KEY, name text, pin integer, keys jsonb, born date);
SELECT rowlog.enable('people', 'diff=>*', 'mask=>pin', 'always=>pin', 'mask=>keys');
CALL forget();
INSERT INTO people VALUES (1, 'Ana', 1234, '{"a": 1}', NULL);
UPDATE people SET pin = 4321, keys = '{"a": 2}';
UPDATE people SET name = '[masked]';
UPDATE people SET pin = NULL, keys = NULL;
TABLE entries;
TABLE details;

-- The same for erased values.
SELECT rowlog.disable('people');
UPDATE people SET keys = '{"a": 1}';
SELECT rowlog.enable('people', 'diff=>*', 'always=>name');
CALL forget();
UPDATE people SET name = 'Bo', keys = '{"a": 2}';
UPDATE people SET pin = 1;
DELETE FROM people;
SELECT rowlog.erase('people', 1, '{name,keys,born}');
TABLE entries;
TABLE details;

-- Erasure keeps who made the change.
ALTER TABLE people ADD modified_by text;
SET rowlog.author = 'ana';
INSERT INTO people (id, modified_by) VALUES (2, 'ana');
SELECT rowlog.erase('people', 2);
SELECT modified_by FROM data_op_log WHERE data_id = '2';

DROP SCHEMA views_stored CASCADE;
