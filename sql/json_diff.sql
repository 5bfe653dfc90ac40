-- rowlog.json_diff() on two values.
\set VERBOSITY terse
\pset format unaligned
\pset footer off
\pset null '<null>'
SET client_min_messages = warning;
CREATE SCHEMA json_diff;
SET search_path = json_diff, public;

CREATE TABLE cases (name text, old jsonb, new jsonb, config jsonb);
INSERT INTO cases VALUES
    ('equal', '{"a": [1, {"b": 2}]}', '{"a": [1, {"b": 2}]}', NULL),
    ('both NULL', NULL, NULL, NULL),
    ('absent is not null', '{"a": null}', '{"b": null}', NULL),
    ('nested', '{"a": {"x": 1, "y": 2}, "b": [1, 2]}', '{"a": {"y": 2, "x": 1}, "b": [2, 1]}', NULL),
    ('digits', '{"a": 1.0, "b": 9007199254740993}', '{"a": 1.00, "b": 9007199254740992}', NULL),
    ('reserved keys', '{}', '{"diffType": 1, "\\diffType": 2, "key": 3, "": 4}', NULL),
    ('from NULL', NULL, '{"a": 1}', NULL),
    ('to NULL', '[1]', NULL, NULL),
    ('NULL to empty', NULL, '[]', NULL),
    ('NULL to a scalar', NULL, '"a"', NULL),
    ('JSON null', 'null', '{"a": 1}', NULL),
    ('multiset', '[1, 1, 1, "2", 3]', '[1, 2, 3, 3]', NULL),
    ('reordered', '[1, [2], 1]', '[1, 1, [2]]', NULL),
    ('object to array', '{}', '[]', NULL),
    ('not an object', '[1]', '[2]', '{"type": "object"}'),
    ('not an array', '{"a": 1}', '{"a": 2}', '{"type": "objectArray"}'),
    ('other', '[1, 2]', '[2, 1]', '{"type": "other"}'),
    ('default key', '[{"id": "a", "key": 1, "diffType": 1, "x": 1}]', '[{"id": "a", "key": 2, "diffType": 2}]',
     '{"type": "objectArray"}'),
    ('two keys', '[{"a": "x∆", "b": 1, "v": 1}]', '[{"a": "x∆", "b": 1, "v": 2}]',
     '{"type": "objectArray", "keyFields": ["a", "b"]}'),
    ('missing key', '[{"v": 1}, {"v": 2}, 3]', '[{"v": 1}, {"id": null, "v": 2}]', '{"type": "objectArray"}'),
    ('repeated key', '[{"id": 1, "v": 1}]', '[{"id": 1, "v": 2}, {"id": 1, "v": 3}]', '{"type": "objectArray"}'),
    ('key of another type', '[{"id": 1}]', '[{"id": "1"}]', '{"type": "objectArray"}'),
    ('items reordered', '[{"id": 1}, {"id": 2}]', '[{"id": 2}, {"id": 1}]', '{"type": "objectArray"}');
SELECT name, rowlog.json_diff(old, new, config) FROM cases;

SELECT rowlog.json_diff('1', '2', '{"type": "set"}');
SELECT rowlog.json_diff('1', '2', '{"type": "array", "keyFields": ["id"]}');
SELECT rowlog.json_diff('1', '2', '{"type": "objectArray", "keyFields": "id"}');
SELECT rowlog.json_diff('1', '2', '{"keyfields": []}');
SELECT rowlog.json_diff('1', '2', '"array"');

-- Among this many items, some share a hash.
SELECT type, jsonb_array_length(diff -> 'newItems') AS new, jsonb_array_length(diff -> 'removedItems') AS removed,
       jsonb_array_length(diff -> 'modifiedItems') AS modified
FROM (SELECT jsonb_agg(jsonb_build_object('id', n, 'v', 0)) FILTER (WHERE n <= 101000) AS old,
             jsonb_agg(jsonb_build_object('id', n, 'v', (n = 100500)::integer) ORDER BY -n) FILTER (WHERE n > 100000) AS new
      FROM generate_series(1, 201000) n) arrays,
     unnest('{array,objectArray}'::text[]) type,
     rowlog.json_diff(old, new, jsonb_build_object('type', type)) diff;

-- Nesting that is too deep for the stack gets the server's error.
CREATE TABLE deep AS SELECT (repeat('[', 2000) || repeat(']', 2000))::jsonb AS doc;
SELECT rowlog.json_diff('[]', doc) -> 'newItems' = doc AS shown FROM deep;
SET max_stack_depth = '100kB';
SELECT rowlog.json_diff('[]', doc) IS NULL FROM deep;
RESET max_stack_depth;

-- For random pairs, the old value and the diff give the new value.
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text
    RETURN choices[1 + floor(random() * cardinality(choices))];

-- The few keys and scalars make near misses common.
CREATE FUNCTION random_json(kind text, depth integer) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    value jsonb := CASE kind WHEN 'object' THEN '{}' ELSE '[]' END;
    part jsonb;
BEGIN
    IF kind = 'scalar' OR depth = 0 THEN
        RETURN pick('null', 'true', '1', '1.0', '"1"', '""', '"undefined"', '"\" -> \""', '12345678901234567890');
    END IF;
    FOR i IN 1 .. floor(random() * 5) LOOP
        part := CASE kind WHEN 'objectArray'
            THEN random_json('object', 1) || pick('{"id": 1}', '{"id": 2}', '{"id": 3}', '{}')::jsonb
            ELSE random_json(pick('scalar', 'scalar', 'object', 'array'), depth - 1) END;
        value := value || CASE kind
            WHEN 'object' THEN jsonb_build_object(pick('a', 'bb', 'key', 'diffType', '\key', ''), part)
            ELSE jsonb_build_array(part) END;
    END LOOP;
    RETURN value;
END $$;

-- The right of "old -> new", if the left is the given value.  SQL NULL is "undefined".
CREATE FUNCTION apply_change(old jsonb, change text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    sides text[] := regexp_match(change, '^((?:[^" ]|"(?:[^"\\]|\\.)*")*) -> (.*)$');
BEGIN
    ASSERT nullif(sides[1], 'undefined')::jsonb::text IS NOT DISTINCT FROM old::text AND sides[1] <> sides[2];
    RETURN nullif(sides[2], 'undefined');
END $$;

CREATE FUNCTION apply_keys(value jsonb, changes jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    name text;
    change text;
    new jsonb;
BEGIN
    FOR name, change IN SELECT regexp_replace(c.key, '^\\', ''), c.value FROM jsonb_each_text(changes) c LOOP
        new := apply_change(value -> name, change);
        value := CASE WHEN new IS NULL THEN value - name ELSE value || jsonb_build_object(name, new) END;
    END LOOP;
    RETURN value;
END $$;

CREATE FUNCTION items(list jsonb) RETURNS SETOF text AS 'SELECT jsonb_array_elements(list)::text' LANGUAGE sql;
CREATE FUNCTION sorted(list jsonb) RETURNS text
    RETURN CASE jsonb_typeof(list) WHEN 'array' THEN ARRAY(SELECT items(list) ORDER BY 1)::text ELSE list::text END;

CREATE FUNCTION apply_diff(old jsonb, diff jsonb) RETURNS jsonb RETURN CASE
    WHEN diff IS NULL THEN old
    WHEN diff ->> 'diffType' = 'other' THEN apply_change(old, diff ->> 'content')
    WHEN diff ->> 'diffType' = 'object' THEN apply_keys(old, diff - 'diffType')
    ELSE (SELECT coalesce(jsonb_agg(apply_keys(item::jsonb, modified - 'key')), '[]')
          FROM (SELECT items(old) EXCEPT ALL SELECT items(diff -> 'removedItems')) AS kept (item)
          LEFT JOIN jsonb_array_elements(diff -> 'modifiedItems') modified
              ON modified ->> 'key' = item::jsonb ->> 'id') || (diff -> 'newItems') END;

SELECT setseed(0.25);
CREATE TABLE pairs AS
SELECT old, new, config, rowlog.json_diff(old, new, config) AS diff
FROM (SELECT old, config, CASE
             WHEN random() < 0.1 THEN old
             WHEN random() < 0.1 THEN random_json(pick('scalar', 'object', 'array'), 2)
             WHEN random() < 0.2 AND jsonb_typeof(old) = 'array' THEN jsonb_path_query_array(old, 'strict $[*]') - 0
                                                                     || jsonb_path_query_array(old, 'strict $[0]', silent => true)
             WHEN random() < 0.5 AND kind <> 'scalar' THEN old || random_json(kind, 1)
             ELSE random_json(kind, 3) END AS new
      FROM (SELECT kind, random_json(kind, 3) AS old,
                   CASE WHEN kind = 'objectArray' THEN '{"type": "objectArray"}'
                        ELSE pick(NULL, NULL, NULL, '{"type": "array"}', '{"type": "object"}') END::jsonb AS config
            FROM (SELECT pick('scalar', 'object', 'array', 'objectArray') FROM generate_series(1, 2000)) AS k (kind)
            ) olds) news;

SELECT diff ->> 'diffType' AS type, count(*) > 100 AS many,
       bool_or(diff ? 'reordered') AS some_reordered, bool_or(diff -> 'modifiedItems' <> '[]') AS some_modified,
       bool_and((diff IS NULL) = (old::text = new::text)) AS only_if_unequal,
       bool_and(sorted(apply_diff(old, diff)) IS NOT DISTINCT FROM sorted(new)) AS gives_new,
       bool_and((diff ? 'reordered') = (sorted(old) = sorted(new))) FILTER (WHERE diff ? 'newItems') AS order_flagged,
       bool_and(NOT EXISTS (SELECT items(diff -> 'newItems') INTERSECT SELECT items(diff -> 'removedItems'))) AS minimal
FROM pairs GROUP BY 1 ORDER BY 1;

-- The check notices a diff that lacks a part.
SELECT part, bool_and(sorted(apply_diff(old, diff - part)) IS NOT DISTINCT FROM sorted(new)) AS gives_new
FROM pairs, unnest('{a,removedItems,modifiedItems}'::text[]) part GROUP BY 1 ORDER BY 1;

DROP SCHEMA json_diff CASCADE;
