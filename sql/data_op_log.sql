-- The view data_op_log, used as pg_op_log's is.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA data_op_log;
SET search_path = data_op_log, public, rowlog;

CREATE TABLE users (id serial PRIMARY KEY, name text, age integer, email text, metadata jsonb,
    tags text[], labels jsonb, settings json, items jsonb, deleted boolean DEFAULT false,
    modified_at timestamptz, modified_by text);
CREATE TEMP TABLE temp_op_meta (op_type text, op_note text, revision_id text);
INSERT INTO temp_op_meta VALUES ('CREATE_USER', 'signed up', 'r1');
SELECT op_log_enable('users'::regclass, ARRAY['deleted', 'modified_at', 'modified_by'],
    '{"metadata": {"type": "object"}, "labels": {"type": "array"}, "settings": {"type": "other"},
      "items": {"type": "objectArray", "keyFields": ["id"]}}', ARRAY['tags']);

SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'data_op_log'::regclass ORDER BY attnum;

INSERT INTO users VALUES (DEFAULT, 'Alice', 30, NULL, '{"age": 30, "city": "Oslo"}', '{trial,eu}', '[]',
    '{"theme": "dark"}', '[{"id": 1, "value": 100}, {"id": 2, "value": 200}]', false, '2024-01-01 00:00Z', 'admin');
UPDATE temp_op_meta SET op_type = 'EDIT_USER', op_note = NULL, revision_id = 'r2';
UPDATE users SET name = 'Alice Wang', age = 31, email = 'a@b.example',
    metadata = '{"age": 31, "city": "Oslo", "zip": "0150"}', tags = '{eu,vip}', settings = '{"theme": "light"}',
    items = '[{"id": 1, "value": 100}, {"id": 2, "value": 250}, {"id": 3}]',
    modified_at = '2024-01-02 00:00Z', modified_by = 'editor';
DELETE FROM temp_op_meta;
UPDATE users SET deleted = true;
DROP TABLE temp_op_meta;
DELETE FROM users;
INSERT INTO users (name) VALUES ('Bo');
TRUNCATE users;
SELECT op_log_disable('users'::regclass);
INSERT INTO users (name) VALUES ('not logged');

SELECT id, action, schema_name, table_name, data_id, op_type, op_note, revision_id, modified_by,
       CASE modified_at WHEN action_tstamp_clk THEN 'of the entry'
            ELSE to_char(modified_at AT TIME ZONE 'UTC', 'YYYY-MM-DD') END AS modified_at,
       raw_data IS NOT NULL AS has_raw_data, diff IS NOT NULL AS has_diff
FROM data_op_log ORDER BY id;
SELECT raw_data FROM data_op_log WHERE id IN (1, 4, 6) ORDER BY id;

-- Each kind of diff.
SELECT diff = '{"diffType": "normal", "name": "\"Alice\" -> \"Alice Wang\"", "age": "30 -> 31",
                "email": "null -> \"a@b.example\""}' AS diff,
       json_diff = '{
           "metadata": {"diffType": "object", "age": "30 -> 31", "zip": "undefined -> \"0150\""},
           "tags": {"diffType": "array", "newItems": ["vip"], "removedItems": ["trial"]},
           "settings": {"diffType": "other", "content": "{\"theme\":\"dark\"} -> {\"theme\":\"light\"}"},
           "items": {"diffType": "objectArray", "newItems": [{"id": 3}], "removedItems": [],
                     "modifiedItems": [{"key": "2", "value": "200 -> 250"}]}}' AS json_diff
FROM data_op_log WHERE id = 2;

-- A soft delete has an entry, with nothing in its diffs.
SELECT diff, json_diff FROM data_op_log WHERE id = 3;

-- The columns that come straight from the entry.
BEGIN;
SELECT enable('users', 'query=>on');
SELECT set_context(author => 7, is_bot => true, meta => '{"job": 1}', revision_id => 'r3');
UPDATE users SET age = 1;
SELECT modified_by, author, is_bot, meta, client_query, statement_only,
       relid = 'users'::regclass AND session_user_name = session_user
       AND transaction_id = pg_current_xact_id()::text::bigint AND action_tstamp_tx = now()
       AND action_tstamp_stm BETWEEN action_tstamp_tx AND action_tstamp_clk
       AND client_addr IS NOT DISTINCT FROM inet_client_addr()
       AND client_port IS NOT DISTINCT FROM inet_client_port() AS as_this_connection
FROM data_op_log WHERE id = 7;
COMMIT;

-- modified_at takes any time, but no word that means another time at each reading.
SELECT stored, rowlog_internal.entry_time(stored) AT TIME ZONE 'UTC'
FROM unnest('{"12024-01-01 00:00:00+00", "0044-03-15 00:00:00+00 BC", infinity, now, 2024-13-01, [masked], ""}'::text[]) stored;

-- Undeclared columns, reserved and quoted names, and a declared type that does not fit.
CREATE TABLE things (id integer PRIMARY KEY, "diffType" text, "\x" text, price numeric, at timestamptz,
    doc json, list integer[], lines jsonb);
SELECT enable('things', 'json=>lines:objectArray:order:no');
INSERT INTO things VALUES (1, NULL, 'a"b', 1.0, '2024-01-01 00:00Z', '{"a": 1}', '{1}', NULL);
UPDATE things SET "diffType" = '', "\x" = E'a\nb', price = 1.00, at = at + '1.5 s';
UPDATE things SET list = list || 2;
UPDATE things SET list = '{2,1}';
UPDATE things SET list = NULL, doc = '[1]';
UPDATE things SET doc = '[ 1 ]';
UPDATE things SET lines = '[{"order": "a", "no": 1, "key": 1}]';
UPDATE things SET lines = '[{"order": "a", "no": 1, "key": 2}]';
UPDATE things SET lines = '{"a": 1}';
SELECT diff, json_diff FROM data_op_log WHERE table_name = 'things' AND action = 'U' ORDER BY id;

-- One key added to a large document.
UPDATE things SET doc = (SELECT json_object_agg(n, n) FROM generate_series(1, 5000) n);
UPDATE things SET doc = doc::jsonb || '{"new": true}';
SELECT json_diff FROM data_op_log ORDER BY id DESC LIMIT 1;

DROP SCHEMA data_op_log CASCADE;
