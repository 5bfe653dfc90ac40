-- Two shuffled arrays per type. A tenth of the items leave, a tenth come, and a tenth change.
CREATE TABLE arrays AS
WITH items AS (
    SELECT i, i <= {{count}} AS in_old, i > {{count}} / 10 AS in_new, (i % 10 = 0)::int AS change
    FROM generate_series(1, {{count}} + {{count}} / 10) i
)
SELECT type,
       jsonb_agg(old ORDER BY md5('old' || i)) FILTER (WHERE in_old) AS old,
       jsonb_agg(new ORDER BY md5('new' || i)) FILTER (WHERE in_new) AS new
FROM items, LATERAL (VALUES
    ('array', to_jsonb('item ' || i), to_jsonb('item ' || i || repeat('+', change))),
    ('objectArray', jsonb_build_object('id', i, 'value', i), jsonb_build_object('id', i, 'value', i + change))
) AS types (type, old, new)
GROUP BY type;
