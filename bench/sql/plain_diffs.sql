-- data_op_log's diff and json_diff in plain SQL. It does only what the entries of filled_log.sql
-- need: no nested values, no masks, no reordered arrays, and today's column types.
WITH kinds AS MATERIALIZED (
    SELECT hstore(array_agg(attname::text),
                  array_agg(CASE WHEN typname = 'jsonb' THEN 'object'
                                 WHEN typcategory = 'A' THEN 'array'
                                 WHEN typcategory IN ('N', 'B') THEN 'bare'
                                 ELSE 'string' END)) AS kind
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
    WHERE attrelid = 't'::regclass AND attnum > 0
)
SELECT id, diffs.*
FROM kinds, rowlog, LATERAL (
    SELECT '{"diffType": "normal"}' || jsonb_object_agg(key,
               CASE kind WHEN 'bare' THEN coalesce(old, 'null') || ' -> ' || coalesce(new, 'null')
                         ELSE coalesce(to_json(old)::text, 'null') || ' -> ' ||
                              coalesce(to_json(new)::text, 'null') END
           ) FILTER (WHERE kind IN ('bare', 'string')) AS diff,
           jsonb_object_agg(key, CASE kind
               WHEN 'object' THEN (
                   SELECT '{"diffType": "object"}' || jsonb_object_agg(key,
                              coalesce(o.value::text, 'undefined') || ' -> ' ||
                              coalesce(n.value::text, 'undefined'))
                   FROM jsonb_each(old::jsonb) o FULL JOIN jsonb_each(new::jsonb) n USING (key)
                   WHERE o.value IS DISTINCT FROM n.value)
               ELSE jsonb_build_object('diffType', 'array',
                   'newItems', ARRAY(SELECT unnest(new::text[]) EXCEPT ALL SELECT unnest(old::text[])),
                   'removedItems', ARRAY(SELECT unnest(old::text[]) EXCEPT ALL SELECT unnest(new::text[])))
               END
           ) FILTER (WHERE kind IN ('object', 'array')) AS json_diff
    FROM (SELECT key, kind -> key AS kind, data_old -> key AS old, value AS new FROM each(data_new)) changed
) diffs
WHERE operation = 'UPDATE'
